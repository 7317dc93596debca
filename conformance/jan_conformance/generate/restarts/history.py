"""The conversation in a Chat Completions request, in a form that two requests of one session can be compared in."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from jan_conformance.provider import Request
from jan_conformance.provider.apis.base import Json, mapping, objects, string, texts

SUMMARY = "the-summary"

_NOTE = re.compile(r"<SYSTEM>.*?</SYSTEM>", re.DOTALL)


class Item(NamedTuple):
    kind: str
    value: str


BEYOND_TEXT = ("image", "reasoning", "summary")
"""The kinds that only later builds of Jan save."""


def history(request: Request) -> list[Item]:
    """Without the system prompt and Jan's own notes, which depend on the day, the process and what it recalls."""
    call_ids = [each.id for each in request.tool_calls if each.id]
    summary = [Item("summary", SUMMARY)] if SUMMARY.encode() in request.raw else []
    return [*summary, *(item for each in objects(request.parsed.get("messages")) for item in _items(each, call_ids))]


def said(text: str) -> list[Item]:
    """A user's text. It goes by words, since messages and parts that are neighbours may be joined."""
    return [Item("user", word) for word in _NOTE.sub(" ", text).split()]


def answered(text: str) -> list[Item]:
    """The model's text, if it has any."""
    return [Item("assistant", text)] if text else []


def _items(message: Json, call_ids: list[str]) -> Iterator[Item]:
    content = message.get("content")
    match message.get("role"):
        case "user":
            images = [string(mapping(part.get("image_url")).get("url")) for part in objects(content, type="image_url")]
            # The label of a tool's image, in any wording, goes with the image.
            words = [text for text in texts(content) if not (images and any(each in text for each in call_ids))]
            yield from said(" ".join(words))
            yield from (Item("image", hashlib.sha256(url.encode()).hexdigest()[:8]) for url in images)
        case "assistant":
            if thoughts := string(message.get("reasoning_content")):
                yield Item("reasoning", thoughts)
            yield from answered("".join(texts(content)))
            yield from map(_call, objects(message.get("tool_calls")))
        case "tool":
            yield Item("result", f"{message.get('tool_call_id')}: {''.join(texts(content))}")


def _call(call: Json) -> Item:
    function = mapping(call.get("function"))
    arguments = string(function.get("arguments"))
    with contextlib.suppress(ValueError, RecursionError):
        arguments = json.dumps(json.loads(arguments), sort_keys=True, ensure_ascii=False)
    return Item("call", f"{call.get('id')}: {function.get('name')} {arguments}")
