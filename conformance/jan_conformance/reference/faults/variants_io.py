"""Variants in how the same records travel: encoding, pieces, timing and noise."""

from __future__ import annotations

import os
import time
from _random import Random

from .. import pipes
from ..exchange import Exchange
from ..web import Connection
from .registry import variant
from .seams import around, before, instead

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..jsonio import Json, Object
    from .seams import Hook

_chance = Random(0).random
# Beyond this, pieces grow, or a line of megabytes would take minutes.
_TINY_BYTES = 2048
_NOISE = b'WARN {"jsonrpc":"2.0","id":1,"result":{}} \x1b[31merror\x1b[0m \xff\xfe panicked? no\n'


def _shuffled(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _shuffled(value[key]) for key in sorted(value, key=lambda key: _chance())}
    return [_shuffled(item) for item in value] if isinstance(value, list) else value


@variant()
def shuffled_keys() -> None:
    """Writes object keys in random order, with spaces and `\\u` escapes, to the client and to the provider."""
    import json

    instead(pipes.Output, "encode")(lambda output, record: f"{json.dumps(_shuffled(record))}\n".encode())

    @around(Connection, "request")
    def request(proceed: Hook, connection: Connection, method: str, headers: Object, body: bytes = b"") -> Json:
        return proceed(method, headers, body and json.dumps(_shuffled(json.loads(body))).encode())


@variant(around(pipes.Output, "write"))
def tiny_writes(proceed: Hook, output: pipes.Output, data: bytes) -> None:
    """Writes its output a few bytes at a time, cutting through characters and lines."""
    start = 0
    while start < len(data):
        size = 1 + int(_chance() * 9) if start < _TINY_BYTES else 4093
        proceed(data[start : start + size])
        start += size


def _before_whole_lines(action: Hook) -> None:
    """Acts before each write that ends a line, which keeps the cost down when the writes are tiny."""
    before(pipes.Output, "write")(lambda output, data: data.endswith(b"\n") and action())


def _log(data: bytes) -> None:
    try:
        os.write(2, data)
    except BrokenPipeError:
        return


@variant()
def heavy_stderr() -> None:
    """Writes 300 kB to stderr before anything else and more with all output, some of it like frames or not UTF-8."""
    _log(_NOISE * 4000)
    _before_whole_lines(lambda: _log(_NOISE * 50))


def _delay() -> float:
    return 0.04 * _chance() if _chance() < 0.03 else 0.002 * _chance()


@variant()
def random_delays() -> None:
    """Pauses at random before it reads a line, writes output or calls the provider."""
    _before_whole_lines(lambda: time.sleep(_delay()))
    before(Exchange, "attempt")(lambda exchange, *_: exchange.run.turn.sleep(5 * _delay()))

    @around(pipes, "read_lines")
    def read_lines(proceed: Hook) -> Iterator[bytes]:
        for line in proceed():
            time.sleep(_delay())
            yield line
