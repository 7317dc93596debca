"""`report.json`: writing it, and reading it back with a clear error for anything else."""

from __future__ import annotations

import dataclasses
import datetime
import json
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from jan_conformance import text
from jan_conformance.errors import BadInput
from jan_conformance.report.files import read_limited
from jan_conformance.report.model import FORMAT, Report, Score
from jan_conformance.report.verdict import missing_evidence
from jan_conformance.spec.catalogue import LEVELS, Catalogue
from jan_conformance.spec.nesting import is_deeper

NAME = "report.json"
SCHEMA = Path(__file__).with_name("report.schema.json")
MAX_BYTES = 128 * 2**20
_MAX_DEPTH = 300
_MAX_SECONDS = 10**9
_YEARS = range(2, 10_000)
"""A date in the year 1 may have no time in UTC."""


def dumps(report: Report) -> str:
    """ASCII, so that a binary's controls and lone surrogates stay escapes; one row a line, so that it diffs well."""
    notice = {"notice": report.notice} if report.notice else {}
    document = {"format": FORMAT, "generator": "jan-conformance", **notice, **msgspec.to_builtins(report)}
    return "{\n" + ",\n".join(f'  "{key}": {_member(value)}' for key, value in document.items()) + "\n}\n"


def _member(value: Any) -> str:
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(f"    {json.dumps(row)}" for row in value) + "\n  ]"
    return json.dumps(value)


def locate(path: str | Path) -> Path:
    """A report's folder stands for the report in it."""
    return Path(path) / NAME if os.path.isdir(path) else Path(path)


def load(path: str | Path) -> Report:
    """Read a report, from its file or its folder."""
    file = locate(path)
    document = _read_json(file)
    number = document.get("format") if isinstance(document, dict) else None
    if type(number) is not int or number < 1 or (number == FORMAT and "requirements" not in document):
        raise BadInput(f"{file} is JSON, but not a jan-conformance report")
    if number > FORMAT:
        raise BadInput(f"{file} has report format {number}, and this suite reads {FORMAT}; upgrade jan-conformance")
    try:
        report = msgspec.convert(document, Report)
        Catalogue(report.requirements)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{file} is a damaged report: {text.line(str(error), 300)}") from error
    if flaw := next(_bad_values(report), None) or _inconsistency(report):
        raise BadInput(f"{file} is a damaged report: {text.line(flaw, 300)}")
    if "documented" in report.scores:
        return report
    # The first release wrote no scores.
    documented = Score.of(rule for rule in report.requirements if rule.level == "documented")
    return dataclasses.replace(report, scores={"documented": documented, **report.scores})


def require_verdict(report: Report, name: str) -> None:
    """Refuse a report that is no evidence of anything. An earlier suite may have passed its gate."""
    if problem := next(missing_evidence(report.run, report.requirements, report.cases), None):
        raise BadInput(f"{name} has no verdict: {text.line(problem.message, 300)}")


def _read_json(file: Path) -> Any:
    data = read_limited(file, "report", MAX_BYTES)
    try:
        return json.loads(data, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        if not data.strip():
            raise BadInput(f"{file} is empty; expected a {NAME}") from error
        if data.lstrip().startswith(b"{"):
            raise BadInput(f"{file} is truncated or damaged: {text.line(str(error), 200)}") from error
        raise BadInput(f"{file} is not JSON; expected the {NAME} that a run writes") from error


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number} is not a finite number")
    return value


def _bad_values(report: Report) -> Iterator[str]:
    """Values of the right type that no run writes."""
    run = report.run
    for where, date in (("run.started", run.started), *(("expires", entry.expires) for entry in report.baseline)):
        if date is not None and not _is_date(date):
            yield f"{where} is {date!r}, which is not a date"
    times = [run.duration_s, *(case.duration_s for case in report.cases)]
    yield from (f"a duration_s is {seconds}" for seconds in times if not 0 <= seconds < _MAX_SECONDS)
    if run.shard is not None and not re.fullmatch(r"[1-9][0-9]{0,5}/[1-9][0-9]{0,5}", run.shard):
        yield f"run.shard is {run.shard!r}, which is not I/N"
    if report.gate.level not in LEVELS[:-1]:
        yield f"gate.level is {report.gate.level!r}, which is not a gate level"
    if not report.requirements:
        yield "it lists no requirement"
    for rule in report.requirements:
        if (rule.status == "untested") != (rule.cause is not None):
            yield f"{rule.id} has the status {rule.status} and the cause {rule.cause}"
    examples = [each.example for case in report.cases for each in case.failures]
    if is_deeper([report.schemas, examples], _MAX_DEPTH):
        yield f"a schema or an example is nested over {_MAX_DEPTH} deep"


def _is_date(value: str) -> bool:
    try:
        return datetime.datetime.fromisoformat(value).year in _YEARS
    except ValueError:
        return False


def _inconsistency(report: Report) -> str | None:
    """Ids are unique, and requirements and cases agree on the failures."""
    if len({case.id for case in report.cases}) < len(report.cases):
        return "a case is listed twice"
    marked = {(name, case.id) for case in report.cases for name in case.requirements}
    if stray := {(rule.id, case) for rule in report.requirements for case in rule.cases} - marked:
        return "{} lists the case {}, which is not marked with it".format(*min(stray))
    listed = {(rule.id, case) for rule in report.requirements for case in rule.failed_in}
    held = {(failure.requirement, case.id) for case in report.cases for failure in case.failures}
    wrong = {name for name, _ in listed ^ held}
    wrong |= {rule.id for rule in report.requirements if (rule.status == "fail") != bool(rule.failed_in)}
    return f"requirements and cases disagree on the failures of {min(wrong)}" if wrong else None
