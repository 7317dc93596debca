"""The gate: which rules stand in the way of exit status 0, once the baseline has excused what it names."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence

from jan_conformance.report.baseline import Baseline
from jan_conformance.report.model import Problem, RequirementResult
from jan_conformance.report.status import RECORDED, as_block
from jan_conformance.report.verdict import gates
from jan_conformance.results import CaseResult, RunInfo

_ACCEPT = "review it, and run `jan-conformance baseline` again to accept it"


def with_excuses(
    requirements: Sequence[RequirementResult], cases: Sequence[CaseResult], baseline: Baseline
) -> list[RequirementResult]:
    """The rules, each with the failures and the blocked rules that the baseline excuses."""
    excused: defaultdict[str, list[str]] = defaultdict(list)
    for case in cases:
        for failure in case.failures:
            if baseline.excuses(case, failure):
                excused[failure.requirement].append(case.id)
    blocked = blocked_rules(cases)
    untested = [rule.id for rule in requirements if rule.cause == "blocked"]
    results = []
    for rule in (dataclasses.replace(each, excused_in=tuple(excused[each.id])) for each in requirements):
        named = baseline.blocks(rule.id) & blocked[rule.id] if _block_is_known(rule) else set()
        results.append(dataclasses.replace(rule, excused_blocks=tuple(name for name in untested if name in named)))
    return results


def blocked_rules(cases: Sequence[CaseResult]) -> defaultdict[str, set[str]]:
    """By the rule to blame, the other rules that have a case which it stopped."""
    blocked: defaultdict[str, set[str]] = defaultdict(set)
    for case in map(as_block, cases):
        if case.status == "blocked" and case.blocked_by:
            blocked[case.blocked_by] |= set(case.requirements) - {case.blocked_by}
    return blocked


def _block_is_known(blocker: RequirementResult) -> bool:
    """A rule that blocks others need not have run itself: a missing feature does so whatever is selected."""
    return blocker.excused or blocker.status == "untested"


def requirement_problems(
    run: RunInfo, requirements: Sequence[RequirementResult], cases: Sequence[CaseResult], level: str, baseline: Baseline
) -> Iterator[Problem]:
    """One problem for each rule that fails the gate."""
    rules = {rule.id: rule for rule in requirements}
    blocked = {case.id: case for case in map(as_block, cases) if case.status == "blocked"}

    def block_counts(case: CaseResult, rule: RequirementResult) -> bool:
        blocker = rules.get(case.blocked_by or "")
        if blocker is None:
            return True
        if not gates(blocker.level, level):
            return False
        if _block_is_known(blocker) and rule.id in baseline.blocks(blocker.id):
            return False
        # Where no failure records that the blocker broke, nothing else would fail the gate.
        return rule.cause == "blocked" or blocker.status != "fail"

    for rule in requirements:
        if not gates(rule.level, level):
            continue
        blocks = [blocked[name] for name in rule.cases if name in blocked and block_counts(blocked[name], rule)]
        if rule.status == "fail" and not rule.excused:
            new = f" in a way that the baseline does not list; {_ACCEPT}" if baseline.names(rule.id) else ""
            yield Problem("failure", f"{rule.id} failed{new}", rule.id)
        elif rule.cause == "not-seen" and run.kind not in RECORDED:
            yield Problem("not-seen", f"{rule.id} was not seen: {rule.reason}", rule.id)
        elif blocks:
            yield Problem("blocked", f"{rule.id} was blocked {_obstacle(blocks[0], rules, baseline)}", rule.id)


def _obstacle(case: CaseResult, rules: dict[str, RequirementResult], baseline: Baseline) -> str:
    if not case.blocked_by:
        return f"in {case.id}: {case.reason}"
    if baseline.names(case.blocked_by) and case.blocked_by in rules and _block_is_known(rules[case.blocked_by]):
        return f"by {case.blocked_by}, whose baseline entry does not list it under `blocks`; {_ACCEPT}"
    return f"by {case.blocked_by}"
