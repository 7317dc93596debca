"""Strings, numbers, JSON values and JSON Schemas: odd ones, but only such as Jan's parser keeps intact."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from hypothesis import strategies as st

from jan_conformance.generate.values import type_of

Draw = st.DrawFn


def joined(pieces: Sequence[str], least: int, most: int) -> st.SearchStrategy[str]:
    """Pieces in any order. Drawn as bytes, which costs one choice and not two for each piece."""
    return st.binary(min_size=least, max_size=most).map(lambda picks: "".join(pieces[n % len(pieces)] for n in picks))


def either(*choices: st.SearchStrategy[Any]) -> st.SearchStrategy[Any]:
    """Like `one_of`, but a `one_of` around it counts it as one choice and not as each of its own."""
    return st.tuples(st.one_of(choices)).map(operator.itemgetter(0))


_PIECES = (
    *("a", "b", "Z", "7", "word", "two words", " ", " ", "\t", "\n", "\r\n", "\x00", "\x01", "\x08", "\x1b[0m", "\x7f"),
    *('"', "'", "\\", "\\n", "\\u0041", "/", "~1", "{}", "[", "]", ",", ":", "%s", "{0}", "$x", "<b>", "&amp;", "#"),
    *("\x85", "\xa0", "\u2028", "\u2029", "\u200b", "\u202e", "\ufeff", "\ufffd", "\uffff", "\U0010ffff"),
    *("é", "e\u0301", "ß", "İ", "ﬁ", "Ａ", "名前", "שלום", "😀", "👩\u200d🔬"),
)
_LOOK_ALIKES = ("", "null", "true", "0", "-1", "1e3", "007", "NaN", "[]", "{}", '{"a": 1}', '"a"', "2024-02-29")
_EDGE = st.sampled_from(("", " ", "\n", "\t", "\r\n", "\xa0", "\ufeff", "\x00", '"'))
TEXT = either(
    joined(_PIECES, 1, 3),
    joined(_PIECES, 4, 16),
    st.builds("{}{}{}".format, _EDGE, joined(_PIECES, 0, 2), _EDGE),
    st.sampled_from(_LOOK_ALIKES),
)
KEYS = st.one_of(
    joined("abcdef", 1, 2),
    st.sampled_from(("type", "name", "properties", "required", "description", "strict", "__proto__", "a.b", "A")),
    TEXT,
)

_EDGES = [sign * 2**bits + step for bits in (8, 16, 31, 32, 53, 63, 64) for sign in (1, -1) for step in (-1, 0, 1)]
INTEGERS = either(st.integers(-3, 9), st.sampled_from([edge for edge in _EDGES if -(2**63) <= edge < 2**64]))
FRACTIONS = either(
    st.sampled_from((0.5, -0.0, 1.0, 0.1, 1e-7, 1e21, -1.5e-9, 3.14159265358979)),
    st.builds(lambda digits, power: float(f"{digits}e{power}"), st.integers(-99999, 99999), st.integers(-12, 9)),
)
NUMBERS = st.one_of(INTEGERS, FRACTIONS)

_SCALARS = either(st.none(), st.booleans(), NUMBERS, TEXT, TEXT)
_SHALLOW = st.one_of(_SCALARS, st.lists(_SCALARS, max_size=3), st.dictionaries(KEYS, _SCALARS, max_size=2))
ARRAYS = st.lists(_SHALLOW, max_size=3)
OBJECTS = st.dictionaries(KEYS, _SHALLOW, max_size=3)
OF_TYPE: dict[str, st.SearchStrategy[Any]] = {
    "null": st.none(),
    "boolean": st.booleans(),
    "number": NUMBERS,
    "string": TEXT,
    "array": ARRAYS,
    "object": OBJECTS,
}
ANYTHING = st.one_of(*OF_TYPE.values())

_MATCHES = {"^[a-z]+$": ("a", "word"), "[0-9]{2}": ("42", "no 007."), "^(on|off)": ("on", "offer"), "é": ("é", "café")}
_NOTES = st.one_of(
    st.just({}),
    st.dictionaries(st.sampled_from(("description", "title", "$comment")), TEXT, min_size=1, max_size=1),
    st.dictionaries(st.sampled_from(("default", "x-hint")), ANYTHING, min_size=1, max_size=1),
    st.sampled_from(({"format": "x-pose"}, {"deprecated": False}, {"examples": []}, {"$defs": {"unused": {}}})),
)
_SIZES = st.integers(0, 3)
_DEPTH = 2
_SHAPES = ("string", "string", "integer", "number", "boolean", "enum", "nullable", "anything")
_LEAF, _BRANCH = st.sampled_from(_SHAPES), st.sampled_from((*_SHAPES, "array", "array", "array", "object", "anyOf"))


def _some(draw: Draw, **keywords: Any) -> dict[str, Any]:
    mask = draw(st.integers(0, 2 ** len(keywords) - 1))
    return {key: value for bit, (key, value) in enumerate(keywords.items()) if mask >> bit & 1}


def _limits(draw: Draw, shape: str, depth: int) -> dict[str, Any]:
    if shape in ("integer", "number"):
        low, high = sorted(draw(INTEGERS if shape == "integer" else NUMBERS) for _ in range(2))
        if low + 1 < high and draw(st.booleans()):
            return _some(draw, exclusiveMinimum=low, exclusiveMaximum=high)
        return _some(draw, minimum=low, maximum=high)
    if shape == "boolean":
        return {}
    low = draw(_SIZES)
    if shape == "array":
        return {"items": _schema(draw, depth - 1), **_some(draw, minItems=low, maxItems=low + draw(_SIZES))}
    if low == 3:
        return {"pattern": draw(st.sampled_from(list(_MATCHES)))}
    return _some(draw, minLength=low, maxLength=low + draw(_SIZES))


def _schema(draw: Draw, depth: int) -> Any:
    shape = draw(_BRANCH if depth else _LEAF)
    if shape == "object":
        return object_schema(draw, depth - 1)
    if shape == "anything":
        return draw(st.sampled_from(({}, True)))
    if shape == "enum":
        options = draw(st.lists(_SHALLOW, min_size=1, max_size=3))
        return {"enum": options} if options[1:] else {"const": options[0]}
    if shape == "anyOf":
        return {"anyOf": [_schema(draw, depth - 1), {"type": "null"}]}
    if shape == "nullable":
        return {"type": ["string", "null"], **draw(_NOTES)}
    return {"type": shape, **_limits(draw, shape, depth), **draw(_NOTES)}


def object_schema(draw: Draw, depth: int = _DEPTH) -> dict[str, Any]:
    """A well-formed JSON Schema for an object."""
    properties = {draw(KEYS): _schema(draw, depth) for _ in range(draw(_SIZES) + (depth == _DEPTH))}
    others = draw(st.sampled_from((False, True, {"type": "string"})))
    optional = _some(draw, required=list(properties)[: draw(_SIZES)], additionalProperties=others)
    return {"type": "object", "properties": properties, **optional, **draw(_NOTES)}


def _number(draw: Draw, schema: dict[str, Any]) -> Any:
    """On a bound, just inside it, or anywhere between."""
    low = schema.get("minimum", schema.get("exclusiveMinimum", -(2**70)) // 1 + 1)
    high = schema.get("maximum", -(-schema.get("exclusiveMaximum", 2**70) // 1) - 1)
    free = min(max(draw(INTEGERS if schema["type"] == "integer" else NUMBERS), low), high)
    return draw(st.sampled_from([free, *(bound for bound in (low, high) if abs(bound) < 2**69)]))


def _string(draw: Draw, schema: dict[str, Any]) -> str:
    if "pattern" in schema:
        return draw(st.sampled_from(_MATCHES[schema["pattern"]]))
    text: str = draw(TEXT)
    return text.ljust(schema.get("minLength", 0), "😀")[: schema.get("maxLength")]


def _object(draw: Draw, schema: dict[str, Any]) -> dict[str, Any]:
    properties, required = schema["properties"], schema.get("required", ())
    value = {key: instance(draw, rule) for key, rule in properties.items() if key in required or draw(_SIZES)}
    if (others := schema.get("additionalProperties", True)) and (key := draw(KEYS)) not in properties:
        value[key] = instance(draw, others)
    return value


def instance(draw: Draw, schema: Any) -> Any:
    """A value that fits a schema made here."""
    match schema:
        case {"const": value}:
            return value
        case {"enum": options}:
            return draw(st.sampled_from(options))
        case {"anyOf": choices}:
            return instance(draw, draw(st.sampled_from(choices)))
        case {"type": "object"}:
            return _object(draw, schema)
        case {"type": "array", "items": items}:
            size = draw(st.integers(schema.get("minItems", 0), schema.get("maxItems", 4)))
            return [instance(draw, items) for _ in range(size)]
        case {"type": "string"}:
            return _string(draw, schema)
        case {"type": "integer" | "number"}:
            return _number(draw, schema)
        case {"type": str(name) | [name, *_]}:
            return draw(OF_TYPE[name] if name == schema["type"] else OF_TYPE[name] | st.none())
    return draw(ANYTHING)


def mutated(draw: Draw, value: Any) -> Any:
    """`value` with one small change somewhere inside, of the kind that crosses a schema's limit."""
    if isinstance(value, dict | list) and value and draw(_SIZES):
        key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        copy = value.copy()
        copy[key] = mutated(draw, value[key])
        return copy
    nearby: list[Any] = [draw(_SCALARS)]
    if isinstance(value, dict):
        nearby = [dict(list(value.items())[1:]), {**value, "extra": 0}]
    elif isinstance(value, list | str):
        nearby += [value[1:], value * 2]
    elif type_of(value) == "number":
        nearby += [value - 1, value + 1, value + 0.5]
    return draw(st.sampled_from(nearby))
