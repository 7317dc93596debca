"""Judging a run."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

from jan_conformance.report.baseline import Baseline
from jan_conformance.report.baseline.review import review
from jan_conformance.report.errors import ReportError
from jan_conformance.report.model import Gate, Problem, Report
from jan_conformance.report.status import judge_requirements
from jan_conformance.report.verdict import requirement_problems, verdict
from jan_conformance.results import CaseResult, RunInfo, Target
from jan_conformance.spec.catalogue import Catalogue

_MAX_SCHEMA_DEPTH = 64


def build(
    *,
    catalogue: Catalogue,
    run: RunInfo,
    target: Target,
    schemas: Mapping[str, Any],
    cases: Iterable[CaseResult],
    gate: str,
    baseline: Baseline,
    strict_baseline: bool,
) -> Report:
    """The report of a run. `cases` holds every collected case, in any order: the report does not depend on it."""
    results = sorted(cases, key=lambda case: case.id)
    _check_ids(results, catalogue)
    requirements = judge_requirements(catalogue, results, baseline)
    entries = review(baseline, requirements, results, sharded=run.shard is not None)
    unfinished = [Problem("error", f"the suite broke in {case.id}") for case in results if case.status == "error"]
    if run.interrupted:
        unfinished.append(Problem("interrupted", "the run was interrupted"))
    fatal = ("expired", "unmatched", "stale") if strict_baseline else ("expired", "unmatched")
    problems = [
        *unfinished,
        *requirement_problems(requirements, results, gate, baseline),
        *(Problem("baseline", entry.message) for entry in entries if entry.state in fatal),
    ]
    return Report(
        verdict=verdict(requirements, finished=not unfinished),
        gate=Gate(gate, not problems, strict_baseline, baseline.path, problems),
        target=target,
        run=run,
        requirements=requirements,
        cases=results,
        baseline=entries,
        schemas={name: _storable(schemas.get(name), _MAX_SCHEMA_DEPTH) for name in ("rpc", "stream_json")},
    )


def _check_ids(cases: list[CaseResult], catalogue: Catalogue) -> None:
    """A failure filed under an unknown id would vanish from the verdict."""
    known = {rule.id for rule in catalogue}
    for case in cases:
        for failure in case.failures:
            if failure.requirement not in known:
                raise ReportError(f"{case.id} failed {failure.requirement!r}, which is not an id of the catalogue")


def _storable(value: Any, depth: int) -> Any:
    """A binary's schema as strict JSON, shallow enough for any reader."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if not isinstance(value, dict | list):
        return value
    if depth == 0:
        return "[cut: nested too deep]"
    if isinstance(value, list):
        return [_storable(item, depth - 1) for item in value]
    return {key: _storable(item, depth - 1) for key, item in value.items()}
