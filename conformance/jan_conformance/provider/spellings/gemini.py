"""Other ways to write a Gemini stream. Each function edits the plain one."""

from jan_conformance.provider.apis.base import Json
from jan_conformance.provider.spellings.wire import Wire


def _parts(*events: Json) -> list[Json]:
    return [part for event in events for part in event["candidates"][0]["content"]["parts"]]


def _merge(wire: Wire, start: int, end: int | None = None) -> None:
    """Put the parts of these events into the last of them."""
    events = wire.events[start:end]
    events[-1]["candidates"][0]["content"]["parts"] = _parts(*events)
    wire.events[start:end] = events[-1:]


def empty_arguments(wire: Wire) -> None:
    for part in _parts(*wire.events):
        if part.get("functionCall", {}).get("args") == {}:
            del part["functionCall"]["args"]


def several_parts(wire: Wire) -> None:
    _merge(wire, 0, -1)


def finish_with_last_output(wire: Wire) -> None:
    _merge(wire, -2)


def usage_throughout(wire: Wire) -> None:
    """The counts are running totals."""
    final = wire.events[-1]["usageMetadata"]
    for number, event in enumerate(wire.events[:-1], 1):
        prompt, so_far = final["promptTokenCount"], min(number, final["candidatesTokenCount"])
        event["usageMetadata"] = {**final, "candidatesTokenCount": so_far, "totalTokenCount": prompt + so_far}


def signatures(wire: Wire) -> None:
    for part in _parts(*wire.events):
        part["thoughtSignature"] = "c3R1Yg=="


def call_ids(wire: Wire) -> None:
    for number, part in enumerate(_parts(*wire.events)):
        if "functionCall" in part:
            part["functionCall"]["id"] = f"stub-{number}"


def one_body(wire: Wire) -> None:
    _merge(wire, 0)
    [wire.whole] = wire.events
