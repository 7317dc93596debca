"""Arguments that fit a schema which this suite did not write, and that every correct Jan passes on unchanged."""

from __future__ import annotations

import contextlib
import functools
import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hypothesis import strategies as st
from hypothesis.errors import Flaky, Unsatisfiable
from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator
from jsonschema.exceptions import best_match
from referencing import Registry

from jan_conformance.generate.draw import values_of
from jan_conformance.generate.own_tools.schemas import Inliner, as_jan_reads
from jan_conformance.generate.own_tools.strategy import Values
from jan_conformance.generate.values import leaves, portable, type_of
from jan_conformance.protocol.values import Json
from jan_conformance.spec.schemas import MAX_SECONDS, UnusableSchema
from jan_conformance.spec.time_limit import OutOfTime, time_limit

_MAX_BYTES = 16 * 1024
_EXACT = 2**53
"""Jan compares numbers as doubles."""
_PER_LIMIT = 10
"""So many values get `MAX_SECONDS`."""


@dataclass(frozen=True)
class Arguments:
    values: list[Json]
    why_none: str


@functools.cache
def arguments_for(schema_text: str, count: int, seed: str) -> Arguments:
    """Up to `count` different ones, in bounded time. For the main thread."""
    search = _Search(json.loads(schema_text), count)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of patterns and formats that the libraries do not know.
        search.run(seed)
    return Arguments(list(search.found.values()), search.why_none)


@functools.cache
def _load_unicode_tables() -> None:
    """That takes seconds, which is no schema's doing."""
    values_of(st.text())(2, "")


def _validator(schema: Json) -> Any:
    """Of the newest draft in which the schema is well formed."""
    errors = []
    for draft in (Draft202012Validator, Draft7Validator, Draft4Validator):
        if (error := best_match(draft(draft.META_SCHEMA).iter_errors(schema))) is None:
            return draft(schema, registry=Registry())  # An empty registry downloads nothing.
        errors.append(error)
    raise UnusableSchema(f"it is not a JSON Schema: at {errors[0].json_path}, {errors[0].message:.200}")


class _Search:
    def __init__(self, schema: Json, count: int) -> None:
        self._schema, self._count = schema, count
        self._literals = {leaf for leaf, _ in leaves(schema)}
        self._characters = set("".join(each for each in self._literals if isinstance(each, str)))
        self.found: dict[str, Json] = {}
        self.why_none = f"no object of up to {_MAX_BYTES // 1024} KiB was found that fits it"

    def run(self, seed: str) -> None:
        """The schema's own `examples`, then values with every property, then any."""
        examples = self._schema.get("examples")
        with self._bounded(1):
            self._jan = Draft202012Validator(as_jan_reads(self._schema))
            for example in examples if isinstance(examples, list) else ():
                self._keep(example)
        sources = []
        with self._bounded(1):
            self._whole, inliner = _validator(self._schema), Inliner(self._schema)
            if inliner.unread_patterns:
                self.why_none = f"Python cannot read its pattern {inliner.unread_patterns[0]!r:.200} as Jan does"
            sources = [Values(inliner.schema, every_property=every) for every in (True, False)]
        for values, count in zip(sources, (self._count // 2, self._count), strict=False):
            if values.needs_unicode_tables:
                _load_unicode_tables()
            with self._bounded(count / _PER_LIMIT):
                values_of(values.strategy.filter(self._consider))(count, seed)

    @contextlib.contextmanager
    def _bounded(self, shares: float) -> Iterator[None]:
        """Whatever goes wrong in the block ends only the block."""
        try:
            with time_limit(MAX_SECONDS * max(shares, 1)):
                yield
        except Unsatisfiable:
            pass
        except (OutOfTime, Flaky):  # Hypothesis takes an interrupted draw for a flaky one.
            self.why_none = f"it takes more than {MAX_SECONDS * max(shares, 1):g} s of CPU time"
        except UnusableSchema as error:
            self.why_none = str(error)
        except Exception as error:  # A schema can fail anywhere inside the libraries.
            self.why_none = f"{type(error).__name__}: {error!s:.200}"

    def _consider(self, drawn: Any) -> bool:
        """A value counts as soon as it is drawn, so running out of time loses none."""
        value = self._simplified(drawn)
        try:
            fits = self._whole.is_valid(value)
        except RecursionError:
            raise UnusableSchema("its references form a cycle with no end") from None
        return fits and self._keep(value)

    def _keep(self, value: Any) -> bool:
        text = json.dumps(value, sort_keys=True)
        usable = isinstance(value, dict) and len(text) <= _MAX_BYTES and portable(value) and self._jan.is_valid(value)
        if usable and len(self.found) < self._count:
            self.found.setdefault(text, value)
        return usable

    def _simplified(self, value: Any) -> Any:
        """Without the numbers and characters that Python and Jan may judge differently."""
        if isinstance(value, dict):
            return {self._simplified(key): self._simplified(child) for key, child in value.items()}
        if isinstance(value, list):
            return [self._simplified(child) for child in value]
        if value in self._literals and portable(value):
            return value
        if isinstance(value, str) and "pattern" in self._literals:
            return "".join(map(self._agreed, value))
        if isinstance(value, float):
            return float(f"{round(max(min(value, 1e13), -1e13), 12):.12g}")
        if isinstance(value, str):
            return value.encode(errors="replace").decode()  # Without surrogates.
        return max(min(value, _EXACT), -_EXACT) if type_of(value) == "number" else value

    def _agreed(self, character: str) -> str:
        r"""Python's and Rust's `$`, `\s` and `\w` differ on line feeds, controls, marks and some numerals."""
        if character.isprintable() and (character.isascii() or character.isalpha() or character in self._characters):
            return character
        if character.isdecimal():
            return str(int(character))
        return "" if character == "\n" else " " if character.isspace() else "x"
