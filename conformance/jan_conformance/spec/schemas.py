"""The schemas that a binary prints about itself. They may be malformed or slow to apply, in any way."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from jan_conformance.spec.time_limit import OutOfTime, on_main_thread, time_limit

T = TypeVar("T")

MAX_SECONDS = 3.0
"""Of CPU time, for one use of a schema. Applying one of Jan's takes about a millisecond."""
_SECONDS_PER_USE = 0.02
_UNUSABLE = "the schema cannot be applied"
_TOO_SLOW = f"{_UNUSABLE} within {MAX_SECONDS:g} s of CPU time"
_ANNOTATIONS = frozenset({"type", "title", "description", "default", "format", "examples", "deprecated"})
_REMEMBERED, _REMEMBERED_LENGTH = 4000, 1000


def dig(value: Any, *path: str) -> Any:
    """`value[a][b]...`, or None where the path breaks off."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def referent(node: Any, root: Any) -> Any:
    """What the `$ref` of `node` points to in the document `root`. None if it has none, or one that leads nowhere."""
    if not isinstance(reference := dig(node, "$ref"), str):
        return None
    try:
        return Registry().resolver_with_root(DRAFT202012.create_resource(root)).lookup(reference).contents
    except Exception:  # A malformed document can fail anywhere inside the library.
        return None


def is_well_formed(schema: Any) -> bool:
    """Whether it fits JSON Schema's own schema."""
    return Schema(Draft202012Validator.META_SCHEMA).problem(schema) is None


class UnusableSchema(Exception):
    """A schema is malformed, or too slow to apply. The message says which."""


class _Budget:
    """The CPU time left for applying one document. Each use earns a little, so only slow uses drain it."""

    def __init__(self) -> None:
        self._left = MAX_SECONDS

    def use(self, function: Callable[[], T]) -> T:
        return on_main_thread(lambda: self._use(function))

    def _use(self, function: Callable[[], T]) -> T:
        if self._left <= 0:
            raise UnusableSchema(_TOO_SLOW)
        began = time.thread_time()
        try:
            with time_limit(self._left):
                return function()
        except OutOfTime:
            self._left = 0
            raise UnusableSchema(_TOO_SLOW) from None
        finally:
            if self._left:
                self._left = min(self._left + _SECONDS_PER_USE - (time.thread_time() - began), MAX_SECONDS)


class Schema:
    """One JSON Schema, or a part of one whose `$ref`s point into `root`. One that is `trusted` has no time limit."""

    def __init__(self, schema: Any, root: Any = None, *, trusted: bool = False) -> None:
        self._schema = schema
        self._root = schema if root is None else root
        self._budget = None if trusted else _Budget()

    @functools.cached_property
    def _validator(self) -> Any:
        # An empty registry: a `$ref` to a URL is an error, never a download.
        return Draft202012Validator(self._root, registry=Registry()).evolve(schema=self._schema)

    def errors(self, value: Any) -> list[ValidationError]:
        """All that is wrong with `value`. Raises `UnusableSchema` if that cannot be found out."""
        return self._budget.use(lambda: self._errors(value)) if self._budget else self._errors(value)

    def _errors(self, value: Any) -> list[ValidationError]:
        try:
            return list(self._validator.iter_errors(value))
        except BaseException as error:
            # A malformed schema can fail anywhere inside the library. In its Rust part, that is no `Exception`.
            if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                raise
            raise UnusableSchema(f"{_UNUSABLE} ({type(error).__name__}: {str(error)[:200]})") from None

    def problem(self, value: Any) -> str | None:
        """What is wrong with `value`, naming the field, or None. No value fits a schema that cannot be applied."""
        try:
            errors = self.errors(value)
        except UnusableSchema as unusable:
            return str(unusable)
        if (error := best_match(errors)) is None:
            return None
        where = ".".join(map(str, error.absolute_path))
        return f"{where}: {error.message[:300]}" if where else error.message[:300]


