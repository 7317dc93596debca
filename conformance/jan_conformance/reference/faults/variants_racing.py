"""Variants with the races of Jan's own queues, where the engine runs ahead of what the client has been told."""

from __future__ import annotations

from ..headless import HeadlessTurn
from ..methods import RpcTurn
from ..subagents import Child
from ..turn import Stopped
from .registry import variant
from .seams import after, around, before, instead

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..turn import Turn
    from .seams import Hook

_LAG_SECONDS = 0.004
# Beyond this many waiting actions there is no pause, or a burst would take minutes.
_BACKLOG = 20


def _queue(owner: object, turn: Turn, action: Callable[[], object], lag: float = _LAG_SECONDS) -> None:
    """Runs an owner's actions in order, each after a pause. Those left when the turn is stopped are lost."""
    waiting = vars(owner).setdefault("waiting", [])

    def work() -> None:
        while waiting:
            turn.sleep(lag if len(waiting) < _BACKLOG else 0)
            turn.check()
            waiting[0]()
            del waiting[0]

    waiting.append(action)
    if len(waiting) == 1:
        turn.spawn(work)


@variant()
def lagging_events() -> None:
    """Reports a turn's events late, and a child's later still. An RPC interrupt loses those not yet reported."""

    def late(proceed: Hook, turn: Turn, *_: object, **named: object) -> None:
        _queue(turn, turn, proceed)

    def later(proceed: Hook, child: Child, *_: object) -> None:
        _queue(child, child.turn, lambda: child.id in child.parent.children and proceed(), 2 * _LAG_SECONDS)

    for name in ("deliver", "finish"):
        around(RpcTurn, name)(late)
    for name in ("deliver", "close"):
        around(HeadlessTurn, name)(late)
    for name in ("emit", "end"):
        around(Child, name)(later)

    @around(HeadlessTurn, "close")
    def stop_the_engine(proceed: Hook, turn: HeadlessTurn, *_: object, **named: object) -> None:
        turn.emit = lambda event: None  # type: ignore[method-assign]
        turn.finish = lambda error: None  # type: ignore[method-assign]
        proceed()

    @after(HeadlessTurn, "abort")
    def catch_up(_: None, turn: HeadlessTurn) -> None:
        for action in vars(turn)["waiting"]:
            if not turn.over:
                action()

    @instead(RpcTurn, "overload")
    def end_at_once(turn: RpcTurn) -> None:
        turn.complete("error", "RPC output queue overloaded")
        raise Stopped


@variant(before(Child, "leave"))
def newest_queued_child_first(child: Child, error: str | None) -> None:
    """Gives a free slot to the subagent that was queued last: in Jan, their tasks race to join the queue."""
    children = child.parent.children
    for queued in [other for other in reversed(children.values()) if other.place_in_queue()]:
        children[queued.id] = children.pop(queued.id)
