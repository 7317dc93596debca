"""Strings, numbers, JSON values and JSON Schemas: odd ones, but only such as Jan's parser keeps intact.

Hypothesis spends about 60 µs on each choice, and a schema takes dozens. So each value here is built by a plain function
from one choice, a seed. Nothing is lost by that, since examples are shrunk as JSON and not by their choices.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any

from hypothesis import strategies as st

from jan_conformance.generate.values import JSON_TYPES, replaced, type_of

Draw = st.DrawFn

# Hypothesis's bytes are close to uniform, where its integers favour the small.
RANDOMS = st.binary(min_size=8, max_size=8).map(Random)


def seeded(build: Callable[[Random], Any]) -> st.SearchStrategy[Any]:
    return RANDOMS.map(build)


def joined(random: Random, pieces: Sequence[str], least: int, most: int) -> str:
    return "".join(random.choices(pieces, k=random.randint(least, most)))


_PIECES = (
    *("a", "b", "Z", "7", "word", "two words", " ", " ", "\t", "\n", "\r\n", "\x00", "\x01", "\x08", "\x1b[0m", "\x7f"),
    *('"', "'", "\\", "\\n", "\\u0041", "/", "~1", "{}", "[", "]", ",", ":", "%s", "{0}", "$x", "<b>", "&amp;", "#"),
    *("\x85", "\xa0", "\u2028", "\u2029", "\u200b", "\u202e", "\ufeff", "\ufffd", "\uffff", "\U0010ffff"),
    *("é", "e\u0301", "ß", "İ", "ﬁ", "Ａ", "名前", "שלום", "😀", "👩\u200d🔬"),
)
_LOOK_ALIKES = ("", "null", "true", "0", "-1", "1e3", "007", "NaN", "[]", "{}", '{"a": 1}', '"a"', "2024-02-29")
_ENDS = ("", " ", "\n", "\t", "\r\n", "\xa0", "\ufeff", "\x00", '"')
_KEYWORDS = ("type", "name", "properties", "required", "description", "strict", "__proto__", "a.b", "A")
_POWERS = [sign * 2**bits + step for bits in (8, 16, 31, 32, 53, 63, 64) for sign in (1, -1) for step in (-1, 0, 1)]
_LARGE = [number for number in _POWERS if -(2**63) <= number < 2**64]
_FRACTIONS = (0.5, -0.0, 1.0, 0.1, 1e-7, 1e21, -1.5e-9, 3.14159265358979)


def text(random: Random) -> str:
    match random.randrange(4):
        case 0:
            return joined(random, _PIECES, 1, 3)
        case 1:
            return joined(random, _PIECES, 4, 16)
        case 2:
            return random.choice(_ENDS) + joined(random, _PIECES, 0, 2) + random.choice(_ENDS)
    return random.choice(_LOOK_ALIKES)


def key(random: Random) -> str:
    return random.choice((joined(random, "abcdef", 1, 2), random.choice(_KEYWORDS), text(random)))


def integer(random: Random) -> int:
    return random.choice((random.randint(-3, 9), random.choice(_LARGE)))


def fraction(random: Random) -> float:
    return random.choice(
        (random.choice(_FRACTIONS), float(f"{random.randint(-99999, 99999)}e{random.randint(-12, 9)}"))
    )


def of_type(random: Random, name: str, depth: int = 2) -> Any:
    """A value of one JSON type, with containers nested at most `depth` deep."""
    match name:
        case "boolean":
            return random.random() < 0.5
        case "number":
            return random.choice((integer, fraction))(random)
        case "string":
            return text(random)
        case "array":
            return [anything(random, depth - 1) for _ in range(random.randint(0, 3))]
        case "object":
            return {key(random): anything(random, depth - 1) for _ in range(random.randint(0, 3))}
    return None


def anything(random: Random, depth: int = 2) -> Any:
    return of_type(random, random.choice(("string", *(JSON_TYPES if depth else JSON_TYPES[:4]))), depth)


TEXT, KEYS, INTEGERS, FRACTIONS, ANYTHING = map(seeded, (text, key, integer, fraction, anything))
OF_TYPE = {name: seeded(functools.partial(of_type, name=name)) for name in JSON_TYPES}

_MATCHES = {"^[a-z]+$": ("a", "word"), "[0-9]{2}": ("42", "no 007."), "^(on|off)": ("on", "offer"), "é": ("é", "café")}
_ANNOTATIONS: tuple[dict[str, Any], ...] = (
    {"format": "x-pose"},
    {"deprecated": False},
    {"examples": []},
    {"$defs": {"unused": {}}},
)
_DEPTH = 2
_LEAVES = ("string", "string", "integer", "number", "boolean", "enum", "nullable", "anything")
_BRANCHES = (*_LEAVES, "array", "array", "array", "object", "anyOf")


def _annotation(random: Random) -> Mapping[str, Any]:
    match random.randrange(4):
        case 0:
            return {random.choice(("description", "title", "$comment")): text(random)}
        case 1:
            return {random.choice(("default", "x-hint")): anything(random)}
        case 2:
            return random.choice(_ANNOTATIONS)
    return {}


def _some(random: Random, **keywords: Any) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if random.random() < 0.5}


def _limits(random: Random, shape: str, depth: int) -> dict[str, Any]:
    if shape in ("integer", "number"):
        low, high = sorted(_number_of(random, shape) for _ in range(2))
        if low + 1 < high and random.random() < 0.5:
            return _some(random, exclusiveMinimum=low, exclusiveMaximum=high)
        return _some(random, minimum=low, maximum=high)
    if shape == "boolean":
        return {}
    low = random.randint(0, 3)
    high = low + random.randint(0, 3)
    if shape == "array":
        return {"items": _schema(random, depth - 1), **_some(random, minItems=low, maxItems=high)}
    return {"pattern": random.choice(list(_MATCHES))} if low == 3 else _some(random, minLength=low, maxLength=high)


def _schema(random: Random, depth: int) -> Any:
    shape = random.choice(_BRANCHES if depth else _LEAVES)
    if shape == "object":
        return object_schema(random, depth - 1)
    if shape == "anything":
        return random.choice(({}, True))
    if shape == "enum":
        options = [anything(random, 1) for _ in range(random.randint(1, 3))]
        return {"enum": options} if options[1:] else {"const": options[0]}
    if shape == "anyOf":
        return {"anyOf": [_schema(random, depth - 1), {"type": "null"}]}
    if shape == "nullable":
        return {"type": ["string", "null"], **_annotation(random)}
    return {"type": shape, **_limits(random, shape, depth), **_annotation(random)}


def object_schema(random: Random, depth: int = _DEPTH) -> dict[str, Any]:
    """A well-formed JSON Schema for an object."""
    count = random.randint(1, 4) if depth == _DEPTH else random.randint(0, 3)
    properties = {key(random): _schema(random, depth) for _ in range(count)}
    others = random.choice((False, True, {"type": "string"}))
    optional = _some(random, required=list(properties)[: random.randint(0, 3)], additionalProperties=others)
    return {"type": "object", "properties": properties, **optional, **_annotation(random)}


def _number_of(random: Random, shape: str) -> Any:
    return integer(random) if shape == "integer" else of_type(random, "number")


def _number(random: Random, schema: dict[str, Any]) -> Any:
    """On a bound, just inside it, or anywhere between."""
    low = schema.get("minimum", schema.get("exclusiveMinimum", -(2**70)) // 1 + 1)
    high = schema.get("maximum", -(-schema.get("exclusiveMaximum", 2**70) // 1) - 1)
    free = min(max(_number_of(random, schema["type"]), low), high)
    return random.choice([free, *(bound for bound in (low, high) if abs(bound) < 2**69)])


def _string(random: Random, schema: dict[str, Any]) -> str:
    if "pattern" in schema:
        return random.choice(_MATCHES[schema["pattern"]])
    return text(random).ljust(schema.get("minLength", 0), "😀")[: schema.get("maxLength")]


def _object(random: Random, schema: dict[str, Any]) -> dict[str, Any]:
    rules, required = schema["properties"], schema.get("required", ())
    value = {name: instance(random, rule) for name, rule in rules.items() if name in required or random.randrange(4)}
    if (others := schema.get("additionalProperties", True)) and (name := key(random)) not in rules:
        value[name] = instance(random, others)
    return value


def instance(random: Random, schema: Any) -> Any:
    """A value that fits a schema made here."""
    match schema:
        case {"const": value}:
            return value
        case {"enum": options}:
            return random.choice(options)
        case {"anyOf": choices}:
            return instance(random, random.choice(choices))
        case {"type": "object"}:
            return _object(random, schema)
        case {"type": "array", "items": items}:
            size = random.randint(schema.get("minItems", 0), schema.get("maxItems", 4))
            return [instance(random, items) for _ in range(size)]
        case {"type": "string"}:
            return _string(random, schema)
        case {"type": "integer" | "number"}:
            return _number(random, schema)
        case {"type": str(name)}:
            return of_type(random, name)
        case {"type": names}:
            return of_type(random, random.choice(names))
    return anything(random)


def mutated(random: Random, value: Any) -> Any:
    """`value` with one small change somewhere inside, of the kind that crosses a schema's limit."""
    if isinstance(value, dict | list) and value and random.randrange(4):
        place: Any = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        return replaced(value, (place,), mutated(random, value[place]))
    nearby: list[Any] = [anything(random, 0)]
    if isinstance(value, dict):
        nearby = [dict(list(value.items())[1:]), {**value, "extra": 0}]
    elif isinstance(value, list | str):
        nearby += [value[1:], value * 2]
    elif type_of(value) == "number":
        nearby += [value - 1, value + 1, value + 0.5]
    return random.choice(nearby)