def _branches(union: Any, root: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """The alternatives of a union, each once, by the constant in their `type` property."""
    pending, seen = [union], set[int]()
    while pending:
        if not isinstance(node := pending.pop(), dict) or id(node) in seen:
            continue
        seen.add(id(node))
        tag = dig(node, "properties", "type")
        names = dig(tag, "enum") or [dig(tag, "const")]
        if isinstance(names, list):
            yield from ((name, node) for name in names if isinstance(name, str))
        for choices in (node.get("anyOf"), node.get("oneOf")):
            pending += reversed(choices) if isinstance(choices, list) else ()
        pending.append(referent(node, root))


def _only_types_matter(branch: dict[str, Any], record: dict[str, Any]) -> bool:
    """Whether every record with the same keys and JSON types as this valid one is valid too."""
    if not branch.keys() <= _ANNOTATIONS | {"properties", "required"}:
        return False
    rules = ((branch["properties"].get(key, True), value) for key, value in record.items() if key != "type")
    # 1.0 is an integer and 1.5 is not, so a float's validity does not follow from its type.
    return all(
        rule is True or (isinstance(rule, dict) and rule.keys() <= _ANNOTATIONS and not isinstance(value, float))
        for rule, value in rules
    )


class Records:
    """A union of records tagged by `type`. Choosing the branch first is 20 times faster and names the bad field."""

    def __init__(self, union: Any, root: Any) -> None:
        self.branches: dict[str, list[dict[str, Any]]] = {}
        self._root, self._budget = root, _Budget()
        with contextlib.suppress(UnusableSchema):
            for tag, branch in self._budget.use(lambda: list(_branches(union, root))):
                self.branches.setdefault(tag, []).append(branch)
        self._schemas: dict[int, Schema] = {}
        self._valid: set[tuple[Any, ...] | str] = set()
        """Records that have passed: their keys and types where nothing else matters, or else their whole text."""

    @property
    def tags(self) -> set[str]:
        return set(self.branches)

    def problem(self, record: Any) -> str | None:
        """What is wrong with `record`, or None."""
        tag = dig(record, "type")
        if not isinstance(tag, str) or tag not in self.branches:
            return f"the schema lists no record of type {str(tag)[:80]!r}"
        shape = (tag, *record, *map(type, record.values()))
        if shape in self._valid or (text := repr(record)) in self._valid:
            return None
        try:
            return self._budget.use(lambda: self._apply(record, shape, text))
        except UnusableSchema as unusable:
            return str(unusable)

    def _apply(self, record: dict[str, Any], shape: tuple[Any, ...], text: str) -> str | None:
        problem = None
        for branch in self.branches[record["type"]]:
            if id(branch) not in self._schemas:
                self._schemas[id(branch)] = Schema(branch, self._root, trusted=True)  # The limit is shared.
            if (problem := self._schemas[id(branch)].problem(record)) is None:
                if len(self._valid) >= _REMEMBERED:
                    self._valid.clear()
                if _only_types_matter(branch, record):
                    self._valid.add(shape)
                elif len(text) <= _REMEMBERED_LENGTH:
                    self._valid.add(text)
                break
        return problem


class BinarySchemas:
    """The output of `rpc-schema` and of `schema`; None for one that did not print JSON.

    A union with no tags means that the document is missing or unusable, which is a finding of its own.
    """

    def __init__(self, rpc: Any, stream_json: Any) -> None:
        self.rpc, self.stream_json = rpc, stream_json
        requests = dig(rpc, "requests")
        self.requests: dict[str, Any] = requests if isinstance(requests, dict) else {}
        """Each RPC method's params schema."""
        self.events = Records(dig(rpc, "events"), dig(rpc, "events"))
        """RPC's events."""
        self.output = Records(dig(stream_json, "properties", "output"), stream_json)
        """Stream-json's stdout lines."""
        self.input = Records(dig(stream_json, "properties", "input"), stream_json)
        """Stream-json's stdin lines."""
        self.stream_events = Records(dig(stream_json, "$defs", "StreamEvent"), stream_json)
