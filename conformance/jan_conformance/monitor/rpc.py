"""The JSON-RPC layer of the RPC monitor: frames, answers, error codes and result shapes."""

from __future__ import annotations

from collections import deque
from typing import Any

from jan_conformance.monitor.base import Findings, Monitor, brief
from jan_conformance.monitor.rpc_turns import Turns
from jan_conformance.spec.errors import DOCUMENTED_PAIRS, error_data
from jan_conformance.spec.methods import METHODS
from jan_conformance.spec.schemas import Records, Schema, dig
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.framing import MIB

RULES = frozenset(
    {
        "RPC-FRAMING-001",
        "RPC-FRAMING-002",
        "RPC-FRAMING-017",
        "RPC-ERROR-007",
        "RPC-SCHEMA-003",
        "RPC-TURN-002",
        "RPC-TURN-003",
        "RPC-TURN-004",
        "RPC-SHUTDOWN-004",
    }
)
"""The rules that this monitor checks in full: only its counts can make them pass. It also reports on others."""

_RESULTS = {name: Schema(method.result) for name, method in METHODS.items()}
_LINE_CAP = 16 * MIB
_ONE_FRAME = "one JSON-RPC 2.0 response or notification on each line"

_Key = tuple[bool, str]


def _key(id_: Any) -> _Key:
    """Ids are equal by value and type: "7" is not 7."""
    return isinstance(id_, str), id_ if isinstance(id_, str) else brief(id_)


def _mangled(sent: Any, got: Any) -> bool:
    """Whether `got` is the id `sent` in another type, rounded, trimmed or cut short."""
    try:
        return float(sent) == float(got)
    except (TypeError, ValueError, OverflowError):
        return isinstance(sent, str) and isinstance(got, str) and got != "" and got in sent


def _envelope_problem(frame: Any) -> str | None:
    if not isinstance(frame, dict):
        return "a value that is not an object"
    if frame.get("jsonrpc") != "2.0":
        return 'a frame without "jsonrpc": "2.0"'
    if "method" in frame:
        if not isinstance(frame["method"], str):
            return "a method that is not a string"
        return "a request from the binary" if frame.get("id") is not None else None
    error = frame.get("error")
    if "id" not in frame:
        return "a frame with neither an id nor a method"
    if error is None:
        return None if "result" in frame else "a response with neither a result nor an error"
    if frame.get("result") is not None:
        return "a response with both a result and an error"
    well_formed = type(dig(error, "code")) is int and isinstance(dig(error, "message"), str)
    return None if well_formed else "an error without an integer code and a string message"


