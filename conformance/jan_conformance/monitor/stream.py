"""The stream-json monitor: each record's frame and schema, and the run's course from `init` to `result`."""

from __future__ import annotations

from typing import Any

from jan_conformance.monitor.base import Findings, Monitor, brief, cuts_off, describe_unreadable
from jan_conformance.monitor.states import RUN, RunState, advance
from jan_conformance.monitor.steps import Steps
from jan_conformance.monitor.stream_asks import RunAsks
from jan_conformance.spec.command_line import CommandLine
from jan_conformance.spec.events import INPUT_KINDS, OUTPUT_RECORDS
from jan_conformance.spec.features import Signs, detect
from jan_conformance.spec.schemas import BinarySchemas, dig
from jan_conformance.transcript.entries import EXIT_AFTER_EOF, Entry

_ONE_RECORD = "one JSON object with a string type on each line"
_INIT_FIRST = "init as the first record"
_PROVIDER_CODES = ("upstream_error", "context_overflow")
_SHORT_ID = 8


class Unwrapper:
    """Finds the record on each line. One in a JSON-RPC frame breaks a rule, and is then read like any other."""

    def __init__(self) -> None:
        self._last: tuple[bool, Any] | None = None

    def record_in(self, frame: Any) -> dict[str, Any] | None:
        """None if there is no record, or if it only repeats the line before with or without an envelope."""
        record = frame
        if (wrapped := _enveloped(frame)) and "type" not in frame:
            inside = (dig(frame, "params", "event"), frame.get("params"), frame.get("result"))
            record = next((each for each in inside if isinstance(dig(each, "type"), str)), None)
        if self._last == (not wrapped, record):
            self._last = None
            return None
        self._last = (wrapped, record)
        return record if isinstance(dig(record, "type"), str) else None


def _enveloped(frame: Any) -> bool:
    return isinstance(frame, dict) and ("jsonrpc" in frame or ("method" in frame and "type" not in frame))


def _is_version_1(record: dict[str, Any]) -> bool:
    return record.get("protocol_version") == 1 and record["protocol_version"] is not True


