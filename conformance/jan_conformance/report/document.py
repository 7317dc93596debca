"""`report.json`: writing it, and reading it back with a clear error for anything else."""

from __future__ import annotations

import datetime
import json
from pathlib import Path
from typing import Any

from jan_conformance import text
from jan_conformance.report.codec import from_json, to_json
from jan_conformance.report.errors import ReportError
from jan_conformance.report.model import FORMAT, Report
from jan_conformance.spec.catalogue import Catalogue

NAME = "report.json"
SCHEMA = Path(__file__).with_name("report.schema.json")


def dumps(report: Report) -> str:
    """ASCII, so that a binary's controls and lone surrogates stay escapes; one row a line, so that it diffs well."""
    notice = {"notice": report.notice} if report.notice else {}
    document = {"format": FORMAT, "generator": "jan-conformance", **notice, **to_json(report)}
    return "{\n" + ",\n".join(f'  "{key}": {_member(value)}' for key, value in document.items()) + "\n}\n"


def _member(value: Any) -> str:
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(f"    {json.dumps(row)}" for row in value) + "\n  ]"
    return json.dumps(value)


def locate(path: str | Path) -> Path:
    """A report's folder stands for the report in it."""
    return Path(path) / NAME if Path(path).is_dir() else Path(path)


def load(path: str | Path) -> Report:
    """Read a report, from its file or its folder."""
    file = locate(path)
    document = _read_json(file)
    number = document.get("format") if isinstance(document, dict) else None
    if type(number) is not int or number < 1 or (number == FORMAT and "requirements" not in document):
        raise ReportError(f"{file} is JSON, but not a jan-conformance report")
    if number > FORMAT:
        raise ReportError(f"{file} has report format {number}, and this suite reads {FORMAT}; upgrade jan-conformance")
    if flaw := _schema_flaw(document):
        raise ReportError(f"{file} is a damaged report: {flaw}")
    report = from_json(Report, document)
    if flaw := _inconsistency(report):
        raise ReportError(f"{file} is a damaged report: {text.line(flaw)}")
    return report


def _read_json(file: Path) -> Any:
    try:
        data = file.read_bytes()
    except OSError as error:
        raise ReportError(f"cannot read the report {file}: {error.strerror}") from error
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        if not data.strip():
            raise ReportError(f"{file} is empty; expected a {NAME}") from error
        if data.lstrip().startswith(b"{"):
            raise ReportError(f"{file} is truncated or damaged: {error}") from error
        raise ReportError(f"{file} is not JSON; expected the {NAME} that a run writes") from error


def _schema_flaw(document: Any) -> str | None:
    from jsonschema import Draft202012Validator

    error = next(iter(Draft202012Validator(json.loads(SCHEMA.read_bytes())).iter_errors(document)), None)
    return error and f"at {text.line(error.json_path, 200)}, {text.line(error.message, 200)}"


def _inconsistency(report: Report) -> str | None:
    """What the schema cannot say: ids are unique, and requirements and cases agree on the failures."""
    try:
        Catalogue(report.requirements)
        datetime.datetime.fromisoformat(report.run.started)
    except ValueError as error:
        return str(error)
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
