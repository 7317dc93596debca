"""Pairs each RPC response with the line that it answers, however bad that line was."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Any, Literal

from jan_conformance.monitor.base import Findings, brief
from jan_conformance.monitor.states import AskState
from jan_conformance.spec.errors import INVALID_REQUEST, PARSE_ERROR
from jan_conformance.spec.methods import LINE_CAP, METHODS
from jan_conformance.spec.schemas import Schema, dig
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.framing import NOT_JSON, beyond_jans_parser, decode

Form = Literal["request", "null id", "not JSON", "invalid", "doubtful"]
"""`doubtful`: a runtime may serve the line, or refuse it without reading its id."""

_FORMS_OF_CODE: dict[int, tuple[Form, ...]] = {
    PARSE_ERROR.code: ("not JSON", "doubtful"),
    INVALID_REQUEST.code: ("invalid", "doubtful"),
}
_OWED: dict[Form, tuple[str, int | None, str]] = {
    "not JSON": ("RPC-FRAMING-004", PARSE_ERROR.code, "error -32700 for a line that is not JSON"),
    "invalid": ("RPC-FRAMING-006", INVALID_REQUEST.code, "error -32600 for a frame with a bad jsonrpc or no method"),
    "null id": ("RPC-FRAMING-008", None, "a response to the request whose id is null"),
}
"""For a line that is no ordinary request: the rule on its response, that response's code, and how to say so."""
_VALID_PARAMS = {
    name: Schema(method.valid_params, trusted=True) for name, method in METHODS.items() if method.valid_params
}
_REMEMBERED = 256


@dataclass(slots=True, eq=False)
class SentLine:
    """A line that awaits its response."""

    entry: Entry
    form: Form
    id: Any = None
    method: str = ""
    params: Any = None
    pipelined: bool = False
    state_when_sent: AskState | None = None
    """Of the call or prompt that it answers."""

    @property
    def plainly_valid(self) -> bool:
        if self.method not in _VALID_PARAMS or type(dig(self.params, "protocolVersion")) is float:
            return False
        return self.form == "request" and _VALID_PARAMS[self.method].problem(self.params) is None


def _same(sent: Any, got: Any) -> bool:
    """Ids are equal by value and type: "7" is not 7. Jan keeps only the integers of 64 bits exact."""
    if isinstance(sent, str) or (type(sent) is int and -(2**63) <= sent < 2**64):
        return type(sent) is type(got) and bool(sent == got)
    return bool(sent == got) or _mangled(sent, got)


def _mangled(sent: Any, got: Any) -> bool:
    """Whether `got` is the id `sent` in another type, rounded, trimmed or cut short."""
    try:
        return float(sent) == float(got)
    except (TypeError, ValueError, OverflowError):
        return isinstance(sent, str) and isinstance(got, str) and got != "" and got in sent


def method_of(frame: Any) -> str | None:
    """The method of a well-formed request or notification."""
    method = dig(frame, "method")
    return method if isinstance(method, str) and method and frame.get("jsonrpc") == "2.0" else None


def _form(entry: Entry) -> Form | None:
    """None for a line that no rule here promises a response."""
    if entry.kind != "frame":
        return "not JSON" if entry.value.startswith(NOT_JSON) and entry.size <= LINE_CAP else None
    frame, method = entry.value, method_of(entry.value)
    if not isinstance(frame, dict) or "id" not in frame or (method == "initialized" and frame["id"] is None):
        return None
    if entry.size > LINE_CAP or beyond_jans_parser(frame):
        return "doubtful"
    if method:
        return "null id" if frame["id"] is None else "request"
    return "invalid" if frame.get("jsonrpc") != "2.0" or "method" not in frame else "doubtful"


