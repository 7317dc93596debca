"""Many builds side by side: one column for each report, and one row for each rule and feature."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jan_conformance import text
from jan_conformance.errors import BadInput
from jan_conformance.report import document
from jan_conformance.report.model import Report, Score
from jan_conformance.report.overview import subject
from jan_conformance.report.status import RECORDED, comparable
from jan_conformance.report.verdict import missing_evidence

_NOT_TRIED = ("deselected", "platform", "untestable", "retired", "absent", "unknown")
"""States that say nothing of a build."""


@dataclass(frozen=True)
class Build:
    """One column."""

    name: str
    """The run's label, or else what it tested."""
    path: str
    subject: str
    version: str
    sha256: str
    started: str
    verdict: str
    """That of the report, or `no-verdict`."""
    documented: Score
    suite_version: str
    profile: str
    seed: int


@dataclass(frozen=True)
class Row:
    """A rule or a feature, with its state in each build."""

    id: str
    states: list[str]
    """Of a rule: `pass`, `fail`, why it is untested, or `absent`. Of a feature: `present`, `missing` or `unknown`."""
    differs: bool
    """Whether the builds that tried it disagree."""
    first_failed: int | None
    """The index of the first build in which the rule failed, or the feature was missing."""
    level: str = ""
    statement: str = ""
    expected: bool = False
    """Whether a failure of the rule is expected of Jan today."""


@dataclass(frozen=True)
class Matrix:
    builds: list[Build]
    features: list[Row]
    """Those that differ come first."""
    rules: list[Row]
    """Those that differ come first, then those that fail wherever they were tried."""
    warnings: list[str]


def matrix(paths: Sequence[str | Path]) -> Matrix:
    """The reports, in the order given. Only one is in memory at a time."""
    builds: list[Build] = []
    features: list[dict[str, str]] = []
    states: list[dict[str, str]] = []
    described: dict[str, dict[str, Any]] = {}
    renamed: dict[str, str] = {}
    kind = ""
    for path, short_path in zip(paths, _shortened(paths), strict=True):
        report = document.load(path)
        kind = kind or report.run.kind
        if not comparable(kind, report.run.kind):
            raise BadInput(f"{path} is a report of `{report.run.kind}`, and {paths[0]} is one of `{kind}`")
        builds.append(_build(report, str(path), short_path))
        features.append({name: "present" if has else "missing" for name, has in report.run.features.items()})
        states.append({rule.id: rule.cause or rule.status for rule in report.requirements})
        for rule in report.requirements:
            described.setdefault(rule.id, {}).update(level=rule.level, statement=rule.statement)
            described[rule.id].update({"expected": True} if rule.dispute else {})
        renamed |= {alias: rule.id for rule in report.requirements for alias in rule.aliases}
    # A later suite may have turned an id into an alias.
    states = [{renamed.get(id_, id_): state for id_, state in column.items()} | column for column in states]
    # What a program's traffic happened not to show is no difference between builds.
    ignored = (*_NOT_TRIED, "not-seen") if kind in RECORDED else _NOT_TRIED
    rules = [
        replace(_row(id_, [column.get(id_, "absent") for column in states], ignored), **description)
        for id_, description in described.items()
        if id_ not in renamed
    ]
    names = dict.fromkeys(name for column in features for name in column)
    feature_rows = [_row(name, [column.get(name, "unknown") for column in features], ignored) for name in names]
    return Matrix(_named_apart(builds), _in_order(feature_rows), _in_order(rules), _warnings(builds))


def _shortened(paths: Sequence[str | Path]) -> list[str]:
    """Each report's folder or file, without the folders that all have in common."""
    places = [Path(os.path.abspath(path)) for path in paths]
    places = [place.parent if place.name == document.NAME else place for place in places]
    common = os.path.commonpath([place.parent for place in places])
    return [str(place.relative_to(common)) for place in places]


def _build(report: Report, path: str, short_path: str) -> Build:
    run, target = report.run, report.target
    finished = not any(missing_evidence(run, report.requirements, report.cases))
    return Build(
        name=run.label or (target.version if target.kind == "binary" else "") or short_path,
        path=path,
        subject=subject(target),
        version=target.version,
        sha256=target.sha256,
        started=run.started,
        verdict=report.verdict if finished else "no-verdict",
        documented=report.scores["documented"],
        suite_version=run.suite_version,
        profile=run.profile,
        seed=run.seed,
    )


def _named_apart(builds: list[Build]) -> list[Build]:
    """A version can be published twice, and a label given twice."""
    counts = Counter(build.name for build in builds)
    return [
        replace(build, name=f"{build.name} ({number})") if counts[build.name] > 1 else build
        for number, build in enumerate(builds, 1)
    ]


def _row(id_: str, states: list[str], ignored: tuple[str, ...]) -> Row:
    first_failed = next((index for index, state in enumerate(states) if state in ("fail", "missing")), None)
    return Row(id_, states, len(set(states).difference(ignored)) > 1, first_failed)


def _in_order(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (not row.differs, row.first_failed is None, row.expected))


def _warnings(builds: list[Build]) -> list[str]:
    """What, besides the builds, may explain a difference."""
    found = {
        "suite version": [build.suite_version for build in builds],
        "profile": [build.profile for build in builds],
        "seed": [str(build.seed) for build in builds],
    }
    distinct = {name: list(dict.fromkeys(values)) for name, values in found.items()}
    return [
        f"the runs differ in {name}: {text.some(values, 5)}" for name, values in distinct.items() if len(values) > 1
    ]
