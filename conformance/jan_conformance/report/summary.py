"""A report's requirements arranged for reading, so that all formats group and name them alike."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jan_conformance.report import rerun
from jan_conformance.report.counts import Counts, status_word
from jan_conformance.report.model import KnownFailureResult, Report, RequirementResult
from jan_conformance.report.overview import PARTIES, Overview
from jan_conformance.report.verdict import gates
from jan_conformance.results import CaseResult, Failure

SIGNATURE = "generator: jan-conformance"
"""Opens every file that has a common name, so that a later run can tell it from a user's own."""

Category = Literal["fails the gate", "known", "below the gate", "expected of Jan today"]
EXPECTED: Category = "expected of Jan today"
EXPECTED_TEXT = "Going by its source, Jan breaks these advisory rules. They never fail the gate or change the verdict."

_CAUSES = ("blocked", "not-seen", "platform", "optional", "untestable", "retired", "deselected")
"""Those that need attention first."""


@dataclass(frozen=True)
class FailedCase:
    """A rule's failure in one case."""

    case: str
    failure: Failure
    rerun: str
    """The command that shows it again."""


@dataclass(frozen=True)
class FailedRule(FailedCase):
    """A failed requirement, with the one case that shows it best."""

    rule: RequirementResult
    category: Category
    others: list[FailedCase]
    """The other cases that saw it broken, those with a shrunk input first."""
    excuses: list[KnownFailureResult]
    """For a known failure, the baseline's entries."""
    baseline_advice: str
    """For a failure that the baseline names and does not excuse, what to do."""
    at_fault: str
    """Who broke it, in a report where that is not always the binary."""
    own: bool
    """Only the user's own cases saw it broken, so it has no part in the verdict."""


@dataclass(frozen=True)
class UntestedGroup:
    """Requirements that went untested for one and the same reason."""

    cause: str
    blocked_by: str | None
    reason: str
    ids: list[str]
    fails_gate: bool
    excused: bool
    baseline_advice: str

    @property
    def title(self) -> str:
        return f"blocked by {self.blocked_by}" if self.blocked_by else self.cause


class Summary(Overview):
    """`out` is the report's folder, as the user gave it: a rerun command works where the run was started."""

    def __init__(self, report: Report, out: Path = Path()) -> None:
        super().__init__(report)
        self._out = out
        self.cases = {case.id: case for case in report.cases}
        self.rules = {rule.id: rule for rule in report.requirements}
        self.total = Counts.of(report.requirements)
        self.areas: dict[str, list[RequirementResult]] = {}
        for rule in report.requirements:
            self.areas.setdefault(rule.area, []).append(rule)
        self.counts = {area: Counts.of(rules) for area, rules in self.areas.items()}
        self.problems = {problem.requirement: problem for problem in report.gate.problems if problem.requirement}
        self.run_problems = [problem for problem in report.gate.problems if not problem.requirement]
        self.failed = {rule.id: self._failed_rule(rule) for rule in report.requirements if rule.status == "fail"}
        self.errors = [case for case in report.cases if case.status == "error"]
        self.baseline_notes = [entry for entry in report.baseline if entry.message]
        self.expected = [rule for rule in report.requirements if rule.dispute and rule.status != "untested"]
        """The rules that Jan is expected to fail, and that the run tested."""
        self.evidence = {rule: (case.id, each) for case in report.cases for rule, each in case.evidence.items()}

    @property
    def touched_areas(self) -> list[str]:
        """Those in which the run tried a rule."""
        idle = ("deselected", "untestable", "retired", *(["not-seen"] if self.recorded else []))
        return [area for area, rules in self.areas.items() if any(rule.cause not in idle for rule in rules)]

    def failed_as(self, *categories: Category) -> list[FailedRule]:
        """The failed rules of those categories, in that order."""
        return [failed for wanted in categories for failed in self.failed.values() if failed.category == wanted]

    def failed_case(self, case: CaseResult, failure: Failure) -> FailedCase:
        return FailedCase(case.id, failure, rerun.command(self.report.run, self._out, case, failure))

    def status(self, rule: RequirementResult) -> str:
        """As `status_word`, but `fixed` where a real binary keeps a rule that Jan is expected to fail."""
        fixed = rule.status == "pass" and rule.dispute and self.report.target.kind in ("binary", "recording")
        return "fixed" if fixed else status_word(rule)

    def is_fatal(self, note: KnownFailureResult) -> bool:
        """Whether a note on the baseline fails the gate, or is only a warning."""
        return any(problem.message == note.message for problem in self.run_problems)

    @property
    def untested(self) -> list[UntestedGroup]:
        excused = {name for rule in self.report.requirements for name in rule.excused_blocks}
        groups: defaultdict[tuple[str, str | None, str, bool], list[str]] = defaultdict(list)
        for cause in _CAUSES:
            for rule in self.report.requirements:
                if rule.cause == cause:
                    reason = "" if rule.blocked_by else rule.reason
                    groups[cause, rule.blocked_by, reason, rule.id in excused].append(rule.id)
        return [
            UntestedGroup(
                cause,
                blocker,
                self.rules[ids[0]].reason,
                ids,
                fails_gate=any(name in self.problems for name in ids),
                excused=is_excused,
                baseline_advice=self._baseline_advice(blocker, ids),
            )
            for (cause, blocker, _, is_excused), ids in groups.items()
        ]

    @property
    def other_problems(self) -> list[tuple[str, str]]:
        """A label and a message for each problem of the gate that no failure, group, error or baseline note shows."""
        labels = {"blocked": "blocked", "no-result": "no verdict", "other-test": "failed test"}
        return [
            (labels[problem.kind], problem.message)
            for problem in self.report.gate.problems
            if problem.kind in labels
            and not (problem.requirement and self.rules[problem.requirement].cause == "blocked")
        ]

    def _baseline_advice(self, listed: str | None, ids: list[str]) -> str:
        """The gate's message on the first of `ids` that fails it, although the baseline has an entry for `listed`."""
        if not any(entry.requirement == listed for entry in self.report.baseline):
            return ""
        return next((self.problems[name].message for name in ids if name in self.problems), "")

    def _failed_rule(self, rule: RequirementResult) -> FailedRule:
        excused = set(rule.excused_in)
        seen = [(self.cases[name], each) for name in rule.failed_in for each in self.cases[name].failures]
        seen = [(case, failure) for case, failure in seen if failure.requirement == rule.id]
        seen.sort(key=lambda pair: (pair[0].id in excused, not pair[1].trace, rule.id not in pair[0].requirements))
        best, *others = (self.failed_case(case, failure) for case, failure in seen)
        entries = [entry for entry in self.report.baseline if entry.requirement == rule.id and entry.state == "used"]
        parties = dict.fromkeys(PARTIES[failure.party] for _, failure in seen)
        return FailedRule(
            **vars(best),
            rule=rule,
            category=self._category(rule),
            others=sorted(others, key=lambda other: other.failure.example is None),
            excuses=entries if rule.excused else [],
            baseline_advice=self._baseline_advice(rule.id, [rule.id]),
            at_fault="" if self.report.run.kind == "run" else " and ".join(parties),
            own=all(case.own for case, _ in seen),
        )

    def _category(self, rule: RequirementResult) -> Category:
        if rule.dispute:
            return EXPECTED
        if rule.excused:
            return "known"
        return "fails the gate" if gates(rule.level, self.report.gate.level) else "below the gate"
