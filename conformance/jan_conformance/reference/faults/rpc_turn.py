"""Faults in the course of an RPC turn: its start, events, failure and steering."""

from __future__ import annotations

import os

from .. import Failure, jsonio, parts
from ..agent import Run
from ..apis import Reply
from ..exchange import Exchange
from ..methods import Methods, RpcTurn
from ..turn import Turn
from ..web import Connection
from .journal import is_fork
from .registry import fault, known_bug
from .seams import after, around, before, rpc_event, rpc_frame, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..jsonio import Json, Object
    from ..rpc import Server
    from .seams import Hook


def _hold_start_reply(until: Callable[[Object], bool], first: bool) -> None:
    """From a session's second turn on, keeps back the reply to `turn/start` and what follows, up to some event."""
    held: list[Object] = []

    @rpc_frame()
    def hold(frame: Object, server: Server) -> list[Object]:
        turn = server.methods.turn
        if turn and turn.session.turns and "turnId" in frame.get("result", {}):
            held.append(frame)
            return []
        if not held or "method" not in frame:
            return [frame]
        held.insert(len(held) if first else 0, frame)
        return [held.pop(0) for _ in range(len(held))] if until(frame) else []


@fault("RPC-TURN-001", also="RPC-CALL-01[34]", hangs=True)
def later_turn_waits_for_model() -> None:
    """Answers a session's second `turn/start` only once the model has begun to reply."""
    _hold_start_reply(lambda frame: frame["method"] not in ("item/step", "item/request_provenance"), first=True)


@fault("RPC-TURN-002")
def later_turn_steps_before_reply() -> None:
    """Sends the first event of a session's second turn ahead of the reply to `turn/start`."""
    _hold_start_reply(lambda frame: True, first=False)


@fault("RPC-TURN-003", rpc_frame("item/tool_call_args_delta"))
def args_delta_misnamed(frame: Object, server: Server) -> None:
    """Sends `tool_call_args_delta` events as `item/tool_call_delta`."""
    frame["method"] = "item/tool_call_delta"


@fault("RPC-TURN-004", rpc_frame("item/error"))
def error_event_lacks_session_id(frame: Object, server: Server) -> None:
    """Leaves `sessionId` out of `item/error`."""
    del frame["params"]["sessionId"]


@fault("RPC-TURN-004", rpc_frame("item/step"))
def fork_step_names_original(frame: Object, server: Server) -> None:
    """Puts the first session's id on the `item/step` of a fork."""
    if is_fork(server.methods.session(frame["params"])):
        frame["params"]["sessionId"] = next(iter(server.methods.sessions))


@fault("RPC-TURN-005", rpc_event("token"), also="PROV-WIRE-007")
def blank_tokens_dropped(event: Object, turn: RpcTurn) -> list[Object]:
    """Does not pass on a piece of text that is only whitespace."""
    return [event] if event["text"].strip() else []


@fault("RPC-TURN-005", rpc_event("token"), also="PROV-WIRE-007")
def tokens_lost_after_second_step(event: Object, turn: RpcTurn) -> list[Object]:
    """Passes on no text from a turn's third step on."""
    return [event] if turn.main.steps <= 2 else []


@known_bug("RPC-TURN-006", skipping(RpcTurn, "notify"), hangs=True, also="RPC-SHUTDOWN-003 RPC-INTERRUPT-00[12]")
def no_terminal_after_tool(turn: RpcTurn, method: str, fields: Object) -> bool:
    """Sends no `turn/completed` for a turn that had a tool call."""
    return method == "turn/completed" and any(message["role"] == "tool" for message in turn.main.messages)


@known_bug("RPC-TURN-006", also="RPC-TURN-012")
def token_after_terminal() -> None:
    """Holds back a turn's last `item/token` until after `turn/completed`."""
    held: list[Object] = []

    @rpc_frame("item/token", "turn/completed")
    def delay(frame: Object, server: Server) -> list[Object]:
        earlier = [held.pop()] if held else []
        if frame["method"] == "turn/completed":
            return [frame, *earlier]
        held.append(frame)
        return earlier


