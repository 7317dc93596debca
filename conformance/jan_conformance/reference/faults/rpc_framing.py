"""Faults in RPC framing: lines, ids, caps and the output queue."""

from __future__ import annotations

import os
import time
from _thread import start_new_thread

from .. import jsonio, pipes, rpc
from ..methods import RpcTurn
from ..rpc import Server
from ..turn import LOCK, Stopped
from .registry import fault, known_bug
from .seams import after, around, before, instead, rpc_event, rpc_frame, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from .seams import Hook


def _print(server: Server, text: str) -> None:
    server.output.put(f"{text}\n".encode())


@known_bug("RPC-FRAMING-001", before(Server, "serve"))
def stdout_noise(server: Server) -> None:
    """Prints a line of plain text before its first response."""
    _print(server, "Loaded cached credentials.")


@fault("RPC-FRAMING-001", after(Server, "shut_down"))
def stdout_noise_at_exit(result: None, server: Server) -> None:
    """Prints a line of plain text once stdin is closed."""
    _print(server, "Goodbye.")


@fault("RPC-FRAMING-001", before(pipes.Output, "encode"))
def cancellation_lacks_jsonrpc(output: pipes.Output, record: Object) -> None:
    """Leaves `jsonrpc` out of `item/tool_request_cancelled`."""
    if record.get("method") == "item/tool_request_cancelled":
        del record["jsonrpc"]


@fault("RPC-FRAMING-002", rpc_event("tool_result"), also="RPC-FRAMING-001")
def tool_result_also_sent_bare(event: Object, turn: RpcTurn) -> None:
    """Prints each `tool_result` as a bare record as well as in its notification."""
    turn.server.output.send(event)


@fault("RPC-FRAMING-003", after(Server, "well_formed"), also="RPC-TURN-007")
def rpc_obeys_abort(well_formed: bool, server: Server, request: Json) -> None:
    """Answers a stream-json `abort` with -32600, but stops the turn all the same."""
    if request == {"type": "abort"} and server.methods.turn:
        server.methods.turn.interrupt("interrupted")


@fault("RPC-FRAMING-004", around(Server, "handle_line"))
def cut_object_is_invalid_request(proceed: Hook, server: Server, line: bytes) -> None:
    """Answers an unparsable line with -32600 if it begins like an object."""
    if line.startswith(b"{") and jsonio.loads_object(line.decode(errors="replace")) is None:
        server.reply(None, rpc.error(rpc.INVALID_REQUEST, "the request is incomplete"))
    else:
        proceed()


@fault("RPC-FRAMING-004", skipping(Server, "reply"))
def bad_line_ignored_during_turn(server: Server, request: Json, outcome: Object) -> bool:
    """Does not answer an unparsable line while a turn is running."""
    return server.methods.turn is not None and outcome.get("error", {}).get("code") == rpc.PARSE_ERROR


@known_bug(
    "RPC-FRAMING-004",
    before(Server, "handle_line"),
    also="RPC-FRAMING-00[356] RPC-FRAMING-01[0127] RPC-SHUTDOWN-002 RPC-TURN-006 RPC-ERROR-006",
)
def bad_line_exits(server: Server, line: bytes) -> None:
    """Exits with status 1, and no error, on a line that is not a JSON object."""
    if jsonio.loads_object(line.decode(errors="replace")) is None:
        server.output.drain()
        os._exit(1)


@fault("RPC-FRAMING-005", before(Server, "reply"))
def bad_line_drops_handshake(server: Server, request: Json, outcome: Object) -> None:
    """Forgets the handshake after an unparsable line."""
    if outcome.get("error", {}).get("code") == rpc.PARSE_ERROR:
        server.open = False


@fault("RPC-FRAMING-005", before(Server, "reply"), also="RPC-TURN-007")
def bad_line_ends_turn(server: Server, request: Json, outcome: Object) -> None:
    """Interrupts the running turn at an unparsable line."""
    if server.methods.turn and outcome.get("error", {}).get("code") == rpc.PARSE_ERROR:
        server.methods.turn.interrupt("interrupted")


@fault("RPC-FRAMING-006", before(Server, "well_formed"))
def numeric_jsonrpc_accepted(server: Server, request: Json) -> None:
    """Accepts the number 2.0 as `jsonrpc`."""
    if isinstance(request, dict) and request.get("jsonrpc") == 2:
        request["jsonrpc"] = "2.0"


