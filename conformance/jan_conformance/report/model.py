"""A judged run: what `report.json` holds, and all that any output format may read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from jan_conformance.results import CaseResult, RunInfo, Target
from jan_conformance.spec.catalogue import Requirement

FORMAT = 1

Verdict = Literal["conformant", "not-conformant", "incomplete"]
Status = Literal["pass", "fail", "untested"]
Cause = Literal["blocked", "not-seen", "deselected", "platform", "optional", "untestable"]
KnownFailureState = Literal["used", "stale", "expired", "unmatched", "undecided"]
ProblemKind = Literal["failure", "blocked", "not-seen", "baseline", "error", "interrupted"]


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
        if any(case.status == "error" for case in self.cases):
            return 2
        return 0 if self.gate.passed else 1
