"""Two readings of a tool's schema: one to generate values from, and the one that Jan checks a call against."""

from __future__ import annotations

import re
from typing import Any

from jan_conformance.generate.round_trips.oracle import CHECKED
from jan_conformance.generate.values import type_of
from jan_conformance.protocol.values import Json
from jan_conformance.spec.schemas import UnusableSchema, referent

_MAX_REPEATS, _MAX_SUBSCHEMAS = 2, 5000
_PLAIN = {*CHECKED, "multipleOf", "uniqueItems", "minProperties", "maxProperties", "format"}
_BY_NAME = ("properties", "patternProperties")
_NESTED = (
    *("items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_ESCAPE = re.compile(r"\\(?:([<>]|b\{)|.)", re.DOTALL)
_SET_OPERATION = re.compile(r"\[\^?\]?[^\]\[]*(?:\[|&&|--|~~)")


def _reads_as_in_rust(pattern: Any) -> bool:
    r"""Jan's engine has nested classes, operations on classes, and the boundaries `\<`, `\>` and `\b{end}`."""
    try:
        re.compile(pattern)
    except (re.error, TypeError, OverflowError):
        return False
    return not (any(_ESCAPE.findall(pattern)) or _SET_OPERATION.search(_ESCAPE.sub("e", pattern)))


class Inliner:
    """Rewrites a schema for hypothesis-jsonschema, which knows draft 7 and no recursion.

    Nothing fits a `$ref` that has been followed twice on the way to it, nor a pattern that Python cannot read as
    Jan does.
    """

    def __init__(self, root: Json) -> None:
        self._root, self._count = root, 0
        self.unread_patterns: list[str] = []
        self.schema = self._inlined(root, ())

    def _inlined(self, node: Any, followed: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [self._inlined(each, followed) for each in node]
        if not isinstance(node, dict):
            return node
        self._count += 1
        if self._count > _MAX_SUBSCHEMAS:
            raise UnusableSchema(f"with its references followed it has over {_MAX_SUBSCHEMAS:,} parts")
        if not _reads_as_in_rust(node.get("pattern", "")):
            self.unread_patterns.append(node["pattern"])
            return False
        kept = {key: node[key] for key in node if key in _PLAIN}
        kept |= {key: self._inlined(node[key], followed) for key in _NESTED if key in node}
        for key in filter(node.__contains__, _BY_NAME):
            kept[key] = {name: self._inlined(rule, followed) for name, rule in node[key].items()}
        if "prefixItems" in kept:
            kept["additionalItems"], kept["items"] = kept.get("items", True), kept.pop("prefixItems")
        if "$ref" not in node:
            return kept
        target = self._target(node, followed)
        return {"allOf": [target, kept]} if kept else target

    def _target(self, node: Json, followed: tuple[str, ...]) -> Any:
        reference = node["$ref"]
        if (target := referent(node, self._root)) is None:
            raise UnusableSchema(f"the $ref {reference!r:.200} leads to nothing inside it, and none is downloaded")
        return followed.count(reference) < _MAX_REPEATS and self._inlined(target, (*followed, reference))


def as_jan_reads(node: Any) -> Any:
    """Only the keywords that Jan knows. A value that fits the whole schema may not fit this part of it."""
    if not isinstance(node, dict):
        return node is not False
    kept = {key: node[key] for key in node if key in CHECKED}
    for key in ("exclusiveMinimum", "exclusiveMaximum"):
        if type_of(kept.get(key)) != "number":
            kept.pop(key, None)
    if not _reads_as_in_rust(kept.get("pattern", "")):
        del kept["pattern"]
    if isinstance(properties := node.get("properties"), dict):
        kept["properties"] = {name: as_jan_reads(rule) for name, rule in properties.items()}
    return kept | {key: as_jan_reads(node[key]) for key in ("items", "additionalProperties") if key in node}
