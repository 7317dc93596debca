"""Processes that a binary starts and that leave its process group, as a daemon does.

Only Linux can hand such a process back to the suite. Elsewhere these functions find nothing.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Container
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


@functools.cache
def adopt_orphans() -> None:
    """From now on, a descendant whose parent dies becomes a child of this process."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)))


def end_group(group: int) -> None:
    """Kill what is left of a process group whose leader has been reaped, and reap those that were adopted."""
    # macOS answers EPERM for a group that holds only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError, ChildProcessError):
        os.killpg(group, signal.SIGKILL)
        while True:
            os.waitpid(-group, 0)


def end_orphans(folder: Path, spared: Container[int] = ()) -> None:
    """Kill and reap this process's children that have their home or their working directory in `folder`."""
    _end(lambda: [pid for pid in _heirs(spared) if pid not in spared], folder)


def end_descendants(folder: Path) -> None:
    """The same at any depth, and too slow for every case. It also finds the children of a process that is ending."""
    _end(_descendants, folder)


def _end(candidates: Callable[[], list[int]], folder: Path) -> None:
    while found := [pid for pid in candidates() if _lives_in(pid, folder)]:
        for pid in found:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _heirs(spared: Container[int]) -> list[int]:
    """The children, and theirs, since a child that is just ending has yet to hand its own over."""
    grandchildren = [pid for child in _children(os.getpid()) if child not in spared for pid in _children(child)]
    return grandchildren + _children(os.getpid())


def _descendants() -> list[int]:
    """By each process's parent, since a list of children misses those that pass between a dying parent's threads."""
    children = defaultdict(list)
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            children[int((entry / "stat").read_bytes().rpartition(b")")[2].split()[1])].append(int(entry.name))
    found = children.pop(os.getpid(), [])
    for pid in found:
        found.extend(children.pop(pid, []))
    return found


def _children(pid: int) -> list[int]:
    try:
        # Orphans go to the main thread.
        with open(f"/proc/{pid}/task/{pid}/children", "rb", buffering=0) as file:
            return [int(word) for word in file.read().split()]
    except OSError:
        return []


def _lives_in(pid: int, folder: Path) -> bool:
    try:
        if os.readlink(f"/proc/{pid}/cwd").startswith(f"{folder}/"):
            return True
        return os.fsencode(f"HOME={folder}/") in Path(f"/proc/{pid}/environ").read_bytes()
    except OSError:
        return False