class Requests:
    """The lines of one process that have had no response yet."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._awaited: deque[SentLine] = deque()
        self._may_be_answered = 0
        """Other lines, each of which may be answered with `id: null`."""
        self._possible_ids: deque[Any] = deque(maxlen=_REMEMBERED)
        """Ids that may get a response and need none."""
        self._answered_ids: deque[Any] = deque(maxlen=_REMEMBERED)
        self._notifications: deque[int] = deque(maxlen=_REMEMBERED)
        """Where each one stands in the transcript, until a later request has been answered."""
        self._newest_answered = -1
        self._negotiated = self._open = False

    def awaiting(self, method: str) -> list[SentLine]:
        return [request for request in self._awaited if request.method == method]

    def sent(self, entry: Entry) -> SentLine | None:
        frame = entry.value if entry.kind == "frame" else None
        method = method_of(frame)
        if method == "initialize":
            self._negotiated = self._open = False
        if form := _form(entry):
            request = SentLine(entry, form, dig(frame, "id"), method or "", dig(frame, "params"), bool(self._awaited))
            self._awaited.append(request)
            return request
        silent = method and "id" not in entry.value and entry.size <= LINE_CAP and not beyond_jans_parser(frame)
        if silent and method == "initialized" and self._negotiated:
            self._open = True
        elif silent and self._open:
            self._notifications.append(entry.index)
        else:
            self._may_be_answered += 1
            if isinstance(frame, list):
                self._possible_ids.extend(dig(member, "id") for member in frame)
        return None

    def sent_unended(self, entry: Entry) -> None:
        """Take the bytes that stdin ended in. A runtime may treat them as a line, or drop them."""
        _, frame = decode(entry.raw)
        self._awaited.append(SentLine(entry, "doubtful", dig(frame, "id")))

    def answered(self, response: Entry) -> SentLine | None:
        """The request that this response answers, if it is one with a method and an id."""
        id_, code = response.value.get("id"), dig(response.value, "error", "code")
        request = self._with_null_id(code) if id_ is None else self._with_id(response, id_)
        if request is None and self._excused(response, id_):
            return None
        again = request is None and id_ in self._answered_ids
        expected = f"one response to request {brief(id_)}" if again else "a response only to a request"
        self._findings.whole("RPC-FRAMING-017", request, response, expected, "a second one" if again else None)
        if request is None:
            return None
        self._awaited.remove(request)
        if request.form in _OWED:
            rule, owed_code, expected = _OWED[request.form]
            self._findings.whole(rule, owed_code in (None, code), response, expected)
            return None
        if id_ is None or not request.method:
            return None
        self._settle(request, response)
        return request

    def exited(self, entry: Entry) -> None:
        got = f"none before the process exited with status {entry.value}"
        for position, request in enumerate(each for each in self._awaited if each.form != "doubtful"):
            if request.form == "request":
                mutating = request.method in METHODS and METHODS[request.method].mutating
                expected = f"a response to {request.method[:100]}, id {brief(request.id)}"
                self._findings.partial("RPC-ERROR-006" if mutating else "RPC-FRAMING-017", False, entry, expected, got)
                return  # After the first, a crash explains the rest.
            rule, _, expected = _OWED[request.form]
            self._findings.partial(rule, position > 0 and entry.value != 0, entry, expected, got)

    def _with_null_id(self, code: Any) -> SentLine | None:
        forms = _FORMS_OF_CODE.get(code, ("null id",)) if type(code) is int else ("null id",)
        fitting = next((request for request in self._awaited if request.form in forms), None)
        if fitting and fitting.id is not None and self._may_be_answered:
            # This response may be to another line, and then its own is still to come.
            self._possible_ids.append(fitting.id)
        if fitting or self._may_be_answered:
            return fitting
        return next((request for request in self._awaited if request.form != "request"), None)

    def _with_id(self, response: Entry, id_: Any) -> SentLine | None:
        exact = next((each for each in self._awaited if _same(each.id, id_)), None)
        request = exact or next((each for each in self._awaited if _mangled(each.id, id_)), None)
        if request and request.form == "request" and type(request.id) in (str, int):
            expected = "the request's own id" if exact else f"id {brief(request.id)}"
            self._findings.whole("RPC-FRAMING-009", exact, response, expected, lambda: brief(id_))
        return request

    def _settle(self, request: SentLine, response: Entry) -> None:
        index = request.entry.index
        if request.pipelined or index < self._newest_answered:
            got = "this response after the one to a later request"
            self._findings.whole("RPC-FRAMING-015", index > self._newest_answered, response, "responses in order", got)
        self._newest_answered = max(self._newest_answered, index)
        self._answered_ids.append(request.id)
        while self._notifications and self._notifications[0] < index:
            self._notifications.popleft()
        if request.method == "initialize":
            self._negotiated = response.value.get("error") is None

    def _excused(self, response: Entry, id_: Any) -> bool:
        """Whether a response that matches no awaited line is allowed, or is the subject of another rule."""
        if id_ is None and self._may_be_answered:
            self._may_be_answered -= 1
        elif id_ is not None and id_ in self._possible_ids:
            self._possible_ids.remove(id_)
        elif self._notifications and id_ not in self._answered_ids:
            self._notifications.popleft()
            self._findings.partial("RPC-FRAMING-007", False, response, "no reply to a notification")
        else:
            return False
        return True
