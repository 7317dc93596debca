"""Faults in interrupts, in refusals during a turn, and in shutting down."""

from __future__ import annotations

import os

from .. import Failure, rpc
from ..agent import Run
from ..methods import Methods, RpcTurn, TurnActive
from ..rpc import Server
from ..turn import Turn
from ..web import Connection
from .journal import past
from .registry import fault, known_bug
from .seams import after, around, before, instead, kind_of, refusal, rpc_event, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from ..session import Session
    from .seams import Hook


def _cancel(turn: RpcTurn, request_id: str) -> None:
    turn.announce({"type": "tool_request_cancelled", "request_id": request_id, "reason": "interrupted"})


@known_bug("RPC-INTERRUPT-001", instead(Methods, "turn_interrupt"))
def interrupt_as_completed(methods: Methods, request: Object) -> Object:
    """Stops on `turn/interrupt`, but reports the turn as completed."""
    turn = methods.running_turn(request)
    turn.withdraw("interrupted")
    turn.complete("completed", None)
    return {}


# Whatever a client sends while the provider is slow goes unanswered, and so does the end of stdin.
_UNHEARD = (
    "RPC-BUSY-* RPC-SHUTDOWN-00[13] RPC-ERROR-00[16] RPC-FRAMING-003 RPC-CALL-013 RPC-PERMISSION-010 "
    "RPC-SESSION-026 RPC-SESSION-030 RPC-TURN-020 RPC-SUBAGENT-00[3-6] PROV-SUB-004"
)


@known_bug("RPC-INTERRUPT-001", instead(Connection, "receive"), also=_UNHEARD, hangs=True)
def input_blocked_by_work(connection: Connection) -> bytes:
    """Reads nothing from stdin while it waits for the provider."""
    return connection.socket.recv(1 << 16)


@fault("RPC-INTERRUPT-001", also="RPC-TURN-006")
def interrupted_turn_ends_again_at_exit() -> None:
    """Sends an interrupted turn's `turn/completed` once more when stdin is closed."""
    stopped: list[RpcTurn] = []
    before(Methods, "turn_interrupt")(lambda methods, request: stopped.append(methods.running_turn(request)))

    @before(Server, "shut_down")
    def repeat(server: Server) -> None:
        for turn in stopped[-1:]:
            turn.notify("turn/completed", {"stopReason": "interrupted", "error": None})


@fault("RPC-INTERRUPT-002", around(Server, "handle"))
def interrupt_answered_before_cancelling(proceed: Hook, server: Server, request: Object) -> None:
    """Answers `turn/interrupt` first if there are host calls to withdraw."""
    turn = server.methods.turn
    asked = request["method"], request.get("params")
    if turn and turn.requests and "id" in request and asked == ("turn/interrupt", {"sessionId": turn.session.id}):
        server.reply({"id": request.pop("id")}, {"result": {}})
    proceed()


@known_bug("RPC-INTERRUPT-003", also="RPC-CALL-014 RPC-CALL-016 RPC-INTERRUPT-004")
def interrupt_keeps_pending() -> None:
    """Withdraws no host call on an interrupt, and accepts a late answer."""
    kept: set[str] = set()

    @skipping(RpcTurn, "withdraw")
    def keep(turn: RpcTurn, reason: str) -> bool:
        kept.update(turn.requests)
        return reason == "interrupted"

    @around(Methods, "tool_respond")
    def accept(proceed: Hook, methods: Methods, request: Object) -> Json:
        return {} if request["requestId"] in kept else proceed()


@fault("RPC-INTERRUPT-003", before(RpcTurn, "withdraw"))
def third_call_not_cancelled(turn: RpcTurn, reason: str) -> None:
    """Withdraws no more than two host calls on an interrupt."""
    if reason == "interrupted":
        turn.requests = dict(list(turn.requests.items())[:2])


