"""A limit on work whose cost a schema decides: a pattern that backtracks, references that fan out, a huge list.

A timer interrupts the work wherever it is, inside a library or a regular expression too. It counts CPU time, so a
busy machine does not set it off. Python delivers signals to the main thread only, and cases run in another, so they
hand such work over. Ctrl-C then interrupts it too.
"""

from __future__ import annotations

import contextlib
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")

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
    """Raise `OutOfTime` once the block has used this much CPU time. Inside another limit, only that one applies.

    For the main thread. Any other goes through `on_main_thread`.
    """
    if signal.getitimer(signal.ITIMER_VIRTUAL)[1]:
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


_jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
_serving = threading.Event()


def on_main_thread(function: Callable[[], T]) -> T:
    """Call `function` on the main thread, which must be this one or be in `serve_until`."""
    if threading.current_thread() is threading.main_thread():
        return function()
    job = Future[T]()
    _jobs.put((function, job))
    while not wait([job], timeout=1).done:
        if not _serving.is_set() and job.cancel():
            raise RuntimeError("a schema can be applied only while the main thread waits for a case")
    return job.result()


def serve_until(future: Future[T]) -> T:
    """Wait for the result of another thread's `future`, and meanwhile do what `on_main_thread` hands over."""
    future.add_done_callback(lambda _: _jobs.put(None))
    _serving.set()
    try:
        while not future.done():
            if (job := _jobs.get()) and job[1].set_running_or_notify_cancel():
                _do(*job)
    finally:
        _serving.clear()
    return future.result()


def _do(function: Callable[[], T], job: Future[T]) -> None:
    try:
        job.set_result(function())
    except Exception as error:
        job.set_exception(error)
    except BaseException:
        job.set_exception(RuntimeError("the run was interrupted"))
        raise