@known_bug("RPC-FRAMING-007", before(Server, "handle"), also="RPC-FRAMING-017")
def answers_notifications(server: Server, request: Object) -> None:
    """Answers an unknown notification with -32601 and the id 0."""
    if server.open and request["method"] != "initialized" and not server.methods.knows(request["method"]):
        request.setdefault("id", 0)


@known_bug("RPC-FRAMING-008", instead(Server, "wants_reply"), also="RPC-FRAMING-017")
def null_id_silent(server: Server, request: Object) -> bool:
    """Takes a frame whose `id` is null for a notification."""
    return request.get("id") is not None


@known_bug("RPC-FRAMING-009", rpc_frame(), also="RPC-FRAMING-017")
def id_coerced(frame: Object, server: Server) -> None:
    """Echoes a string id that is all digits as a number."""
    if isinstance(frame.get("id"), str) and frame["id"].isdecimal():
        frame["id"] = int(frame["id"])


@fault("RPC-FRAMING-009", rpc_frame(), also="RPC-FRAMING-017")
def large_id_rounded(frame: Object, server: Server) -> None:
    """Passes an integer id through a double, which changes one above 2^53."""
    if type(frame.get("id")) is int:
        frame["id"] = int(float(frame["id"]))


@fault("RPC-FRAMING-010", before(Server, "serve"), also="RPC-FRAMING-011 RPC-HANDSHAKE-004")
def line_cap_too_high(server: Server) -> None:
    """Serves lines of up to 64 KiB over the cap."""
    pipes.MAX_LINE_BYTES += 1 << 16


@fault("RPC-FRAMING-011", rpc_frame())
def long_line_is_parse_error(frame: Object, server: Server) -> None:
    """Answers a line over the cap with -32700."""
    if "the line is over" in frame.get("error", {}).get("message", ""):
        frame["error"]["code"] = rpc.PARSE_ERROR


@fault("RPC-FRAMING-012", skipping(Server, "handle_line"))
def blank_line_skipped(server: Server, line: bytes) -> bool:
    """Skips an empty line in silence."""
    return not line.strip()


@fault("RPC-FRAMING-013", instead(RpcTurn, "overload"))
def overload_reported_as_completed(turn: RpcTurn) -> None:
    """Drops the rest of the reply when its queue is full, and reports the turn as completed."""
    turn.finish(None)
    raise Stopped


@fault("RPC-FRAMING-014", instead(pipes, "too_long"), also="RPC-HANDSHAKE-004 RPC-FRAMING-017")
def line_cap_in_decimal(line: bytes) -> bool:
    """Caps a line at 16,000,000 bytes in place of 16 MiB."""
    return len(line) > 16_000_000


@fault("RPC-FRAMING-015", around(Server, "reply"))
def session_start_answered_late(proceed: Hook, server: Server, request: Json, outcome: Object) -> None:
    """Answers `session/start` from another thread, so that later requests overtake it."""

    def late() -> None:
        time.sleep(0.05)
        with LOCK:
            proceed()

    if "toolSpecs" in outcome.get("result", {}) and request["method"] == "session/start":
        start_new_thread(late, ())
    else:
        proceed()


def _split_at(proceed: Hook, line: bytes, *separators: str) -> None:
    for separator in separators:
        line = line.replace(separator.encode(), b"\n")
    for piece in line.removesuffix(b"\n").split(b"\n"):
        proceed(piece + b"\n")


@known_bug("RPC-FRAMING-016", around(Server, "handle_line"), also="RPC-FRAMING-017 RPC-ERROR-006")
def split_on_u2028(proceed: Hook, server: Server, line: bytes) -> None:
    """Ends a frame at a raw U+2028 or U+2029."""
    _split_at(proceed, line, "\u2028", "\u2029")


@fault("RPC-FRAMING-016", around(Server, "handle_line"), also="RPC-FRAMING-017 RPC-ERROR-006")
def split_on_next_line(proceed: Hook, server: Server, line: bytes) -> None:
    """Ends a frame at a raw U+0085."""
    _split_at(proceed, line, "\x85")


@fault("RPC-FRAMING-017", around(Server, "reply"))
def archive_answered_twice(proceed: Hook, server: Server, request: Json, outcome: Object) -> None:
    """Answers a successful `session/archive` twice."""
    proceed()
    if "result" in outcome and request["method"] == "session/archive":
        proceed()


@fault("RPC-FRAMING-018", around(RpcTurn, "finish"))
def overload_not_named(proceed: Hook, turn: RpcTurn, error: str | None) -> None:
    """Says only "channel closed" when it ends a turn because the client stopped reading."""
    proceed("channel closed" if error and "overloaded" in error else error)
