"""A request that the model received, with views that read the same on every API."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from jan_conformance.provider.apis import api_of
from jan_conformance.provider.apis.base import RequestReader, ToolCall, ToolResult, string
from jan_conformance.provider.providers import Provider
from jan_conformance.provider.steps import Call
from jan_conformance.spec.nesting import levels
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.received import received

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_ESCAPE_DEPTH = 16
"""Layers of JSON within strings that `mentions` looks through. Each layer doubles the backslashes."""


@dataclass(eq=False)
class Request:
    """What the binary sent. The views never raise: what is missing or has the wrong type reads as absent."""

    provider: Provider
    """Whose port it came to."""
    path: str
    """With the query string."""
    headers: dict[str, str] = field(repr=False)
    """Names are in lower case."""
    parsed: dict[str, Any] = field(repr=False)
    raw: bytes = field(repr=False)
    index: int
    """Of its entry in the transcript."""
    entry: Entry | None = field(default=None, repr=False)

    @cached_property
    def body(self) -> dict[str, Any]:
        """The JSON that was sent."""
        return received(self.parsed, self.entry)

    @cached_property
    def _reader(self) -> RequestReader:
        return api_of(self.provider).reader(self.path, self.headers, self.parsed)

    @property
    def model(self) -> str | None:
        """The model id on the wire."""
        return received(self._reader.model(), self.entry)

    @property
    def key(self) -> str | None:
        """The key, if it is in the header that this API takes it from."""
        return received(self._reader.key(), self.entry)

    @property
    def system(self) -> str | None:
        """The whole system prompt, with a blank line between its parts."""
        parts = self._reader.system()
        return received("\n\n".join(parts) if parts else None, self.entry)

    @cached_property
    def tools(self) -> list[dict[str, Any]]:
        """The advertised tools, in order, each as `{name, description, parameters}`."""
        return received(self.plain_tools, self.entry)

    @cached_property
    def plain_tools(self) -> list[dict[str, Any]]:
        """The same without the copy that `received` makes."""
        return self._reader.tools()

    @cached_property
    def tool_names(self) -> list[str]:
        """The advertised names, in order."""
        return received([string(tool["name"]) for tool in self.plain_tools], self.entry)

    @property
    def user_texts(self) -> list[str]:
        """Every text in the user's role, Jan's own notes included. Tool results are not."""
        return received(self._reader.user_texts(), self.entry)

    @property
    def assistant_texts(self) -> list[str]:
        """What the model said earlier, without its reasoning or the empty text that goes with a call."""
        return received([text for text in self._reader.assistant_texts() if text], self.entry)

    @cached_property
    def tool_calls(self) -> list[ToolCall]:
        """The calls in the history."""
        return received(self._reader.tool_calls(), self.entry)

    @cached_property
    def tool_results(self) -> list[ToolResult]:
        """The results in the history."""
        return received(self._reader.tool_results(), self.entry)

    def tool_result(self, call: Call | str) -> str | None:
        """The text of the latest result for a scripted call or a call id; None if there is no result."""
        return received(self._result_of(call), self.entry)

    def _result_of(self, call: Call | str) -> str | None:
        if isinstance(call, Call) and not self._reader.has_call_ids:
            if call.position is None or call.position >= len(self.tool_results):
                return None
            return self.tool_results[call.position].text
        call_id = call if isinstance(call, str) else call.id
        return next((result.text for result in reversed(self.tool_results) if result.call_id == call_id), None)

    def mentions(self, marker: str) -> bool:
        """Whether any string or key of the body holds `marker`, even inside JSON that is itself held in a string."""
        texts = (item for level in levels(self.parsed) for item in level if isinstance(item, str))
        found = any(marker in layer for text in texts for layer in _unescaped(text))
        return received(found, self.entry)


def _unescaped(text: str) -> Iterator[str]:
    """Peel escapes instead of parsing, so that JSON which is cut short or set in prose hides nothing."""
    for _ in range(_ESCAPE_DEPTH):
        yield text
        text, found = _ESCAPES.subn(lambda run: json.loads(f'"{run[0]}"'), text)
        if not found:
            return
