"""Other ways to write a Chat Completions stream. Each function edits the plain one."""

import itertools

from jan_conformance.provider.apis.base import Json
from jan_conformance.provider.spellings.wire import Wire, fragments


def _choices(wire: Wire) -> list[Json]:
    return [choice for event in wire.events for choice in event["choices"]]


def _deltas(wire: Wire) -> list[Json]:
    return [choice["delta"] for choice in _choices(wire)]


def _with_delta(event: Json, delta: Json) -> Json:
    return {**_without_choices(event), "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}


def _without_choices(event: Json) -> Json:
    return {**{key: value for key, value in event.items() if key != "usage"}, "choices": []}


def _call_in(event: Json) -> Json | None:
    call: Json | None = event["choices"][0]["delta"].get("tool_calls", [None])[0]
    return call


def _pieces(event: Json) -> list[Json]:
    """A call's id and name with no arguments yet, then fragments that have only its index."""
    if (call := _call_in(event)) is None:
        return [event]
    first = {**call, "function": {**call["function"], "arguments": ""}}
    rest = [
        {"index": call["index"], "function": {"arguments": each}} for each in fragments(call["function"]["arguments"])
    ]
    return [_with_delta(event, {"tool_calls": [each]}) for each in (first, *rest)]


def empty_arguments(wire: Wire) -> None:
    for call in filter(None, map(_call_in, wire.events)):
        if call["function"]["arguments"] == "{}":
            call["function"]["arguments"] = ""


def arguments_in_fragments(wire: Wire) -> None:
    wire.events = [piece for event in wire.events for piece in _pieces(event)]


def interleaved_fragments(wire: Wire) -> None:
    *output, last = wire.events
    rounds = itertools.zip_longest(*(_pieces(event) for event in output if _call_in(event)))
    wire.events = [*itertools.filterfalse(_call_in, output), *filter(None, itertools.chain(*rounds)), last]


def finish_with_last_output(wire: Wire) -> None:
    output = wire.events.pop(-2)
    wire.events[-1]["choices"][0]["delta"] = output["choices"][0]["delta"]


def stop_after_calls(wire: Wire) -> None:
    _choices(wire)[-1]["finish_reason"] = "stop"


def reasoning_key(wire: Wire) -> None:
    for delta in _deltas(wire):
        if "reasoning_content" in delta:
            delta["reasoning"] = delta.pop("reasoning_content")


def role_alone(wire: Wire) -> None:
    for delta in _deltas(wire):
        delta.pop("role", None)
    wire.events.insert(0, _with_delta(wire.events[0], {"role": "assistant"}))


def empty_content(wire: Wire, value: str | None) -> None:
    """Beside everything that is not text, and in chunks of its own."""
    for delta in _deltas(wire):
        delta.setdefault("content", value)
    for place in (-1, 0):
        wire.events.insert(place, _with_delta(wire.events[0], {"content": value}))


def null_tool_calls(wire: Wire) -> None:
    for delta in _deltas(wire):
        delta.setdefault("tool_calls", None)


def usage_afterwards(wire: Wire) -> None:
    last = wire.events[-1]
    wire.events.append({**_without_choices(last), "usage": last.pop("usage")})


def no_choices(wire: Wire) -> None:
    for place in (-1, 2, 0):
        wire.events.insert(min(place, len(wire.events) - 1), _without_choices(wire.events[0]))


def null_usage(wire: Wire) -> None:
    for event in wire.events:
        event.setdefault("usage", None)
