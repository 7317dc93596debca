"""The part of a transcript that explains a failure, or bears out a pass."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from jan_conformance.results import Evidence, TraceLine
from jan_conformance.spec.errors import error_data
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry

STEPS_BEFORE, STEPS_AFTER = 50, 8
_BODY, _WHOLE = 2000, 32_000
"""The bytes kept of any frame, and of the offending one."""
_FIELDS = 3
_LAST_STEPS, _EVIDENCE_BODY = 4, 280
_SEARCHED = 200_000
"""A pass is not worth searching a longer frame for."""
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
    id_ = [f"id={'null' if frame['id'] is None else frame['id']}"[:43]] if "id" in frame else []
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
            return f"sends {entry.value}", "from the suite, to clean up" if entry.sender == "suite" else ""
        case "timeout":
            return f"gave up waiting for {entry.value}", ""
        case "stdout":
            return "stdout", ""
        case "exit":
            return "exits", f"status {entry.value}"
    return str(entry.value), ""


def is_step(entry: Entry) -> bool:
    """Whether an excerpt shows this entry."""
    return entry.kind not in _NOT_SHOWN


def trace(
    entries: Sequence[Entry], offending: Entry | None, end: int | None = None, about: str = ""
) -> list[TraceLine]:
    """The steps around `offending`, none of them from index `end` on. `entries` may be the tail of a transcript.

    An offending frame that is too long to keep whole is kept around the fields that the words of `about` name.
    """
    first = entries[0].index if entries else 0
    stop = len(entries) if end is None else end - first
    centre = offending.index - first if offending else stop
    earlier = filter(is_step, (entries[position] for position in range(centre - 1, -1, -1)))
    later = filter(is_step, (entries[position] for position in range(centre, max(stop, centre + bool(offending)))))
    steps = [*reversed([*itertools.islice(earlier, STEPS_BEFORE)]), *itertools.islice(later, STEPS_AFTER)]
    lines = [_line(entry, entry.index if entry is steps[0] else 0, _BODY) for entry in steps]
    return [
        _offending(line, entry, about) if entry is offending else line for line, entry in zip(lines, steps, strict=True)
    ]


def evidence(entries: Sequence[Entry], judged: Sequence[Entry], end: int | None = None, about: str = "") -> Evidence:
    """The first and the last two `judged` frames, each with what prompted it; without any, the last steps before `end`.

    A long one is shown around the fields that the words of `about` name.
    """
    first = entries[0].index if entries else 0
    if shown := {*judged[:1], *[*dict.fromkeys(reversed(judged))][:2]}:
        prompts = (_prompt(entry, _before(entries, entry.index - first)) for entry in shown)
        steps = sorted({*shown, *filter(None, prompts)}, key=lambda entry: entry.index)
    else:
        latest = _before(entries, len(entries) if end is None else end - first)
        steps = [*itertools.islice((entry for entry in latest if entry.kind != "stderr"), _LAST_STEPS)][::-1]

    def line(entry: Entry) -> TraceLine:
        step = _line(entry, 0, _EVIDENCE_BODY)
        if entry.kind == "reply":  # Its label says what the model did; its bytes are mostly HTTP.
            return replace(step, body="", cut_bytes=0)
        if entry in shown and step.cut_bytes and len(entry.raw) <= _SEARCHED:
            return _around(step, entry, about, _EVIDENCE_BODY // 2)
        return step

    return Evidence([*map(line, steps)], [position for position, entry in enumerate(steps) if entry in shown])


def _before(entries: Sequence[Entry], position: int) -> Iterator[Entry]:
    return (entries[each] for each in range(position - 1, -1, -1))


def _prompt(entry: Entry, earlier: Iterator[Entry]) -> Entry | None:
    """For a response its request, and for anything else the last thing that its sender was told."""
    frame = entry.value if entry.kind == "frame" and isinstance(entry.value, dict) else {}
    id_ = None if "method" in frame else frame.get("id")
    for each in earlier:
        if each.receiver != entry.sender or each.sender in (entry.sender, "suite"):
            continue
        if entry.receiver == "model" and each.sender == "model":
            continue
        if id_ is None or (each.process == entry.process and dig(each.value, "id") == id_):
            return each
    return None


def _line(entry: Entry, skipped: int, limit: int) -> TraceLine:
    sender = "client" if entry.sender == "suite" else entry.sender
    receiver = "client" if entry.receiver == "suite" else entry.receiver
    body, cut_bytes = entry.text(limit).rstrip("\n"), max(len(entry.raw) - limit, 0)
    return TraceLine(round(entry.time, 4), sender, receiver, *_describe(entry), body, cut_bytes, skipped)


def _offending(line: TraceLine, entry: Entry, about: str) -> TraceLine:
    whole = len(entry.raw) <= _WHOLE
    return replace(_line(entry, line.skipped, _WHOLE) if whole else _around(line, entry, about, _BODY), offending=True)


def _around(line: TraceLine, entry: Entry, about: str, width: int) -> TraceLine:
    """The frame's first `width` bytes, and as many at each of its rarest JSON strings that is a word of `about`."""
    raw, words = entry.raw, dict.fromkeys(re.findall(r"[\w-]+", about, re.ASCII)[:100])
    strings = [found for word in words if (found := f'"{word}"'.encode()) in raw]
    body, kept = entry.text(width), min(width, len(raw))
    for position in sorted(map(raw.find, sorted(strings, key=raw.count)[:_FIELDS])):
        start, stop = max(position - width // 4, kept), min(position + width * 3 // 4, len(raw))
        if stop > kept:
            gap = f"... [{start - kept:,} bytes left out] ..." if start > kept else ""
            body, kept = body + gap + raw[start:stop].decode("utf-8", "backslashreplace"), stop
    return replace(line, body=body, cut_bytes=len(raw) - kept)