class RpcMonitor(Monitor):
    def __init__(self, findings: Findings, events: Records) -> None:
        super().__init__(findings)
        self._events = events
        self._turns = Turns(findings)
        self._awaited: dict[_Key, Entry] = {}
        self._answered: set[_Key] = set()
        self._malformed: set[_Key] = set()
        self._idless_lines = 0
        """Lines with no usable id, each of which may be answered with `id: null`."""
        self._notifications: deque[int] = deque()
        """Where each one stands in the transcript, until a later request has been answered."""
        self._batches = 0
        self._negotiated = self._open = False
        self._stdin_closed = False

    def feed(self, entry: Entry) -> None:
        if entry.sender == "client":
            self._sent(entry)
        elif entry.kind == "frame":
            self._received(entry, entry.value)
        elif entry.kind in ("unreadable", "fragment"):
            self.findings.broke("RPC-FRAMING-001", entry, _ONE_FRAME, f"{entry.value}: {brief(entry.text(4096), 80)}")
        elif entry.kind == "exit":
            self._exited(entry)

    def _sent(self, entry: Entry) -> None:
        if entry.kind == "eof":
            self._stdin_closed = True
            self._turns.stdin_closed()
            return
        frame = entry.value if entry.kind == "frame" else None
        id_, method = dig(frame, "id"), dig(frame, "method")
        valid = isinstance(method, str) and method != "" and dig(frame, "jsonrpc") == "2.0"
        if dig(frame, "type") == "abort":
            self._turns.abort_sent()
        elif valid and method == "initialize":
            self._negotiated = self._open = False
        elif valid and method == "initialized" and "id" not in entry.value:
            self._open = self._negotiated
        if entry.size > _LINE_CAP or (id_ is not None and not valid):
            # Refused before the id is read, or after: how it is answered is for the framing rules to judge.
            self._malformed.add(_key(id_))
            self._idless_lines += 1
        elif id_ is not None:
            self._awaited[_key(id_)] = entry
            self._turns.requested(entry)
        elif valid and self._open and "id" not in entry.value:
            self._notifications.extend([entry.index] if method != "initialized" else [])
        else:
            self._idless_lines += 1
            if isinstance(frame, list):
                self._batches += 1
                self._malformed.update(_key(dig(member, "id")) for member in frame)

    def _received(self, entry: Entry, frame: Any) -> None:
        if isinstance(frame, list) and self._batches:
            self._batches -= 1  # JSON-RPC allows this answer to a batch. That Jan gives another is a rule of its own.
            return
        if isinstance(frame, dict) and "type" in frame and not frame.keys() & {"jsonrpc", "method"}:
            self.findings.broke("RPC-FRAMING-002", entry, "each event inside a notification", brief(frame))
            return
        self.findings.checks["RPC-FRAMING-001"] += 1
        if problem := _envelope_problem(frame):
            self.findings.broke("RPC-FRAMING-001", entry, _ONE_FRAME, f"{problem}: {brief(frame)}")
        if isinstance(method := dig(frame, "method"), str):
            self._notification(entry, method, frame.get("params"))
        elif isinstance(frame, dict) and frame.keys() & {"result", "error"}:
            self._response(entry, frame)

    def _notification(self, entry: Entry, method: str, params: Any) -> None:
        event = dig(params, "event")
        if method == "turn/completed":
            self._turns.completed(entry, params)
        elif event is not None or method.startswith("item/"):
            checks = self.findings.checks
            checks["RPC-FRAMING-002"] += 1
            checks["RPC-TURN-003"] += 1
            tag = dig(event, "type")
            if not isinstance(tag, str) or method != f"item/{tag}":
                got = f"method {brief(method)} with event type {brief(tag)}"
                self.findings.broke("RPC-TURN-003", entry, "a method of item/ plus params.event.type", got)
            if self._events.branches:
                checks["RPC-SCHEMA-003"] += 1
                if problem := self._events.problem(event):
                    expected = "an event that fits the binary's own rpc-schema"
                    self.findings.broke("RPC-SCHEMA-003", entry, expected, f"{brief(method)}: {problem}")
            self._turns.event(entry, params, event)

    def _response(self, entry: Entry, frame: dict[str, Any]) -> None:
        error = frame.get("error")
        if error is not None:
            self._check_error(entry, error)
        request = self._claim(entry, frame.get("id"))
        if request is None:
            return
        method = request.value["method"]
        if method == "initialize":
            self._negotiated = error is None
        if error is None and method in METHODS and (problem := _RESULTS[method].problem(frame.get("result"))):
            self.findings.broke(METHODS[method].rule, entry, f"a {method} result of the documented shape", problem)
        self._turns.answered(request, entry)

    def _check_error(self, entry: Entry, error: Any) -> None:
        code, kind = dig(error, "code"), error_data(error, "kind")
        if type(code) is int:
            self.findings.checks["RPC-ERROR-007"] += 1
            if not isinstance(kind, str | None) or (code, kind) not in DOCUMENTED_PAIRS:
                got = f"error {code} with " + ("no kind" if kind is None else f"kind {brief(kind)}")
                self.findings.broke("RPC-ERROR-007", entry, "a documented code, with a kind that belongs to it", got)

    def _claim(self, entry: Entry, id_: Any) -> Entry | None:
        """The request that this response answers, if it has one."""
        key = _key(id_)
        if key not in self._awaited:
            for other, request in self._awaited.items():
                if _mangled(request.value["id"], id_):
                    self.findings.broke("RPC-FRAMING-009", entry, f"id {brief(request.value['id'])}", brief(id_))
                    key = other
                    break
        if key in self._awaited:
            self.findings.checks["RPC-FRAMING-017"] += 1
            return self._settle(key)
        if id_ is None and self._idless_lines:
            self._idless_lines -= 1
        elif key in self._malformed:
            self._malformed.remove(key)
        elif key in self._answered:
            self.findings.broke("RPC-FRAMING-017", entry, f"one response to request {brief(id_)}", "a second one")
        elif self._notifications:
            self._notifications.popleft()
            self.findings.broke("RPC-FRAMING-007", entry, "no reply to a notification", brief(entry.value))
        else:
            self.findings.broke("RPC-FRAMING-017", entry, "a response only to a request", brief(entry.value))
        return None

    def _settle(self, key: _Key) -> Entry:
        self._answered.add(key)
        request = self._awaited.pop(key)
        while self._notifications and self._notifications[0] < request.index:
            self._notifications.popleft()
        return request

    def _exited(self, entry: Entry) -> None:
        # After the first, a crash explains the rest.
        if request := next(iter(self._awaited.values()), None):
            method = request.value["method"]
            rule = "RPC-ERROR-006" if method in METHODS and METHODS[method].mutating else "RPC-FRAMING-017"
            got = f"none before the process exited with status {entry.value}"
            self.findings.broke(rule, entry, f"a response to {method}, id {brief(request.value['id'])}", got)
        self._turns.exited(entry)
        if self._stdin_closed and entry.value != 0:
            self.findings.broke("RPC-SHUTDOWN-002", entry, "exit status 0 once stdin closes", f"status {entry.value}")
