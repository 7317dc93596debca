"""The ids that a runtime has given out, in memory that does not grow with the session."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

from jan_conformance.spec.schemas import dig

_Value = TypeVar("_Value")
_REMEMBERED = 2000


class Issued(Generic[_Value]):
    """The latest ids, each with a value. Once one has been forgotten, no id can be called unknown."""

    def __init__(self) -> None:
        self._values: dict[str, _Value] = {}
        self._complete = True

    def add(self, id_: str, value: _Value) -> None:
        self._values[id_] = value
        if len(self._values) > _REMEMBERED:
            del self._values[next(iter(self._values))]
            self._complete = False

    def get(self, id_: str) -> _Value | None:
        return self._values.get(id_)

    def pop(self, id_: str) -> _Value | None:
        return self._values.pop(id_, None)

    def may_hold(self, id_: str) -> bool:
        return id_ in self._values or not self._complete


def innermost(event: Any) -> Any:
    """A subagent's event without its wrapping."""
    while dig(event, "type") == "subagent":
        event = event.get("event")
    return event
