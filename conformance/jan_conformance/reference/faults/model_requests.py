"""Faults that show only in what the model is sent, or in when it is."""

from __future__ import annotations

from ..agent import Run
from ..exchange import Exchange
from ..methods import Methods, RpcTurn
from ..turn import Turn
from ..web import Connection
from .registry import fault, known_bug
from .seams import after, around, before, instead, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apis import Reply
    from ..jsonio import Object
    from .seams import Hook


@known_bug("RPC-CALL-004", after(Run, "resent"), also="PROV-HISTORY-00[25] RPC-CALL-024 RPC-SUBAGENT-003")
def reused_call_id_loses_result(messages: list[Object], run: Run) -> list[Object]:
    """Leaves a result out of the history when an earlier reply used the same call id."""
    ids = [message.get("tool_call_id") for message in messages]
    return [message for n, message in enumerate(messages) if ids[n] is None or ids[n] not in ids[:n]]


@fault("PROV-HISTORY-004", after(Run, "succeed"))
def empty_reply_kept(result: None, run: Run, reply: Reply) -> None:
    """Keeps a reply with neither text nor a call, and sends it to Chat Completions as an empty message."""
    if not reply.text:
        run.session.history.append({"role": "assistant", "content": []})


@fault("PROV-HISTORY-005", instead(Run, "read_inbox"))
def steer_parts_call_from_result(run: Run) -> None:
    """Puts a steering message ahead of the results of the calls that were open when it came."""
    place = next(n + 1 for n in reversed(range(len(run.messages))) if run.messages[n]["role"] != "tool")
    run.messages[place:place] = [{"role": "user", "content": content} for content in run.inbox]
    run.inbox.clear()


@fault("PROV-HISTORY-006", before(Exchange, "may_retry"))
def retry_repeats_prompt(exchange: Exchange, failure: Exception, reply: Reply) -> None:
    """Adds the prompt to the history once more when the first request of a turn fails."""
    if exchange.run.steps == 1 and not exchange.run.id:
        exchange.run.messages.append(exchange.run.session.history[-1])


@fault("PROV-HISTORY-006", around(Methods, "running_turn"))
def refused_steer_kept(proceed: Hook, methods: Methods, request: Object) -> object:
    """Refuses a `turn/steer` between turns, and still sends its text with the next."""
    if methods.turn is None and "input" in request and request["sessionId"] in methods.sessions:
        methods.sessions[request["sessionId"]].history.append({"role": "user", "content": request["input"]})
    return proceed()


def _spare_from_interrupt(spared: Hook) -> None:
    """A thread for which `spared(turn)` is true goes on after its turn is over, unknown to the client."""
    skipping(Turn, "check")(lambda turn: turn.over and spared(turn))
    skipping(RpcTurn, "announce")(lambda turn, event: turn.over)
    skipping(RpcTurn, "complete")(lambda turn, *outcome: turn.over)


@known_bug("PROV-STOP-001", also="WEAR-00[12]")
def child_outlives_interrupt() -> None:
    """Leaves a subagent running after its parent's turn was interrupted."""

    def is_child(turn: Turn) -> bool:
        return isinstance(turn, RpcTurn) and any(child.worker is turn.worker() for child in turn.main.children.values())

    _spare_from_interrupt(is_child)


@fault("PROV-STOP-001")
def retry_outlives_interrupt() -> None:
    """Makes a retry that it was waiting for when the turn was interrupted."""
    retrying: set[Turn] = set()

    def sleep(proceed: Hook, turn: Turn, seconds: float) -> None:
        retrying.add(turn)
        proceed()

    def attempt(proceed: Hook, exchange: Exchange, body: Object, reply: Reply) -> None:
        try:
            proceed()
        finally:
            retrying.discard(exchange.run.turn)
            exchange.run.turn.check()

    around(Turn, "sleep")(sleep)
    around(Exchange, "attempt")(attempt)
    _spare_from_interrupt(retrying.__contains__)


@fault("PROV-STOP-002", instead(Connection, "drop"))
def interrupt_leaves_reply_open(connection: Connection) -> None:
    """Does not close the connection of a reply that is under way when its turn is stopped."""