class StreamMonitor(Monitor):
    def __init__(self, findings: Findings, command: CommandLine, schemas: BinarySchemas) -> None:
        super().__init__(findings, command, schemas)
        self._duplex = command.reads_records
        self._unwrapper = Unwrapper()
        self._asks = RunAsks(findings, duplex=self._duplex)
        limit = command.value("--max-turns") or ""
        self._steps = Steps(findings, int(limit) if limit.isdecimal() and len(limit) < 10 else None, over_rpc=False)
        self._aborted_result: dict[str, Any] | None = None
        self._state: RunState = "starting"
        self._first: dict[str, Any] | None = None
        self._init: dict[str, Any] | None = None
        self._inits = 0
        self._succeeded = self._spoke = self._cut_off = False
        self._disturbed = False
        """The client aborted, left or had a line refused. Other rules then speak of the exit status."""

    @staticmethod
    def watches(command: CommandLine) -> bool:
        return command.prints_records

    def feed(self, entry: Entry) -> None:
        if entry.sender == "binary":
            self._from_binary(entry)
        elif cuts_off(entry):
            self._cut_off = True
        elif entry.kind == "timeout":
            late = entry.value == EXIT_AFTER_EOF and entry.process is not None and not self._cut_off
            self.findings.partial("SJ-STOP-007", not late, entry, EXIT_AFTER_EOF, "it did not end in time")
        elif self._state != "ended" and self._duplex:
            self._asks.sent(entry)
            self._disturbed |= self._asks.reason is not None

    def _from_binary(self, entry: Entry) -> None:
        if entry.kind == "frame":
            self._spoke = True
            self._received(entry, entry.value)
        elif entry.kind == "unreadable" or (entry.kind == "fragment" and not self._cut_off):
            self._spoke = True
            self.findings.partial("SJ-FRAME-001", False, entry, _ONE_RECORD, lambda: describe_unreadable(entry))
        elif entry.kind == "stdout":
            # A case ran it as a plain command, and reads the output by itself.
            self._cut_off = True
        elif entry.kind == "exit" and not self._cut_off and (self._spoke or entry.value <= 0):
            # A failure with no output is how a command line is refused.
            self._exited(entry)

    def _received(self, entry: Entry, frame: Any) -> None:
        findings, record = self.findings, self._unwrapper.record_in(frame)
        if findings.whole("SJ-FRAME-002", not _enveloped(frame), entry, "a bare record"):
            findings.whole("SJ-FRAME-001", isinstance(dig(frame, "type"), str), entry, _ONE_RECORD)
        if record is None:
            return
        if self.schemas.output.branches:
            problem, expected = self.schemas.output.problem(record), "a record that fits the binary's own schema"
            findings.whole(
                "SCHEMA-005", not problem, entry, expected, problem and f"{brief(record['type'])}: {problem}"
            )
        findings.seen.note_event(record, OUTPUT_RECORDS)
        self._first = self._first or record
        if findings.partial("SJ-RESULT-001", self._state != "ended", entry, "nothing after result"):
            self._advance(entry, record)

    def _advance(self, entry: Entry, record: dict[str, Any]) -> None:
        move = record["type"]
        self._steps.event(entry, record)
        if move == "init":
            self._opened(entry, record)
        elif move == "result":
            self._closed(entry, record)
        elif move == "done" and self._asks.reason == "aborted" == record.get("stop_reason"):
            move = "aborted"
        elif move in ("step", "request_provenance"):
            self.findings.partial("SJ-INIT-001", self._init, entry, _INIT_FIRST, lambda: brief(self._first))
        elif not self._cut_off:
            self._disturbed |= move == "input_error"
            self._asks.received(entry, record)
        self._state = advance(RUN, self._state, move)

    def _opened(self, entry: Entry, init: dict[str, Any]) -> None:
        findings = self.findings
        self._inits += 1
        if not findings.partial("SJ-INIT-002", self._inits == 1, entry, "one init", "a second one"):
            return
        self._init = init
        findings.whole("SJ-INIT-001", init is self._first, entry, _INIT_FIRST, lambda: brief(self._first))
        self._check_identity(entry, init)
        kinds, caps = init.get("input_kinds"), init.get("input_content_parts")
        if not self._duplex:
            expected, got = "no input_kinds and no input_content_parts", f"{brief(kinds)} and {brief(caps)}"
            findings.whole("SJ-INIT-008", not kinds and caps is None, entry, expected, got)
        elif detect(Signs(self.schemas)).get("host-tools", True):
            listed = isinstance(kinds, list) and all(kind in kinds for kind in INPUT_KINDS)
            findings.whole("SJ-INIT-007", listed, entry, f"input_kinds with {', '.join(INPUT_KINDS)}", brief(kinds))

    def _check_identity(self, entry: Entry, init: dict[str, Any]) -> None:
        session, model, given = init.get("session_id"), init.get("model"), self.command.value("--model")
        named = _is_version_1(init) and all(isinstance(name, str) and name for name in (session, model))
        got = brief({key: init.get(key) for key in ("protocol_version", "session_id", "model")})
        self.findings.partial("SJ-INIT-003", named, entry, "protocol_version 1, a session_id and a model", got)
        if given and given.strip() == given:
            # Whether a provider's prefix is repeated is left open.
            same = model in (given, given.partition("/")[2])
            self.findings.whole("SJ-INIT-003", same, entry, f"the model {brief(given)}", brief(model))

    def _closed(self, entry: Entry, result: dict[str, Any]) -> None:
        findings, code, state = self.findings, dig(result, "error", "code"), self._state
        version = result.get("protocol_version")
        findings.partial("SJ-RESULT-001", _is_version_1(result), entry, "protocol_version 1 in result", brief(version))
        if self._cut_off:
            return
        aborted = self._asks.reason == "aborted" or result.get("stop_reason") == "aborted"
        self._succeeded = result.get("is_error") is False and state == "done" and not aborted
        if self._asks.reason == "aborted" and "aborted" in (state, result.get("stop_reason")):
            self._aborted_result = result
        self._asks.run_ended(entry, failed=result.get("is_error") is True, succeeded=self._succeeded)
        if self._init is None:
            # A failed setup has no `init`. Whether it reports itself properly is for the rules on setup to judge.
            past_setup = code in _PROVIDER_CODES or (code is None and result.get("is_error") is False)
            findings.partial("SJ-INIT-001", not past_setup, entry, _INIT_FIRST, brief(self._first))
        elif code != "setup_error":
            findings.whole("SJ-INIT-002", self._inits == 1, entry, "one init", str(self._inits))
            if isinstance(model := self._init.get("model"), str) and model:
                expected, got = f"the model of init, {brief(model)}", brief(result.get("model"))
                findings.whole("SJ-INIT-011", result.get("model") == model, entry, expected, got)
            closed_once, got = (
                state in ("done", "failed", "aborted"),
                "neither" if state == "running" else "two or more",
            )
            findings.whole("SJ-RESULT-011", closed_once, entry, "one done or error before result", got)
            if self._succeeded and isinstance(full := self._init.get("session_id"), str) and full:
                short, expected = result.get("session_id"), f"session_id {brief(full[:_SHORT_ID])}, the start of init's"
                findings.whole("SJ-RESULT-003", short == full[:_SHORT_ID], entry, expected, brief(short))

    def _exited(self, entry: Entry) -> None:
        got = f"none before the process exited with status {entry.value}"
        self.findings.whole("SJ-RESULT-001", self._state == "ended", entry, "a result as the last record", got)
        if result := self._aborted_result:
            ending = (result.get("is_error"), result.get("stop_reason"), entry.value)
            expected = 'is_error, stop_reason and exit status of [false, "aborted", 0] after an abort'
            self.findings.whole("SJ-STOP-003", ending == (False, "aborted", 0), entry, expected, brief(ending))
        if self._succeeded and not self._disturbed:
            expected = "exit status 0 after a success"
            self.findings.partial("SJ-RESULT-002", entry.value == 0, entry, expected, f"status {entry.value}")
