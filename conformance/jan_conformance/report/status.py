"""From the results of cases to the status of each requirement."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NamedTuple

from jan_conformance.report.baseline import Baseline
from jan_conformance.report.model import Cause, RequirementResult, Status
from jan_conformance.results import CaseResult
from jan_conformance.spec.catalogue import Catalogue, Requirement


class _Outcome(NamedTuple):
    status: Status
    cause: Cause | None = None
    reason: str = ""
    blocked_by: str | None = None


def judge_requirements(
    catalogue: Catalogue, cases: Sequence[CaseResult], baseline: Baseline
) -> list[RequirementResult]:
    """Every rule of the catalogue, in its order, with what the cases showed of it."""
    marked: defaultdict[str, list[CaseResult]] = defaultdict(list)
    failed_in: defaultdict[str, dict[str, None]] = defaultdict(dict)
    checks: Counter[str] = Counter()
    for case in cases:
        checks.update(case.checks)
        for name in case.requirements:
            marked[name].append(case)
        for failure in case.failures:
            failed_in[failure.requirement][case.id] = None
    return [
        RequirementResult(
            **{field.name: getattr(rule, field.name) for field in fields(Requirement)},
            **(_Outcome("fail") if failed_in[rule.id] else _outcome(rule, marked[rule.id], checks[rule.id]))._asdict(),
            checks=checks[rule.id],
            cases=tuple(case.id for case in marked[rule.id]),
            failed_in=tuple(failed_in[rule.id]),
            excused_in=tuple(case for case in failed_in[rule.id] if baseline.excuses(rule.id, case)),
        )
        for rule in catalogue
    ]


def _outcome(rule: Requirement, cases: list[CaseResult], checks: int) -> _Outcome:
    """The status of a rule that nothing saw broken."""
    if rule.untestable:
        return _Outcome("untested", "untestable", rule.untestable)
    if not cases:
        return _Outcome("untested", "deselected", "no case for it was collected")
    # What the monitors count in other cases is no pass: only the rule's own cases try to break it.
    if checks > 0 and any(_reached(rule, as_block(case)) for case in cases):
        return _Outcome("pass")
    if obstacle := _obstacle(cases):
        return obstacle
    if rule.optional:
        return _Outcome("untested", "optional", rule.optional)
    reason = next((case.reason for case in cases if case.reason), "its cases ran, and its subject never occurred")
    return _Outcome("untested", "not-seen", reason)


def _reached(rule: Requirement, case: CaseResult) -> bool:
    if case.status == "blocked":
        return bool(case.checks.get(rule.id))
    return case.status in ("pass", "fail", "not-seen")


def as_block(case: CaseResult) -> CaseResult:
    """A case that stopped at one rule's failure never reached its other rules: to them, it is blocked."""
    stop = next((failure for failure in case.failures if failure.origin == "case"), None)
    if case.status != "fail" or stop is None:
        return case
    reason = f"its case stopped at {stop.requirement}: expected {stop.expected}; got {stop.got}"
    return replace(case, status="blocked", blocked_by=stop.requirement, reason=reason)


def _obstacle(cases: list[CaseResult]) -> _Outcome | None:
    """The gravest thing that kept one of the cases from its subject."""
    first = {case.status: case for case in map(as_block, reversed(cases))}
    if case := first.get("blocked"):
        return _Outcome("untested", "blocked", case.reason or "its case could not start", case.blocked_by)
    if case := first.get("error"):
        return _Outcome("untested", "blocked", f"the suite itself broke in {case.id}")
    if "interrupted" in first:
        return _Outcome("untested", "deselected", "the run was interrupted first")
    if case := first.get("deselected"):
        return _Outcome("untested", "deselected", case.reason or "left out by the selection, profile or shard")
    if case := first.get("platform"):
        return _Outcome("untested", "platform", case.reason or "its case does not run on this platform")
    return None
