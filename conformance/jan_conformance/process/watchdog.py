"""A second process that ends a run which does not respond to a signal, and cleans up after one that was killed.

A thread that holds Python's interpreter lock, as a regular expression does, keeps every signal handler from running.
The signal's number still reaches the wakeup pipe, which the watchdog reads.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

from jan_conformance.process.orphans import end_all
from jan_conformance.process.sandbox import remove

GRACE_SECONDS = 10.0
_ACKNOWLEDGED = 0
_PROGRAM = (
    # Most runs end without a signal, so nothing is imported until the pipe has something to read.
    "import select, sys; select.select([0], [], []); "
    f"sys.path.append(sys.argv[1]); from {__name__} import watch; watch(*sys.argv[2:])"
)


class Watchdog:
    """For the main thread."""

    def __init__(self, scratch: Path) -> None:
        arguments = map(str, (Path(__file__).parents[2], os.getpid(), scratch, GRACE_SECONDS))
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _PROGRAM, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self._process.stdin
        self._pipe = self._process.stdin
        os.set_blocking(self._pipe.fileno(), False)
        self._previous = signal.set_wakeup_fd(self._pipe.fileno(), warn_on_full_buffer=False)

    def acknowledge(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            os.write(self._pipe.fileno(), bytes([_ACKNOWLEDGED]))

    def close(self) -> None:
        if not self._pipe.closed:
            signal.set_wakeup_fd(self._previous)
            self._process.kill()
            self._process.wait()
            self._pipe.close()


def watch(parent: str, scratch: str, grace: str) -> None:
    deadline: float | None = None
    while select.select([0], [], [], deadline and max(deadline - time.monotonic(), 0))[0]:
        if not (numbers := os.read(0, 256)):
            break
        for number in numbers:
            if number == _ACKNOWLEDGED:
                deadline = None
            elif number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                deadline = deadline or time.monotonic() + float(grace)
    else:
        if os.getppid() == int(parent):
            os.kill(int(parent), signal.SIGKILL)
        with contextlib.suppress(OSError):
            os.write(2, f"jan-conformance: killed, since it did not respond to a signal in {grace} s\n".encode())
    end_all(Path(scratch))
    remove(Path(scratch))