@fault(
    "RPC-TURN-006",
    after(RpcTurn, "finish"),
    also="RPC-SHUTDOWN-002 RPC-FRAMING-01[37] RPC-ERROR-006 RPC-TURN-009 RPC-TURN-01[012]",
)
def exits_after_failed_turn(result: None, turn: RpcTurn, error: str | None) -> None:
    """Exits once it has reported a failed turn."""
    if error is not None:
        turn.server.output.drain()
        os._exit(0)


@fault("RPC-TURN-007", rpc_event("done"))
def finish_reason_always_stop(event: Object, turn: RpcTurn) -> None:
    """Reports `stop` in `item/done`, whatever the provider's finish reason was."""
    event["stop_reason"] = "stop"


@fault("RPC-TURN-008", rpc_event("request_provenance"), also="PROV-REC-002")
def third_request_has_no_provenance(event: Object, turn: RpcTurn) -> list[Object]:
    """Reports only the first two provider requests of a turn."""
    return [event] if turn.main.steps <= 2 else []


@known_bug("RPC-TURN-009", around(Run, "fail"))
def error_as_completed(proceed: Hook, run: Run, message: str) -> None:
    """Sends no `item/error` for an HTTP error of the provider, and reports the turn as completed."""
    if "returned HTTP" in message:
        run.turn.finish(None)
    else:
        proceed()


@fault("RPC-TURN-009", rpc_event("error"))
def broken_stream_has_no_error_event(event: Object, turn: RpcTurn) -> list[Object]:
    """Sends `item/error` for an HTTP status, but not for a stream that breaks."""
    return [event] if "returned HTTP" in event["message"] else []


@fault("RPC-TURN-010", around(Exchange, "refusal"))
def auth_error_text_withheld(proceed: Hook, exchange: Exchange, status: int, text: str, wait_ms: int) -> Json:
    """Replaces the provider's words with its own for HTTP 401 and 403."""
    return proceed(status, "check your API key" if status in (401, 403) else text, wait_ms)


@fault("RPC-TURN-010", around(Exchange, "refusal"))
def plain_error_text_withheld(proceed: Hook, exchange: Exchange, status: int, text: str, wait_ms: int) -> Json:
    """Passes on the body of an HTTP error only if it is JSON."""
    return proceed(status, text if jsonio.loads_object(text) else "", wait_ms)


@fault("RPC-TURN-011", around(RpcTurn, "finish"))
def terminal_error_shortened(proceed: Hook, turn: RpcTurn, error: str | None) -> None:
    """Cuts the `error` of `turn/completed` to 256 characters."""
    proceed(error and error[:256])


@fault("RPC-TURN-012", rpc_event("error"))
def failure_adds_apology(event: Object, turn: RpcTurn) -> list[Object]:
    """Adds text of its own to a reply whose stream broke."""
    return [event] if "returned HTTP" in event["message"] else [{"type": "token", "text": " [cut off]"}, event]


@fault("RPC-TURN-012", after(RpcTurn, "finish"), also="RPC-TURN-006")
def notice_after_failed_turn(result: None, turn: RpcTurn, error: str | None) -> None:
    """Sends a notice after the `turn/completed` of a failed turn."""
    if error is not None:
        turn.announce({"type": "notice", "text": "The turn failed."})


@fault("RPC-TURN-013", around(parts, "check_input"), also="RPC-HANDSHAKE-004")
def only_first_image_type_checked(proceed: Hook, content: Json) -> None:
    """Checks the type of only the first image in a turn's input."""
    try:
        proceed()
    except Failure as failure:
        if "image type" not in str(failure):
            raise
        proceed(parts.images_of(content)[:1])


@fault("RPC-TURN-014", skipping(parts, "check_input"))
def whitespace_input_accepted(content: Json) -> bool:
    """Refuses an empty string as input, but not one of whitespace."""
    return isinstance(content, str) and content != ""


