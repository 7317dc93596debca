"""From recording files to results, one for each file. A file is read as a stream, so its length costs no memory."""

from __future__ import annotations

import dataclasses
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from pathlib import Path

from jan_conformance.errors import BadInput
from jan_conformance.monitor.base import Violation
from jan_conformance.monitor.check import Checker
from jan_conformance.process.stderr import Stderr, excerpt
from jan_conformance.results import CaseResult, Evidence, Failure, TraceLine, outline
from jan_conformance.spec.schemas import BinarySchemas
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.excerpt import STEPS_AFTER, STEPS_BEFORE, evidence, trace
from jan_conformance.transcript.framing import MIB
from jan_conformance.transcript.recording import SUFFIX, Header, Recording, open_recording

_RECENT_BYTES = 16 * MIB


@dataclasses.dataclass
class Checked:
    """What a set of recordings came to."""

    cases: list[CaseResult] = dataclasses.field(default_factory=list)
    versions: list[str] = dataclasses.field(default_factory=list)
    """Of the binaries that were recorded."""
    schemas: BinarySchemas = dataclasses.field(default_factory=lambda: BinarySchemas(None, None))
    """Those of the last recording."""
    unfinished: list[Path] = dataclasses.field(default_factory=list)
    """The files that end before their processes do."""


def find_recordings(paths: Iterable[Path]) -> list[Path]:
    """These files, and those in these folders, each once."""
    found: dict[Path, Path] = {}
    for path in paths:
        files = sorted(each for each in path.rglob(f"*{SUFFIX}") if not each.is_dir()) if path.is_dir() else [path]
        if not files:
            raise BadInput(f"{path}: the folder holds no recording (*{SUFFIX})")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def check_files(paths: Sequence[Path]) -> Checked:
    """Raises `BadInput` for a file that is no recording."""
    checked, names = Checked(), Counter(path.name for path in paths)
    for path in paths:
        with open_recording(path) as recording:
            header, schemas = recording.header, checked.schemas
            if (schemas.rpc, schemas.stream_json) != (header.rpc_schema, header.stream_json_schema):
                checked.schemas = BinarySchemas(header.rpc_schema, header.stream_json_schema)
            file_check = _FileCheck(header, checked.schemas)
            checked.cases.append(file_check.result(path.name if names[path.name] == 1 else str(path), recording))
        if header.binary_version and header.binary_version not in checked.versions:
            checked.versions.append(header.binary_version)
        if recording.cut_short or file_check.running:
            checked.unfinished.append(path)
    return checked


class _FileCheck:
    """Feeds a checker, and takes the excerpt for each finding while its entries are still at hand."""

    def __init__(self, header: Header, schemas: BinarySchemas) -> None:
        self.running: set[int | None] = set()
        self._checker = Checker(header, schemas)
        self._recent: deque[Entry] = deque()
        self._recent_bytes = 0
        self._stderr = Stderr()
        self._traces: dict[str, list[TraceLine]] = {}
        self._evidence: dict[str, Evidence] = {}

    def result(self, id_: str, recording: Recording) -> CaseResult:
        findings = self._checker.findings
        for entry in recording.entries:
            self._remember(entry)
            self._checker.feed(entry)
            if len(self._traces) < len(findings.violations):
                self._take_traces(entry.index - STEPS_AFTER)
            for rule in list(findings.first_checked)[len(self._evidence) :]:
                judged = findings.first_checked[rule]
                self._evidence[rule] = evidence(self._around(judged), [judged])
        self._take_traces(None)
        failures = [self._failure(violation) for violation in findings.violations.values()]
        checks = findings.checks | Counter(findings.violations.keys())
        return CaseResult(
            id_,
            [],
            "fail" if failures else "pass" if checks else "not-seen",
            duration_s=round(self._recent[-1].time, 3) if self._recent else 0,
            reason="" if checks else "it holds no frame that a rule speaks of",
            checks=dict(checks),
            failures=failures,
            transcript="\n".join(outline(trace(self._recent, None))),
            evidence={rule: each for rule, each in self._evidence.items() if rule not in findings.violations},
            events_seen=findings.seen.event_types,
            new_in_build=findings.seen.new,
        )

    def _remember(self, entry: Entry) -> None:
        if entry.kind == "stderr":
            self._stderr.add(entry.raw)
        elif entry.kind == "launch":
            self.running.add(entry.process)
        elif entry.kind == "exit":
            self.running.discard(entry.process)
        recent = self._recent
        recent.append(entry)
        self._recent_bytes += len(entry.raw)
        while len(recent) > STEPS_BEFORE + STEPS_AFTER or (self._recent_bytes > _RECENT_BYTES and len(recent) > 2):
            self._recent_bytes -= len(recent.popleft().raw)

    def _around(self, entry: Entry) -> Sequence[Entry]:
        return self._recent if entry.index >= self._recent[0].index else [entry]

    def _take_traces(self, up_to: int | None) -> None:
        """For the violations at or before this index: enough of what followed them has been read."""
        for rule, violation in self._checker.findings.violations.items():
            if rule not in self._traces and (up_to is None or violation.entry.index <= up_to):
                about = f"{violation.got} {violation.expected}"
                self._traces[rule] = trace(self._around(violation.entry), violation.entry, about=about)

    def _failure(self, violation: Violation) -> Failure:
        rule, stderr = violation.rule, excerpt(str(self._stderr))
        return Failure(
            rule, "monitor", violation.expected, violation.got, self._traces[rule], stderr, party=violation.party
        )
