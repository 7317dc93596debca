"""The steps that a reply is made of. They say what the model does; each API module says how that looks on the wire."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import anyio

if TYPE_CHECKING:
    from jan_conformance.provider.request import Request

UNSAFE_TOOLS = frozenset({"shell", "bash", "web_search", "web_fetch", "monitor"})
"""Built-in tools that reach a shell or the network. A real Jan would run them, on `run` without asking."""

Arguments = dict[str, Any] | Callable[["Request"], dict[str, Any]]

_call_numbers = itertools.count(1)


@dataclass(frozen=True, slots=True)
class Reasoning:
    """One delta of reasoning."""

    text: str


@dataclass(slots=True, eq=False)
class Call:
    """A tool call."""

    name: str
    args: Arguments | str
    """A string is sent as it is."""
    id: str
    exact: bool = False
    """The name is sent as it is."""
    position: int | None = None
    """How many calls came before it in the conversation, once sent. Gemini has no ids, so this finds the result."""


@dataclass(frozen=True, slots=True)
class Interleaved:
    """Calls whose argument fragments alternate."""

    calls: tuple[Call, ...]


@dataclass(frozen=True, slots=True)
class Usage:
    """The token counts that the end of the reply reports.

    Only Anthropic reports a `cache_write`, and Gemini no cache at all. Responses has a count always, by default 0.
    """

    prompt: int
    completion: int
    cache_read: int | None = None
    cache_write: int | None = None

    @property
    def total(self) -> int:
        """Both counts together."""
        return self.prompt + self.completion


class Hold:
    """A point at which a reply stops, with its connection open, until the case lets it go on."""

    def __init__(self) -> None:
        self.reached = False
        """Everything before it has been flushed."""
        self.dropped = False
        """The peer closed the connection before the reply got past this point."""
        self._released = False
        self._waiting: set[anyio.CancelScope] = set()

    def release(self) -> None:
        """Let every reply that is held here, or gets here later, go on."""
        self._released = True
        for scope in self._waiting:
            scope.cancel()

    @contextmanager
    def until_released(self) -> Iterator[None]:
        """Cancel the block on release, so the server can spend the wait watching its peer."""
        with anyio.CancelScope() as scope:
            if self._released:
                scope.cancel()
            self._waiting.add(scope)
            try:
                yield
            finally:
                self._waiting.remove(scope)


@dataclass(frozen=True, slots=True)
class SplitText:
    """A text delta in raw UTF-8, held in the middle of a character."""

    text: str
    hold: Hold


@dataclass(frozen=True, slots=True)
class HttpError:
    """An error status in place of a stream, in the API's own JSON or as `plain` text, as a proxy would send it.

    Jan retries 408, 409, 425, 429 and 5xx for about 40 seconds. `retry_after` asks for a wait of so many seconds.
    """

    message: str
    status: int = 400
    plain: bool = False
    retry_after: int | None = None


@dataclass(frozen=True, slots=True)
class JsonBody:
    """A good status and one JSON value in place of a stream. It must be the reply's only step."""

    value: dict[str, Any]


@dataclass(frozen=True, slots=True)
class StreamError:
    """An error event that ends the stream."""

    message: str


@dataclass(frozen=True, slots=True)
class Cut:
    """The connection closes, with no finish reason and no end marker."""


@dataclass(frozen=True, slots=True)
class Finish:
    """A regular end with this finish reason, such as "length". Chat Completions only."""

    reason: str


@dataclass(frozen=True, slots=True)
class Spelled:
    """How the whole reply is written, by the names in `spellings`."""

    names: tuple[str, ...]


Ending = HttpError | JsonBody | StreamError | Cut | Finish
Step = str | Reasoning | Call | Interleaved | Usage | Spelled | Hold | SplitText | Ending

reasoning, usage, hold = Reasoning, Usage, Hold
http_error, json_body, stream_error, cut, finish = HttpError, JsonBody, StreamError, Cut, Finish


def call(name: str, args: Arguments | None = None, *, id: str | None = None, exact: bool = False) -> Call:
    """Call a tool, under the name that the request advertises for it. `args` may be computed from that request.

    The request must offer the tool. With `exact`, the name is sent as it is, whether or not it is offered.
    """
    return _new_call(name, {} if args is None else args, id, exact)


def raw_call(name: str, arguments: str, *, id: str | None = None) -> Call:
    """Call a tool with argument text that need not be JSON. Chat Completions only."""
    return _new_call(name, arguments, id)


def _new_call(name: str, args: Arguments | str, id: str | None, exact: bool = False) -> Call:
    if name in UNSAFE_TOOLS:
        raise ValueError(f"the scripted model never calls {name!r}: that built-in reaches a shell or the network")
    # A fixed width keeps one id from being the start of another.
    return Call(name, args, f"call_stub_{next(_call_numbers):08d}" if id is None else id, exact)


def interleaved(first: Call, second: Call) -> Interleaved:
    """Send half of each call's arguments, then the other halves, told apart by index. Chat Completions only."""
    return Interleaved((first, second))


def fragmented(whole: Call) -> Interleaved:
    """Send a call's arguments in two fragments. Chat Completions only."""
    return Interleaved((whole,))


def split_text(text: str, hold: Hold) -> SplitText:
    """Stream `text` unescaped, stopping at `hold` inside its first non-ASCII character.

    Text placed before this step goes out in the same write as the first half. Once the binary reports that text, it
    has read the broken character too.
    """
    if text.encode().isascii():
        raise ValueError(f"{text!r} has no character of several bytes to split")
    return SplitText(text, hold)
