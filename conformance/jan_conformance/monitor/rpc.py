"""The RPC monitor: frames, error codes, results and the process's end. Turns and requests have modules of their own."""

from __future__ import annotations

from typing import Any

from jan_conformance.monitor.base import Findings, Monitor, brief, cuts_off, describe_unreadable
from jan_conformance.monitor.rpc_requests import Requests, SentLine, method_of
from jan_conformance.monitor.rpc_turns import Turns
from jan_conformance.spec.command_line import CommandLine
from jan_conformance.spec.errors import CODE_OF_KIND, CODES, METHOD_NOT_FOUND, error_data
from jan_conformance.spec.events import EVENT_PARAMS, EVENTS, TURN_COMPLETED_PARAMS
from jan_conformance.spec.methods import METHODS
from jan_conformance.spec.schemas import BinarySchemas, Schema, dig
from jan_conformance.transcript.entries import EXIT_AFTER_EOF, LINES, Entry

_RESULTS = {name: Schema(method.result, trusted=True) for name, method in METHODS.items()}
_SHAPE_IS_WHOLE_RULE = ("initialize", "session/start", "tool/respond")
_ONE_FRAME = "one JSON-RPC 2.0 response or notification on each line"
_USAGE_ERROR = 2
_REMEMBERED_SESSIONS = 1000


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
    def __init__(self, findings: Findings, command: CommandLine, schemas: BinarySchemas) -> None:
        super().__init__(findings, command, schemas)
        self._requests = Requests(findings)
        self._turns: Turns | None = Turns(findings, self._requests)
        """None once the traffic no longer shows what state the runtime is in."""
        self._sessions: dict[str, None] = {}
        self._batches = 0
        self._spoke = self._stdin_closed = self._cut_off = False

    @staticmethod
    def watches(command: CommandLine) -> bool:
        return command.is_rpc

    def feed(self, entry: Entry) -> None:
        if entry.sender == "binary":
            self._from_binary(entry)
        elif entry.kind in LINES:
            self._sent(entry)
        elif entry.kind == "fragment":
            self._requests.sent_unended(entry)
            self._turns = None
        elif entry.kind == "eof":
            self._stdin_closed = True
            if self._turns:
                self._turns.stdin_closed = True
        elif cuts_off(entry):
            if self._turns:
                self._turns.check_withdrawals()
            self._cut_off, self._turns = True, None
        elif entry.kind == "timeout" and entry.value == EXIT_AFTER_EOF:
            self._check_end(entry)

    def _sent(self, entry: Entry) -> None:
        request, frame = self._requests.sent(entry), entry.value
        self._batches += isinstance(frame, list)
        if self._turns is None:
            return
        if request and request.id is not None:
            self._turns.requested(request)
        elif (method := method_of(frame)) in METHODS and METHODS[method].mutating:
            # It takes effect, and no response will say which.
            self._turns = None
        elif dig(frame, "type") == "abort":
            self._turns.abort_sent()

    def _from_binary(self, entry: Entry) -> None:
        if entry.kind == "frame":
            self._spoke = True
            self._received(entry, entry.value)
        elif entry.kind == "unreadable" or (entry.kind == "fragment" and not self._cut_off):
            self.findings.partial("RPC-FRAMING-001", False, entry, _ONE_FRAME, lambda: describe_unreadable(entry))
        elif entry.kind == "exit" and not self._cut_off and (self._spoke or entry.value != _USAGE_ERROR):
            self._exited(entry)

    def _received(self, entry: Entry, frame: Any) -> None:
        if isinstance(frame, list) and self._batches:
            self._batches -= 1  # JSON-RPC allows this answer to a batch. That Jan gives another is a rule of its own.
            return
        fields = frame if isinstance(frame, dict) else {}
        bare = "type" in fields and "jsonrpc" not in fields and "method" not in fields
        method, params = fields.get("method"), fields.get("params")
        is_event = isinstance(method, str) and (method.startswith("item/") or dig(params, "event") is not None)
        if bare or is_event:
            self.findings.whole("RPC-FRAMING-002", not bare, entry, "each event inside a notification")
        if bare:
            return
        problem = _envelope_problem(frame)
        self.findings.whole("RPC-FRAMING-001", not problem, entry, _ONE_FRAME, problem and f"{problem}: {brief(frame)}")
        if method == "turn/completed":
            self.findings.seen.note_fields(method, params, TURN_COMPLETED_PARAMS)
            if self._turns:
                self._turns.completed(entry, params)
        elif is_event:
            self._event(entry, fields["method"], params)
        elif isinstance(method, str):
            self.findings.seen.note_new("notifications", method)
        elif "result" in fields or "error" in fields:
            self._response(entry, fields.get("result"), fields.get("error"))

    def _event(self, entry: Entry, method: str, params: Any) -> None:
        findings, event = self.findings, dig(params, "event")
        tag = dig(event, "type")
        findings.whole(
            "RPC-TURN-003",
            isinstance(tag, str) and method == f"item/{tag}",
            entry,
            "a method of item/ plus params.event.type",
            lambda: f"method {brief(method)} with event type {brief(tag)}",
        )
        if self.schemas.events.branches:
            problem, expected = self.schemas.events.problem(event), "an event that fits the binary's own rpc-schema"
            findings.whole("RPC-SCHEMA-003", not problem, entry, expected, problem and f"{brief(method)}: {problem}")
        findings.seen.note_event(event, EVENTS)
        findings.seen.note_fields("item/*", params, EVENT_PARAMS)
        if self._turns:
            self._turns.event(entry, params, event)

    def _response(self, entry: Entry, result: Any, error: Any) -> None:
        if type(code := dig(error, "code")) is int:
            self._check_error(entry, code, error_data(error, "kind"))
        if (request := self._requests.answered(entry)) is None:
            return
        if request.method in self.schemas.requests:
            expected = f"{request.method[:100]} to be implemented, as rpc-schema lists it"
            self.findings.whole("RPC-SCHEMA-004", code != METHOD_NOT_FOUND.code, entry, expected)
        if error is None and request.method in METHODS:
            self._check_result(entry, request, result)
        elif request.method == "initialize" and request.plainly_valid:
            self.findings.whole("RPC-HANDSHAKE-001", False, entry, "a valid initialize to be accepted")
        if self._turns:
            self._turns.answered(request, entry)

    def _check_error(self, entry: Entry, code: int, kind: Any) -> None:
        if isinstance(kind, str) and kind not in CODE_OF_KIND:
            self.findings.seen.note_new("error kinds", kind)
        self.findings.whole(
            "RPC-ERROR-007",
            code in CODES and (kind is None or (isinstance(kind, str) and CODE_OF_KIND.get(kind, code) == code)),
            entry,
            "a documented code, with a kind that belongs to it",
            lambda: f"error {code} with " + ("no kind" if kind is None else f"kind {brief(kind)}"),
        )

    def _check_result(self, entry: Entry, request: SentLine, result: Any) -> None:
        name, method = request.method, METHODS[request.method]
        problem = _RESULTS[name].problem(result)
        check = self.findings.whole if name in _SHAPE_IS_WHOLE_RULE else self.findings.partial
        check(method.rule, not problem, entry, f"a {name} result of the documented shape", problem)
        self.findings.seen.note_fields(f"{name} result", result, method.result.get("properties", ()))
        if name == "initialize" and not problem and dig(request.params, "protocolVersion") == 1:
            self._check_greeting(entry, result)
        elif name == "session/archive":
            self._sessions.pop(str(dig(request.params, "sessionId")), None)
        elif name == "session/start" and self._turns and isinstance(id_ := dig(result, "sessionId"), str):
            if self._sessions:
                expected, got = "an id that no open session has", f"{brief(id_)} again"
                self.findings.whole("RPC-SESSION-003", id_ not in self._sessions, entry, expected, got)
            if len(self._sessions) < _REMEMBERED_SESSIONS:
                self._sessions[id_] = None

    def _check_greeting(self, entry: Entry, result: dict[str, Any]) -> None:
        if type(printed := dig(self.schemas.rpc, "protocol_version")) is int:
            agreed, expected = result["protocolVersion"], f"protocolVersion {printed}, as in rpc-schema"
            self.findings.whole("RPC-HANDSHAKE-005", agreed == printed, entry, expected, brief(agreed))
        if isinstance(server := result.get("serverInfo"), dict):
            capabilities = result["capabilities"]
            self.findings.whole(
                "RPC-HANDSHAKE-010",
                server.get("name") == "jan" and capabilities.get("session") is capabilities.get("turn") is True,
                entry,
                'the name "jan", and the capabilities session and turn',
                lambda: f"name {brief(server.get('name'))}, capabilities {brief(capabilities)}",
            )

    def _exited(self, entry: Entry) -> None:
        if self._turns:
            self._turns.exited(entry)
        self._requests.exited(entry)
        self._check_end(entry)

    def _check_end(self, entry: Entry) -> None:
        """Take the exit, or the timeout that came instead."""
        if not self._stdin_closed or self._cut_off:
            return
        if self.findings.whole(
            "RPC-SHUTDOWN-001", entry.kind == "exit", entry, EXIT_AFTER_EOF, "it did not end in time"
        ):
            expected, got = "exit status 0 once stdin closes", f"status {entry.value}"
            self.findings.whole("RPC-SHUTDOWN-002", entry.value == 0, entry, expected, got)