@fault("RPC-INTERRUPT-003", before(RpcTurn, "withdraw"))
def subagent_call_not_cancelled(turn: RpcTurn, reason: str) -> None:
    """Withdraws no host call on an interrupt while a subagent is running."""
    if reason == "interrupted" and turn.main.children:
        turn.requests.clear()


@fault("RPC-INTERRUPT-004", around(RpcTurn, "interrupt"), also="RPC-TURN-006 RPC-INTERRUPT-003")
def last_cancellation_after_terminal(proceed: Hook, turn: RpcTurn, reason: str) -> None:
    """Sends the last of several cancellations after `turn/completed`."""
    late = turn.requests.popitem()[0] if len(turn.requests) > 1 and reason == "interrupted" else None
    proceed()
    if late:
        _cancel(turn, late)


@fault("RPC-INTERRUPT-005")
def answered_call_cancelled_too() -> None:
    """Also cancels, on an interrupt, the calls of that turn that were answered."""
    answered: list[tuple[Turn, str]] = []
    after(Turn, "answer")(lambda result, turn, request_id, answer: answered.append((turn, request_id)))

    @before(Methods, "turn_interrupt")
    def cancel(methods: Methods, request: Object) -> None:
        turn = methods.running_turn(request)
        for request_id in [request_id for owner, request_id in answered if owner is turn]:
            _cancel(turn, request_id)


@fault("RPC-INTERRUPT-006", also="PROV-HISTORY-002")
def interrupted_prompt_spoils_session() -> None:
    """Fails every later turn of a session that was interrupted at a permission prompt."""
    spoiled: list[Session] = []
    before(RpcTurn, "interrupt")(lambda turn, reason: spoiled.extend(turn.session for _ in turn.prompts))

    @before(Run, "opening")
    def fail(run: Run) -> None:
        if run.session in spoiled:
            raise Failure("an earlier permission prompt is still open")


@fault("RPC-BUSY-001", instead(Methods, "session_reset"))
def reset_allowed_during_turn(methods: Methods, request: Object) -> Object:
    """Lets `session/reset` through during the session's turn."""
    session = methods.session(request)
    session.reset()
    return session.tools_view()


@fault("RPC-BUSY-001", refusal("session/model/set"))
def model_set_busy_not_retryable(error: Object, methods: Methods, given: Object) -> None:
    """Leaves `retryable` out when it refuses `session/model/set` during a turn."""
    if kind_of(error) == "turn_active":
        error["data"] = {"kind": "turn_active"}


@fault("RPC-BUSY-001", after(Methods, "is_busy"))
def tools_set_allowed_during_delegation(busy: bool, methods: Methods, request: Object) -> bool:
    """Lets `session/tools/set` through while a subagent is running."""
    return busy and not (methods.turn and methods.turn.main.children and "tools" in request)


@fault("RPC-BUSY-003", before(Methods, "session_model_set"))
def model_set_stays_busy_after_failure(methods: Methods, request: Object) -> None:
    """Goes on refusing `session/model/set` as `turn_active` after a turn that was interrupted or failed."""
    endings = [step for step in past(methods.session(request)) if step in ("completed", "interrupted", "error")]
    if endings and endings[-1] != "completed":
        raise TurnActive("the session has a running turn")


@fault("RPC-BUSY-004", refusal("session/archive"))
def archive_busy_has_kind(error: Object, methods: Methods, given: Object) -> None:
    """Gives the kind `turn_active` when it refuses `session/archive` during a turn."""
    if error["code"] == rpc.BUSY:
        error["data"] = {"retryable": True, "kind": "turn_active"}


@fault("RPC-BUSY-004", refusal("session/fork"), also="RPC-SESSION-030")
def refused_fork_made_anyway(error: Object, methods: Methods, given: Object) -> None:
    """Has already made the copy when it refuses `session/fork` during a turn."""
    if error["code"] == rpc.BUSY:
        methods.register(methods.session(given).fork())


