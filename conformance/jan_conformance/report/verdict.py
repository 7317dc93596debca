"""The verdict, which speaks of the documented rules, and the gate, which CI acts on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jan_conformance.report.baseline import Baseline
from jan_conformance.report.model import Problem, RequirementResult, Verdict
from jan_conformance.report.status import as_block
from jan_conformance.results import CaseResult
from jan_conformance.spec.catalogue import LEVELS

_RANK: dict[str, int] = {level: rank for rank, level in enumerate(LEVELS)}


def gates(level: str, gate_level: str) -> bool:
    """Whether a rule of that level is at or above the gate."""
    return _RANK[level] <= _RANK[gate_level]


def verdict(requirements: Sequence[RequirementResult], *, finished: bool) -> Verdict:
    """A run that was interrupted, or in which the suite broke, is not `finished` and never conformant."""
    documented = [rule for rule in requirements if rule.level == "documented"]
    if any(rule.status == "fail" for rule in documented):
        return "not-conformant"
    gaps = any(rule.cause not in (None, "optional", "untestable") for rule in documented)
    return "conformant" if finished and not gaps else "incomplete"


def requirement_problems(
    requirements: Sequence[RequirementResult], cases: Sequence[CaseResult], level: str, baseline: Baseline
) -> Iterator[Problem]:
    """One problem for each rule that fails the gate."""
    rules = {rule.id: rule for rule in requirements}
    blocked = {case.id: case for case in map(as_block, cases) if case.status == "blocked"}

    def block_counts(case: CaseResult, rule: RequirementResult) -> bool:
        blocker = rules.get(case.blocked_by or "")
        if blocker is None:
            return True
        if blocker.status == "fail":
            return rule.cause == "blocked" and gates(blocker.level, level) and not blocker.excused
        # The blocker broke in this case and no failure records it, so nothing else would turn the gate red.
        return gates(blocker.level, level) and not baseline.excuses(blocker.id, case.id)

    for rule in requirements:
        if not gates(rule.level, level):
            continue
        blocks = [blocked[name] for name in rule.cases if name in blocked and block_counts(blocked[name], rule)]
        if rule.status == "fail" and not rule.excused:
            yield Problem("failure", f"{rule.id} failed", rule.id)
        elif rule.cause == "not-seen":
            yield Problem("not-seen", f"{rule.id} was not seen: {rule.reason}", rule.id)
        elif blocks:
            by = f"by {blocks[0].blocked_by}" if blocks[0].blocked_by else f"in {blocks[0].id}: {blocks[0].reason}"
            yield Problem("blocked", f"{rule.id} was blocked {by}", rule.id)
