"""The part of a transcript that explains a failure."""

from __future__ import annotations

from typing import Any

from jan_conformance.results import TraceLine
from jan_conformance.spec.errors import error_data
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry

_BEFORE, _AFTER = 50, 8
_BODY = 2000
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
    if entry.kind == "frame":
        label, details = _describe_frame(entry.value)
        return label[:80], " ".join(filter(None, details))
    if entry.kind == "eof":
        return "closes stdin", ""
    if entry.kind == "exit":
        return "exits", f"status {entry.value}"
    if entry.kind == "unreadable":
        # The client writes such a line on purpose, so what it says tells more than why it does not parse.
        return "unreadable line", entry.text[:60].rstrip("\n") if entry.sender == "client" else str(entry.value)
    return str(entry.value), ""


def trace(entries: list[Entry], offending: Entry | None, end: int | None = None) -> list[TraceLine]:
    """The steps around `offending`, none of them from `end` on."""
    end = len(entries) if end is None else end
    centre = offending.index if offending else end
    start = max(0, centre - _BEFORE)
    lines = []
    for entry in entries[start : min(max(end, centre + 1), centre + _AFTER)]:
        body = entry.text[:_BODY].rstrip("\n")
        whole = len(entry.text) <= _BODY and entry.size <= len(entry.text.encode())
        cut_bytes = 0 if whole else max(entry.size - len(body.encode()), 0)
        skipped = start if entry.index == start else 0
        label, detail = _describe(entry)
        time = round(entry.time, 4)
        lines.append(
            TraceLine(time, entry.sender, entry.receiver, label, detail, body, cut_bytes, skipped, entry is offending)
        )
    return lines