@fault("RPC-BUSY-005", refusal("turn/start"))
def second_turn_busy_has_kind(error: Object, methods: Methods, given: Object) -> None:
    """Gives the kind `turn_active` when it refuses a second turn on the same session."""
    if "sessionId" in given and methods.is_busy(given):
        error["data"] = {"retryable": True, "kind": "turn_active"}


@fault("RPC-BUSY-005", refusal("turn/start"), also="PROV-HISTORY-006")
def refused_turn_steers(error: Object, methods: Methods, given: Object) -> None:
    """Refuses a second turn on a session, yet hands its input to the first."""
    if methods.turn and isinstance(given.get("input"), str) and given.get("sessionId") == methods.turn.session.id:
        methods.turn.steer(given["input"])


@fault("RPC-BUSY-006", refusal("turn/start"))
def other_turn_busy_not_retryable(error: Object, methods: Methods, given: Object) -> None:
    """Says `retryable: false` when it refuses a turn because another session has one."""
    if error["code"] == rpc.BUSY and "sessionId" in given and not methods.is_busy(given):
        error["data"] = {"retryable": False}


@fault("RPC-BUSY-007", before(Methods, "session_fork"), also="RPC-ERROR-004")
def any_turn_blocks_fork(methods: Methods, request: Object) -> None:
    """Refuses to fork an idle session while another has a turn."""
    methods.require_no_turn(request)


@fault("RPC-SHUTDOWN-001", before(RpcTurn, "abandon"), also="RPC-SHUTDOWN-*", hangs=True)
def open_prompt_outlives_stdin(turn: RpcTurn) -> None:
    """Waits for ever for the answer to an open prompt after stdin is closed."""
    while turn.prompts:
        turn.pause()


@fault("RPC-SHUTDOWN-001", before(RpcTurn, "abandon"), also="RPC-SHUTDOWN-*", hangs=True)
def subagent_outlives_stdin(turn: RpcTurn) -> None:
    """Waits for its subagents to end after stdin is closed."""
    while turn.main.children:
        turn.pause()


@fault("RPC-SHUTDOWN-002", around(Server, "shut_down"))
def exit_1_when_turn_cut_off(proceed: Hook, server: Server) -> None:
    """Exits with status 1 if stdin is closed during a turn."""
    running = server.methods.turn
    proceed()
    if running:
        server.output.drain()
        os._exit(1)


@known_bug("RPC-SHUTDOWN-003", skipping(Server, "shut_down"), also="RPC-TURN-006")
def eof_no_terminal(server: Server) -> bool:
    """Exits with no `turn/completed` when stdin is closed during a turn."""
    return True


@fault("RPC-SHUTDOWN-003", around(RpcTurn, "abandon"))
def eof_at_prompt_reported_as_error(proceed: Hook, turn: RpcTurn) -> None:
    """Reports `error` for a turn that the end of stdin catches at a permission prompt."""
    if turn.prompts:
        turn.complete("error", "the client is gone")
    else:
        proceed()


@fault("RPC-SHUTDOWN-004", rpc_event("tool_request_cancelled"))
def eof_cancels_as_interrupted(event: Object, turn: RpcTurn) -> None:
    """Gives `interrupted` as the reason for calls withdrawn at the end of stdin."""
    event["reason"] = "interrupted"


@fault("RPC-SHUTDOWN-005", before(RpcTurn, "abandon"))
def eof_approves_prompt(turn: RpcTurn) -> None:
    """Approves an open prompt when stdin is closed."""
    for request_id in list(turn.prompts):
        turn.decide(request_id, "allow_once")
        turn.sleep(0.05)


@fault("RPC-SHUTDOWN-006", around(RpcTurn, "abandon"), also="RPC-SHUTDOWN-003")
def eof_mid_stream_reported_as_error(proceed: Hook, turn: RpcTurn) -> None:
    """Reports `error` for a turn that the end of stdin catches while a reply is streaming."""
    if turn.closers:
        turn.complete("error", "the stream was dropped")
    else:
        proceed()
