"""What runs as `jan` under `tap`: it starts the real binary, passes each byte on, and records the lines.

It imports only the standard library and the recording's own modules, so that it starts quickly.
"""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from jan_conformance.errors import BadInput
from jan_conformance.process.foreground import Foreground, become, end_as, inherited_environment
from jan_conformance.spec.command_line import CommandLine
from jan_conformance.transcript.entries import Entry, Kind, Party
from jan_conformance.transcript.framing import MAX_LINE_BYTES, MIB, NO_LINE_ENDING
from jan_conformance.transcript.recording import SUFFIX, RecordingWriter, open_recording
from jan_conformance.transcript.secrets import Redactor, redact_args

HEADER, PROBLEMS, LOCK_SUFFIX = "header", "problems", ".lock"
"""In the folder that `tap` prepares: a recording with no entries, a line for each failure to record, and a file for
each recording that its recorder holds locked."""

_STDIN, _STDOUT, _STDERR = 0, 1, 2
_CHUNK = 4096
"""Both the size of a read and that of the pipes to the binary, so that a slow reader still holds the writer up."""
_MOST_IN_A_PIPE = 64 * 1024
_SLOW_READER_SECONDS = 0.2
_FROM_OUTSIDE = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)


class _Log:
    """The recording of one process. If it cannot be written, the traffic still flows."""

    def __init__(self, folder: Path, out: Path, command: str, redactor: Redactor) -> None:
        self._folder, self._redactor = folder, redactor
        self._lock, self._began = threading.Lock(), time.monotonic()
        self._writer: RecordingWriter | None = None
        try:
            with open_recording(folder / HEADER) as empty:
                self._writer = RecordingWriter(out / f"{self._claim_name(command)}{SUFFIX}", empty.header)
        except (OSError, BadInput) as error:
            self._give_up(error)

    def add(self, sender: Party, kind: Kind, value: Any = None, *raws: bytes) -> None:
        """Write an entry for each of `raws`, or one with no bytes. Nothing is written after an `exit`."""
        receiver: Party = "client" if sender == "binary" else "binary"
        with self._lock:
            if self._writer is None:
                return
            elapsed = round(time.monotonic() - self._began, 6)
            try:
                for raw in raws or (b"",):
                    self._writer.write(Entry(0, elapsed, sender, receiver, kind, value, self._redactor.redact(raw), 1))
                self._writer.flush()
            except OSError as error:
                self._give_up(error)
            if kind == "exit":
                self._writer = None

    def _claim_name(self, command: str) -> str:
        names = (f"{command}-{number}" for number in itertools.count(1))
        while True:
            with contextlib.suppress(FileExistsError):
                name = next(names)
                lock = os.open(self._folder / f"{name}{LOCK_SUFFIX}", os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
                fcntl.flock(lock, fcntl.LOCK_EX)
                return name

    def _give_up(self, error: Exception) -> None:
        self._writer = None
        with contextlib.suppress(OSError), (self._folder / PROBLEMS).open("a") as problems:
            print(error, file=problems)


class _Lines:
    """Records one pipe, a line at a time. It holds no more than one line."""

    def __init__(self, log: _Log, pipe: int) -> None:
        self._log, self._pipe = log, pipe
        self._sender: Party = "client" if pipe == _STDIN else "binary"
        self._unended = bytearray()
        self._too_long = False

    def feed(self, chunk: bytes) -> None:
        if self._too_long:
            _, ended, chunk = chunk.partition(b"\n")
            self._too_long = not ended
        whole, ended, rest = chunk.rpartition(b"\n")
        if ended:
            whole, self._unended = b"".join((self._unended, whole)), bytearray()
            if self._pipe == _STDERR:
                self._log.add("binary", "stderr", None, whole + ended)
            else:
                # The writer takes a line as bytes, so nothing is parsed here.
                self._log.add(self._sender, "frame", None, *whole.split(b"\n"))
        self._unended += rest
        if self._pipe == _STDERR and len(self._unended) > MIB:
            self.finish()
        elif len(self._unended) > MAX_LINE_BYTES:
            # The runtime may write a line of any length, so that is no flaw of its own.
            kind: Kind = "fragment" if self._pipe == _STDIN else "note"
            what = f"a line longer than {MAX_LINE_BYTES // MIB} MiB"
            self._log.add(self._sender, kind, what, bytes(self._unended[:_CHUNK]))
            self._unended, self._too_long = bytearray(), True

    def finish(self) -> None:
        rest, self._unended = bytes(self._unended), bytearray()
        if rest and self._pipe == _STDERR:
            self._log.add("binary", "stderr", None, rest)
        elif rest:
            self._log.add(self._sender, "fragment", NO_LINE_ENDING, rest)


class _Relay:
    """Copies one pipe in a thread, with blocking calls: an inherited descriptor's mode is shared with its owner."""

    def __init__(self, log: _Log, pipe: int, exited: int) -> None:
        self._log, self._pipe, self._exited = log, pipe, exited
        reading, writing = os.pipe()
        with contextlib.suppress(AttributeError, OSError):  # Only Linux can resize a pipe.
            fcntl.fcntl(writing, getattr(fcntl, "F_SETPIPE_SZ"), _CHUNK)  # noqa: B009
        self.binarys_end = reading if pipe == _STDIN else writing
        self._source, self._sink = (pipe, writing) if pipe == _STDIN else (reading, pipe)
        self.thread = threading.Thread(target=self._run, daemon=True)

    def finish(self, *, unless_stuck: bool) -> None:
        """Wait until all has been delivered."""
        while self.thread.is_alive():
            if unless_stuck and not select.select([], [self._sink], [], _SLOW_READER_SECONDS)[1]:
                return
            self.thread.join(_SLOW_READER_SECONDS)

    def _run(self) -> None:
        lines = _Lines(self._log, self._pipe)
        if self._copy(lines.feed):
            lines.finish()
            if self._pipe == _STDIN:
                self._log.add("client", "eof")
        elif self._pipe != _STDIN:
            self._log.add("client", "close", "stdout" if self._pipe == _STDOUT else "stderr")
        # This closes both, and keeps their numbers from being used again.
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, self._source)
        os.dup2(nothing, self._sink)

    def _copy(self, record: Callable[[bytes], None]) -> bool:
        """Whether the writer finished, and not the reader first."""
        watched = select.poll()
        watched.register(self._source, select.POLLIN)
        watched.register(self._sink, 0)
        watched.register(self._exited, select.POLLIN)
        left_after_exit = _MOST_IN_A_PIPE  # Any more would come from a descendant that holds the pipe.
        while left_after_exit > 0:
            ready = dict(watched.poll())
            if ready.get(self._sink, 0) & (select.POLLERR | select.POLLHUP):
                return False
            if self._exited in ready and self._source not in ready:
                return self._pipe != _STDIN
            if not (chunk := _read(self._source)):
                return True
            # Recorded first, so that a line always stands before whatever it caused.
            record(chunk)
            if not _write(self._sink, chunk):
                return False
            if self._exited in ready:
                left_after_exit -= len(chunk)
        return True


