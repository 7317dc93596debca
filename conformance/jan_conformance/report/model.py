"""A judged run: what `report.json` holds, and all that any output format may read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from jan_conformance.results import CaseResult, RunInfo, Target
from jan_conformance.spec.catalogue import Requirement

FORMAT = 1

Verdict = Literal["conformant", "not-conformant", "incomplete"]
Status = Literal["pass", "fail", "untested"]
Cause = Literal["blocked", "not-seen", "deselected", "platform", "optional", "untestable", "retired"]
KnownFailureState = Literal["used", "stale", "expired", "unmatched", "undecided", "retired"]
ProblemKind = Literal["failure", "blocked", "not-seen", "baseline", "other-test", "error", "interrupted", "no-result"]
NO_VERDICT: tuple[ProblemKind, ...] = ("error", "interrupted", "no-result")
"""The problems that say nothing of what was tested."""


@dataclass(frozen=True, kw_only=True)
class RequirementResult(Requirement):
    """A rule of the catalogue, and what the run showed of it."""

    status: Status
    checks: int = 0
    cause: Cause | None = None
    reason: str = ""
    blocked_by: str | None = None
    cases: tuple[str, ...] = ()
    """The cases that are marked with the rule."""
    failed_in: tuple[str, ...] = ()
    """The cases that saw it broken, marked with it or not."""
    excused_in: tuple[str, ...] = ()
    """Those of `failed_in` that the baseline excuses."""
    excused_blocks: tuple[str, ...] = ()
    """The rules that its failure leaves untested, and that the baseline excuses with it."""

    @property
    def url(self) -> str | None:
        """The source, if it is safe to link to."""
        return self.source if self.source.startswith(("https://", "http://")) else None

    @property
    def excused(self) -> bool:
        """Whether it failed, and only where the baseline expects it to."""
        return bool(self.failed_in) and len(self.excused_in) == len(self.failed_in)


@dataclass(frozen=True)
class KnownFailure:
    """One known failure of a baseline."""

    requirement: str
    reason: str
    case: str | None = None
    expires: str | None = None
    """The last day on which it excuses, as YYYY-MM-DD."""
    line: int = 0
    signatures: tuple[str, ...] | None = None
    """The ways of failing that it excuses. None, as in an entry written by hand, stands for any."""
    blocks: tuple[str, ...] = ()
    """The rules that the failure may leave untested."""
    seen_in: tuple[str, ...] = ()
    """For an entry with no `case`, the cases that showed the failure, unless they were many."""
    command: str | None = None
    """The command whose reports it is for, if that is not `run`."""


@dataclass(frozen=True, kw_only=True)
class KnownFailureResult(KnownFailure):
    """A baseline entry, held against a run."""

    state: KnownFailureState
    message: str = ""
    """What the user should do about it, if anything."""


@dataclass(frozen=True)
class Problem:
    """One reason why the gate failed."""

    kind: ProblemKind
    message: str
    requirement: str | None = None
    """The rule that the run did not show to hold. None for a problem of the baseline or the suite."""


@dataclass(frozen=True)
class Gate:
    """What CI acts on."""

    level: str
    passed: bool
    strict_baseline: bool = False
    baseline: str | None = None
    """The baseline's path, as the user gave it."""
    problems: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class Score:
    """Some of the requirements, counted by status."""

    passed: int
    failed: int
    untested: int

    @classmethod
    def of(cls, rules: Iterable[RequirementResult]) -> Score:
        """A retired rule is not counted."""
        counts = Counter(rule.status for rule in rules if rule.cause != "retired")
        return cls(counts["pass"], counts["fail"], counts["untested"])

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.untested

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.untested} untested"


@dataclass(frozen=True)
class Report:
    """One run, or the shards of one, judged."""

    verdict: Verdict
    gate: Gate
    target: Target
    run: RunInfo
    requirements: list[RequirementResult]
    cases: list[CaseResult]
    baseline: list[KnownFailureResult] = field(default_factory=list)
    schemas: dict[str, Any] = field(default_factory=dict)
    """What the binary printed as its own schemas, under `rpc` and `stream_json`: any JSON at all."""
    scores: dict[str, Score] = field(default_factory=dict)
    """`documented` is what the verdict rests on: the suite's rules, by the suite's cases. A run with a scope also has
    `scope`, its rules by the suite's cases, and one with cases of the user's has `own`, their rules by those cases."""
    incomplete_because: str = ""
    """For the verdict `incomplete`, what is missing."""

    @property
    def notice(self) -> str:
        """What every output of a run on the reference runtime must say."""
        if self.target.kind != "reference":
            return ""
        return "This run tested the suite's reference runtime, not Jan. It says nothing about any Jan release."

    @property
    def exit_status(self) -> int:
        if self.run.interrupted:
            return 130
        if any(problem.kind in NO_VERDICT for problem in self.gate.problems):
            return 2
        return 0 if self.gate.passed else 1
