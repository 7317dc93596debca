"""Other ways to write an Anthropic Messages stream. Each function edits the plain one."""

import json

from jan_conformance.provider.apis.base import Json
from jan_conformance.provider.spellings.wire import Wire, fragments

_START, _STOP = "content_block_start", "content_block_stop"


def _delta(event: Json, key: str) -> str | None:
    value: str | None = event.get("delta", {}).get(key)
    return value


def _with_json(event: Json, text: str) -> Json:
    return {**event, "delta": {**event["delta"], "partial_json": text}}


def _renumber(wire: Wire) -> None:
    index = -1
    for event in wire.events:
        index += event["type"] == _START
        if event["type"].startswith("content_block_"):
            event["index"] = index


def empty_arguments(wire: Wire) -> None:
    wire.events = [_with_json(each, "") if _delta(each, "partial_json") == "{}" else each for each in wire.events]


def no_argument_deltas(wire: Wire) -> None:
    wire.events = [event for event in wire.events if _delta(event, "partial_json") != "{}"]


def arguments_in_fragments(wire: Wire) -> None:
    """Anthropic opens every call with an empty fragment."""
    events = []
    for event in wire.events:
        text = _delta(event, "partial_json")
        events += [event] if text is None else [_with_json(event, each) for each in ("", *fragments(text))]
    wire.events = events


def several_text_blocks(wire: Wire) -> None:
    events: list[Json] = []
    for event in wire.events:
        if _delta(event, "text") is not None and _delta(events[-1], "text") is not None:
            events += [{"type": _STOP}, {"type": _START, "content_block": {"type": "text", "text": ""}}]
        events.append(event)
    wire.events = events
    _renumber(wire)


def redacted_thinking(wire: Wire) -> None:
    block = {"type": "redacted_thinking", "data": "c3R1Yg=="}
    wire.events[1:1] = [{"type": _START, "content_block": block}, {"type": _STOP}]
    _renumber(wire)


def other_events(wire: Wire, name: str) -> None:
    """One after each event but the last."""
    wire.events = [each for event in wire.events for each in (event, {"type": name})][:-1]


def one_body(wire: Wire) -> None:
    message = wire.events[0]["message"]
    for event in wire.events:
        if event["type"] == _START:
            message["content"].append(event["content_block"])
        elif text := _delta(event, "partial_json"):
            message["content"][-1]["input"] = json.loads(text)
        elif event["type"] == "content_block_delta":
            [key] = event["delta"].keys() - {"type"}
            message["content"][-1][key] += event["delta"][key]
        elif event["type"] == "message_delta":
            message |= {**event["delta"], "usage": message["usage"] | event["usage"]}
    wire.whole = message
