"""One sandbox, the processes launched in it, and waiting on their transcript."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio
import anyio.abc

from jan_conformance.process.child import Process
from jan_conformance.process.orphans import adopt_orphans, end_orphans
from jan_conformance.process.sandbox import Sandbox, remove
from jan_conformance.transcript.entries import Transcript
from jan_conformance.transcript.framing import MAX_KEPT_BYTES, LineSplitter

_AFTER_SIGTERM, _AFTER_SIGKILL = 0.02, 0.1


@dataclass(frozen=True)
class Launcher:
    """How to start the binary."""

    argv: tuple[str, ...]
    env: Mapping[str, str]
    """Variables to add to the sandbox's own."""
    scratch: Path
    wrapper: tuple[str, ...] = ()
    """The command under which a case's own processes start."""


class Supervisor:
    """Everything that one case starts. Leaving `open_supervisor` ends all of it."""

    def __init__(self, launcher: Launcher, tasks: anyio.abc.TaskGroup) -> None:
        adopt_orphans()
        self.tasks = tasks
        self.sandbox = Sandbox(launcher.scratch, launcher.env)
        self.transcript = Transcript(self._wake)
        self.processes: list[Process] = []
        self.kept_bytes_cap = MAX_KEPT_BYTES
        """For each process that is launched from now on."""
        self.on_launch: Callable[[Process, Sequence[str]], None] = lambda process, args: None
        """For a case's own processes."""
        self.keeps_sandbox = False
        self._launcher = launcher
        self._changed: anyio.Event | None = None

    def launch(self, *args: str, framed: bool) -> Process:
        """Start one of a case's own processes."""
        process = self._start((*self._launcher.wrapper, *self._launcher.argv), args, framed)
        self.on_launch(process, args)
        return process

    def _start(self, program: Sequence[str], args: Sequence[str], framed: bool) -> Process:
        splitter = LineSplitter(self.kept_bytes_cap) if framed else None
        number = len(self.processes) + 1
        process = Process(number, program, args, self.sandbox, self.transcript, self.tasks, splitter)
        process.on_exit = self._end_orphans
        self.processes.append(process)
        return process

    async def run(self, *args: str, seconds: float) -> Process:
        """Run a command of the suite's to its end, or kill it after `seconds`."""
        process = self._start(self._launcher.argv, args, framed=False)
        process.close_stdin()
        await self.stop(process, seconds)
        return process

    async def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """Whether `condition` came true in time. It is tried again whenever the transcript grows."""
        if not condition():
            with anyio.move_on_after(seconds):
                while not condition():
                    self._changed = self._changed or anyio.Event()
                    await self._changed.wait()
        return bool(condition())

    async def stop(self, process: Process, seconds: float) -> None:
        """Give a process `seconds` to end by itself, then terminate it, then kill it."""
        process.resume_reading()
        for how, grace in ((signal.SIGTERM, seconds), (signal.SIGKILL, _AFTER_SIGTERM)):
            if await self.wait(lambda: process.finished, grace):
                return
            process.end(how)
        await self.wait(lambda: process.finished, _AFTER_SIGKILL)

    def _end_orphans(self) -> None:
        end_orphans(self.sandbox.root, {process.pid for process in self.processes if process.status is None})

    def _wake(self) -> None:
        if self._changed:
            self._changed.set()
            self._changed = None


@contextlib.asynccontextmanager
async def open_supervisor(launcher: Launcher) -> AsyncIterator[Supervisor]:
    """A fresh supervisor. An exception from the body comes out as itself, not in a group."""
    supervisor: Supervisor | None = None
    try:
        async with anyio.create_task_group() as tasks:
            supervisor = Supervisor(launcher, tasks)
            yield supervisor
            tasks.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        raise group.exceptions[0] if len(group.exceptions) == 1 else group from None
    finally:
        if supervisor:
            for process in supervisor.processes:
                process.dispose()
            end_orphans(supervisor.sandbox.root)
            if not supervisor.keeps_sandbox:
                remove(supervisor.sandbox.root)
