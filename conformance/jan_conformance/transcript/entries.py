"""The append-only record of everything that the client, the binary and the model said during one case."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

Party = Literal["client", "binary", "model", "suite"]
"""`suite` is this program when it cleans up or gives up waiting, which is no part of the conversation."""

Kind = Literal[
    "launch",
    "frame",
    "unreadable",
    "fragment",
    "stdout",
    "stderr",
    "eof",
    "close",
    "signal",
    "timeout",
    "exit",
    "request",
    "reply",
    "note",
]
"""What happened, and so what an entry's `value` and `raw` are.

- `launch`: a process started; its arguments, without the program's name and without secrets.
- `frame`: a line that parsed as JSON; the value. `raw` is the line without its LF.
- `unreadable`: a line that did not; why not.
- `fragment`: bytes that no LF ended, or the start of a line past a limit; which of these.
- `stdout`: in `raw`, the output of a command that speaks no protocol.
- `stderr`: in `raw`, as much as one read gave.
- `eof`: the client closed the process's stdin.
- `close`: the client closed its end of another pipe; `"stdout"` or `"stderr"`.
- `signal`: the sender signalled the process; the signal's name.
- `timeout`: the suite waited a whole deadline in vain; for what, such as `EXIT_AFTER_EOF`.
- `exit`: the process ended and all its output has been read; its status, negative for a signal.
- `request`: the model received a whole request; a `ModelRequest`. `raw` is the body.
- `reply`: the model wrote one step of a reply; a label for it. `raw` is what it wrote.
- `note`: anything else; a one-line label.
"""

LINES: frozenset[Kind] = frozenset({"frame", "unreadable"})
EXIT_AFTER_EOF = "the process to end once its stdin is closed"
CLIENT_CLOSES = "the client to close the runtime"
"""Awaited in vain if a program has exited, and left a process with its stdin open and no signal."""
HOLDS, PEER_CLOSED = "holds the reply", "closed the connection before the end of the reply"
"""Notes on a reply of the model's."""
STORE_OPENED = "opened the project's store"
"""A note that a case may since have changed any saved session."""


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """A request to the scripted model, without its key."""

    provider: str
    """The id of the provider whose port it came to."""
    path: str
    headers: dict[str, str]
    side: bool = False
    """It is no step of a turn: a request for a summary, for one."""
    body: Any = field(default=None, repr=False)
    """The entry's `raw`, parsed."""

    def __str__(self) -> str:
        return f"POST {self.path[:120]} ({self.provider})"


@dataclass(slots=True, eq=False)
class Entry:
    """One thing that happened."""

    index: int
    time: float
    """Seconds since the transcript began."""
    sender: Party
    receiver: Party
    kind: Kind
    value: Any
    raw: bytes = field(default=b"", repr=False)
    process: int | None = None
    """Counted from 1, in order of launch. None for the model's traffic, which does not say whose it is."""
    reply_to: int | None = None
    """For what follows a request on its connection: the index of the `request` entry."""

    @property
    def size(self) -> int:
        """Bytes on the wire, a line's LF included."""
        return len(self.raw) + (self.kind in LINES)

    def text(self, limit: int) -> str:
        """The first `limit` bytes, for a person to read."""
        return self.raw[:limit].decode("utf-8", "backslashreplace")


class Transcript:
    """Entries in the order they happened. Waits search it, so nothing that came early is ever lost."""

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.entries: list[Entry] = []
        self._on_change = on_change
        self._began = time.monotonic()

    def add(
        self,
        sender: Party,
        receiver: Party,
        kind: Kind,
        value: Any,
        raw: bytes = b"",
        process: int | None = None,
        reply_to: int | None = None,
    ) -> Entry:
        """Append an entry and wake whoever is waiting."""
        elapsed = time.monotonic() - self._began
        entry = Entry(len(self.entries), elapsed, sender, receiver, kind, value, raw, process, reply_to)
        self.entries.append(entry)
        self._on_change()
        return entry
