"""The transitions of a turn, a host call, a permission prompt and a stream-json run.

Each table maps a state and a move to the next state. A move that is not listed changes nothing.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

_State = TypeVar("_State")
_REMEMBERED = 1000

TurnState = Literal["running", "done", "failed", "ended"]
TURN: Mapping[TurnState, Mapping[str, TurnState]] = {
    "running": {"item/done": "done", "item/error": "failed", "turn/completed": "ended"},
    "done": {"item/error": "failed", "turn/completed": "ended"},
    "failed": {"turn/completed": "ended"},
    "ended": {},
}

RunState = Literal["starting", "running", "done", "failed", "aborted", "closed twice", "ended"]
RUN: Mapping[RunState, Mapping[str, RunState]] = {
    "starting": {"init": "running", "done": "done", "error": "failed", "aborted": "aborted", "result": "ended"},
    "running": {"done": "done", "error": "failed", "aborted": "aborted", "result": "ended"},
    "done": {"done": "closed twice", "error": "closed twice", "aborted": "aborted", "result": "ended"},
    "failed": {"done": "closed twice", "error": "closed twice", "aborted": "aborted", "result": "ended"},
    "aborted": {"done": "closed twice", "error": "closed twice", "aborted": "closed twice", "result": "ended"},
    "closed twice": {"result": "ended"},
    "ended": {},
}
"""The move `aborted` is the `done` that answers an abort, which may have crossed the run's own closing event."""

AskState = Literal["never issued", "pending", "answering", "refused", "answered", "cancelled"]
AskTable = Mapping[AskState, Mapping[str, AskState]]
CALL: AskTable = {
    "never issued": {},
    "pending": {"answer": "answering", "cancel": "cancelled"},
    "answering": {"accept": "answered", "refuse": "refused", "cancel": "cancelled"},
    "refused": {"answer": "answering", "accept": "answered", "cancel": "cancelled"},
    "answered": {},
    "cancelled": {},
}
"""`refused`: the client's answer was. Whether that leaves the call open is a rule of its own."""

PROMPT: AskTable = {
    "never issued": {},
    "pending": {"answer": "answering", "accept": "answered"},
    "answering": {"accept": "answered", "refuse": "pending"},
    "answered": {},
}


def advance(table: Mapping[_State, Mapping[str, _State]], state: _State, move: str) -> _State:
    return table[state].get(move, state)


@dataclass(slots=True)
class _Ask:
    state: AskState
    issuer: object


class Asks:
    """The host calls, or the prompts, of one process. Old ones are forgotten, unless they may still be answered."""

    def __init__(self, table: AskTable) -> None:
        self._table = table
        self._by_id: dict[str, _Ask] = {}
        self._forget_at = 2 * _REMEMBERED

    def state(self, id_: str) -> AskState:
        return ask.state if (ask := self._by_id.get(id_)) else "never issued"

    def issuer(self, id_: str) -> object:
        return ask.issuer if (ask := self._by_id.get(id_)) else None

    def in_state(self, state: AskState, issuer: object = None) -> list[str]:
        return [id_ for id_, ask in self._by_id.items() if ask.state == state and ask.issuer is issuer]

    def issue(self, id_: str, issuer: object = None) -> None:
        self._by_id.pop(id_, None)
        self._by_id[id_] = _Ask("pending", issuer)
        if len(self._by_id) >= self._forget_at:
            for old, ask in list(self._by_id.items())[:-_REMEMBERED]:
                if ask.issuer is not issuer or not self._table[ask.state]:
                    del self._by_id[old]
            self._forget_at = len(self._by_id) + _REMEMBERED

    def move(self, id_: str, move: str) -> None:
        if ask := self._by_id.get(id_):
            ask.state = advance(self._table, ask.state, move)
