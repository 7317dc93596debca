"""Which texts are tried where. Nothing here is random: the examples are a fixed list, the most telling first."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

TO_MODEL = (
    *("result", "error result", "result in parts", "steer", "prompt", "description", "arguments", "remark"),
    *("reasoning", "system prompt", "subagent task", "file", "next turn"),
)
"""The carriers whose text goes into a request to the model."""
_ENDINGS = ("error body", "stream error", "JSON result")
_OTHERS = ("details", "answer", "refused line", *_ENDINGS)
_ONLY = {**dict.fromkeys(("system prompt", "subagent task", "file", "next turn"), "rpc"), "JSON result": "stream-json"}
_TWICE = ("description", "file", "next turn")
"""The carriers whose text is in a request twice."""
CARRIERS = {
    transport: [name for name in (*TO_MODEL, *_OTHERS) if _ONLY.get(name, transport) == transport]
    for transport in ("rpc", "stream-json")
}
BEHIND, FAR_BEHIND, LEAVES = "falls behind", "falls far behind", "falls behind and closes stdin"

_PIPE = 65_536
_SWEEP = 10_240
_LONG = 204_800
_LONGEST = 1_100_000
_CONTEXT = 280_000
"""More bytes than this in a request can make Jan compact."""
_LONGEST_TASK = 120_000
"""Linux takes 128 KiB in one argument."""
_MOST_DELTAS = 900
"""With the other events of a turn, fewer than the 1,024 that Jan queues."""

# An example has only these values. One that was shrunk to the very edge of a buffer would not always fail again.
SIZES = (48, 400, 1200, 4200, _SWEEP, _PIPE - 400, _PIPE, _LONGEST_TASK, _LONG, _CONTEXT, _LONGEST)
_LINES = [size + step for size in (4096, 8192, _PIPE, 2 * _PIPE) for step in (-1, 0, 1)]
_DELTAS = (1, 30, _MOST_DELTAS)

_LETTERS = 61
"""A prime, so that each carrier can go through the letters with a stride of its own."""
_ALPHABETS = {
    2: [chr(0x410 + n) for n in range(_LETTERS)],
    3: [chr(0x4E00 + n) for n in range(_LETTERS)],
    4: ["😀", *(chr(0x20000 + n) for n in range(1, _LETTERS))],
}


@dataclass(frozen=True)
class Example:
    """Each carrier gets `size` bytes of characters `width` bytes wide, with `shift` ASCII letters at either end.

    Of two shifts in a row, at least one puts any given offset inside a character, counted from the start or the end,
    in bytes or in UTF-16 units, and whatever fixed text a runtime puts around it.
    """

    transport: str
    carriers: list[str]
    size: int
    width: int = 4
    shift: int = 0
    parted: int = 0
    line_bytes: int = 0
    deltas: int = 1
    """Of the answer."""
    reader: str = ""

    def text(self, carrier: str) -> str:
        """What this carrier holds: a plain word, if it is not one of the example's."""
        if carrier not in self.carriers:
            return f"the-{carrier.replace(' ', '-')}"
        stride, count = 1 + (*TO_MODEL, *_OTHERS).index(carrier), self.size // self.width
        cycle = "".join(_ALPHABETS[self.width][n * stride % _LETTERS] for n in range(_LETTERS))
        return "x" * self.shift + (cycle * (count // _LETTERS + 1))[:count] + "x" * self.shift

    def is_sound(self) -> bool:
        """Whether a correct Jan carries all of it, unchanged."""
        known, names = CARRIERS.get(self.transport, ()), self.carriers
        in_requests = sum((name in TO_MODEL) + (name in _TWICE) for name in names)
        is_task = self.transport == "stream-json" and "prompt" in names
        return (
            bool(names)
            and all(name in known and names.count(name) == 1 for name in names)
            and self.width in _ALPHABETS
            and 0 <= self.shift < self.width
            and 0 <= self.parted < self.width
            and self.line_bytes in (0, *_LINES)
            and self.size in SIZES
            and not (is_task and self.size > _LONGEST_TASK)
            and self.size * in_requests <= _CONTEXT
            and self.deltas in _DELTAS
            and self.reader in ("", BEHIND, FAR_BEHIND, *([LEAVES] if self.transport == "rpc" else []))
            and ((names == ["answer"] and self.size >= _LONG) or not (self.reader or self.deltas > 1))
        )


def parse(value: Any) -> Example | None:
    """The example that a JSON value stands for, if it is a sound one."""
    types = {each.name: each.type.partition("[")[0] for each in fields(Example) if isinstance(each.type, str)}
    if not isinstance(value, dict) or not {"transport", "carriers", "size"} <= value.keys():
        return None
    if any(type(each).__name__ != types.get(key) for key, each in value.items()):
        return None
    example = Example(**value)
    return example if example.is_sound() else None


def _sweeps(transport: str, shifts: range) -> Iterator[dict[str, Any]]:
    for width, shift in itertools.product(_ALPHABETS, shifts):
        # On stream-json a carrier that ends the run costs a process, and how wide a cut character is matters little.
        every = transport == "rpc" or width == 4 or shift > 1
        carriers = [name for name in CARRIERS[transport] if every or name not in _ENDINGS]
        yield {
            "carriers": carriers,
            "size": _SWEEP,
            "width": width,
            "shift": shift,
            "parted": (1, width - 1)[shift % 2],
        }


def _first(transport: str) -> Iterator[dict[str, Any]]:
    """Past the sweep, a shift of 1 serves alone: it puts every even offset inside a character."""
    yield from _sweeps(transport, range(2))
    yield {"carriers": ["result", "steer", "prompt"], "size": 400, "parted": 2, "line_bytes": _PIPE}
    for carriers in (
        ["result", "steer", "prompt", "arguments", "details", "answer"],
        ["error result", "result in parts", "remark", "reasoning", "refused line"],
    ):
        yield {"carriers": carriers, "size": _PIPE, "shift": 1}
    for carriers in (["result", "details"], ["steer"], ["arguments"], ["error body"]):
        yield {"carriers": carriers, "size": _LONG, "shift": 1}
    yield {"carriers": ["prompt" if transport == "rpc" else "JSON result"], "size": _LONG, "shift": 1}
    yield {"carriers": ["answer"], "size": _LONG, "shift": 1, "reader": LEAVES if transport == "rpc" else ""}
    yield {"carriers": ["answer"], "size": _LONG, "width": 3, "deltas": _MOST_DELTAS, "reader": BEHIND}


def _rest(transport: str) -> Iterator[dict[str, Any]]:
    yield from _sweeps(transport, range(2, 4))
    for reader, deltas in itertools.product((BEHIND, LEAVES), _DELTAS):
        yield {"carriers": ["answer"], "size": _LONGEST, "deltas": deltas, "reader": reader}
    yield {"carriers": ["answer"], "size": _LONG, "deltas": 30, "reader": FAR_BEHIND}
    for line_bytes in _LINES:
        yield {"carriers": ["result", "steer", "prompt"], "size": 400, "line_bytes": line_bytes}
    sizes = [(_PIPE - 400, 2, 1), (_PIPE, 3, 0), (_PIPE, 4, 0), (_LONGEST_TASK, 4, 1), (_CONTEXT, 4, 1)]
    for (size, width, shift), carrier in itertools.product([*sizes, (_LONGEST, 4, 1)], CARRIERS[transport]):
        yield {"carriers": [carrier], "size": size, "width": width, "shift": shift}


def examples(transport: str) -> Iterator[dict[str, Any]]:
    """All of them for one transport."""
    values = ({"transport": transport, **each} for each in itertools.chain(_first(transport), _rest(transport)))
    return filter(parse, values)
