"""A child that this process stands in for: it shares the terminal and the process group, and gets each signal once."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

_FORWARDED = frozenset(
    {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGABRT, signal.SIGALRM, signal.SIGTERM}
    | {signal.SIGUSR1, signal.SIGUSR2}
)
_AWAITED = _FORWARDED | {signal.SIGCHLD}
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_CHILD_HAS_ENDED = b"\0"


def inherited_environment() -> dict[str, str]:
    """This process's environment, without the `LC_CTYPE` that Python sets in a C locale. Only Linux shows that."""
    environment = dict(os.environ)
    with contextlib.suppress(OSError):
        initial = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        environment.pop("LC_CTYPE", None)
        environment.update(each.partition("=")[::2] for each in initial if each.startswith("LC_CTYPE="))
    return environment


def become(argv: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Replace this process with a program."""
    for number in _IGNORED_BY_PYTHON:
        signal.signal(number, signal.SIG_DFL)
    os.execve(argv[0], list(argv), environment)


def end_as(status: int) -> NoReturn:
    """Exit with this status, or die of the signal that a negative one names."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError):  # SIGKILL takes no handler.
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)


class Foreground:
    """Start it from the main thread, before any other thread exists. Signals stay blocked until `release`.

    A forked watchdog does what this process cannot. It kills the child if this process is killed. And as a member of
    the process group it shows whether a signal went to the whole group, as Ctrl-C does, and so needs no forwarding.
    """

    def __init__(
        self, path: str, argv: Sequence[str], environment: Mapping[str, str], descriptors: Mapping[int, int]
    ) -> None:
        """`descriptors` replaces some of the child's 0, 1 and 2. It inherits the others."""
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        try:
            self._child = subprocess.Popen(
                argv,
                executable=path,
                env=environment,
                stdin=descriptors.get(0),
                stdout=descriptors.get(1),
                stderr=descriptors.get(2),
                close_fds=False,
                preexec_fn=self.release,
            )
        except OSError:
            self.release()
            raise
        self._watchdog, other_end = socket.socketpair()
        with other_end:
            if (watchdog := os.fork()) == 0:
                _watch(other_end.fileno(), self._child.pid)
        self._watchdog_pid = watchdog

    def wait(self, on_signal: Callable[[signal.Signals], None]) -> int:
        """Forward signals until the child ends. Its status is negative if a signal ended it."""
        while True:
            if (number := signal.Signals(signal.sigwait(_AWAITED))) != signal.SIGCHLD:
                on_signal(number)
                if not self._went_to_group(number):
                    os.kill(self._child.pid, number)
            elif (status := self._child.poll()) is not None:
                with self._watchdog, contextlib.suppress(OSError):
                    self._watchdog.send(_CHILD_HAS_ENDED)
                os.waitpid(self._watchdog_pid, 0)
                return status

    def release(self) -> None:
        """Let signals act on this process again."""
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def _went_to_group(self, number: int) -> bool:
        try:
            self._watchdog.send(bytes([number]))
            return self._watchdog.recv(1) == b"\1"
        except OSError:
            return False


def _watch(line: int, child: int) -> NoReturn:
    message = b""
    try:
        # A pipe that it held open would never show its end.
        os.closerange(0, line)
        os.closerange(line + 1, 1 << 16)
        with contextlib.suppress(OSError):
            while (message := os.read(line, 1)) not in (b"", _CHILD_HAS_ENDED):
                if pending := message[0] in signal.sigpending():
                    signal.sigwait([message[0]])
                os.write(line, bytes([pending]))
        if message != _CHILD_HAS_ENDED:
            os.kill(child, signal.SIGKILL)
    finally:
        os._exit(0)
