"""One child process in a process group of its own, with all three pipes served from the event loop."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import IO, Any, Literal

import anyio
import anyio.abc
import anyio.lowlevel
import anyio.to_thread

from jan_conformance.process.orphans import end_group, tagging
from jan_conformance.process.sandbox import Sandbox
from jan_conformance.process.stderr import KEPT_STDERR, Stderr
from jan_conformance.transcript.entries import Entry, Kind, Party, Transcript
from jan_conformance.transcript.framing import MAX_LINE_BYTES, MIB, NO_LINE_ENDING, Flood, LineSplitter, decode, encode
from jan_conformance.transcript.secrets import redact_args

RECORDED_STDERR = 8 * MIB
"""Past this much, the transcript gets only the last `KEPT_STDERR` bytes."""
_STDERR_ENTRY_BYTES = 200
_KEPT_OF_FLOOD = 4096
_CHUNK = 256 * 1024

OutputPipe = Literal["stdout", "stderr"]


def describe_end(process: Process) -> str:
    """How a process ended, as the rest of a sentence about it."""
    if process.flood:
        return f"wrote {process.flood}"
    if process.killed:
        return "did not end in time"
    if process.status is None:
        return "closed its stdout"
    if process.status >= 0:
        return f"exited with status {process.status}"
    return f"was ended by signal {-process.status} ({signal.strsignal(-process.status)})"


async def _chunks(pipe: IO[bytes]) -> AsyncIterator[bytes]:
    while True:
        await anyio.wait_readable(pipe.fileno())
        try:
            chunk = os.read(pipe.fileno(), _CHUNK)
        except BlockingIOError:
            continue
        if not chunk:
            return
        yield chunk


async def _exit_of(child: subprocess.Popen[bytes]) -> int:
    try:
        handle = getattr(os, "pidfd_open")(child.pid)  # noqa: B009
    except (AttributeError, OSError):
        # Only Linux can wait for a process without a thread.
        return await anyio.to_thread.run_sync(child.wait, abandon_on_cancel=True)
    try:
        await anyio.wait_readable(handle)
    finally:
        os.close(handle)
    return child.wait()


class Process:
    """A running binary. Sending never blocks and reading never stops, unless a case asks for that.

    With a `splitter`, stdout is cut into transcript entries; without, it is collected in `stdout`.
    """

    def __init__(
        self,
        number: int,
        program: Sequence[str],
        args: Sequence[str],
        sandbox: Sandbox,
        transcript: Transcript,
        tasks: anyio.abc.TaskGroup,
        splitter: LineSplitter | None,
    ) -> None:
        self.number = number
        """What the transcript calls it."""
        self.entries: list[Entry] = []
        """This process's share of the transcript."""
        self.on_output: Callable[[Entry], None] = lambda entry: None
        self.on_stderr: Callable[[bytes], None] = lambda chunk: None
        self.on_exit: Callable[[], None] = lambda: None
        self.before_cleanup: Callable[[], Awaitable[None]] | None = None
        """Awaited once it has exited, while what it has left running is still there."""
        self.stdout = bytearray()
        self.status: int | None = None
        self.stdin_closed = False
        self.stdout_closed = False
        self.killed = False
        """The suite ended it, so what it left unfinished is not held against it."""
        self.flood: str | None = None
        self.bytes_sent = 0
        self._transcript, self._tasks, self._framed = transcript, tasks, splitter is not None
        self._splitter = splitter or LineSplitter()
        self._stderr = Stderr()
        self._unsent = bytearray()
        self._unended_line = b""
        self._paused: anyio.Event | None = None
        self._readers = {"stdout": anyio.CancelScope(), "stderr": anyio.CancelScope()}
        """Of the pipes that are still open."""
        argv, pipe = (*program, *args), subprocess.PIPE
        with tagging(sandbox.root):
            self._child = subprocess.Popen(
                argv,
                0,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=sandbox.project,
                env=sandbox.env,
                start_new_session=True,
            )
        assert self._child.stdin
        assert self._child.stdout
        assert self._child.stderr
        self._pipes = (self._child.stdin, self._child.stdout, self._child.stderr)
        self._stdin = self._child.stdin
        self.pid = self._child.pid
        for stream in self._pipes:
            os.set_blocking(stream.fileno(), False)
        self._record("client", "launch", redact_args(args))
        tasks.start_soon(self._read_stdout, self._child.stdout)
        tasks.start_soon(self._read_stderr, self._child.stderr)
        tasks.start_soon(self._reap)

    @property
    def stderr(self) -> str:
        """The start and the end of what it has written to stderr."""
        return str(self._stderr)

    @property
    def finished(self) -> bool:
        """It has exited and all that it wrote has been read."""
        return self.status is not None and not self._readers

    @property
    def unread_input(self) -> int:
        """Bytes that did not fit into its stdin pipe."""
        return len(self._unsent)

    @property
    def bytes_kept(self) -> int:
        """An estimate of the memory that its traffic takes."""
        return self._splitter.kept + len(self.stdout) + self.bytes_sent

    def send(self, value: Any) -> Entry:
        """Write one JSON value as a line."""
        line = encode(value)
        if self._unended_line:
            return self.send_line(line)
        self._write(line + b"\n")
        return self._record("client", "frame", value, line)

    def send_line(self, line: bytes) -> Entry:
        """Write any bytes, then LF."""
        return self.write(line + b"\n")[-1]

    def write(self, data: bytes) -> list[Entry]:
        """Write any bytes at once: several lines, or part of one. A line is recorded when its LF is written."""
        self._write(data)
        *lines, self._unended_line = (self._unended_line + data).split(b"\n")
        return [self._record("client", *decode(line), line) for line in lines]

    def close_stdin(self) -> None:
        """Close stdin, after what has been sent."""
        if not self.stdin_closed:
            self.stdin_closed = True
            if self._unended_line:
                self._record("client", "fragment", NO_LINE_ENDING, self._unended_line)
            self._record("client", "eof", None)
            if not self._unsent:
                self._stdin.close()

    async def close_pipe(self, name: OutputPipe) -> None:
        """Close our end of stdout or stderr, so that its next write there fails."""
        if reader := self._readers.get(name):
            self._record("client", "close", name)
            reader.cancel()
            while name in self._readers:
                await anyio.lowlevel.checkpoint()

    def send_signal(self, how: signal.Signals) -> None:
        """Signal the whole group, as a terminal does: a wrapper script would not pass the signal on."""
        self._signal("client", how)

    def pause_reading(self) -> None:
        """Leave stdout unread, so that the pipe fills."""
        self._paused = self._paused or anyio.Event()

    def resume_reading(self) -> None:
        if self._paused:
            self._paused.set()
            self._paused = None

    def end(self, how: signal.Signals) -> None:
        """Signal the whole group to clean up, unless it is gone. What it does afterwards is not judged."""
        if self._child.returncode is None:
            self.killed = True
            self._signal("suite", how)

    def _signal(self, sender: Party, how: signal.Signals) -> None:
        if self._child.returncode is None:
            self._record(sender, "signal", how.name)
            # macOS answers EPERM for a group that holds only zombies.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, how)

    def timed_out(self, awaited: str) -> Entry:
        """Record that a whole deadline has passed without `awaited`."""
        return self._record("suite", "timeout", awaited)

    def dispose(self) -> None:
        """Kill, reap and close, once the tasks that serve the pipes have stopped."""
        if self.status is None:
            self.end(signal.SIGKILL)
            self._child.wait()
            end_group(self.pid)
        for stream in self._pipes:
            stream.close()

    def _record(self, sender: Party, kind: Kind, value: Any, raw: bytes = b"") -> Entry:
        entry = self._transcript.add(
            sender, "client" if sender == "binary" else "binary", kind, value, raw, self.number
        )
        self.entries.append(entry)
        if sender == "binary":
            self.on_output(entry)
        return entry

    def _write(self, raw: bytes) -> None:
        if self.stdin_closed:
            raise RuntimeError("the case wrote to a process after closing its stdin")
        backlog = bool(self._unsent)
        self._unsent += raw
        self.bytes_sent += len(raw)
        if not backlog:
            self._write_some()
            if self._unsent:
                self._tasks.start_soon(self._write_rest)

    def _write_some(self) -> None:
        try:
            del self._unsent[: os.write(self._stdin.fileno(), self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            # It has closed its end. Whoever waits for an answer will say so.
            self._unsent = bytearray()

    async def _write_rest(self) -> None:
        while self._unsent:
            await anyio.wait_writable(self._stdin.fileno())
            self._write_some()
        if self.stdin_closed:
            self._stdin.close()

    async def _read_stdout(self, pipe: IO[bytes]) -> None:
        splitter = self._splitter
        try:
            with self._readers["stdout"]:
                async for chunk in _chunks(pipe):
                    self._take(chunk)
                    if self._paused:
                        await self._paused.wait()
        except Flood as flood:
            self.flood = str(flood)
            self._record("binary", "fragment", self.flood, splitter.take_unfinished()[:_KEPT_OF_FLOOD])
            self.end(signal.SIGKILL)
        if rest := splitter.take_unfinished():
            self._record("binary", "fragment", NO_LINE_ENDING, rest)
        if self.stdout:
            self._record("binary", "stdout", None, bytes(self.stdout))
        self.stdout_closed = True
        self._pipe_closed("stdout", pipe)

    def _take(self, chunk: bytes) -> None:
        if self._framed:
            for line in self._splitter.feed(chunk):
                self._record("binary", *decode(line), line)
        elif len(self.stdout) < MAX_LINE_BYTES // 4:
            self.stdout += chunk
        else:
            raise Flood("output without end")

    async def _read_stderr(self, pipe: IO[bytes]) -> None:
        room, unrecorded = RECORDED_STDERR, 0
        with self._readers["stderr"]:
            async for chunk in _chunks(pipe):
                self._stderr.add(chunk)
                self.on_stderr(chunk)
                if room > 0:
                    room -= len(chunk) + _STDERR_ENTRY_BYTES
                    self._record("binary", "stderr", None, chunk)
                else:
                    unrecorded += len(chunk)
        if unrecorded > KEPT_STDERR:
            self._record("suite", "note", f"{unrecorded - KEPT_STDERR} bytes of stderr are left out")
        if unrecorded:
            self._record("binary", "stderr", None, bytes(self._stderr.end[-unrecorded:]))
        self._pipe_closed("stderr", pipe)

    async def _reap(self) -> None:
        status = await _exit_of(self._child)
        if self.before_cleanup and not self.killed:
            await self.before_cleanup()
        # A grandchild would outlive the case, and hold the pipes open meanwhile.
        end_group(self.pid)
        self.status = status
        self.on_exit()
        self._record_exit()

    def _pipe_closed(self, name: OutputPipe, pipe: IO[bytes]) -> None:
        if self._readers.pop(name).cancel_called:
            pipe.close()
        self._record_exit()

    def _record_exit(self) -> None:
        """The exit is a process's last entry, whichever of the pipes and the process ended first."""
        if self.finished:
            self._record("binary", "exit", self.status)
