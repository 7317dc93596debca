"""Changes to what the runtime says: in the handshake, to a request, about a call, and at a turn's end."""

from __future__ import annotations

import io
import os
import sys
import time

from .. import Failure, builtin, headless
from ..agent import Run
from ..faults.seams import after, around, before, instead, record, rpc_event, rpc_frame, skipping
from ..methods import Busy, Methods, RpcTurn
from ..rpc import Server
from ..turn import Turn
from . import wire
from .hooks import write_together
from .reading import many_tokens

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..faults.seams import Hook
    from ..jsonio import Json, Object
    from ..session import Session

_TIME_TO_REACT_S = 0.3
_TIME_TO_ANSWER_S = 1.5


def _refuse(owner: object, name: str, message: str) -> None:
    @instead(owner, name)
    def refuse(*given: object) -> None:
        raise Failure(message)


def _first_time() -> bool:
    """In this scenario, however many processes the client starts."""
    try:
        os.mkdir(os.path.join(wire.State.folder, "once"))
    except FileExistsError:
        return False
    return True


def no_step_limit() -> None:
    instead(Run, "at_step_cap")(lambda run: False)


def slow_handshake() -> None:
    before(Server, "negotiate")(lambda server, request: time.sleep(2 * _TIME_TO_REACT_S))


def protocol_version_2() -> None:
    after(Methods, "initialize")(lambda result, *_: result.update(protocolVersion=2))
    record("init", "result")(lambda each, report: each.update(protocol_version=2))


def refused_handshake() -> None:
    _refuse(Methods, "initialize", "this runtime does not speak that protocol version")


def no_content_limits() -> None:
    @after(Methods, "initialize")
    def leave_out(result: Object, *given: object) -> None:
        del result["input_content_parts"]


def no_replies() -> None:
    skipping(Server, "handle_line")(lambda server, line: True)


def refused_session() -> None:
    _refuse(Methods, "session_start", "the project's agent.toml does not parse")


def failed_setup() -> None:
    """Stderr stays silent, so that a client can have the message only from the record."""
    _refuse(headless, "prepare", "no model is configured")
    sys.stderr = io.StringIO()


def busy_once() -> None:
    @before(Methods, "turn_start")
    def refuse(methods: Methods, request: Object) -> None:
        if _first_time():
            raise Busy("the output queue is full")


def failed_save() -> None:
    @rpc_frame("turn/completed")
    def fail(frame: Object, server: Server) -> None:
        if frame["params"]["stopReason"] == "completed":
            frame["params"] = {**frame["params"], "stopReason": "error", "error": "cannot save the thread"}


def overload() -> None:
    rpc_event("messages_updated")(lambda event, turn: turn.overload())


def token_before_interrupt() -> None:
    """A token that was on its way, and a pause between `turn/completed` and the reply."""

    @around(RpcTurn, "interrupt")
    def interrupt(proceed: Hook, turn: RpcTurn, reason: str) -> None:
        turn.announce({"type": "token", "text": " and a little more"})
        proceed()
        wire.flush(0.1)


def flood_before_interrupt_reply() -> None:
    """The call stays pending for a while after the reply, so that a handler which waited can be seen to return."""

    @instead(Methods, "turn_interrupt")
    def interrupt(methods: Methods, request: Object) -> Object:
        turn = methods.running_turn(request)
        for token in many_tokens(3000):
            turn.announce(token)

        def end_later() -> None:
            turn.sleep(_TIME_TO_ANSWER_S)
            turn.interrupt("interrupted")

        turn.spawn(end_later)
        return {}


def slow_interrupt() -> None:
    """A handler that does not wait for the reply answers long before the call is withdrawn.

    One that waits returns before `turn/completed`, which is kept back: the client might otherwise close first.
    """
    held: list[Object] = []

    @before(Methods, "turn_interrupt")
    def wait_for_an_answer(methods: Methods, request: Object) -> None:
        deadline = time.monotonic() + _TIME_TO_ANSWER_S
        while b"respond" not in wire.State.last_input and time.monotonic() < deadline:
            time.sleep(0.01)

    @around(Server, "send")
    def send(proceed: Hook, server: Server, frame: Object) -> None:
        if frame.get("method") == "turn/completed" and frame["params"]["stopReason"] == "interrupted":
            held.append(frame)
            wire.flush(_TIME_TO_REACT_S)
            return
        proceed()
        if held:
            wire.flush(2 * _TIME_TO_REACT_S)
            proceed(held.pop())


def withdraw_on_answer() -> None:
    """The answer crosses a cancellation, and the turn goes on after a pause in which it could be repeated."""

    @before(Turn, "answer")
    def withdraw(turn: Turn, *answer: object) -> None:
        turn.withdraw("interrupted" if isinstance(turn, RpcTurn) else "client_gone")

    @before(Run, "step")
    def pause(run: Run) -> None:
        if run.steps:
            run.turn.blocking(lambda: wire.pause(_TIME_TO_REACT_S))


def refuse_first_answer() -> None:
    @before(Methods, "tool_respond")
    def refuse(methods: Methods, request: Object) -> None:
        if not request["isError"] and _first_time():
            raise Failure("unsupported image type 'image/png'")


def undeclared_tool() -> None:
    rpc_event("tool_request")(lambda event, turn: event.update(tool_name="undeclared"))


def calls_together() -> None:
    """Three calls come in one write, and answers are slow to be accepted, so that they can overlap."""
    request, endings = b'"type":"tool_request"', (b'"permission_request"', b'"turn/completed"', b'"type":"result"')
    write_together(request, lambda held: held.count(request) >= 3 or any(end in held for end in endings))
    before(Turn, "answer")(lambda turn, *answer: time.sleep(0.1))


def builtins_that_prompt() -> None:
    """Whatever the client asked for, the model can delegate and a built-in prompts. No built-in is run."""

    @before(Turn, "__init__")
    def turn_on(turn: Turn, session: Session, *limits: object) -> None:
        session.builtins = session.subagents = True
        session.auto_approve = False

    @before(Turn, "prompt")
    def offer_once(turn: Turn, run: Run, fields: Json) -> None:
        fields["offers_always"] = False

    instead(builtin, "execute")(lambda *given: "Done")
