"""Every way of stopping a run becomes one `KeyboardInterrupt`, so that children are ended and a report is written."""

from __future__ import annotations

import contextlib
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

from jan_conformance.process.watchdog import Watchdog

_CLEAN_UP_SECONDS = 5.0
_RETRY_SECONDS = 0.5


class Interrupts:
    """A repeat is ignored for a while: a worker gets Ctrl-C from both the terminal and the controller.

    Python drops an exception that is raised in a finalizer, so the signal is sent again until pytest has acted on it.
    """

    def __init__(self) -> None:
        self._ignored_until = 0.0
        self._installed = False
        self._acted_on = threading.Event()
        self._retry_is_due = False
        self._watchdog: Watchdog | None = None

    def install(self, clean_up: contextlib.ExitStack) -> None:
        if not self._installed:
            self._installed = True
            for number in _signals():
                clean_up.callback(signal.signal, number, signal.signal(number, self._interrupt))
            clean_up.callback(self._acted_on.set)

    def start_watchdog(self, clean_up: contextlib.ExitStack, scratch: Path) -> None:
        """For a serial run. With workers, the controller ends one that does not respond."""
        if _signals():
            self._watchdog = Watchdog(scratch)
            clean_up.callback(self._watchdog.close)

    @pytest.hookimpl(trylast=True)
    def pytest_keyboard_interrupt(self) -> None:
        """The signal has been acted on, and the user's own fixtures may take their time."""
        self._acted_on.set()
        if self._watchdog:
            self._watchdog.acknowledge()

    def pytest_enter_pdb(self) -> None:
        self._acted_on.set()
        if self._watchdog:
            self._watchdog.close()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """The run is over, and all that could be interrupted is its report."""
        self._acted_on.set()
        self._ignored_until = time.monotonic() + _CLEAN_UP_SECONDS

    def _interrupt(self, number: int, frame: object) -> None:
        is_retry, self._retry_is_due = self._retry_is_due, False
        is_first = not is_retry and time.monotonic() >= self._ignored_until
        if is_first:
            self._ignored_until = time.monotonic() + _CLEAN_UP_SECONDS
            threading.Thread(target=self._retry, args=(threading.get_ident(), number), daemon=True).start()
        if is_first or (is_retry and not (self._acted_on.is_set() or isinstance(sys.exception(), KeyboardInterrupt))):
            raise KeyboardInterrupt

    def _retry(self, thread: int, number: int) -> None:
        while not self._acted_on.wait(_RETRY_SECONDS):
            self._retry_is_due = True
            signal.pthread_kill(thread, number)


def _signals() -> list[signal.Signals]:
    """A cancelled CI job gets SIGTERM, and a closed terminal sends SIGHUP unless `nohup` is in use."""
    if threading.current_thread() is not threading.main_thread() or sys.platform == "win32":
        return []
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, *hang_up]
