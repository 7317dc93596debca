"""One run of the author's driver: starting it, waiting for it, reading its outcome and leaving nothing behind."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio

from jan_conformance import text
from jan_conformance.clients.runtime_log import read_logs
from jan_conformance.clients.scripted_runtime import ScriptedRuntime
from jan_conformance.errors import NoVerdict
from jan_conformance.process.orphans import adopt_orphans, end_group, end_orphans, tagging
from jan_conformance.process.stderr import excerpt
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.framing import MIB

OUTCOMES = ("completed", "interrupted", "error", "failed")
STDOUT, _STDERR = "driver.out", "driver.err"
_POLL_S = 0.04
_RUNTIME_EXIT_S = 2.5
_MAX_WRITTEN_BYTES = 256 * MIB
_READ_BYTES = 4 * MIB


class DriverError(NoVerdict):
    """The driver does not keep its contract, so there is nothing to say about the client."""

    def __init__(self, cause: str, stderr: str = "") -> None:
        shown = [f"  {line}" for line in text.lines(excerpt(stderr))]
        super().__init__("\n".join([text.line(cause), *(["Its stderr:", *shown] if shown else [])]))


@dataclass(frozen=True)
class DriverEnd:
    """How a run of the driver ended."""

    status: int | None
    """None if it had not exited by the deadline."""
    last_line: str
    stderr: str
    left_running: bool
    """A runtime was still there when the driver had gone, or at the deadline."""
    outcome: str | None = None
    """None unless the last line is an outcome."""
    text: object = None
    error: str = ""

    def __str__(self) -> str:
        if self.outcome:
            return f"the outcome {self.outcome}" + (f": {self.error[:300]}" if self.error else "")
        how = "was still running at the deadline" if self.status is None else f"exited with status {self.status}"
        return f"no outcome: the driver {how}"


class _Clock:
    """Counts a late wake-up as little more than a timely one, so a machine that stalls does not use up a deadline."""

    def __init__(self) -> None:
        self.now = 0.0

    async def tick(self) -> None:
        before = time.monotonic()
        await anyio.sleep(_POLL_S)
        self.now += min(time.monotonic() - before, 2 * _POLL_S)


async def run_driver(
    command: Sequence[str],
    env: Mapping[str, str],
    folder: Path,
    runtime: ScriptedRuntime,
    timeout: float,
    on_launch: Callable[[], None],
) -> tuple[DriverEnd, list[Entry]]:
    """The driver has twice `timeout` to launch the runtime, and as long again in all, but only `timeout` in silence.

    The driver prints to files: a full pipe would cost some programs their last line.
    """
    began = time.monotonic()
    child = _start(command, {**os.environ, **runtime.env, **env}, folder)
    try:
        await _wait(child, folder, runtime, timeout, on_launch)
        ended, status, clock = time.monotonic(), child.poll(), _Clock()
        while status is not None and runtime.running() and clock.now < _RUNTIME_EXIT_S:
            await clock.tick()
        stdout, stderr = _tail(folder / STDOUT), _tail(folder / _STDERR)
    finally:
        killed = _end_everything(child, folder, runtime)
    last_line = stdout.rstrip().rpartition("\n")[2]
    end = DriverEnd(status, last_line, stderr, bool(killed), *_outcome(last_line))
    return end, read_logs(runtime.logs(), killed, began, ended)


def _start(command: Sequence[str], env: Mapping[str, str], folder: Path) -> subprocess.Popen[bytes]:
    adopt_orphans()
    with (folder / STDOUT).open("ab") as out, (folder / _STDERR).open("ab") as err, tagging(folder):
        try:
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=env, start_new_session=True
            )
        except OSError as error:
            raise DriverError(f"cannot start the driver {command[0]}: {error.strerror}") from None


async def _wait(
    child: subprocess.Popen[bytes],
    folder: Path,
    runtime: ScriptedRuntime,
    timeout: float,
    on_launch: Callable[[], None],
) -> None:
    clock, logged = _Clock(), 0
    deadline = latest = 2 * timeout
    while child.poll() is None and clock.now < deadline:
        await clock.tick()
        if (size := runtime.logged_bytes()) != logged:
            if not logged:
                latest += clock.now
                on_launch()
            logged, deadline = size, min(clock.now + timeout, latest)
        if logged + sum((folder / name).stat().st_size for name in (STDOUT, _STDERR)) > _MAX_WRITTEN_BYTES:
            return


def _end_everything(child: subprocess.Popen[bytes], folder: Path, runtime: ScriptedRuntime) -> list[Path]:
    """The driver is stopped first, so that it does not answer the runtime's death with another launch."""
    if child.poll() is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGSTOP)
    killed = runtime.kill()
    child.kill()
    child.wait()
    end_group(child.pid)
    end_orphans(folder)
    return killed


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _READ_BYTES))
        return file.read(_READ_BYTES).decode("utf-8-sig", "backslashreplace")


def _outcome(line: str) -> tuple[str | None, object, str]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(line), dict) and value.get("outcome") in OUTCOMES:
            return value["outcome"], value.get("text"), str(value.get("error") or "")
    return None, None, ""
