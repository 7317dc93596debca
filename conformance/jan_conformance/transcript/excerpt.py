"""The part of a transcript that explains a failure."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from jan_conformance.results import TraceLine
from jan_conformance.spec.errors import error_data
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry

_BEFORE, _AFTER = 50, 8
_BODY = 2000
_NOT_SHOWN = ("stdout", "stderr")
"""A failure carries the tail of stderr by itself, and a case quotes what it needs of a command's output."""
_TELLING_KEYS = (
    "request_id",
    "requestId",
    "tool_name",
    "name",
    "reason",
    "decision",
    "stopReason",
    "stop_reason",
    "text",
    "content",
    "message",
)


def _telling(value: Any) -> list[str]:
    fields = value if isinstance(value, dict) else {}
    return [found[:60] for key in _TELLING_KEYS if key in fields and isinstance(found := fields[key], str)]


def _describe_frame(frame: Any) -> tuple[str, list[str]]:
    if not isinstance(frame, dict):
        return "not an object", []
    id_ = [f"id={str(frame['id'])[:40]}"] if "id" in frame else []
    if "method" in frame:
        params = frame.get("params")
        return str(frame["method"]), [*id_, *_telling(dig(params, "event") or params)]
    if "type" in frame:
        return str(frame["type"]), _telling(frame)
    if (error := frame.get("error")) is not None:
        return f"error {dig(error, 'code')}", [*id_, str(error_data(error, "kind") or "")[:40]]
    return "result" if "result" in frame else "frame", id_


def _describe(entry: Entry) -> tuple[str, str]:
    match entry.kind:
        case "frame":
            label, details = _describe_frame(entry.value)
            return label[:80], " ".join(filter(None, details))
        case "unreadable" | "fragment":
            # A client's bad line is usually on purpose, so what it says tells more than why it does not parse.
            return "unreadable line", entry.text(60) if entry.sender == "client" else entry.value
        case "launch":
            return " ".join(("jan", *entry.value))[:200], ""
        case "eof" | "close":
            return f"closes {entry.value or 'stdin'}", ""
        case "signal":
            return f"sends {entry.value}", "to clean up" if entry.sender == "suite" else ""
        case "timeout":
            return f"gave up waiting for {entry.value}", ""
        case "exit":
            return "exits", f"status {entry.value}"
    return str(entry.value), ""


def is_step(entry: Entry) -> bool:
    """Whether an excerpt shows this entry."""
    return entry.kind not in _NOT_SHOWN


def trace(entries: Sequence[Entry], offending: Entry | None, end: int | None = None) -> list[TraceLine]:
    """The steps around `offending`, none of them from index `end` on. `entries` may be the tail of a transcript."""
    first = entries[0].index if entries else 0
    stop = len(entries) if end is None else end - first
    centre = offending.index - first if offending else stop
    earlier = filter(is_step, (entries[position] for position in range(centre - 1, -1, -1)))
    later = filter(is_step, (entries[position] for position in range(centre, max(stop, centre + bool(offending)))))
    steps = [*reversed([*itertools.islice(earlier, _BEFORE)]), *itertools.islice(later, _AFTER)]
    return [_line(entry, entry.index if entry is steps[0] else 0, entry is offending) for entry in steps]


def _line(entry: Entry, skipped: int, offending: bool) -> TraceLine:
    sender = "client" if entry.sender == "suite" else entry.sender
    receiver = "client" if entry.receiver == "suite" else entry.receiver
    body, cut_bytes = entry.text(_BODY).rstrip("\n"), max(len(entry.raw) - _BODY, 0)
    return TraceLine(round(entry.time, 4), sender, receiver, *_describe(entry), body, cut_bytes, skipped, offending)
