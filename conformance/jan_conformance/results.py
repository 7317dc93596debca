"""What a run hands to the report: facts about the run and one result per case. No judgement is made here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from jan_conformance import text

CaseStatus = Literal["pass", "fail", "blocked", "not-seen", "deselected", "platform", "interrupted", "error"]
"""How a case ended.

- `fail`: one of its own requirements has a failure. A monitor's finding on another rule does not fail the case.
- `blocked`: it could not reach its starting point; see `blocked_by`.
- `not-seen`: it ran, and the subject of its rule never occurred.
- `deselected`, `platform`: left out by the selection, profile or shard, or skipped on this platform.
- `interrupted`: selected, but the run was stopped first.
- `error`: the suite itself broke; `reason` holds the traceback.
"""


@dataclass(frozen=True)
class TraceLine:
    """One step of a failure's transcript."""

    time: float
    sender: Literal["client", "binary", "model"]
    receiver: Literal["client", "binary", "model"]
    label: str
    """A method, a record type or a happening, such as `turn/interrupt`."""
    detail: str = ""
    """The few values that tell this step from its neighbours."""
    body: str = ""
    """The start of the raw frame."""
    cut_bytes: int = 0
    """How much of the frame `body` leaves out."""
    skipped: int = 0
    """How many steps just before this one are left out."""
    offending: bool = False


OFFENDING = "<- here"
_ARROWS = {("client", "binary"): ">", ("binary", "client"): "<", ("binary", "model"): "m<", ("model", "binary"): "m>"}


def frame(step: TraceLine, limit: int) -> str:
    """The raw frame, with a mark for all that is left out."""
    cut = step.cut_bytes + len(step.body[limit:].encode("utf-8", "replace"))
    return text.line(step.body[:limit], limit) + (f"... [{text.count(cut, 'more byte')}]" if cut else "")


def outline(trace: Sequence[TraceLine]) -> Iterator[str]:
    """A transcript in little room: one printable line for each step."""
    labels = [text.line(step.label, 60) for step in trace]
    width = min(max(map(len, labels), default=0), 32)
    for step, label in zip(trace, labels, strict=True):
        if step.skipped:
            yield f"{'':>9} ... [{text.count(step.skipped, 'step')} left out]"
        arrow = _ARROWS.get((step.sender, step.receiver), "*")
        row = f"{step.time:9.3f} {arrow:>2} {label:<{width}}  {text.line(step.detail, 160)}".rstrip()
        yield f"{row}  {OFFENDING}" if step.offending else row
        if step.offending and step.body:
            yield f"{'':>12} {frame(step, 400)}"


@dataclass(frozen=True)
class Failure:
    """One requirement seen broken in one case."""

    requirement: str
    origin: Literal["case", "monitor"]
    expected: str
    got: str
    trace: list[TraceLine] = field(default_factory=list)
    """Empty for a monitor's finding that an earlier case has already shown in full."""
    stderr: str = ""
    """The tail of the binary's stderr."""
    example: dict[str, Any] | None = None
    """For generated input: `{"case": id, "input": ...}`, the shrunk input that `--replay FILE` runs again."""
    example_text: str = ""
    """That input, or those steps, for a person to read."""


@dataclass(frozen=True)
class CaseResult:
    """One case, run or not."""

    id: str
    requirements: list[str]
    """The ids that the case is marked with."""
    status: CaseStatus
    duration_s: float = 0.0
    reason: str = ""
    """Why it neither passed nor failed."""
    blocked_by: str | None = None
    checks: dict[str, int] = field(default_factory=dict)
    """By requirement, how often the subject occurred and was checked here, by the case or by a monitor."""
    failures: list[Failure] = field(default_factory=list)
    """At most one per requirement, the case's own or not."""
    examples: int = 0
    """Generated inputs tried."""
    example_kinds: dict[str, int] = field(default_factory=dict)
    """How often each kind of input, flaw or step was reached."""
    transcript: str = ""
    """The case's last steps, one a line and without raw frames, as `outline` gives them."""


def without_parameters(case_id: str) -> str:
    """`file.py::test_name` for `file.py::test_name[3]`."""
    return case_id.partition("[")[0]


@dataclass(frozen=True)
class Target:
    """The binary under test."""

    kind: Literal["binary", "reference"]
    path: str
    version: str
    sha256: str
    protocol_version: int | None = None
    server_version: str | None = None
    """`serverInfo.version`, which differs from `--version` on nightly builds."""
    fault: str | None = None
    """The fault or variant that the reference runtime ran with."""


@dataclass(frozen=True)
class RunInfo:
    """The circumstances of a run."""

    suite_version: str
    started: str
    """ISO 8601, UTC."""
    duration_s: float
    platform: str
    profile: str
    seed: int
    rerun: str
    """The command that repeats the run, before any `--only` or `--replay`."""
    only: list[str] = field(default_factory=list)
    shard: str | None = None
    """`I/N`, counted from 1."""
    interrupted: bool = False
    methods_without_rules: list[str] = field(default_factory=list)
    """Methods in the binary's `rpc-schema` that the catalogue does not know yet."""
