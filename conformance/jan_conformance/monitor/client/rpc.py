"""What a client writes to `jan cli agent rpc`."""

from __future__ import annotations

from typing import Any, NamedTuple

from jan_conformance.monitor.base import Findings, Monitor, brief, describe_unreadable
from jan_conformance.monitor.client import content
from jan_conformance.monitor.client.issued import Issued
from jan_conformance.monitor.client.rpc_answers import ANSWERED_BY, Answers
from jan_conformance.monitor.client.rpc_handshake import Handshake
from jan_conformance.spec.command_line import CommandLine
from jan_conformance.spec.errors import BUSY, error_data
from jan_conformance.spec.events import DECISIONS
from jan_conformance.spec.methods import METHODS
from jan_conformance.spec.schemas import BinarySchemas, Schema, dig
from jan_conformance.transcript.entries import CLIENT_CLOSES, LINES, Entry
from jan_conformance.transcript.framing import beyond_jans_parser, decode

_ONE_REQUEST = "one JSON-RPC 2.0 request or notification on each line"
_CONTENT_KEYS = {"turn/start": "input", "turn/steer": "input", "tool/respond": "content"}
_NEED_NO_TURN = {"turn/start", *(name for name, method in METHODS.items() if method.during_turn)}
_RESERVED_IN_SOME_BUILD = {
    *("read", "ls", "find", "grep", "write", "edit", "shell", "bash", "web_search", "web_fetch", "monitor", "ask"),
    *("todo", "memory", "memory_list", "memory_read", "memory_write", "skill_list", "skill_read", "skill_write"),
    *("dispatch_subagent", "await_subagent", "create_subagent", "list_subagents", "message_subagent", "stop_subagent"),
}


class _OpenRequest(NamedTuple):
    entry: Entry
    method: str


