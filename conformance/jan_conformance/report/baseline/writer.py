"""Accepting a report's failures into a baseline, with everything that people wrote there left as it is."""

from __future__ import annotations

import dataclasses
import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from jan_conformance import text
from jan_conformance.report import output
from jan_conformance.report.baseline import file as baselines
from jan_conformance.report.baseline.review import review
from jan_conformance.report.build import build
from jan_conformance.report.errors import ReportError
from jan_conformance.report.model import KnownFailure, Report
from jan_conformance.report.summary import subject
from jan_conformance.results import without_parameters
from jan_conformance.spec.catalogue import Catalogue

_PREAMBLE = """\
# Known failures, for `jan-conformance run --baseline`.
# Each [[known]] entry has a requirement and a reason, and may have a case and `expires = YYYY-MM-DD`.
"""


@dataclass(frozen=True)
class Update:
    """What `accept` did."""

    added: list[KnownFailure]
    removed: list[KnownFailure]
    kept: int
    warnings: list[str]
    """What will still fail the gate, and takes a person to settle."""


def accept(report: Report, path: Path) -> Update:
    """Add the failures that the file does not list, and remove the entries that the report shows to be stale."""
    catalogue = Catalogue(report.requirements)
    source = baselines.read_text(path) if path.exists() else _PREAMBLE
    entries = baselines.parse(source, str(path), catalogue)
    reviewed = review(entries, report.requirements, report.cases, sharded=report.run.shard is not None)
    kept = [entry for entry in reviewed if entry.state != "stale"]
    added = list(_new_entries(report, kept, [*reviewed, *report.baseline]))
    if added or len(kept) < len(reviewed):
        source = _without(source, [entry.state == "stale" for entry in reviewed], path)
    source = "\n".join([source.rstrip() + "\n", *map(_as_toml, added)]).lstrip("\n")
    written = baselines.parse(source, str(path), catalogue)
    try:
        output.write_atomically(path.resolve(), source)
    except OSError as error:
        raise ReportError(f"cannot write the baseline {path}: {error.strerror}") from error
    return Update(added, [entry for entry in reviewed if entry.state == "stale"], len(kept), _warnings(report, written))


def _new_entries(
    report: Report, kept: Sequence[KnownFailure], earlier: Sequence[KnownFailure]
) -> Iterator[KnownFailure]:
    """Advisory rules never gate, so they need no entry."""
    for rule in report.requirements:
        if rule.status != "fail" or rule.level == "advisory":
            continue
        failures = {case.id: each for case in report.cases for each in case.failures if each.requirement == rule.id}
        new = [case for case in failures if not any(baselines.covers(entry, rule.id, case) for entry in kept)]
        # A monitor may see its rule broken in any case, including those that a later suite adds.
        anywhere = any(failures[case].origin == "monitor" for case in new) or any(
            rule.id in case.checks and rule.id not in case.requirements for case in report.cases
        )
        # Which part of a generated case finds a failure changes with the seed.
        names = {without_parameters(case) if failures[case].example else case: case for case in new}
        for name, case in [(None, new[0])] if new and anywhere else names.items():
            reason = f"Failed on {subject(report.target)}: got {text.line(failures[case].got, 100)}"
            same_rule = [entry for entry in earlier if entry.requirement == rule.id]
            same_rule.sort(key=lambda entry: not baselines.covers(entry, rule.id, case))
            model = same_rule[0] if same_rule else KnownFailure(rule.id, reason)
            yield dataclasses.replace(model, case=name)


def _as_toml(entry: KnownFailure) -> str:
    expires = entry.expires and datetime.date.fromisoformat(entry.expires)
    values = {"requirement": entry.requirement, "case": entry.case, "reason": entry.reason, "expires": expires}
    return tomlkit.dumps({baselines.TABLE: [{key: value for key, value in values.items() if value}]})


def _without(source: str, stale: list[bool], path: Path) -> str:
    """Cut entries out by line, each with the comment right above it.

    A TOML library would take the wrong comment: to it, the one above an entry belongs to the entry before.
    """
    lines = source.split("\n")
    headers = [number - 1 for number in baselines.header_lines(lines)]
    if len(headers) != len(stale) or (not headers and not all(map(_is_filler, lines))):
        raise ReportError(f"cannot update {path}: write each of its entries as a [[{baselines.TABLE}]] table")
    cut: set[int] = set()
    for header, following, is_stale in zip(headers, [*headers[1:], len(lines)], stale, strict=False):
        if is_stale:
            start = header
            while start and lines[start - 1].lstrip().startswith("#"):
                start -= 1
            end = max(number for number in range(header, following) if not _is_filler(lines[number])) + 1
            end += end < len(lines) and not lines[end].strip()
            cut.update(range(start or header, end))  # a comment that opens the file speaks of all of it
    return "\n".join(line for number, line in enumerate(lines) if number not in cut)


def _is_filler(line: str) -> bool:
    return line.strip()[:1] in ("", "#")


def _warnings(report: Report, written: baselines.Baseline) -> list[str]:
    judged = build(
        catalogue=Catalogue(report.requirements),
        run=report.run,
        target=report.target,
        schemas={},
        cases=report.cases,
        gate=report.gate.level,
        baseline=written,
        strict_baseline=False,
    )
    return [problem.message for problem in judged.gate.problems]
