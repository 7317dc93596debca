"""The stream-json monitor: each record's frame and schema, and the run's course from `init` to `result`."""

from __future__ import annotations

from typing import Any

from jan_conformance.monitor.base import Findings, Monitor, brief
from jan_conformance.monitor.stream_asks import Asks
from jan_conformance.spec.schemas import Records, dig
from jan_conformance.transcript.entries import Entry

RULES = frozenset(
    {"SJ-FRAME-001", "SJ-FRAME-002", "SJ-INIT-001", "SJ-INIT-002", "SJ-RESULT-001", "SJ-RESULT-011", "SCHEMA-005"}
)
"""The rules that this monitor checks in full: only its counts can make them pass. It also reports on others."""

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
    """Watches one run. `output` is its binary's schema, and `duplex` says whether the run reads stdin."""

    def __init__(self, findings: Findings, output: Records, *, duplex: bool) -> None:
        super().__init__(findings)
        self._output = output
        self._duplex = duplex
        self._unwrapper = Unwrapper()
        self._asks = Asks(findings, duplex=duplex)
        self._first: dict[str, Any] | None = None
        self._init: dict[str, Any] | None = None
        self._result: dict[str, Any] | None = None
        self._closings: list[str] = []
        self._disturbed = False
        """The client aborted, left or had a line refused. Other rules then speak of the exit status."""

    def feed(self, entry: Entry) -> None:
        if entry.sender == "client":
            if self._duplex and self._result is None:
                self._asks.sent(entry)
                self._disturbed |= self._asks.client_gone
        elif entry.kind == "frame":
            self._received(entry, entry.value)
        elif entry.kind in ("unreadable", "fragment"):
            self.findings.broke("SJ-FRAME-001", entry, _ONE_RECORD, f"{entry.value}: {brief(entry.text(4096), 80)}")
        elif entry.kind == "exit":
            self._exited(entry)

    def _received(self, entry: Entry, frame: Any) -> None:
        checks, record = self.findings.checks, self._unwrapper.record_in(frame)
        if _enveloped(frame):
            self.findings.broke("SJ-FRAME-002", entry, "a bare record", brief(frame))
        elif not isinstance(dig(frame, "type"), str):
            self.findings.broke("SJ-FRAME-001", entry, _ONE_RECORD, brief(frame))
        if record is None:
            return
        checks["SJ-FRAME-001"] += 1
        checks["SJ-FRAME-002"] += 1
        if self._output.branches:
            checks["SCHEMA-005"] += 1
            if problem := self._output.problem(record):
                expected = "a record that fits the binary's own schema"
                self.findings.broke("SCHEMA-005", entry, expected, f"{brief(record['type'])}: {problem}")
        self._first = self._first or record
        if self._result is None:
            self._advance(entry, record)
        else:
            self.findings.broke("SJ-RESULT-001", entry, "nothing after result", brief(record))

    def _advance(self, entry: Entry, record: dict[str, Any]) -> None:
        tag = record["type"]
        if tag == "init":
            self._opened(entry, record)
        elif tag == "result":
            self._closed(entry, record)
        elif tag in ("done", "error"):
            self._closings.append(tag)
        elif tag == "input_error":
            self._disturbed = True
        elif tag in ("step", "request_provenance") and self._init is None:
            self.findings.broke("SJ-INIT-001", entry, _INIT_FIRST, brief(self._first))
        else:
            self._asks.received(entry, record)

    def _opened(self, entry: Entry, init: dict[str, Any]) -> None:
        if self._init:
            self.findings.broke("SJ-INIT-002", entry, "one init", "a second one")
            return
        self._init = init
        self.findings.checks["SJ-INIT-001"] += 1
        if init is not self._first:
            self.findings.broke("SJ-INIT-001", entry, _INIT_FIRST, brief(self._first))
        named = {key: init.get(key) for key in ("protocol_version", "session_id", "model")}
        if not (_is_version_1(init) and all(isinstance(init.get(key), str) and init[key] for key in list(named)[1:])):
            self.findings.broke("SJ-INIT-003", entry, "protocol_version 1, a session_id and a model", brief(named))

    def _closed(self, entry: Entry, result: dict[str, Any]) -> None:
        self._result = result
        self._asks.run_ended(entry)
        if not _is_version_1(result):
            got = brief(result.get("protocol_version"))
            self.findings.broke("SJ-RESULT-001", entry, "a result with protocol_version 1", got)
        code = dig(result, "error", "code")
        if self._init is None:
            # A failed setup has no `init`. Whether it reports itself properly is for the rules on setup to judge.
            if code in _PROVIDER_CODES or (code is None and result.get("is_error") is False):
                self.findings.broke("SJ-INIT-001", entry, _INIT_FIRST, brief(self._first))
        elif code != "setup_error":
            self.findings.checks.update(("SJ-INIT-002", "SJ-RESULT-011"))
            if len(self._closings) != 1:
                got = ", ".join(self._closings[:5]) or "neither"
                self.findings.broke("SJ-RESULT-011", entry, "one done or error before result", got)
            self._check_session(entry, self._init.get("session_id"), result)

    def _succeeded(self, result: dict[str, Any]) -> bool:
        aborted = self._asks.aborted or result.get("stop_reason") == "aborted"
        return result.get("is_error") is False and self._closings == ["done"] and not aborted

    def _check_session(self, entry: Entry, full: Any, result: dict[str, Any]) -> None:
        if self._succeeded(result) and isinstance(full, str) and full and result.get("session_id") != full[:_SHORT_ID]:
            expected = f"session_id {brief(full[:_SHORT_ID])}, the start of the id in init"
            self.findings.broke("SJ-RESULT-003", entry, expected, brief(result.get("session_id")))

    def _exited(self, entry: Entry) -> None:
        if self._result is not None:
            self.findings.checks["SJ-RESULT-001"] += 1
            if self._succeeded(self._result) and not self._disturbed and entry.value != 0:
                self.findings.broke("SJ-RESULT-002", entry, "exit status 0 after a success", f"status {entry.value}")
        else:
            got = f"none before the process exited with status {entry.value}"
            self.findings.broke("SJ-RESULT-001", entry, "a result as the last record", got)
