"""Params with one thing wrong, at every place that a method's schema describes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from hypothesis import strategies as st

from jan_conformance.generate.params.oracle import SAMPLES
from jan_conformance.generate.strategies import FRACTIONS, INTEGERS, KEYS, OF_TYPE, TEXT, Draw
from jan_conformance.generate.values import ABSENT, JsonPath, portable, replaced
from jan_conformance.spec.schemas import Schema, dig, referent

_MAX_DEPTH = 3
_OTHER_VALUES = (
    *map(st.just, (ABSENT, None, False, True, -1)),
    *(INTEGERS, FRACTIONS, TEXT, OF_TYPE["array"], OF_TYPE["object"]),
)
_UNKNOWN_KEYS = st.one_of(KEYS, st.sampled_from(("_meta", "id", "session_id", "SessionId", "turnId", *SAMPLES)))


def _properties(node: Any, root: Any) -> dict[str, Any]:
    found = dig(referent(node, root) or node, "properties")
    return found if isinstance(found, dict) else {}


def _sample(draw: Draw, key: str, root: Any) -> Any:
    """A value that fits a param. One that this suite has not heard of gets it from its schema."""
    rule = root["properties"][key]
    if key in SAMPLES and Schema(rule, root).problem(SAMPLES[key]) is None:
        return SAMPLES[key]
    from hypothesis_jsonschema import from_schema  # Slow to import, and of no use to a release that is known.

    # With a codec, Hypothesis spends seconds on listing its characters, which is more than a schema is allowed.
    return draw(from_schema({"allOf": [rule], "$defs": root.get("$defs", {})}, codec=None).filter(portable))


def _places(value: Any, node: Any, root: Any, path: JsonPath) -> Iterator[tuple[JsonPath, Any]]:
    """`value` and what its schema describes inside it. Tool declarations are a property of their own."""
    yield path, value
    if len(path) < _MAX_DEPTH and isinstance(value, dict):
        for key, rule in _properties(node, root).items():
            yield from _places(value.get(key), rule, root, (*path, key))
    elif len(path) < _MAX_DEPTH and isinstance(value, list) and value and path != ("tools",):
        yield from _places(value[-1], dig(referent(node, root) or node, "items"), root, (*path, len(value) - 1))


def params_of(schema: Any) -> list[str | None]:
    """The params that can be given a flaw, and None for the object that holds them."""
    return [None, *_properties(schema, schema)]


@st.composite
def flawed_params(draw: Draw, schema: Any, param: str | None) -> list[Any]:
    """Every way to break one param. Some fit the schema after all; the oracle sorts those out."""
    required, properties = dig(schema, "required") or (), _properties(schema, schema)
    wanted = [key for key in properties if key in (param, *required) or (key in SAMPLES and draw(st.booleans()))]
    valid = {key: _sample(draw, key, schema) for key in wanted}
    places = [((), valid)] if param is None else _places(valid[param], properties[param], schema, (param,))
    flawed = []
    for path, value in places:
        others = (draw(other) for other in _OTHER_VALUES)
        flawed += [replaced(valid, path, other) for other in others if path or other is not ABSENT]
        if isinstance(value, dict):
            flawed += [
                replaced(valid, (*path, draw(_UNKNOWN_KEYS)), draw(other))
                for other in (st.none(), TEXT, OF_TYPE["object"])
            ]
    return flawed
