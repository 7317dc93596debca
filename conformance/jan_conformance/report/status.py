"""From the results of cases to the status of each requirement."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import NamedTuple

from jan_conformance.report.model import Cause, RequirementResult, Status
from jan_conformance.results import CaseResult
from jan_conformance.spec.catalogue import Requirement, own_tools_catalogue

RECORDED = ("tap", "check")
"""The kinds of report that judge a program's traffic, where no case provokes a rule's subject."""
RESULTS = ("pass", "fail", "not-seen", "optional")
"""How a case ends when nothing kept it from running."""


class _Outcome(NamedTuple):
    status: Status
    cause: Cause | None = None
    reason: str = ""
    blocked_by: str | None = None


def comparable(kind: str, other: str) -> bool:
    """Whether reports of these two kinds hold the same rules, judged in the same way."""
    return kind == other or (kind in RECORDED and other in RECORDED)


def judge_requirements(
    rules: Iterable[Requirement], cases: Sequence[CaseResult], kind: str = "run"
) -> list[RequirementResult]:
    """Every rule, in its order, with what the cases showed of it."""
    marked: defaultdict[str, list[CaseResult]] = defaultdict(list)
    failed_in: defaultdict[str, dict[str, None]] = defaultdict(dict)
    checks: Counter[str] = Counter()
    for case in cases:
        checks.update(case.checks)
        for name in case.requirements:
            marked[name].append(case)
        for failure in case.failures:
            failed_in[failure.requirement][case.id] = None

    def outcome(rule: Requirement) -> _Outcome:
        if failed_in[rule.id]:
            return _Outcome("fail")
        if rule.retirement:
            return _Outcome("untested", "retired", rule.retirement)
        if rule.untestable:
            return _Outcome("untested", "untestable", rule.untestable)
        if kind in RECORDED:
            return _by_traffic(checks[rule.id])
        return _by_cases(rule, marked[rule.id], checks[rule.id])

    return [
        RequirementResult(
            **{field.name: getattr(rule, field.name) for field in fields(Requirement)},
            **outcome(rule)._asdict(),
            checks=checks[rule.id],
            cases=tuple(case.id for case in marked[rule.id]),
            failed_in=tuple(failed_in[rule.id]),
        )
        for rule in rules
    ]


def _by_traffic(checks: int) -> _Outcome:
    if checks > 0:
        return _Outcome("pass")
    return _Outcome("untested", "not-seen", "its subject did not occur, or traffic shows it only in part")


def _by_cases(rule: Requirement, cases: list[CaseResult], checks: int) -> _Outcome:
    """The status of a rule that nothing saw broken."""
    if not cases:
        return _Outcome("untested", "deselected", "no case for it was collected")
    # Such a rule speaks of each of the user's tools, and has cases for each.
    if rule.id in own_tools_catalogue() and (unseen := [case.reason for case in cases if case.status == "not-seen"]):
        return _Outcome("untested", "not-seen", "; ".join(dict.fromkeys(unseen)))
    # What the monitors count in other cases is no pass: only the rule's own cases try to break it.
    if checks > 0 and any(_reached(rule, as_block(case)) for case in cases):
        return _Outcome("pass")
    if obstacle := _obstacle(cases):
        return obstacle
    if rule.optional:
        return _Outcome("untested", "optional", rule.optional)
    if all(case.status == "optional" for case in cases):
        return _Outcome("untested", "optional", cases[0].reason or "its cases do not apply")
    reason = next((case.reason for case in cases if case.reason and case.status != "optional"), "")
    return _Outcome("untested", "not-seen", reason or "its cases ran, and its subject never occurred")


def _reached(rule: Requirement, case: CaseResult) -> bool:
    if case.status == "blocked":
        return bool(case.checks.get(rule.id))
    return case.status in ("pass", "fail", "not-seen")


def ran_to_its_end(case: CaseResult, rule: str) -> bool:
    """Whether the case had every chance to show that rule broken."""
    ended = as_block(case)
    return ended.status in ("pass", "fail", "not-seen") or (case.status == "fail" and ended.blocked_by == rule)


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
    if case := first.get("interrupted"):
        return _Outcome("untested", "deselected", case.reason or "its case came to no result")
    if case := first.get("deselected"):
        return _Outcome("untested", "deselected", case.reason or "left out by the selection, profile or shard")
    if case := first.get("platform"):
        return _Outcome("untested", "platform", case.reason or "its case does not run on this platform")
    return None
