"""The append-only record of everything that the client, the binary and the model said during one case."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Party = Literal["client", "binary", "model"]

Kind = Literal["frame", "unreadable", "eof", "exit", "note"]
"""What an entry's `value` is.

- `frame`: a line that parsed as JSON; the value.
- `unreadable`: a line that did not; why not.
- `eof`: the sender closed its pipe; None.
- `exit`: the process ended; its status, negative for a signal.
- `note`: anything else, such as a launch or model traffic; a one-line label.
"""

KEPT_TEXT = 4096
"""Characters of an entry's raw text that are kept for reports."""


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
    text: str = ""
    """The start of what was on the wire."""
    size: int = 0
    """Bytes on the wire."""


class Transcript:
    """Entries in the order they happened. Waits search it, so nothing that came early is ever lost."""

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.entries: list[Entry] = []
        self._on_change = on_change
        self._began = time.monotonic()

    def add(self, sender: Party, receiver: Party, kind: Kind, value: Any, raw: bytes = b"") -> Entry:
        """Append an entry and wake whoever is waiting."""
        text = raw[:KEPT_TEXT].decode("utf-8", "backslashreplace")
        entry = Entry(len(self.entries), time.monotonic() - self._began, sender, receiver, kind, value, text, len(raw))
        self.entries.append(entry)
        self._on_change()
        return entry
