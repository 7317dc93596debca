"""JSON and text as a Rust program sees them, which is stricter than Python in several ways."""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    Json: TypeAlias = Any
    Object: TypeAlias = dict[str, Any]

MAX_DEPTH = 127
# The Unicode White_Space property. Python's `isspace` adds U+001C to U+001F.
WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def trim(text: str) -> str:
    return text.strip(WHITE_SPACE)


def parse_float(text: str) -> float:
    """Scales the digits by a power of ten, as serde_json does. The result can be off in its last digit."""
    mantissa, _, exponent = text.lower().partition("e")
    whole, _, fraction = mantissa.partition(".")
    power = int(exponent or 0) - len(fraction)
    if len(whole + fraction) > 20 or abs(power) > 308:
        value = float(text)
    else:
        digits, scale = float(whole + fraction), float(f"1e{abs(power)}")
        value = digits * scale if power >= 0 else digits / scale
    if abs(value) == float("inf"):
        raise ValueError("number out of range")
    return value


def parse_int(text: str) -> int | float:
    if len(text) <= 20 and text != "-0" and -(2**63) <= (value := int(text)) < 2**64:
        return value
    return parse_float(text)


def _refuse(value: object) -> None:
    raise ValueError(f"{value} is not JSON")


class _Grammar:
    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_float = staticmethod(parse_float)
    parse_int = staticmethod(parse_int)
    parse_constant = staticmethod(_refuse)


_grammar: Any = _Grammar
_scan = _json.make_scanner(_grammar)
_encode = _json.make_encoder(None, _refuse, _json.encode_basestring, None, ":", ",", True, False, False)


def _depth(value: Json) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return depth


def loads(source: str | bytes) -> Json:
    """Parses one JSON value, or raises ValueError."""
    text = (source if isinstance(source, str) else source.decode()).strip(" \t\r\n")
    try:
        value, end = _scan(text, 0)
    # The scanner raises SystemError for a syntax error when the `json` package is not loaded.
    except (StopIteration, SystemError, RecursionError):
        raise ValueError("malformed value") from None
    if end != len(text):
        raise ValueError("trailing characters")
    if text.count("[") + text.count("{") > MAX_DEPTH and _depth(value) > MAX_DEPTH:
        raise ValueError("recursion limit exceeded")
    if "\\ud" in text or "\\uD" in text:
        dumps(value).encode()  # Fails on a lone surrogate.
    return value


def loads_object(text: str) -> Object | None:
    try:
        value = loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def dumps(value: Json) -> str:
    """The canonical form: sorted keys, no spaces, non-ASCII text left raw."""
    return "".join(_encode(value, 0))


def encode(value: Json) -> bytes:
    return dumps(value).encode(errors="replace")


def pretty(value: Json) -> str:
    import json

    return json.dumps(value, indent=2)


def present(**fields: Json) -> Object:
    """The fields that have a value."""
    return {key: value for key, value in fields.items() if value is not None}
