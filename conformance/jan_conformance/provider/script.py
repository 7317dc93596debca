"""The queue of replies, and the choice of one for a request."""

from collections.abc import Callable
from dataclasses import dataclass

from jan_conformance.provider.request import Request
from jan_conformance.provider.steps import Ending, Hold, HttpError, Step

UNSCRIPTED: tuple[Step, ...] = ("ok",)
"""Plain text ends a turn, so a request that no case foresaw does not hang it."""


@dataclass(slots=True, eq=False)
class _QueuedReply:
    steps: tuple[Step, ...]
    when: Callable[[Request], bool] | None
    times: int | None


class Script:
    """Replies in the order they were queued."""

    def __init__(self) -> None:
        self._replies: list[_QueuedReply] = []

    def add(self, steps: tuple[Step, ...], when: Callable[[Request], bool] | None, times: int | None) -> None:
        """Queue a reply. One that cannot be played is refused here, where the traceback points at its author."""
        if times is not None and times < 1:
            raise ValueError(f"times must be at least 1, or None for no limit, not {times}")
        _check(steps)
        self._replies.append(_QueuedReply(steps, when, times))

    def take(self, request: Request) -> tuple[Step, ...]:
        """The steps of the first reply that accepts `request`."""
        for reply in self._replies:
            if reply.when is None or reply.when(request):
                if reply.times is not None:
                    reply.times -= 1
                if reply.times == 0:
                    self._replies.remove(reply)
                return reply.steps
        return UNSCRIPTED


def _check(steps: tuple[Step, ...]) -> None:
    for number, step in enumerate(steps, 1):
        if isinstance(step, str):
            continue
        if not isinstance(step, Step):
            raise TypeError(f"step {number} is not a step of a reply: {step!r}")
        if isinstance(step, Ending) and number < len(steps):
            raise ValueError(f"step {number} ends the reply, so the steps after it would never be sent")
        if isinstance(step, HttpError) and not all(isinstance(before, Hold) for before in steps[:-1]):
            raise ValueError("only a hold can come before http_error; use stream_error to fail after output")
