"""Judging a run. Every command that writes a report gets its verdict, gate and exit status here."""

from __future__ import annotations

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from jan_conformance.errors import BadInput
from jan_conformance.report.baseline import Baseline
from jan_conformance.report.baseline.review import Review
from jan_conformance.report.evidence import keep_best_evidence
from jan_conformance.report.gate import requirement_problems, with_excuses
from jan_conformance.report.model import Gate, Problem, Report, Score
from jan_conformance.report.status import judge_requirements
from jan_conformance.report.verdict import missing_evidence, verdict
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
    requirements = with_excuses(judge_requirements(catalogue, results, run.kind), results, baseline)
    entries = Review(baseline, run, requirements, results).results()
    fatal = ("expired", "unmatched", "stale") if strict_baseline else ("expired", "unmatched")
    unfinished = [*missing_evidence(run, requirements, results)]
    problems = [
        *unfinished,
        *requirement_problems(run, requirements, results, gate, baseline),
        *(Problem("baseline", entry.message) for entry in entries if entry.state in fatal),
        *(Problem("other-test", f"{name}, a test with no requirement, failed") for name in run.other_failures),
    ]
    suite_cases = [case for case in results if not case.own]
    by_suite = judge_requirements(catalogue, suite_cases, run.kind)
    documented = [rule for rule in by_suite if rule.level == "documented" and rule.id not in run.own_rules]
    scores = {"documented": Score.of(documented)}
    if run.scope:
        scores["scope"] = Score.of(rule for rule in by_suite if rule.id in {*run.scope_rules} - {*run.own_rules})
    if own_cases := [case for case in results if case.own and case.status != "deselected"]:
        scores["own"] = Score.of(
            rule for rule in judge_requirements(catalogue, own_cases) if rule.cases or rule.failed_in
        )
    unfinished_by_suite = [*missing_evidence(run, by_suite, suite_cases)] if unfinished else []
    decided, gap = verdict(run, documented, suite_cases, unfinished_by_suite)
    return Report(
        verdict=decided,
        gate=Gate(gate, not problems, strict_baseline, baseline.path, problems),
        target=target,
        run=_with_sightings(run, results),
        requirements=requirements,
        cases=keep_best_evidence(results, requirements),
        baseline=entries,
        schemas={name: _storable(schemas.get(name), _MAX_SCHEMA_DEPTH) for name in ("rpc", "stream_json")},
        scores=scores,
        incomplete_because=gap,
    )


def _with_sightings(run: RunInfo, cases: list[CaseResult]) -> RunInfo:
    """Add what the cases found new in the build, and the event types that none of them saw."""
    new: defaultdict[str, set[str]] = defaultdict(set)
    for found in ({"methods": run.methods_without_rules}, run.new_in_build, *(case.new_in_build for case in cases)):
        for kind, names in found.items():
            new[kind].update(names)
    return dataclasses.replace(
        run,
        methods_without_rules=sorted(new["methods"]),
        new_in_build={kind: sorted(new[kind]) for kind in sorted(new) if new[kind]},
        events_never_seen=sorted(set(run.event_types).difference(*(case.events_seen for case in cases))),
    )


def _check_ids(cases: list[CaseResult], catalogue: Catalogue) -> None:
    """A failure filed under an unknown id would vanish from the verdict."""
    known = {rule.id for rule in catalogue}
    for case in cases:
        for failure in case.failures:
            if failure.requirement not in known:
                raise BadInput(f"{case.id} failed {failure.requirement!r}, which is not an id of the catalogue")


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
