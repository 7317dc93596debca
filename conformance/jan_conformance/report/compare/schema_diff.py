"""What changed between the schemas that two binaries print, and whether a client of the old one would break."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from jan_conformance.report.compare.schema_shape import ANY, Shape, mapping
from jan_conformance.spec.events import EVENTS, INPUT_KINDS, OUTPUT_RECORDS
from jan_conformance.spec.methods import METHODS

_KNOWN: dict[str, Collection[str]] = {
    "method": METHODS,
    "event": EVENTS,
    "stream-json input": INPUT_KINDS,
    "stream-json output": OUTPUT_RECORDS,
}
_MAX_DEPTH = 32
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


@dataclass(frozen=True)
class Change:
    """One difference, such as `method session/start` and `cwd: type changed from string to integer`."""

    subject: str
    what: str
    breaking: bool


def diff(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[Change]:
    """The changes between the `schemas` of two reports, breaking ones first."""
    changes: list[Change] = []
    for key, name, compare in (("rpc", "rpc-schema", _rpc), ("stream_json", "stream-json schema", _stream_json)):
        before, after = mapping(old.get(key)), mapping(new.get(key))
        if before and after:
            changes += compare(before, after)
        elif before or after:
            changes.append(Change(name, "no longer printed" if before else "now printed", breaking=bool(before)))
    return sorted(changes, key=lambda change: not change.breaking)


def _rpc(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    yield from _version("rpc-schema", old.get("protocol_version"), new.get("protocol_version"))
    methods = (
        {name: Shape.root(params) for name, params in mapping(doc.get("requests")).items()} for doc in (old, new)
    )
    yield from _family("method", *methods, sent=True)
    yield from _family("event", *(Shape.root(doc.get("events")).variants for doc in (old, new)), sent=False)
    for part, sent in (("envelope", True), ("notifications", False)):
        shapes = ({part: Shape.root(doc[part])} if part in doc else {} for doc in (old, new))
        yield from _family("rpc", *shapes, sent=sent)


def _stream_json(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    yield from _version("stream-json schema", old.get("x-protocol-version"), new.get("x-protocol-version"))
    for side, sent in (("input", True), ("output", False)):
        records = (Shape.root(doc).field(side).variants for doc in (old, new))
        yield from _family(f"stream-json {side}", *records, sent=sent)


def _version(subject: str, old: object, new: object) -> Iterator[Change]:
    if old != new:
        yield Change(subject, f"protocol version changed from {old} to {new}", breaking=True)


def _family(kind: str, *sides: dict[str, Shape], sent: bool) -> Iterator[Change]:
    """Methods, events or records, by name. `sent` says that the client writes them."""
    old, new = sides
    # A subagent's event wraps any other event; each of those is reported once, under its own name.
    wrapped = {shape.identity for side in sides for shape in side.values()}
    for name in {**old, **new}:
        subject = f"{kind} {name}"
        if name in old and name in new:
            walk = _Walk(sent, wrapped, set())
            yield from (Change(subject, what, breaks) for what, breaks in walk.compare(old[name], new[name], ()))
        elif name in old:
            yield Change(subject, "removed", breaking=True)
        else:
            unknown = kind in _KNOWN and name not in _KNOWN[kind]
            yield Change(subject, "added, and new to this suite" if unknown else "added", breaking=False)


_Found = Iterator[tuple[str, bool]]
_Path = tuple[str, ...]


@dataclass(frozen=True)
class _Walk:
    """A comparison of two schemas. What a client sends may safely widen, and what it receives may safely narrow."""

    sent: bool
    wrapped: set[tuple[int, ...]]
    visited: set[tuple[tuple[int, ...], tuple[int, ...]]]

    def compare(self, old: Shape, new: Shape, path: _Path) -> _Found:
        where = ".".join(path).replace(".[", "[") + ": " if path else ""
        own = [*self._types(old, new)] or [*self._values(old, new), *self._limits(old, new)]
        yield from ((where + what, breaks) for what, breaks in own)
        pair = (old.identity, new.identity)
        if pair in self.visited or len(path) >= _MAX_DEPTH:
            return
        self.visited.add(pair)
        if old.variants and new.variants and (len(old.variants) > 1 or len(new.variants) > 1):
            yield from self._variants(old.variants, new.variants, path)
        elif "object" in old.types & new.types:
            yield from self._fields(old, new, path)
        if "array" in old.types & new.types:
            yield from self.compare(old.items, new.items, (*path, "[]"))

    def _judge(self, *, widened: bool, narrowed: bool) -> bool:
        return narrowed if self.sent else widened

    def _types(self, old: Shape, new: Shape) -> _Found:
        if old.types != new.types:
            breaks = self._judge(widened=not _within(new.types, old.types), narrowed=not _within(old.types, new.types))
            yield f"type changed from {' or '.join(sorted(old.types))} to {' or '.join(sorted(new.types))}", breaks

    def _values(self, old: Shape, new: Shape) -> _Found:
        if old.values is not None and new.values is not None:
            yield from ((f"value {value} removed", True) for value in sorted(old.values - new.values))
            yield from ((f"value {value} added", False) for value in sorted(new.values - old.values))
        elif new.values is not None:
            yield f"now limited to {', '.join(sorted(new.values))}", self.sent
        elif old.values is not None:
            yield "no longer limited to a list of values", not self.sent

    def _limits(self, old: Shape, new: Shape) -> _Found:
        for keyword in (*_LOWER_BOUNDS, *_UPPER_BOUNDS, "pattern", "format"):
            before, after = old.keyword(keyword), new.keyword(keyword)
            if before == after:
                continue
            narrowed, widened = after is not None, before is not None
            if isinstance(before, int | float) and isinstance(after, int | float):
                narrowed = (after > before) == (keyword in _LOWER_BOUNDS)
                widened = not narrowed
            yield (
                f"{keyword} changed from {_shown(before)} to {_shown(after)}",
                self._judge(widened=widened, narrowed=narrowed),
            )
        if self.sent and (before := old.keyword("default")) != (after := new.keyword("default")):
            yield f"default changed from {_shown(before)} to {_shown(after)}", before is not None
        if old.closed != new.closed:
            yield f"unknown keys are now {'refused' if new.closed else 'allowed'}", self.sent and new.closed

    def _variants(self, old: dict[str, Shape], new: dict[str, Shape], path: _Path) -> _Found:
        for tag, shape in {**old, **new}.items():
            if shape.identity in self.wrapped:
                continue
            if tag in old and tag in new:
                yield from self.compare(old[tag], new[tag], (*path, f"[{tag}]"))
            else:
                yield f"{'.'.join(path)}: variant {tag} {'removed' if tag in old else 'added'}", tag in old

    def _fields(self, old: Shape, new: Shape, path: _Path) -> _Found:
        for name in dict.fromkeys((*old.field_names, *new.field_names)):
            label = f"{'param' if self.sent else 'field'} {'.'.join((*path, name)).replace('.[', '[')}"
            required = name in new.required
            if name not in new.field_names:
                yield f"{label} removed", True
            elif name not in old.field_names:
                yield f"{'required' if required else 'optional'} {label} added", self.sent and required
            else:
                if required != (name in old.required):
                    yield f"{label} is now {'required' if required else 'optional'}", self.sent == required
                yield from self.compare(old.field(name), new.field(name), (*path, name))


def _within(inner: frozenset[str], outer: frozenset[str]) -> bool:
    return ANY in outer or inner <= outer | ({"integer"} if "number" in outer else set())


def _shown(value: object) -> str:
    return "none" if value is None else str(value)
