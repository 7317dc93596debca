"""A report arranged for reading: what the formats share, so that they all tell the same story."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jan_conformance import text
from jan_conformance.report import examples
from jan_conformance.report.model import KnownFailureResult, Report, RequirementResult
from jan_conformance.report.verdict import gates
from jan_conformance.results import CaseResult, Failure, Target

SIGNATURE = "generator: jan-conformance"
"""Opens every file that has a common name, so that a later run can tell it from a user's own."""

Standing = Literal["fails the gate", "known", "below the gate", "disputed"]


@dataclass(frozen=True)
class Tally:
    """Requirements, counted by status."""

    passed: int
    failed: int
    untested: int

    @classmethod
    def of(cls, rules: Iterable[RequirementResult]) -> Tally:
        counts = Counter(rule.status for rule in rules)
        return cls(counts["pass"], counts["fail"], counts["untested"])

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.untested

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.untested} untested"


@dataclass(frozen=True)
class FailedCase:
    """A failure in one case."""

    case: str
    failure: Failure
    rerun: str
    """The command that shows it again."""


@dataclass(frozen=True)
class FailedRule(FailedCase):
    """A failed requirement, told through the one case that shows it best."""

    rule: RequirementResult
    standing: Standing
    others: list[FailedCase]
    """The other cases that saw it broken, those with a shrunk input first."""
    excuse: str
    """The baseline's reason, for a known failure."""


@dataclass(frozen=True)
class UntestedGroup:
    """Requirements that went untested for one and the same reason."""

    cause: str
    blocked_by: str | None
    reason: str
    rules: list[RequirementResult]

    @property
    def title(self) -> str:
        return f"blocked by {self.blocked_by}" if self.blocked_by else self.cause

    @property
    def ids(self) -> list[str]:
        return [rule.id for rule in self.rules]


