"""What a run hands to the report: facts about the run and one result per case. No judgement is made here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from jan_conformance import text

CaseStatus = Literal[
    "pass", "fail", "blocked", "not-seen", "optional", "deselected", "platform", "interrupted", "error"
]
"""How a case ended.

- `fail`: one of its own requirements has a failure. A monitor's finding on another rule does not fail the case.
- `blocked`: it could not reach its starting point; see `blocked_by`.
- `not-seen`: it ran, and the subject of its rule never occurred.
- `optional`: it does not apply, as when it needs a feature that the docs do not promise; `reason` says why.
- `deselected`, `platform`: left out by the selection, profile or shard, or skipped on this platform.
- `interrupted`: selected, but it came to no result: the run was stopped first, or something else skipped it.
- `error`: the suite itself broke; `reason` holds the traceback.
"""

IN_ANOTHER_SHARD = "in another shard"
"""The reason of a deselected case that belongs to the run. `merge` holds the shards to it."""

ReportKind = Literal["run", "client", "tap", "check"]
"""The command that made a report."""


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
    """The raw frame, or its start. For a long offending frame, also the parts that the failure names."""
    cut_bytes: int = 0
    """How much of the frame comes after `body`."""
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
    """The start and the end of the binary's stderr."""
    example: dict[str, Any] | None = None
    """For generated input: `{"case": id, "input": ...}`, the shrunk input that `--replay FILE` runs again."""
    example_text: str = ""
    """That input, or those steps, for a person to read."""
    party: Literal["binary", "client"] = "binary"
    """Who broke the rule."""


@dataclass(frozen=True)
class Evidence:
    """What a rule's pass rests on in one case."""

    steps: list[TraceLine]
    judged: list[int] = field(default_factory=list)
    """The positions in `steps` of the frames that were checked. The other steps prompted them."""
    assertions: list[str] = field(default_factory=list)
    """The case's last assertions on them, as source lines."""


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
    evidence: dict[str, Evidence] = field(default_factory=dict)
    """By requirement. A report keeps it for one case of each rule that passed."""
    own: bool = False
    """The user wrote it, or it tests the user's tools. It gates the run, and has no part in the verdict."""
    in_profile: bool = True
    """False if the profile leaves it out, so that a run is complete without it."""
    events_seen: list[str] = field(default_factory=list)
    """The types of the events that the binary sent."""
    new_in_build: dict[str, list[str]] = field(default_factory=dict)
    """What its traffic adds to `RunInfo.new_in_build`."""


def without_parameters(case_id: str) -> str:
    """`file.py::test_name` for `file.py::test_name[3]`."""
    return case_id.partition("[")[0]


@dataclass(frozen=True)
class Release:
    """The archive that `--release` fetched."""

    version: str
    sha256: str
    url: str
    manifest: str | None = None
    """The manifest's URL or file."""
    manifest_text: str = ""
    """The manifest as it was read."""


@dataclass(frozen=True)
class Target:
    """What was tested: a binary, the command that drives a client, or recordings."""

    kind: Literal["binary", "reference", "client", "recording"]
    path: str
    version: str
    sha256: str
    protocol_version: int | None = None
    server_version: str | None = None
    """`serverInfo.version`, which differs from `--version` on nightly builds."""
    fault: str | None = None
    """The fault or variant that the reference runtime ran with."""
    release: Release | None = None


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
    pytest_args: list[str] = field(default_factory=list)
    """The pytest arguments that choose the cases."""
    hypothesis_version: str | None = None
    """Generated input depends on it as well as on the seed."""
    kind: ReportKind = "run"
    label: str | None = None
    """The user's name for this build."""
    scope: str | None = None
    """The name of the file that `--only @FILE` read."""
    scope_rules: list[str] = field(default_factory=list)
    """The ids that a run with a scope selects."""
    own_rules: list[str] = field(default_factory=list)
    """The ids of the rules that come from the user's cases and tools."""
    monitored_rules: list[str] = field(default_factory=list)
    """The ids of the rules that a monitor can fail in any case."""
    uncollected: list[str] = field(default_factory=list)
    """The suite's case files that pytest did not collect whole."""
    other_failures: list[str] = field(default_factory=list)
    """The tests with no requirement that ran beside the cases, and failed."""
    features: dict[str, bool] = field(default_factory=dict)
    """Whether the binary has each feature. One that could not be detected is left out."""
    new_in_build: dict[str, list[str]] = field(default_factory=dict)
    """What no rule speaks of, under `methods`, `events`, `fields`, `error kinds` and `features`."""
    event_types: list[str] = field(default_factory=list)
    """Those in the binary's own schemas."""
    events_never_seen: list[str] = field(default_factory=list)
    """Those of `event_types` that no case saw. The report fills this in."""
