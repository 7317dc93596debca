"""One rule in two runs, case by case."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from jan_conformance.report import failure_text
from jan_conformance.report.baseline.signature import SEPARATOR, matches, signature, symptom
from jan_conformance.report.model import Report, RequirementResult
from jan_conformance.report.status import RECORDED, as_block
from jan_conformance.report.verdict import gates
from jan_conformance.results import CaseResult, Failure, without_parameters

Outcome = Literal[
    "broke", "fails differently", "no longer tested", "still fails", "fixed", "not compared", "newly tested", "same"
]
_NO_EVIDENCE = ("blocked", "deselected", "platform", "optional", "not-seen")
"""If the parts of a generated case ended in several of these ways, the first one speaks for them."""


@dataclass(frozen=True)
class RuleChange:
    """What became of a rule in those of its cases that went the same way."""

    rule: RequirementResult
    outcome: Outcome
    before: str
    after: str
    cases: tuple[str, ...]
    detail: str
    regression: bool
    """Whether it fails the comparison."""


@dataclass(frozen=True)
class _RuleInCase:
    """What one case showed of one rule."""

    state: str
    failures: tuple[tuple[CaseResult, Failure], ...] = ()
    reason: str = ""
    blocked_by: str | None = None


class _Side:
    """A run's cases, under names that the other run shares."""

    def __init__(self, report: Report, generated: set[str]) -> None:
        self._recorded, self._generated = report.run.kind in RECORDED, generated
        self._parts: defaultdict[str, list[CaseResult]] = defaultdict(list)
        for case in report.cases:
            self._parts[self.name(case.id)].append(case)

    def name(self, case_id: str) -> str:
        """No two runs share a recording, and which part of a generated case fails changes with the seed."""
        if self._recorded:
            return "the recordings"
        return whole if (whole := without_parameters(case_id)) in self._generated else case_id

    def names(self, rule: RequirementResult | None) -> set[str]:
        if rule and self._recorded:
            return set(self._parts)
        return {self.name(case) for case in (*rule.cases, *rule.failed_in)} if rule else set()

    def evidence(self, rule: RequirementResult | None, name: str) -> _RuleInCase:
        parts = self._parts.get(name)
        if rule is None or not parts:
            return _RuleInCase("absent")
        if seen := tuple((case, each) for case in parts for each in case.failures if each.requirement == rule.id):
            return _RuleInCase("fail", seen)
        if self._recorded:
            return _RuleInCase(rule.cause or rule.status, reason=rule.reason)
        ended = [as_block(case) for case in parts]
        for state in _NO_EVIDENCE:
            case = next((each for each in ended if each.status == state), None)
            # A case that missed its own subject has still shown the monitors all of its traffic.
            if case and (state != "not-seen" or rule.id in case.requirements):
                return _RuleInCase(state, reason=case.reason, blocked_by=case.blocked_by)
        if rule.id in parts[0].requirements and rule.status == "untested":
            return _RuleInCase(rule.cause or rule.status, reason=rule.reason)
        return _RuleInCase("pass")


class CaseComparison:
    """A build is no worse only where both runs have evidence, so a failure that the old run did not show is new."""

    def __init__(self, old: Report, new: Report, gate: str) -> None:
        cases = (*old.cases, *new.cases)
        self._generated = {without_parameters(case.id) for case in cases if case.examples}
        self._old, self._new = _Side(old, self._generated), _Side(new, self._generated)
        self._gate, self._recorded = gate, new.run.kind in RECORDED
        self._levels = {rule.id: rule.level for rule in new.requirements}
        self._same_words = old.run.suite_version == new.run.suite_version
        self._same_input = (old.run.seed, old.run.profile) == (new.run.seed, new.run.profile)

    def changes(self, old: RequirementResult | None, new: RequirementResult | None) -> Iterator[RuleChange]:
        """Either side is None where that run's catalogue lacks the rule."""
        rule = new or old
        assert rule is not None
        names = sorted(self._old.names(old) | self._new.names(new))
        pairs = {name: (self._old.evidence(old, name), self._new.evidence(new, name)) for name in names}
        known = {signature(*pair) for before, _ in pairs.values() for pair in before.failures}
        groups: defaultdict[tuple[Outcome, str, str], list[str]] = defaultdict(list)
        for name, (before, after) in pairs.items():
            groups[self._outcome(name, before, after, known), before.state, after.state].append(name)
        improved = any(outcome == "fixed" for outcome, _, _ in groups)
        for (outcome, was, now), cases in groups.items():
            worse = any(self._is_worse(rule, outcome, *pairs[name], improved) for name in cases)
            regression = worse and gates(rule.level, self._gate)
            yield RuleChange(rule, outcome, was, now, tuple(cases), _detail(outcome, *pairs[cases[0]]), regression)

    def _outcome(self, name: str, before: _RuleInCase, after: _RuleInCase, known: set[str]) -> Outcome:
        if after.state == "fail":
            return self._failing(before, after, known)
        if after.state == "pass" and before.state == "fail":
            return "fixed" if self._same_input or name not in self._generated else "not compared"
        if after.state == "pass":
            return "same" if before.state == "pass" else "newly tested"
        if before.state == "pass" and after.state in ("blocked", "not-seen", "optional") and not self._recorded:
            return "no longer tested"
        return "not compared"

    def _failing(self, before: _RuleInCase, after: _RuleInCase, known: set[str]) -> Outcome:
        def is_among(signatures: set[str], pair: tuple[CaseResult, Failure]) -> bool:
            return any(matches(each, *pair) for each in signatures)

        if before.state in ("absent", "deselected") and all(is_among(known, pair) for pair in after.failures):
            return "not compared"
        if before.state != "fail":
            return "broke"
        # A monitor reports the first frame at fault, which a race may decide.
        here = {signature(*pair) for pair in before.failures}
        same = all(is_among(known if pair[1].origin == "monitor" else here, pair) for pair in after.failures)
        return "still fails" if same or not self._same_words else "fails differently"

    def _is_worse(
        self, rule: RequirementResult, outcome: Outcome, before: _RuleInCase, after: _RuleInCase, improved: bool
    ) -> bool:
        if outcome == "fails differently":
            # Other values at the same check, while other cases of the rule now pass, are a partial fix.
            return not (improved and _symptoms(after) <= _symptoms(before))
        if outcome == "no longer tested":
            blocker = self._levels.get(after.blocked_by or "", "documented")
            return rule.cause in ("blocked", "not-seen") or (after.state == "blocked" and gates(blocker, self._gate))
        return outcome == "broke"


def _symptoms(evidence: _RuleInCase) -> set[str]:
    """The checks that failed. A monitor has one for a whole rule, so what it found counts too."""
    found = ((failure, symptom(signature(case, failure))) for case, failure in evidence.failures)
    return {words if failure.origin == "monitor" else words.partition(SEPARATOR)[0] for failure, words in found}


def _detail(outcome: Outcome, before: _RuleInCase, after: _RuleInCase) -> str:
    if outcome == "fails differently":
        return (
            f"was: {failure_text.one_line(before.failures[0][1])}\nnow: {failure_text.one_line(after.failures[0][1])}"
        )
    if after.failures:
        return failure_text.one_line(after.failures[0][1])
    if outcome == "not compared" and after.state == "pass":
        return "the runs generated different input"
    return f"blocked by {after.blocked_by}" if after.blocked_by else after.reason
