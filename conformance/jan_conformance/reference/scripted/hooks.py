"""Seams that several changes share."""

from __future__ import annotations

from ..faults.seams import around, record, rpc_event
from . import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..faults.seams import Hook


def on_event(*tags: str) -> Callable[[Hook], None]:
    """`hook(event)` edits an event of either transport, or returns the events to send for it."""

    def install(hook: Hook) -> None:
        for seam in (rpc_event(*tags), record(*tags)):
            seam(lambda event, sender: hook(event))

    return install


def write_together(first: bytes, complete: Callable[[bytes], bool]) -> None:
    """Keeps output back from the write that holds `first` until it is `complete`, and sends it in one write."""
    held = bytearray()
    released = False

    @around(wire, "write")
    def write(proceed: Hook, data: bytes) -> None:
        nonlocal released
        if released or not (held or first in data):
            proceed()
            return
        held.extend(data)
        if released := complete(bytes(held)):
            proceed(bytes(held))
