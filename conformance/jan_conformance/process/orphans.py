"""Processes that a binary starts and that leave its process group, as a daemon does.

Such a process may have changed its session, folder and environment. It keeps its resource limits, so the limit on file
locks, which Linux does not enforce, carries a tag that names its run and its sandbox.

Only Linux can hand such a process back to the suite. Elsewhere these functions find nothing.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import signal
import sys
import zlib
from collections.abc import Callable, Container, Iterator
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_RLIMIT_LOCKS = 10
_SANDBOX_BITS = 30


@functools.cache
def adopt_orphans() -> None:
    """From now on, a descendant whose parent dies becomes a child of this process."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)))


@contextlib.contextmanager
def tagging(sandbox: Path) -> Iterator[None]:
    """Tag each process that is started meanwhile, and so all of its descendants, as belonging to `sandbox`."""
    before = _lock_limit(0, None)
    if before:
        _lock_limit(0, (_tag(sandbox), before[1]))
    try:
        yield
    finally:
        _lock_limit(0, before)


def end_group(group: int) -> None:
    """Kill what is left of a process group whose leader has been reaped, and reap those that were adopted."""
    # macOS answers EPERM for a group that holds only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError, ChildProcessError):
        os.killpg(group, signal.SIGKILL)
        while True:
            os.waitpid(-group, 0)


def orphans_of(sandbox: Path, spared: Container[int] = ()) -> list[int]:
    """This process's children that belong to `sandbox`."""
    tag = _tag(sandbox)
    return [pid for pid in _adopted(spared) if pid not in spared and _tag_of(pid) == tag]


def end_orphans(sandbox: Path, spared: Container[int] = ()) -> None:
    """Kill and reap them."""
    _end(lambda: orphans_of(sandbox, spared))


def end_all(scratch: Path) -> None:
    """Kill every process of every sandbox in `scratch`, whoever its parent is. Too slow for every case."""
    run = _run_tag(scratch)
    _end(lambda: [pid for pid in _every_process() if _tag_of(pid) >> _SANDBOX_BITS == run and pid != os.getpid()])


def _end(find: Callable[[], list[int]]) -> None:
    """Repeats while it gets anywhere: a process may fork as it is killed, and a zombie may be another's to reap."""
    killed: set[int] = set()
    progress = True
    while progress:
        found = find()
        progress = not killed.issuperset(found)
        killed.update(found)
        for pid in found:
            with contextlib.suppress(ProcessLookupError, PermissionError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
                progress = True


def _run_tag(scratch: Path) -> int:
    return 1 << 32 | zlib.crc32(os.fsencode(scratch))


def _tag(sandbox: Path) -> int:
    return _run_tag(sandbox.parent) << _SANDBOX_BITS | zlib.crc32(os.fsencode(sandbox)) % (1 << _SANDBOX_BITS)


def _tag_of(pid: int) -> int:
    limit = _lock_limit(pid, None)
    return limit[0] if limit else 0


def _lock_limit(pid: int, new: tuple[int, int] | None) -> tuple[int, int] | None:
    """The soft and hard limit before any change, or None if they cannot be had."""
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(OSError, ValueError):
            return resource.prlimit(pid, _RLIMIT_LOCKS, new) if new else resource.prlimit(pid, _RLIMIT_LOCKS)
    return None


def _adopted(spared: Container[int]) -> list[int]:
    """The children, and theirs, since a child that is just ending has yet to hand its own over."""
    grandchildren = [pid for child in _children(os.getpid()) if child not in spared for pid in _children(child)]
    return grandchildren + _children(os.getpid())


def _every_process() -> list[int]:
    return [int(entry.name) for entry in Path("/proc").glob("[0-9]*")]


def _children(pid: int) -> list[int]:
    try:
        # Orphans go to the main thread.
        with open(f"/proc/{pid}/task/{pid}/children", "rb", buffering=0) as file:
            return [int(word) for word in file.read().split()]
    except OSError:
        return []
