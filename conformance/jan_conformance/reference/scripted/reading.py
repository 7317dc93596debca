"""Changes to how output reaches the client: in pieces, in bulk, with noise, or with parts that it does not know."""

from __future__ import annotations

import time

from ..faults.seams import around, before, record, rpc_event, rpc_frame
from ..rpc import PARSE_ERROR, Server, error
from . import wire
from .hooks import on_event, write_together

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..faults.seams import Hook
    from ..jsonio import Json, Object
    from ..methods import RpcTurn

_NOISE = b"WARN jan::agent: a line of diagnostics, which is no part of the protocol\n" * 29_000
_TOKEN = b'"type":"token"'
_NEW_FIELD = {"added_later": {"nested": [1, None]}}


def many_tokens(count: int) -> list[Object]:
    return [{"type": "token", "text": str(number % 10)} for number in range(count)]


def small_writes() -> None:
    """Cuts inside every character of several bytes, and waits until each piece has been read."""

    @around(wire, "send")
    def send(proceed: Hook, data: bytes) -> None:
        cuts = [at for at, byte in enumerate(data) if at % 61 == 0 or byte & 0xC0 == 0x80 or at == len(data) - 1]
        for start, stop in zip(cuts, [*cuts[1:], len(data)], strict=True):
            proceed(data[start:stop])
            time.sleep(0.001)
            if wire.wait_until_read():
                wire.log("progress")


def whole_turn_in_one_write() -> None:
    write_together(b'"turnId"', lambda held: b'"turn/completed"' in held)


def long_transcript() -> None:
    earlier = {"role": "user", "content": "x" * 20 * 1024 * 1024}
    on_event("messages_updated")(lambda event: event.update(messages=[*event["messages"], earlier]))


def token_flood() -> None:
    on_event("token")(lambda event: [*many_tokens(20_000), event])


def unknown_parts() -> None:
    new_event = {"type": "added_later", "text": "not the model's text", **_NEW_FIELD}
    record()(lambda each, report: each.update(_NEW_FIELD))
    rpc_event()(lambda event, turn: event.update(_NEW_FIELD))
    on_event("token")(lambda event: [new_event, event])

    @rpc_frame()
    def add(frame: Object, server: Server) -> list[Object]:
        for key in frame.keys() & {"params", "result"}:
            frame[key] = {**frame[key], **_NEW_FIELD}
        if frame.get("method") == "item/token":
            return [{"method": "runtime/addedLater", "params": _NEW_FIELD}, frame]
        return [frame]


def _stderr_before_tokens(start: bytes) -> None:
    """A copy of the tokens goes with the noise, so a client that reads stderr as protocol doubles its text."""

    @before(wire, "send")
    def write(data: bytes) -> None:
        if tokens := [line + b"\n" for line in data.split(b"\n") if _TOKEN in line]:
            wire.write_stderr(b"".join([start, *tokens, _NOISE]))


def stderr_flood() -> None:
    _stderr_before_tokens(b"")


def stderr_in_latin1() -> None:
    _stderr_before_tokens(b"WARN cannot open caf\xe9.txt\n")


def _null_error(server: Server) -> None:
    server.reply(None, error(PARSE_ERROR, "the line is not JSON"))


def null_error_with_nothing_pending() -> None:
    @rpc_event("step")
    def send(event: Object, turn: RpcTurn) -> None:
        _null_error(turn.server)
        wire.flush(0.2)


def null_error_before_reply() -> None:
    @before(Server, "dispatch")
    def send(server: Server, method: str, given: Json) -> None:
        if method == "turn/start":
            _null_error(server)


def stray_result_before_reply() -> None:
    """A result for an id that the client did not use, and of the type that it does use."""

    @before(Server, "reply")
    def send(server: Server, request: Json, outcome: Object) -> None:
        if isinstance(request, dict) and request.get("method") == "session/start" and "result" in outcome:
            unused = "stray" if isinstance(request.get("id"), str) else 1_987_654_321
            server.send({"id": unused, "result": {**outcome["result"], "sessionId": "stray-session"}})


def minimal_init() -> None:
    promised = ("type", "protocol_version", "session_id", "model")
    record("init")(lambda init, report: [{key: init[key] for key in promised}])
