"""A reply as events and the choices about how to write them, and from those its bytes. No I/O."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from jan_conformance.provider.apis.base import Json
from jan_conformance.provider.connection import response

_DATA = b"data: "
_DONE = "[DONE]"


@dataclass
class Wire:
    """The defaults give the plain spelling."""

    events: list[Json]
    done: bool
    """`[DONE]` follows the events."""
    named: bool
    """Each event has an `event:` line."""
    extra_lines: list[str] = field(default_factory=list)
    """Lines that come before each event's own; `{n}` is its number."""
    data_field: str = "data: "
    indent: int | None = None
    escaped: bool = True
    line_end: str = "\n"
    last_line_ends: int = 2
    content_type: str = "text/event-stream"
    has_length: bool = False
    cuts: Callable[[bytes], Iterable[int]] | None = None
    """Where to divide the body into HTTP chunks. A client gets each by itself, however the network joins them."""
    whole: Json | None = None
    """One JSON body to send in place of the stream."""

    @classmethod
    def parse(cls, stream: bytes) -> Wire:
        """From the events that a `Writer` wrote."""
        lines = stream.split(b"\n")
        data = [line.removeprefix(_DATA).decode() for line in lines if line.startswith(_DATA)]
        events = [json.loads(each) for each in data if each != _DONE]
        return cls(events, done=_DONE in data, named=stream.startswith(b"event:"))

    def http_response(self) -> bytes:
        """The head and the body."""
        if self.whole is not None:
            return response(200, "application/json", json.dumps(self.whole).encode())
        body = self._body()
        if self.has_length:
            return response(200, self.content_type, body)
        head = f"HTTP/1.1 200 OK\r\nContent-Type: {self.content_type}\r\nConnection: close\r\n".encode()
        if self.cuts is None:
            return head + b"\r\n" + body
        offsets = sorted({0, *self.cuts(body), len(body)})
        chunks = [*(body[start:end] for start, end in itertools.pairwise(offsets)), b""]
        return head + b"Transfer-Encoding: chunked\r\n\r\n" + b"".join(b"%x\r\n%s\r\n" % (len(c), c) for c in chunks)

    def _body(self) -> bytes:
        blocks = [self._lines(event) for event in self.events]
        if self.done:
            blocks.append([self.data_field + _DONE])
        texts = (
            self.line_end.join([*(line.format(n=number) for line in self.extra_lines), *block])
            for number, block in enumerate(blocks)
        )
        return ((self.line_end * 2).join(texts) + self.line_end * self.last_line_ends).encode()

    def _lines(self, event: Json) -> list[str]:
        text = json.dumps(event, separators=(",", ":"), indent=self.indent, ensure_ascii=self.escaped)
        name = [f"event: {event['type']}"] if self.named else []
        return [*name, *(self.data_field + line for line in text.split("\n"))]


def fragments(text: str) -> list[str]:
    """Pieces that end inside a key, a number and an escape, and are few enough for the queue of any build."""
    cuts = {1, 3, len(text) // 2, text.find("\\u") + 3, text.find("\\") + 1, len(text) - 3, len(text) - 1}
    offsets = sorted({0, *(cut for cut in cuts if 0 < cut < len(text)), len(text)})
    return [text[start:end] for start, end in itertools.pairwise(offsets)]
