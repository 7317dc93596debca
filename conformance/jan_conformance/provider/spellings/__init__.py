"""The legal ways to write one and the same reply, on each API. Only those that Jan handles are here.

The plain spelling has `\\u` escapes, LF line ends, all events in one write and a body that ends with the connection. It
has every event that the vendor sends, `event:` lines where the vendor has them, whole calls, and usage at the finish.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from jan_conformance.provider.providers import CHAT, GEMINI, MESSAGES, RESPONSES, Provider
from jan_conformance.provider.spellings import chat, gemini, messages, responses
from jan_conformance.provider.spellings.wire import Wire
from jan_conformance.provider.steps import Call, Step

APIS = {"chat": CHAT, "messages": MESSAGES, "responses": RESPONSES, "gemini": GEMINI}

ONE_READ = 8192
"""What Jan reads of a response at once. On a native API it loses a character or a CRLF that two reads divide."""

_EVERYTHING = "everything"


@dataclass(frozen=True)
class Spelling:
    """One departure from the plain spelling."""

    name: str
    apis: str
    """Names from `APIS`, with spaces between them."""
    edit: Callable[[Wire], None] = lambda wire: None
    decides: str = ""
    """What it leaves no choice about. Two spellings that have a word of this in common do not go together."""
    rewrite: Callable[[Sequence[Step]], Sequence[Step]] = lambda steps: steps

    @property
    def alone(self) -> bool:
        """It goes with no other."""
        return self.decides == _EVERYTHING


def _setting(**fields: Any) -> Callable[[Wire], None]:
    return lambda wire: vars(wire).update(fields)


def _after(pattern: bytes) -> Callable[[bytes], list[int]]:
    return lambda body: [found.end() for found in re.finditer(pattern, body, re.DOTALL)]


def _by_character(steps: Sequence[Step]) -> list[Step]:
    return [piece for step in steps for piece in (step if isinstance(step, str) else [step])]


def _in_one_delta(steps: Sequence[Step]) -> list[Step]:
    runs = itertools.groupby(steps, lambda step: isinstance(step, str))
    return [step for is_text, run in runs for step in (["".join(map(str, run))] if is_text else run)]


def _with_empty_deltas(steps: Sequence[Step]) -> list[Step]:
    return [piece for step in steps for piece in (["", step] if isinstance(step, str) else [step])]


def _numbered_afresh(steps: Sequence[Step]) -> list[Step]:
    numbers = itertools.count()
    return [replace(step, id=f"call_{next(numbers)}") if isinstance(step, Call) else step for step in steps]


def _extended(value: Any) -> Any:
    """With one more key in every object, but for a call's arguments."""
    if isinstance(value, dict):
        known = {key: each if key in ("args", "input") else _extended(each) for key, each in value.items()}
        return {"x_trace": {"span": "a", "parent": None}, **known}
    return [_extended(each) for each in value] if isinstance(value, list) else value


def _unknown_keys(wire: Wire) -> None:
    wire.events = _extended(wire.events)


_ALL, _NATIVE = " ".join(APIS), "messages responses gemini"

