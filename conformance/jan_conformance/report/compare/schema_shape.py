"""A JSON Schema reduced to what a client can notice. The input is a binary's, so any JSON at all must do."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from jan_conformance.spec.schemas import referent

ANY = "any"


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


class Shape:
    """The alternatives that some schemas allow, with references and unions unfolded.

    Renaming a definition, inlining it or reordering a union therefore changes nothing.
    """

    def __init__(self, schemas: Iterable[Any], document: Any) -> None:
        self._document = document
        self._leaves: list[dict[str, Any]] = []
        self._wrappers: list[dict[str, Any]] = []
        self._open = False
        pending, seen = list(schemas)[::-1], set()
        while pending:
            node = pending.pop()
            if not isinstance(node, dict):
                self._open |= node is not False
            elif id(node) not in seen:
                seen.add(id(node))
                branches = self._branches(node)
                (self._wrappers if branches else self._leaves).append(node)
                pending += branches[::-1]

    @classmethod
    def root(cls, document: Any) -> Shape:
        return cls([document], document)

    def _branches(self, node: dict[str, Any]) -> list[Any]:
        branches = [branch for key in ("oneOf", "anyOf", "allOf") for branch in _sequence(node.get(key))]
        if "$ref" in node:
            branches.append(referent(node, self._document))
        return branches

    @property
    def identity(self) -> tuple[int, ...]:
        """The same for two routes to the same definitions, which is how a walk notices recursion."""
        return tuple(map(id, self._leaves))

    @cached_property
    def types(self) -> frozenset[str]:
        names = {name for leaf in self._leaves for name in _types(leaf)}
        return frozenset({ANY} if self._open or ANY in names else names or {"nothing"})

    @cached_property
    def values(self) -> frozenset[str] | None:
        """The only values allowed besides null, as JSON; None where there is no such list."""
        lists = [_listed(leaf) for leaf in self._leaves if leaf.get("type") != "null"]
        if self._open or not lists or not all(lists):
            return None
        return frozenset(json.dumps(value) for values in lists for value in values if value is not None)

    @cached_property
    def _objects(self) -> list[dict[str, Any]]:
        """A union may hold fields that all its branches share."""
        return [node for node in (*self._wrappers, *self._leaves) if "properties" in node or "object" in _types(node)]

    @cached_property
    def field_names(self) -> dict[str, None]:
        return dict.fromkeys(name for node in self._objects for name in (*_properties(node), *_required(node)))

    @cached_property
    def required(self) -> set[str]:
        """The fields that every alternative needs."""
        needs = [set(_required(leaf)) for leaf in self._leaves if "object" in _types(leaf)]
        shared = {name for node in self._wrappers for name in _required(node)}
        return shared | (set.intersection(*needs) if needs else set())

    @property
    def closed(self) -> bool:
        return bool(self._objects) and all(node.get("additionalProperties") is False for node in self._objects)

    def field(self, name: str) -> Shape:
        schemas = [_properties(node)[name] for node in self._objects if name in _properties(node)]
        return Shape(schemas or [True], self._document)

    @property
    def items(self) -> Shape:
        return Shape((leaf.get("items", True) for leaf in self._leaves if "array" in _types(leaf)), self._document)

    @cached_property
    def variants(self) -> dict[str, Shape]:
        """The alternatives that a `type` field tells apart, by its value."""
        tagged: dict[str, list[dict[str, Any]]] = {}
        for leaf in self._leaves:
            tags = Shape([_properties(leaf).get("type")], self._document).values
            for tag in sorted(tags or ()):
                tagged.setdefault(str(json.loads(tag)), []).append(leaf)
        return {tag: Shape(leaves, self._document) for tag, leaves in tagged.items()}

    def keyword(self, name: str) -> Any:
        """The keyword's value where it has just one; in a union of several, none of them binds."""
        found = [node[name] for node in (*self._wrappers, *self._leaves) if name in node]
        return found[0] if found and all(value == found[0] for value in found) else None


def _types(leaf: dict[str, Any]) -> list[str]:
    declared = leaf.get("type")
    names = [name for name in (declared if isinstance(declared, list) else [declared]) if isinstance(name, str)]
    return names or ["object" if "properties" in leaf else ANY]


def _listed(leaf: dict[str, Any]) -> list[Any]:
    return [leaf["const"]] if "const" in leaf else _sequence(leaf.get("enum"))


def _properties(node: dict[str, Any]) -> dict[str, Any]:
    return mapping(node.get("properties"))


def _required(node: dict[str, Any]) -> list[str]:
    return [name for name in _sequence(node.get("required")) if isinstance(name, str)]
