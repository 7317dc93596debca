"""Values for an inlined schema.

hypothesis-jsonschema rebuilds its strategies for each key that it draws, and adds keys that no model would. So plain
objects, arrays and unions are put together here, and it gets the rest.
"""

from __future__ import annotations

from typing import Any

from hypothesis import strategies as st

from jan_conformance.generate.draw import isolated
from jan_conformance.generate.strategies import ANYTHING, KEYS
from jan_conformance.protocol.values import Json

with isolated():  # The import writes a file.
    from hypothesis_jsonschema import from_schema

_OBJECT = {"type", "properties", "required", "additionalProperties"}
_ARRAY = {"type", "items", "minItems", "maxItems"}
_SCALARS = ("string", "integer", "number", "boolean", "null")
_EXTRA_ITEMS = 3


class Values:
    """With `every_property`, an object lacks no property that a value can fit."""

    def __init__(self, schema: Any, *, every_property: bool) -> None:
        self._every_property = every_property
        self.needs_unicode_tables = False
        """The library may come to draw any text, for which Hypothesis first spends seconds on a table."""
        self.strategy = self._of({"type": "object", **schema} if isinstance(schema, dict) else schema)

    def _of(self, node: Any) -> st.SearchStrategy[Any]:
        match node:
            case False:
                return st.nothing()
            case {"anyOf": choices, **others} if not others:
                return st.one_of(*map(self._of, choices))
            case {"type": "object"} if node.keys() <= _OBJECT:
                return self._object(node)
            case {"type": "array"} if node.keys() <= _ARRAY and not isinstance(node.get("items"), list):
                return self._array(node)
        if node is True or not node:
            return ANYTHING
        listed = "enum" in node or "const" in node
        self.needs_unicode_tables |= not listed and (node.get("type") not in _SCALARS or "format" in node)
        return st.deferred(lambda: from_schema(node, codec=None))

    def _object(self, node: Json) -> st.SearchStrategy[Any]:
        required, others = node.get("required", ()), node.get("additionalProperties", True)
        rules = dict.fromkeys(required, others) | node.get("properties", {})
        if not rules and "properties" not in node:
            return st.just({}) if others is False else st.dictionaries(KEYS, self._of(others), max_size=_EXTRA_ITEMS)
        values = {name: self._of(rule) for name, rule in rules.items()}
        present = [name for name in rules if name in required or (self._every_property and rules[name] is not False)]
        return st.fixed_dictionaries({name: values.pop(name) for name in present}, optional=values)

    def _array(self, node: Json) -> st.SearchStrategy[Any]:
        least, items = int(node.get("minItems", 0)), node.get("items", True)
        most = min(int(node.get("maxItems", least + _EXTRA_ITEMS)), least + _EXTRA_ITEMS)
        if items is False or most < least:
            return st.nothing() if least else st.just([])
        return st.lists(self._of(items), min_size=least, max_size=most)