# Edits are made in this order, so each may count on finding the plain form of whatever only later ones change.
_SPELLINGS = (
    Spelling("a delta for each character", _ALL, decides="deltas arguments", rewrite=_by_character),
    Spelling("text in one delta", _ALL, decides="deltas", rewrite=_in_one_delta),
    Spelling("empty deltas", _ALL, decides="deltas", rewrite=_with_empty_deltas),
    Spelling("repeated call ids", "chat messages responses", rewrite=_numbered_afresh),
    Spelling("empty arguments", "chat", chat.empty_arguments),
    Spelling("empty arguments", "messages", messages.empty_arguments, "empty"),
    Spelling("empty arguments", "responses", responses.empty_arguments),
    Spelling("empty arguments", "gemini", gemini.empty_arguments),
    Spelling("no delta for empty arguments", "messages", messages.no_argument_deltas, "empty"),
    Spelling("arguments in fragments", "chat", chat.arguments_in_fragments, "arguments"),
    Spelling("arguments in fragments", "messages", messages.arguments_in_fragments, "arguments"),
    Spelling("arguments in fragments", "responses", responses.arguments_in_fragments, "arguments"),
    Spelling("interleaved fragments", "chat", chat.interleaved_fragments, "arguments"),
    Spelling("the finish reason with the last output", "chat", chat.finish_with_last_output, "arguments"),
    Spelling("stop as the reason after calls", "chat", chat.stop_after_calls),
    Spelling("reasoning under the key reasoning", "chat", chat.reasoning_key),
    Spelling("empty content", "chat", partial(chat.empty_content, value=""), "content"),
    Spelling("null content", "chat", partial(chat.empty_content, value=None), "content"),
    Spelling("a first chunk with only the role", "chat", chat.role_alone),
    Spelling("null tool_calls", "chat", chat.null_tool_calls),
    Spelling("usage in a later chunk", "chat", chat.usage_afterwards, "choices"),
    Spelling("chunks without choices", "chat", chat.no_choices, "choices"),
    Spelling("null usage", "chat", chat.null_usage),
    Spelling("several text blocks", "messages", messages.several_text_blocks),
    Spelling("redacted thinking", "messages", messages.redacted_thinking),
    Spelling("ping events", "messages", partial(messages.other_events, name="ping")),
    Spelling("unknown events", "messages", partial(messages.other_events, name="message_notice")),
    Spelling("a reasoning item without a summary", "responses", responses.reasoning_without_summary),
    Spelling("a trailing [DONE]", "responses", _setting(done=True)),
    Spelling("several parts in an event", "gemini", gemini.several_parts),
    Spelling("the finish reason with the last output", "gemini", gemini.finish_with_last_output),
    Spelling("usage in every event", "gemini", gemini.usage_throughout),
    Spelling("thought signatures", "gemini", gemini.signatures),
    Spelling("calls with ids", "gemini", gemini.call_ids),
    Spelling("one JSON body", "messages", messages.one_body, _EVERYTHING),
    Spelling("one JSON body", "responses", responses.one_body, _EVERYTHING),
    Spelling("one JSON body", "gemini", gemini.one_body, _EVERYTHING),
    Spelling("unknown keys", _ALL, _unknown_keys),
    Spelling("no event lines", "messages responses", _setting(named=False)),
    Spelling("comment lines", _ALL, _setting(extra_lines=[": keep-alive", "", ":"]), "lines"),
    Spelling("id and retry fields", _ALL, _setting(extra_lines=["id: {n}", "retry: 3000"]), "lines"),
    Spelling("no space after data:", _ALL, _setting(data_field="data:")),
    # Jan's library takes a CRLF that two chunks divide for a blank line, which would end such an event early.
    Spelling("several data lines", _ALL, _setting(indent=0), "line-ends"),
    Spelling("no blank line at the end", _ALL, _setting(last_line_ends=1), "end"),
    Spelling("no line end at the end", _ALL, _setting(last_line_ends=0), "end"),
    Spelling("a charset", _ALL, _setting(content_type="text/event-stream; charset=utf-8")),
    Spelling("a Content-Length", _ALL, _setting(has_length=True), "body"),
    Spelling("a chunk for each line", _ALL, _setting(cuts=_after(rb"\n")), "body"),
    Spelling("chunks of 13 bytes", _ALL, _setting(cuts=_after(rb".{13}")), "body"),
    Spelling("raw UTF-8", "chat", _setting(escaped=False), "body"),
    Spelling(
        "chunks that end inside characters", "chat", _setting(escaped=False, cuts=_after(rb"[\x80-\xff]")), "body"
    ),
    Spelling("CRLF", "chat", _setting(line_end="\r\n"), "line-ends"),
    Spelling(
        "chunks that end inside CRLF",
        "chat",
        _setting(line_end="\r\n", cuts=_after(rb"\r")),
        "line-ends body",
    ),
    Spelling("bare CR", "chat", _setting(line_end="\r"), "line-ends"),
    # Alone, these stay within ONE_READ.
    Spelling("raw UTF-8", _NATIVE, _setting(escaped=False), _EVERYTHING),
    Spelling("CRLF", _NATIVE, _setting(line_end="\r\n"), _EVERYTHING),
)

SPELLINGS = {api: {each.name: each for each in _SPELLINGS if api in each.apis.split()} for api in APIS}
"""By API and name."""


def go_together(api: str, names: Sequence[str]) -> bool:
    """Whether the API has all of these spellings, and Jan handles them in one reply."""
    if not set(names) <= SPELLINGS[api].keys() or len(set(names)) < len(names):
        return False
    decided = [word for name in names for word in SPELLINGS[api][name].decides.split()]
    return len(set(decided)) == len(decided) and (len(names) == 1 or _EVERYTHING not in decided)


def chosen(provider: Provider, names: Sequence[str]) -> list[Spelling]:
    """These spellings of the provider's API, in the order in which they apply."""
    api = next((api for api, each in APIS.items() if each.api_type == provider.api_type), "chat")
    if not go_together(api, names):
        raise ValueError(f"Jan does not handle a reply of the {api} API that is spelled with {' and '.join(names)}")
    return [each for each in SPELLINGS[api].values() if each.name in names]
