"""What a process and its descendants use. A wrapper script and the binary that it starts are counted together."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterable
from typing import NamedTuple

import anyio
import psutil

BUSY_SECONDS = 0.5
"""CPU time without a pause that counts as a busy loop. Load makes a process slower, and never makes it use more."""
_PAUSE_SECONDS = 0.015
_GONE = (psutil.NoSuchProcess, psutil.AccessDenied)


class Footprint(NamedTuple):
    descriptors: int
    threads: int
    memory: int
    """Resident bytes."""


def descendants(pid: int) -> list[psutil.Process]:
    with contextlib.suppress(*_GONE):
        return psutil.Process(pid).children(recursive=True)
    return []


def with_ids(pids: Iterable[int]) -> list[psutil.Process]:
    """Those that still exist."""
    found = []
    for pid in pids:
        with contextlib.suppress(*_GONE):
            found.append(psutil.Process(pid))
    return found


def _family(pid: int) -> list[psutil.Process]:
    return [*with_ids([pid]), *descendants(pid)]


def measure(pid: int) -> Footprint:
    descriptors = threads = memory = 0
    for process in _family(pid):
        with contextlib.suppress(*_GONE):
            threads += process.num_threads()
            descriptors += process.num_fds()
            memory += process.memory_info().rss
    return Footprint(descriptors, threads, memory)


def _cpu_seconds(family: list[psutil.Process]) -> float:
    total = 0.0
    for process in family:
        with contextlib.suppress(*_GONE):
            total += sum(process.cpu_times()[:2])
    return total


def _runnable(family: list[psutil.Process]) -> bool:
    """Whether a thread wants a core. Linux counts CPU time in ticks, and a starved loop gets few of them."""
    for process in family if sys.platform == "linux" else ():
        with contextlib.suppress(*_GONE):
            if any(each.status() == psutil.STATUS_RUNNING for each in with_ids(one.id for one in process.threads())):
                return True
    return False


async def is_busy(pid: int, seconds: float) -> bool:
    """Wait until the process pauses or has exited. True if it uses `BUSY_SECONDS` first; False after `seconds`."""
    family, deadline = _family(pid), time.monotonic() + seconds
    first = latest = _cpu_seconds(family)
    while latest - first < BUSY_SECONDS:
        await anyio.sleep(_PAUSE_SECONDS)
        before, latest = latest, _cpu_seconds(family)
        if (latest <= before and not _runnable(family)) or time.monotonic() > deadline:
            return False
    return True


async def survivors(processes: Iterable[psutil.Process], seconds: float) -> list[str]:
    """Wait for these processes to end. Returns the command of each that has not after `seconds`."""
    left, deadline = dict.fromkeys(processes, ""), time.monotonic() + seconds
    while True:
        left = {process: command for process in left if (command := _command_if_alive(process))}
        if not left or time.monotonic() > deadline:
            return [*left.values()]
        await anyio.sleep(_PAUSE_SECONDS)


def _command_if_alive(process: psutil.Process) -> str | None:
    with contextlib.suppress(*_GONE):
        if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            return " ".join(process.cmdline()) or process.name()
    return None
