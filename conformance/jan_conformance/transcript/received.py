"""Values that came from the binary, as a case sees them.

They are dicts and lists that raise `ShapeError` for a part that is not there, so that a case which trips over the
binary's output can be told from one that trips over its own data. Each read is logged with the line that made it,
which shows whether a case looked at anything, and which frame a failed assertion speaks of.
"""

from __future__ import annotations

import json
import sys
from collections import deque
from typing import Any, NamedTuple, SupportsIndex, TypeVar, overload

from jan_conformance.transcript.entries import Entry

T = TypeVar("T")

_LAYERS = ("spec", "transcript", "process", "provider", "harness", "protocol")
_ACCESSORS = ("functools", *(f"jan_conformance.{name}." for name in _LAYERS))
"""A read inside one of these is made for whoever called it. If that is the event loop, it is no case's."""
_EVENT_LOOP = ("asyncio.", "anyio.")


class ShapeError(LookupError):
    """The binary's output lacks a part that a case reads, or has another type there."""

    def __init__(self, expected: str, got: str, entry: Entry | None = None) -> None:
        super().__init__(f"expected {expected}; got {got}")
        self.expected, self.got, self.entry = expected, got, entry


class _MissingKey(ShapeError, KeyError):
    pass


class _MissingItem(ShapeError, IndexError):
    pass


class Read(NamedTuple):
    file: str
    line: int
    value: Any
    entry: Entry | None
    required: bool
    """It was read with `[]`, so the case did not allow for its absence."""


class ReadLog:
    """What the running case has looked at. A process runs one case at a time."""

    def __init__(self) -> None:
        self.count = 0
        """Reads and waits."""
        self.recent: deque[Read] = deque(maxlen=200)

    def add(self, value: T, entry: Entry | None, *, required: bool = False) -> T:
        frame = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(_ACCESSORS):
            frame = frame.f_back
        if not frame.f_globals.get("__name__", "").startswith(_EVENT_LOOP):
            self.count += 1
            self.recent.append(Read(frame.f_code.co_filename, frame.f_lineno, value, entry, required))
        return value

    def clear(self) -> None:
        self.count = 0
        self.recent.clear()


READS = ReadLog()


class ReceivedDict(dict[str, Any]):
    entry: Entry | None = None

    def __getitem__(self, key: str) -> Any:
        if isinstance(key, slice) or key not in self:
            keys = f"an object with only {', '.join(map(json.dumps, self))}"[:600] if self else "an empty object"
            raise _MissingKey(f'a field "{key}"' if isinstance(key, str) else "an array", keys, self.entry)
        return READS.add(super().__getitem__(key), self.entry, required=True)

    def get(self, key: str, default: Any = None) -> Any:
        return READS.add(super().get(key, default), self.entry)


class ReceivedList(list[T]):
    """An array of the binary's, or a list of things that it did, such as the calls of a turn."""

    entry: Entry | None = None

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> ReceivedList[T]: ...

    def __getitem__(self, index: SupportsIndex | slice) -> T | ReceivedList[T]:
        if isinstance(index, slice):
            part = ReceivedList(super().__getitem__(index))
            part.entry = self.entry
            return part
        if not isinstance(index, int):
            raise _MissingKey(f'an object with a field "{index}"', "an array", self.entry)
        if not -len(self) <= index < len(self):
            raise _MissingItem(f"at least {index + 1 if index >= 0 else -index}", str(len(self)), self.entry)
        item = super().__getitem__(index)
        return READS.add(item, getattr(item, "entry", None) or self.entry, required=True)


def received(value: T, entry: Entry | None = None) -> T:
    """Mark a value as the binary's, such as a list that a case has filtered: a part that it lacks then fails the rule.

    Dicts and lists are copied.
    """
    marked: T = _marked(value, entry)
    return READS.add(marked, entry)


def _marked(value: Any, entry: Entry | None) -> Any:
    copy: ReceivedDict | ReceivedList[Any]
    if type(value) is dict:
        copy = ReceivedDict({key: _marked(item, entry) for key, item in value.items()})
    elif type(value) is list:
        copy = ReceivedList([_marked(item, entry) for item in value])
    else:
        return value
    copy.entry = entry
    return copy