class Summary:
    """`out` is the report's folder, as the user gave it: a rerun command works where the run was started."""

    def __init__(self, report: Report, out: Path = Path()) -> None:
        self.report, self._out = report, out
        self.cases = {case.id: case for case in report.cases}
        self.subject = subject(report.target)
        self.notice = report.notice
        self.total = Tally.of(report.requirements)
        self.documented = Tally.of(rule for rule in report.requirements if rule.level == "documented")
        self.areas: dict[str, list[RequirementResult]] = {}
        for rule in report.requirements:
            self.areas.setdefault(rule.area, []).append(rule)
        self.tallies = {area: Tally.of(rules) for area, rules in self.areas.items()}
        self.problems = {problem.requirement: problem for problem in report.gate.problems if problem.requirement}
        self.run_problems = [problem for problem in report.gate.problems if not problem.requirement]
        self.failed = {rule.id: self._finding(rule) for rule in report.requirements if rule.status == "fail"}
        self.errors = [case for case in report.cases if case.status == "error"]
        self.generated = examples.totals(report.cases)
        self.baseline_notes = [entry for entry in report.baseline if entry.message]

    def standing(self, *standings: Standing) -> list[FailedRule]:
        """The findings of those standings, in that order."""
        return [finding for wanted in standings for finding in self.failed.values() if finding.standing == wanted]

    def is_fatal(self, note: KnownFailureResult) -> bool:
        """Whether a note on the baseline fails the gate, or is only a warning."""
        return any(problem.message == note.message for problem in self.run_problems)

    def fails_gate(self, gap: UntestedGroup) -> bool:
        return any(name in self.problems for name in gap.ids)

    @property
    def protocol(self) -> str:
        version = self.report.target.protocol_version
        return "unknown" if version is None else text.line(str(version), 20)

    @property
    def facts(self) -> dict[str, str]:
        """The run in printable pairs, for formats that have properties."""
        report, run = self.report, self.report.run
        facts = {
            "target": self.subject,
            "sha256": report.target.sha256,
            "protocol": self.protocol,
            "verdict": report.verdict,
            "gate": f"{'passed' if report.gate.passed else 'failed'} ({self.gate_text})",
            "suite": run.suite_version,
            "profile": run.profile,
            "seed": str(run.seed),
            "platform": run.platform,
            "generated": self.generated_text,
            "methods_without_rules": text.some(run.methods_without_rules, 20),
        }
        return {key: text.line(value) for key, value in facts.items() if value}

    @property
    def generated_text(self) -> str:
        """How much input was generated, and the kinds that no case reached. Empty if there was none."""
        if not self.generated:
            return ""
        kinds: Counter[str] = Counter()
        for case in self.generated:
            kinds.update(case.example_kinds)
        tried = sum(case.examples for case in self.generated)
        # One example is a replay, which is not meant to reach every kind.
        missed = sorted(kind for kind, number in kinds.items() if not number and tried > 1)
        total = text.count(tried, "example")
        words = f"{total} in {text.count(len(self.generated), 'case')}, of {text.count(len(+kinds), 'kind')}"
        return words + (f"; never reached: {text.some(missed, 5)}" if missed else "")

    @property
    def gaps(self) -> list[UntestedGroup]:
        """The untested requirements, those that need attention first."""
        groups: defaultdict[tuple[str, str | None, str], list[RequirementResult]] = defaultdict(list)
        for cause in ("blocked", "not-seen", "platform", "optional", "untestable", "deselected"):
            for rule in self.report.requirements:
                if rule.cause == cause:
                    groups[cause, rule.blocked_by, "" if rule.blocked_by else rule.reason].append(rule)
        return [UntestedGroup(cause, blocker, rules[0].reason, rules) for (cause, blocker, _), rules in groups.items()]

    @property
    def loose_problems(self) -> list[str]:
        """Why the gate failed, where no failure, gap or note on the baseline says so."""
        blocked = {rule.id for rule in self.report.requirements if rule.cause == "blocked"}
        problems = self.report.gate.problems
        return [each.message for each in problems if each.kind == "blocked" and each.requirement not in blocked]

    @property
    def verdict_text(self) -> str:
        """What the verdict rests on."""
        remarks = [f"documented requirements: {self.documented}"]
        if self.report.run.shard:
            remarks.append(f"shard {text.line(self.report.run.shard)} only")
        if self.report.run.interrupted:
            remarks.append("the run was interrupted")
        return "; ".join(remarks)

    @property
    def gate_text(self) -> str:
        """Why the gate failed, or what it let through."""
        kinds = Counter(problem.kind for problem in self.report.gate.problems)
        parts = {
            "the run was interrupted": kinds["interrupted"],
            f"the suite broke in {text.count(kinds['error'], 'case')}": kinds["error"],
            text.count(kinds["failure"], "failure"): kinds["failure"],
            f"{kinds['blocked']} blocked": kinds["blocked"],
            f"{kinds['not-seen']} not seen": kinds["not-seen"],
            text.count(kinds["baseline"], "baseline problem"): kinds["baseline"],
        }
        known = len(self.standing("known"))
        parts[f"{text.count(known, 'known failure')} excused"] = known
        said = ", ".join(part for part, number in parts.items() if number)
        return f"level {self.report.gate.level}" + (f"; {said}" if said else "")

    def _finding(self, rule: RequirementResult) -> FailedRule:
        excused = set(rule.excused_in)
        seen = [(self.cases[name], each) for name in rule.failed_in for each in self.cases[name].failures]
        seen = [(case, failure) for case, failure in seen if failure.requirement == rule.id]
        seen.sort(key=lambda pair: (pair[0].id in excused, not pair[1].trace, rule.id not in pair[0].requirements))
        best, *others = (self.sighting(case, failure) for case, failure in seen)
        entries = (entry for entry in self.report.baseline if entry.requirement == rule.id and entry.state == "used")
        return FailedRule(
            **vars(best),
            rule=rule,
            standing=self._standing(rule),
            others=sorted(others, key=lambda other: other.failure.example is None),
            excuse="; ".join(dict.fromkeys(entry.reason for entry in entries)) if rule.excused else "",
        )

    def _standing(self, rule: RequirementResult) -> Standing:
        if rule.dispute:
            return "disputed"
        if rule.excused:
            return "known"
        return "fails the gate" if gates(rule.level, self.report.gate.level) else "below the gate"

    def sighting(self, case: CaseResult, failure: Failure) -> FailedCase:
        return FailedCase(case.id, failure, self._rerun(case, failure))

    def _rerun(self, case: CaseResult, failure: Failure) -> str:
        if failure.example is not None:
            return f"{self.report.run.rerun} --replay {shlex.quote(str(self._out / examples.path(failure.example)))}"
        ids = [failure.requirement]
        if failure.requirement not in case.requirements:  # a monitor saw it in another rule's case
            ids += case.requirements[:1]
        return " ".join([self.report.run.rerun, *(f"--only {shlex.quote(each)}" for each in ids)])


def subject(target: Target) -> str:
    """What was tested, in a few printable words."""
    if target.kind == "reference":
        return "the reference runtime (not Jan)" + (
            f" with {text.some(target.fault.split(','), 3)}" if target.fault else ""
        )
    return f"jan {text.line(target.version, 80)}"
