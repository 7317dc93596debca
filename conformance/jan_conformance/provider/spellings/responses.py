"""Other ways to write an OpenAI Responses stream. Each function edits the plain one."""

from jan_conformance.provider.apis.base import Json
from jan_conformance.provider.spellings.wire import Wire, fragments

_ARGUMENTS = "response.function_call_arguments.delta"


def _replace(wire: Wire, events: list[Json]) -> None:
    wire.events = [{**event, "sequence_number": number} for number, event in enumerate(events)]


def empty_arguments(wire: Wire) -> None:
    """No delta, and the empty string wherever the arguments are repeated whole."""
    items = [*(event.get("item", event) for event in wire.events), *wire.events[-1]["response"]["output"]]
    for item in items:
        if item.get("arguments") == "{}":
            item["arguments"] = ""
    _replace(wire, [event for event in wire.events if (event["type"], event.get("delta")) != (_ARGUMENTS, "{}")])


def arguments_in_fragments(wire: Wire) -> None:
    events = []
    for event in wire.events:
        is_arguments = event["type"] == _ARGUMENTS
        events += [{**event, "delta": each} for each in fragments(event["delta"])] if is_arguments else [event]
    _replace(wire, events)


def reasoning_without_summary(wire: Wire) -> None:
    """An item ahead of all others, which has only encrypted content."""
    item = {"id": "item_stub_hidden", "type": "reasoning", "summary": [], "encrypted_content": "c3R1Yg=="}
    for event in wire.events:
        if "output_index" in event:
            event["output_index"] += 1
    wire.events[-1]["response"]["output"].insert(0, item)
    added = [{"type": f"response.output_item.{stage}", "output_index": 0, "item": item} for stage in ("added", "done")]
    _replace(wire, [*wire.events[:2], *added, *wire.events[2:]])


def one_body(wire: Wire) -> None:
    wire.whole = wire.events[-1]["response"]