def _read(source: int) -> bytes:
    while True:
        try:
            return os.read(source, _CHUNK)
        except BlockingIOError:
            select.select([source], [], [])
        except OSError:
            return b""


def _write(sink: int, data: bytes) -> bool:
    while data:
        try:
            data = data[os.write(sink, data) :]
        except BlockingIOError:
            select.select([], [sink], [])
        except OSError:
            return False
    return True


def _relayed_pipes(command: CommandLine) -> list[int]:
    """The binary gets the others as they are."""
    wanted = {
        _STDIN: command.is_rpc or command.reads_records,
        _STDOUT: command.is_rpc or command.prints_records,
        _STDERR: not os.isatty(_STDERR),
    }
    return [pipe for pipe in wanted if wanted[pipe]]


def _record(argv: list[str], environment: dict[str, str], command: CommandLine, folder: Path, out: Path) -> NoReturn:
    redactor = Redactor(argv[1:], environment)
    log = _Log(folder, out, str(command.command), redactor)
    log.add("client", "launch", [os.fsdecode(redactor.redact(os.fsencode(arg))) for arg in redact_args(argv[1:])])
    exited, announce_exit = os.pipe()
    relays = {pipe: _Relay(log, pipe, exited) for pipe in _relayed_pipes(command)}
    child = Foreground(argv[0], argv, environment, {pipe: relay.binarys_end for pipe, relay in relays.items()})
    for relay in relays.values():
        os.close(relay.binarys_end)
        relay.thread.start()
    signals: list[signal.Signals] = []

    def on_signal(number: signal.Signals) -> None:
        signals.append(number)
        log.add("client", "signal", number.name)

    status = child.wait(on_signal)
    if -status in _FROM_OUTSIDE and not signals:
        on_signal(signal.Signals(-status))
    if not signals:
        child.release()
    os.close(announce_exit)
    for pipe in relays.keys() - {_STDIN}:
        # A binary that is signalled ends even if nobody reads what it has left to say.
        relays[pipe].finish(unless_stuck=bool(signals))
    log.add("binary", "exit", status)
    end_as(status)


def main(binary: str, folder: str, out: str, jan_bin: str | None) -> NoReturn:
    """`jan_bin` is what `JAN_BIN` was before `tap` set it."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    environment, argv = inherited_environment(), [binary, *sys.argv[1:]]
    programs = os.path.join(folder, "bin")
    if "PATH" in environment:
        environment["PATH"] = os.pathsep.join(
            each for each in environment["PATH"].split(os.pathsep) if each != programs
        )
    if os.path.dirname(environment.get("JAN_BIN", "")) == programs:
        del environment["JAN_BIN"]
        environment |= {} if jan_bin is None else {"JAN_BIN": jan_bin}
    command = CommandLine(argv[1:])
    try:
        if command.speaks_protocol:
            _record(argv, environment, command, Path(folder), Path(out))
        become(argv, environment)
    except OSError as error:
        print(f"jan-conformance tap: {binary} cannot be run: {error.strerror}", file=sys.stderr)
        sys.exit(126)
