"""JSON values as Jan's parser sees them."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from jan_conformance.monitor.base import brief
from jan_conformance.spec.nesting import levels

JSON_TYPES = ("null", "boolean", "number", "string", "array", "object")
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
_MAX_DEPTH = 32
_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode

JsonPath = tuple[str | int, ...]
ABSENT = object()


def type_of(value: Any) -> str:
    return next((name for kind, name in _TYPES.items() if isinstance(value, kind)), "null")


def leaves(value: Any) -> Iterator[tuple[Any, int]]:
    """Every key and every value that is no container, with its depth."""
    for depth, level in enumerate(levels(value)):
        yield from ((each, depth) for each in level if not isinstance(each, dict | list))


def replaced(whole: Any, path: JsonPath, value: Any) -> Any:
    """A copy of `whole` with `value` at `path`, or with nothing there if that is `ABSENT`."""
    if not path:
        return value
    copy = whole.copy()
    copy[path[0]] = replaced(whole[path[0]], path[1:], value) if path[1:] else value
    if copy[path[0]] is ABSENT:
        del copy[path[0]]
    return copy


def renamed(value: Any, old: str, new: str) -> Any:
    """`value` with every string and key that equals `old` replaced."""
    if isinstance(value, dict):
        return {renamed(key, old, new): renamed(child, old, new) for key, child in value.items()}
    if isinstance(value, list):
        return [renamed(child, old, new) for child in value]
    return new if value == old else value


def _survives(leaf: Any) -> bool:
    if isinstance(leaf, str):
        # Jan defuses the tag that marks its own notes.
        return (leaf.isascii() and "<" not in leaf) or not ("SYSTEM>" in leaf.upper() or has_surrogate(leaf))
    if isinstance(leaf, float):
        # The parser multiplies the digits by a power of ten, which is exact only while a double holds both.
        _, digits, exponent = Decimal(repr(leaf)).as_tuple()
        return len(digits) <= 15 and isinstance(exponent, int) and abs(exponent) <= 22
    return not isinstance(leaf, int) or -(2**63) <= leaf < 2**64


def has_surrogate(text: str) -> bool:
    return any("\ud800" <= each <= "\udfff" for each in text)


def portable(value: Any) -> bool:
    """Whether a correct Jan can be expected to give this value back unchanged."""
    return all(depth <= _MAX_DEPTH and _survives(leaf) for leaf, depth in leaves(value))


def difference(got: Any, expected: Any) -> tuple[str, str] | None:
    """What each side has where they first differ. 1 equals 1.0, but not `true`; key order is free."""
    # Nearly always they are equal, and the encoder finds that out 20 times sooner.
    return None if _canonical(got) == _canonical(expected) else _difference(got, expected, "")


def _nearly(got: float, expected: float) -> bool:
    """Jan's parser may change the last digits of a number that it cannot hold exactly."""
    return max(abs(got), abs(expected)) <= sys.float_info.max and math.isclose(got, expected, rel_tol=1e-14)


def _difference(got: Any, expected: Any, where: str) -> tuple[str, str] | None:
    if isinstance(got, dict) and isinstance(expected, dict) and got.keys() == expected.keys():
        pairs = [(got[key], expected[key], f"{where}/{key}") for key in expected]
    elif isinstance(got, list) and isinstance(expected, list) and len(got) == len(expected):
        pairs = [(*pair, f"{where}/{index}") for index, pair in enumerate(zip(got, expected, strict=True))]
    elif (got == expected and type_of(got) == type_of(expected)) or (
        type_of(got) == type_of(expected) == "number" and not _survives(expected) and _nearly(got, expected)
    ):
        return None
    else:
        at = f" at {where}" if where else ""
        return brief(got, 400) + at, brief(expected, 400) + at
    return next(filter(None, (_difference(*pair) for pair in pairs)), None)
