"""The process's own pipes, and the log of what passes through them.

A recorder in front would hide what scenarios do to the pipes themselves, so the process keeps the log. A record is the
line `KIND TIME SIZE` and then that many bytes; TIME is `time.monotonic()`. The file is locked while the process lives.

Output is logged before it is written and input after it is read. So input that stands before some output was sent
without knowledge of it.
"""

from __future__ import annotations

import fcntl
import os
import select
import signal
import stat
import sys
import termios
import time
from _thread import allocate_lock, start_new_thread

from .. import jsonio, pipes
from ..faults.seams import after, instead

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_SLICE_BYTES = 256 * 1024
_LONGEST_WAIT_S = 2.0
_LINGER_S = 1.0
_LOG_LOCK = allocate_lock()


class State:
    folder = ""
    log = -1
    output: pipes.Output
    last_write = 0.0
    last_input = b""
    closing_stdin = False
    stdin_closed = False


def start_log(folder: str, arguments: list[str]) -> None:
    """The file gets its name once it is locked, so that nobody takes a starting process for a dead one."""
    State.folder = folder
    name = f"{time.monotonic_ns():020}-{os.getpid()}"
    State.log = os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    fcntl.flock(State.log, fcntl.LOCK_EX)
    log("launch", jsonio.encode(arguments))
    os.rename(os.path.join(folder, name), os.path.join(folder, "logs", name))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _die_of)


def _die_of(number: int, frame: object) -> None:
    """Takes no lock, since the interrupted thread may hold it."""
    _append("signal", signal.Signals(number).name.encode())
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def log(kind: str, data: bytes = b"") -> None:
    with _LOG_LOCK:
        _append(kind, data)


def _append(kind: str, data: bytes) -> None:
    _write_all(State.log, f"{kind} {time.monotonic():.6f} {len(data)}\n".encode() + data)


def take_over_pipes(driver_stdout: str | None) -> None:
    """Input is read and logged as it comes, whatever the runtime is busy with, and reaches it through a second pipe."""
    source = os.dup(0)
    inner, sink = os.pipe()
    os.dup2(inner, 0)
    os.close(inner)
    start_new_thread(_copy_input, (source, sink, driver_stdout))
    after(pipes.Output, "__init__")(lambda _, output: setattr(State, "output", output))
    instead(pipes.Output, "write")(lambda output, data: write(data))


def write(data: bytes) -> None:
    log("stdout", data)
    try:
        send(data)
    except OSError:
        log("close")
        end(1)
    State.last_write = time.monotonic()


def send(data: bytes) -> None:
    """Puts logged output on the pipe."""
    for start in range(0, len(data), _SLICE_BYTES):
        if start:
            log("progress")
        _write_all(1, data[start : start + _SLICE_BYTES])


def write_stderr(data: bytes) -> None:
    log("stderr", data[:4096])
    try:
        _write_all(2, data)
    except OSError:
        return  # Jan does not end because nobody reads its stderr.


def wait_until_read(descriptor: int = 1) -> bool:
    """Whether the client has taken all that was written, after a short wait if need be."""
    deadline = time.monotonic() + _LONGEST_WAIT_S
    while _unread(descriptor):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.001)
    return True


def pause(seconds: float) -> None:
    """Gives the client that long to act on what has been written, from when it has read it."""
    time.sleep(0.02)
    wait_until_read()
    time.sleep(seconds)


def flush(seconds: float) -> None:
    """Writes what is queued, and then pauses. The caller holds the runtime's lock."""
    State.output.drain()
    pause(seconds)


def close_stdin() -> None:
    State.closing_stdin = True
    while not State.stdin_closed:
        time.sleep(0.005)


def stay() -> NoReturn:
    """Does nothing until it is killed, or the suite has gone."""
    deadline = time.monotonic() + 600
    while os.path.isdir(State.folder) and time.monotonic() < deadline:
        time.sleep(0.5)
    os._exit(1)


def end(status: int) -> NoReturn:
    log("exit", b"%d" % status)
    os._exit(status)


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def _unread(descriptor: int) -> int:
    """Node gives its children sockets, and others pipes. Where the system does not tell, nothing counts as unread."""
    mode = os.fstat(descriptor).st_mode
    if not (stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode)):
        return 0
    try:
        count = fcntl.ioctl(descriptor, termios.TIOCOUTQ if stat.S_ISSOCK(mode) else termios.FIONREAD, bytes(4))
    except OSError:
        return 0
    return int.from_bytes(count, sys.byteorder)


def _readable(descriptor: int, seconds: float) -> bool:
    return bool(select.select([descriptor], [], [], seconds)[0])


def _has_outcome(path: str) -> bool:
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - 65536))
        return b'"outcome"' in file.read()


def _copy_input(source: int, sink: int, driver_stdout: str | None) -> None:
    """A driver's exit closes this pipe as well, so only the order tells whether its client did.

    If the outcome is there and the pipe is still open after that, the client had not closed it. The process then
    lingers at EOF, which shows whether the driver waits for it after all.
    """
    printed_bytes, left_open = 0, False
    while not State.closing_stdin:
        if driver_stdout and not left_open and (size := os.path.getsize(driver_stdout)) != printed_bytes:
            printed_bytes = size
            left_open = not _readable(source, 0) and _has_outcome(driver_stdout)
            if left_open:
                log("left-open")
        driver_may_end = driver_stdout and time.monotonic() - State.last_write < 0.2
        if not _readable(source, 0.0003 if driver_may_end else 0.02):
            continue
        try:
            data = os.read(source, _SLICE_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            log("eof")
            time.sleep(_LINGER_S if left_open else 0)
            os.close(sink)
            break
        log("stdin", data)
        State.last_input = data
        _write_all(sink, data)
    os.close(source)
    State.stdin_closed = True