class RpcClientMonitor(Monitor):
    def __init__(self, findings: Findings, command: CommandLine, schemas: BinarySchemas) -> None:
        super().__init__(findings, command, schemas)
        self._handshake, self._answers = Handshake(findings), Answers(findings)
        self._params = {method: Schema(schema) for method, schema in schemas.requests.items()}
        self._unanswered: Issued[_OpenRequest] = Issued()
        self._sessions: Issued[int] = Issued()
        """With the index of the entry that gave each out."""
        self._limits: Any = None
        self._turn_runs = self._closed = False

    @staticmethod
    def watches(command: CommandLine) -> bool:
        return command.is_rpc

    def feed(self, entry: Entry) -> None:
        if entry.sender == "binary" and entry.kind == "frame" and isinstance(entry.value, dict):
            self._output(entry, entry.value)
        elif entry.sender == "client" and entry.kind in LINES:
            self._line(entry)
        elif entry.sender == "client" and entry.kind == "fragment":
            self._fragment(entry)
        elif not self._closed and _ends_input(entry):
            self._closed = True
            got = "its stdin was still open when the client was done"
            self.findings.whole("CLIENT-PROCESS-005", entry.kind != "timeout", entry, CLIENT_CLOSES, got)

    def _fragment(self, entry: Entry) -> None:
        """A client that is ended in the middle of a write leaves half a line, which is no fault."""
        if self._fits(entry) and decode(entry.raw)[0] == "frame":
            self.findings.partial("CLIENT-FRAMING-001", False, entry, _ONE_REQUEST, "JSON with no LF after it")

    def _line(self, entry: Entry) -> None:
        if not (self._fits(entry) and self._is_request(entry)):
            self._handshake.give_up()
            return
        frame, method = entry.value, entry.value["method"]
        params = frame.get("params")
        sound = self._handshake.request(entry) and (method == "initialized" or self._has_own_id(entry))
        if "id" in frame or method == "initialize":
            self._unanswered.add(_key(frame), _OpenRequest(entry, method))
        if sound and method != "initialized" and self._values_fit(entry, method, params):
            self._check_ids(entry, method, params)

    def _fits(self, entry: Entry) -> bool:
        limit = content.max_line_bytes(self._limits)
        got = f"a longer line: {entry.size} bytes"
        return self.findings.whole("CLIENT-FRAMING-003", entry.size <= limit, entry, f"at most {limit} bytes", got)

    def _is_request(self, entry: Entry) -> bool:
        check, frame = self.findings, entry.value
        refused = _refused_by_parser(entry)
        if refused is None and entry.kind == "unreadable":
            return check.whole("CLIENT-FRAMING-001", False, entry, _ONE_REQUEST, describe_unreadable(entry))
        is_record = isinstance(frame, dict) and "type" in frame and "method" not in frame
        return (
            check.whole("CLIENT-FRAMING-004", refused is None, entry, "JSON that Jan's parser accepts", refused)
            and check.whole("CLIENT-FRAMING-002", not is_record, entry, "a JSON-RPC frame, not a stream-json record")
            and check.whole("CLIENT-FRAMING-001", _is_envelope(frame), entry, _ONE_REQUEST)
        )

    def _has_own_id(self, entry: Entry) -> bool:
        id_ = entry.value.get("id")
        got = f"{'no id' if id_ is None else 'an id that is in use'}: {brief(entry.value['method'], 80)}"
        holds = id_ is not None and not self._unanswered.get(_key(entry.value))
        return self.findings.whole("CLIENT-REQUEST-004", holds, entry, "an id that no unanswered request has", got)

    def _values_fit(self, entry: Entry, method: str, params: Any) -> bool:
        given = params if isinstance(params, dict) else {}
        if (key := _CONTENT_KEYS.get(method)) in given and not self._content_fits(entry, given[key]):
            return False
        if method == "permission/respond" and given.get("decision", "deny") not in DECISIONS:
            got = f"another decision: {brief(given['decision'], 80)}"
            return self.findings.whole("CLIENT-PERMISSION-002", False, entry, " or ".join(DECISIONS), got)
        if not self._params:
            return True
        schema = self._params.get(method)
        problem = schema.problem({} if params is None else params) if schema else f"no such method: {brief(method)}"
        if (names := _tool_names(params)) is not None:
            flaw = problem if problem and problem.startswith("tools.") else _name_problem(names)
            if not self.findings.whole("CLIENT-REQUEST-006", not flaw, entry, "valid tool declarations", flaw):
                return False
        return self.findings.whole("CLIENT-REQUEST-001", not problem, entry, "a request that fits rpc-schema", problem)

    def _content_fits(self, entry: Entry, value: Any) -> bool:
        check, expected = self.findings, "a string or an array of text and image_url parts"
        if not check.whole("CLIENT-REQUEST-002", content.is_content(value), entry, expected, lambda: brief(value)):
            return False
        if not (urls := content.image_urls(value)):
            return True
        problem = content.image_problem(urls, self._limits)
        judge = check.whole if self._limits else check.partial
        return judge("CLIENT-REQUEST-003", not problem, entry, "images within input_content_parts", problem)

    def _check_ids(self, entry: Entry, method: str, params: Any) -> None:
        if isinstance(session := dig(params, "sessionId"), str):
            known, got = self._sessions.may_hold(session), f"another one: {brief(session)}"
            self.findings.whole("CLIENT-REQUEST-005", known, entry, "a sessionId that this process gave out", got)
            self._answers.client_has_read(self._sessions.get(session) or -1)
        if method in ANSWERED_BY.values() and isinstance(id_ := dig(params, "requestId"), str):
            self._answers.answer(entry, method, id_)

    def _output(self, entry: Entry, frame: dict[str, Any]) -> None:
        if "method" in frame:
            self._turn_runs &= frame["method"] != "turn/completed"
            self._answers.event(entry, dig(frame, "params", "event"))
            return
        if isinstance(session := dig(frame, "result", "sessionId"), str) and self._sessions.get(session) is None:
            self._sessions.add(session, entry.index)
        if request := self._unanswered.pop(_key(frame)):
            self._response(request, frame)

    def _response(self, request: _OpenRequest, frame: dict[str, Any]) -> None:
        error, params = frame.get("error"), request.entry.value.get("params")
        if request.method == "initialize":
            self._handshake.reply(frame)
            self._limits = dig(frame, "result", "input_content_parts")
        if request.method in _NEED_NO_TURN:
            # By the refusal, since a request that is sent right behind an interrupt only looks early.
            early = self._turn_runs and dig(error, "code") == BUSY.code
            got = f"a call during the turn: {request.method}"
            self.findings.whole("CLIENT-TURN-005", not early, request.entry, "a wait for turn/completed", got)
            self._turn_runs |= request.method == "turn/start" and error is None
        if error_data(error, "kind") == "invalid_tools":
            reserved = sorted(_RESERVED_IN_SOME_BUILD.intersection(_tool_names(params) or ()))
            got = f"a reserved name: {', '.join(reserved)}"
            self.findings.partial("CLIENT-REQUEST-006", not reserved, request.entry, "valid tool declarations", got)
        if request.method in ANSWERED_BY.values() and isinstance(id_ := dig(params, "requestId"), str):
            self._answers.reply(request.entry.index, id_, error)


def _key(frame: dict[str, Any]) -> str:
    id_ = frame.get("id")
    return repr(int(id_) if isinstance(id_, float) and id_.is_integer() else id_)


def _ends_input(entry: Entry) -> bool:
    if entry.kind == "timeout":
        return bool(entry.value == CLIENT_CLOSES)
    return entry.sender == "client" and entry.kind in ("eof", "signal")


def _is_envelope(frame: Any) -> bool:
    method, id_ = dig(frame, "method"), dig(frame, "id")
    named = isinstance(method, str) and method != ""
    return named and frame.get("jsonrpc") == "2.0" and type(id_) in (str, int, float, type(None))


def _refused_by_parser(entry: Entry) -> str | None:
    if entry.kind == "unreadable":
        return entry.value if entry.value.startswith("JSON nested") else None
    return beyond_jans_parser(entry.value)


def _tool_names(params: Any) -> list[str] | None:
    """The declared names as Jan trims them, or None if nothing is declared."""
    if not (isinstance(tools := dig(params, "tools"), list) and tools):
        return None
    return [name.strip() for tool in tools if isinstance(name := dig(tool, "name"), str)]


def _name_problem(names: list[str]) -> str | None:
    """Only `read` is reserved in every build. Other names are judged by the runtime's refusal."""
    seen = set()
    for name in names:
        if name in ("", "read") or name in seen:
            return f"{'a repeated' if name in seen else 'a reserved' if name else 'an empty'} name: {brief(name, 80)}"
        seen.add(name)
    return None
