"""A limit on work whose cost a schema decides: a pattern that backtracks, references that fan out, a huge list.

A timer interrupts the work wherever it is, inside a library or a regular expression too. It counts CPU time, so a
busy machine does not set it off. Python delivers signals to the main thread only, so no other thread can use it.
"""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import NoReturn

_REPEAT = 0.1
"""Python drops an exception that is raised inside a finalizer, so the timer goes off until one gets through."""


class OutOfTime(Exception):
    """The work was given up."""


class _Interrupt(BaseException):
    """Passes through a library's `except Exception`."""


def _interrupt(*_: object) -> NoReturn:
    raise _Interrupt


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` once the block has used this much CPU time. Inside another limit, only that one applies."""
    if threading.current_thread() is not threading.main_thread() or signal.getitimer(signal.ITIMER_VIRTUAL)[1]:
        yield
        return
    previous = signal.signal(signal.SIGVTALRM, _interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds, _REPEAT)
        yield
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)  # Here too, so that it cannot go off during the `finally`.
    except _Interrupt:
        raise OutOfTime(f"it takes more than {seconds:.2g} s of CPU time") from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
