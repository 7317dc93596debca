"""From the logs that scripted runtimes keep of their pipes to the entries of a recording."""

from __future__ import annotations

import heapq
import json
import math
import signal
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from jan_conformance.transcript.entries import CLIENT_CLOSES, Entry, Kind, Party
from jan_conformance.transcript.framing import MAX_LINE_BYTES, decode
from jan_conformance.transcript.secrets import redact_args


class RuntimeDefect(Exception):
    """The scripted runtime raised an exception, so nothing that followed says anything about the client."""


class _Record(NamedTuple):
    kind: str
    time: float
    data: bytes


def read_logs(logs: Sequence[Path], killed: Collection[Path], began: float, client_ended: float) -> list[Entry]:
    """`killed` are the logs of the processes that the suite ended. The times are those of `time.monotonic()`."""
    processes = (_LoggedProcess(number, log in killed, client_ended).read(log) for number, log in enumerate(logs, 1))
    merged = heapq.merge(*processes, key=lambda entry: entry.time)
    return [replace(entry, index=index, time=entry.time - began) for index, entry in enumerate(merged)]


def _records(log: Path) -> Iterator[_Record]:
    """A process that is killed may leave half a record."""
    with log.open("rb") as file:
        while (head := file.readline()).endswith(b"\n"):
            kind, time, size = head.split()
            if len(data := file.read(int(size))) == int(size):
                yield _Record(kind.decode(), float(time), data)


class _LoggedProcess:
    def __init__(self, number: int, killed: bool, client_ended: float) -> None:
        self._number, self._killed, self._client_ended = number, killed, client_ended
        self._time = 0.0
        self._unfinished: dict[Party, bytearray] = {"client": bytearray(), "binary": bytearray()}

    def read(self, log: Path) -> Iterator[Entry]:
        records = list(_records(log))
        ending = next((record for record in records if record.kind in ("exit", "signal")), None)
        # A signal is logged some time after it was sent, so it never counts as late.
        ended = math.inf if self._killed else ending.time if ending and ending.kind == "exit" else 0.0
        for record in records:
            self._time = record.time
            if record.kind != "left-open" or ended > self._client_ended:
                yield from self._entries(record)
        for sender in self._unfinished:
            yield from self._fragment(sender)
        if ending and ending.kind == "exit":
            yield self._entry("binary", "exit", int(ending.data))
            return
        # Only SIGKILL ends a process without a word.
        how = signal.Signals[ending.data.decode()] if ending else signal.SIGKILL
        if self._killed:
            self._time = max(self._time, self._client_ended)
        yield self._entry("suite" if self._killed else "client", "signal", how.name)
        yield self._entry("binary", "exit", -how.value)

    def _entries(self, record: _Record) -> Iterator[Entry]:
        match record.kind:
            case "launch":
                yield self._entry("client", "launch", redact_args(json.loads(record.data)))
            case "stdin":
                yield from self._lines("client", record.data)
            case "stdout":
                yield from self._lines("binary", record.data)
            case "stderr":
                yield self._entry("binary", "stderr", None, record.data)
            case "eof":
                yield from self._fragment("client")
                yield self._entry("client", "eof", None)
            case "close":
                yield self._entry("client", "close", "stdout")
            case "left-open":
                yield self._entry("suite", "timeout", CLIENT_CLOSES)
            case "defect":
                raise RuntimeDefect(f"the scripted runtime raised {record.data.decode()}")

    def _lines(self, sender: Party, data: bytes) -> Iterator[Entry]:
        unfinished = self._unfinished[sender]
        *ends, rest = data.split(b"\n")
        for end in ends:
            line = bytes(unfinished + end)
            unfinished.clear()
            yield self._entry(sender, *decode(line), line)
        unfinished += rest[: MAX_LINE_BYTES // 2 - len(unfinished)]

    def _fragment(self, sender: Party) -> Iterator[Entry]:
        if rest := bytes(self._unfinished[sender]):
            self._unfinished[sender].clear()
            yield self._entry(sender, "fragment", "a last line with no line ending", rest)

    def _entry(self, sender: Party, kind: Kind, value: Any, raw: bytes = b"") -> Entry:
        receiver: Party = "client" if sender == "binary" else "binary"
        return Entry(0, self._time, sender, receiver, kind, value, raw, self._number)
