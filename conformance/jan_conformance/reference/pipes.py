"""Standard input as capped lines, and standard output behind a bounded queue."""

from __future__ import annotations

import os
import sys
from _queue import SimpleQueue
from _thread import start_new_thread

from . import jsonio

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .jsonio import Object

MAX_LINE_BYTES = 16 * 1024 * 1024
# One more slot is held back for the record that ends a turn.
QUEUE_RECORDS = 1024
_BATCH_RECORDS = 128


def too_long(line: bytes) -> bool:
    return len(line) > MAX_LINE_BYTES


def read_lines() -> Iterator[bytes]:
    """Yields each line with its ending. Of a line over the cap, only enough is kept to show that it is."""
    with open(0, "rb", buffering=1 << 16, closefd=False) as stdin:
        while line := stdin.readline(MAX_LINE_BYTES + 1):
            tail = line
            while tail and not tail.endswith(b"\n"):
                tail = stdin.readline(1 << 20)
            yield line


class Output:
    """Records go to a writer thread, so a client that stops reading fills the queue instead of blocking a turn."""

    def __init__(self) -> None:
        self.lines: SimpleQueue[bytes] = SimpleQueue()
        self.progress: SimpleQueue[None] = SimpleQueue()
        self.queued = self.written = 0
        self.watched = False
        # At the default 5 ms a busy turn outruns the writer, and overloads a client that reads promptly.
        sys.setswitchinterval(0.0005)
        start_new_thread(self.pump, ())

    def full(self) -> bool:
        return self.queued - self.written >= QUEUE_RECORDS

    def send(self, record: Object, reserved: bool = False) -> None:
        if not reserved:
            self.wait_below(QUEUE_RECORDS)
        self.put(self.encode(record))

    def encode(self, record: Object) -> bytes:
        return jsonio.encode(record) + b"\n"

    def put(self, line: bytes) -> None:
        self.queued += 1
        self.lines.put(line)

    def drain(self) -> None:
        self.wait_below(1)

    def wait_below(self, records: int) -> None:
        self.watched = True
        while self.queued - self.written >= records:
            self.progress.get()
        self.watched = False

    def pump(self) -> None:
        while True:
            batch = [self.lines.get()]
            while len(batch) < _BATCH_RECORDS and not self.lines.empty():
                batch.append(self.lines.get())
            try:
                self.write(b"".join(batch))
            except OSError:
                self.lose_reader()
            self.written += len(batch)
            if self.watched:
                self.progress.put(None)

    def lose_reader(self) -> None:
        os._exit(1)

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(1, rest) :]