@fault("RPC-TURN-015", before(RpcTurn, "steer"), also="RPC-TURN-020")
def second_steer_replaces_first(turn: RpcTurn, content: Json) -> None:
    """Keeps only the latest of several steering messages."""
    turn.main.inbox.clear()


@fault("RPC-TURN-016", around(Methods, "turn_steer"))
def steer_reaches_any_turn(proceed: Hook, methods: Methods, request: Object) -> Json:
    """Refuses to steer an idle session, yet hands the text to the turn of another."""
    if methods.turn and not methods.is_busy(request):
        methods.turn.steer(request["input"])
    return proceed()


@fault("RPC-TURN-016", before(Methods, "turn_interrupt"), also="RPC-TURN-007")
def interrupt_stops_any_turn(methods: Methods, request: Object) -> None:
    """Interrupts the running turn whichever open session is named."""
    if methods.turn and request["sessionId"] in methods.sessions:
        request["sessionId"] = methods.turn.session.id


@fault("RPC-TURN-017", after(parts, "check_input"))
def input_needs_text(result: None, content: Json) -> None:
    """Refuses input that is an image and no text."""
    if not parts.text_of(content):
        raise Failure("the content is empty")


@fault("RPC-TURN-018", rpc_event("step"))
def only_first_step_announced(event: Object, turn: RpcTurn) -> list[Object]:
    """Sends `item/step` only before a turn's first request."""
    return [event] if event["index"] == 1 else []


@known_bug("RPC-TURN-019", also="RPC-FRAMING-013")
def burst_overload() -> None:
    """Fails the turn as overloaded when over 64 deltas come in one read from the provider."""
    burst: list[Object] = []
    after(Connection, "receive")(lambda *_: burst.clear())

    @rpc_event("token")
    def count(event: Object, turn: RpcTurn) -> None:
        burst.append(event)
        if len(burst) > 64:
            turn.overload()


@known_bug("RPC-TURN-020", before(Run, "has_more"))
def steer_lost(run: Run) -> None:
    """Accepts `turn/steer`, but drops the text if the reply under way has no tool call."""
    run.inbox.clear()


@fault("RPC-TURN-021", before(Reply, "add_arguments"), everywhere=True)
def args_deltas_cumulative(reply: Reply, key: Json, fragment: str) -> None:
    """Sends the arguments so far again ahead of each further fragment."""
    if fragment and (call := reply.calls.get(key)) and call.text:
        reply.emit({"type": "tool_call_args_delta", "id": call.id, "delta": call.text})


@fault("RPC-TURN-022", before(Turn, "emit"), also="SJ-RESULT-004")
def turn_usage_accumulates(turn: Turn, event: Object) -> None:
    """Reports the completion tokens of the whole turn so far in each `turn_usage`."""
    if event["type"] == "turn_usage":
        event["usage"] = {**event["usage"], "completion_tokens": turn.main.completion_tokens}


@fault("RPC-TURN-023", rpc_event("step"))
def steps_counted_over_session(event: Object, turn: RpcTurn) -> None:
    """Does not start `step.index` at 1 again in a session's later turns."""
    event["index"] += sum(message["role"] == "assistant" for message in turn.session.history if turn.session.turns)


@fault("RPC-TURN-023", before(Turn, "emit"), everywhere=True)
def step_max_counts_down(turn: Turn, event: Object) -> None:
    """Gives the steps that are left as `step.max`, not the limit."""
    if event["type"] == "step" and event["max"]:
        event["max"] -= event["index"] - 1


@fault("RPC-TURN-024", before(Methods, "turn_start"), also="RPC-TURN-014")
def user_record_accepted_as_input(methods: Methods, request: Object) -> None:
    """Unwraps a stream-json `user` record that is given as `input`."""
    if isinstance(record := request["input"], dict) and record.get("type") == "user":
        request["input"] = record.get("content") or record.get("text")
