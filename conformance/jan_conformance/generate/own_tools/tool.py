"""One of the user's tools, for the cases of OWN-TOOLS."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jan_conformance.generate.property import show
from jan_conformance.generate.values import difference
from jan_conformance.harness.lab import Lab
from jan_conformance.harness.outcomes import Blocked, Mismatch, NotSeen
from jan_conformance.judge.expected_got import explain
from jan_conformance.protocol.values import Json
from jan_conformance.results import CaseResult
from jan_conformance.spec.time_limit import on_main_thread
from jan_conformance.spec.tool_names import HOST_PREFIX, WHITE_SPACE, advertised, is_simple

_CALLS = {"quick": 3, "default": 10, "deep": 100}


@dataclass(frozen=True)
class OwnTool:
    declaration: Json
    declared_with: list[Json]
    """The whole file, this tool included."""
    profile: str
    seed: int

    @property
    def name(self) -> str:
        return str(self.declaration["name"]).strip(WHITE_SPACE)

    @property
    def schema(self) -> Json | None:
        return self.declaration.get("parameters")

    @property
    def id(self) -> str:
        """Its name, in a form that `--only` can take."""
        plain = re.fullmatch(r"[\w./-]{1,80}", self.name, re.ASCII)
        return self.name if plain else advertised(self.name).removeprefix(HOST_PREFIX)

    @property
    def promised_name(self) -> str | None:
        """What the model calls it, if the docs say."""
        return advertised(self.name) if is_simple(self.declaration["name"]) else None

    def arguments(self) -> list[Json]:
        """Different ones that fit its schema, and at least one."""
        from jan_conformance.generate.own_tools.arguments import arguments_for  # Slow to import.

        schema = json.dumps(self.schema or {"additionalProperties": False})
        made = on_main_thread(lambda: arguments_for(schema, _CALLS[self.profile], str(self.seed)))
        if not made.values:
            raise NotSeen(f"no arguments could be generated from the schema of {self._label}: {made.why_none}")
        return made.values

    @contextlib.contextmanager
    def checking(self, lab: Lab, rule: str) -> Iterator[None]:
        """As `Lab.checking`. A failure names the tool, and stands even if one of Jan's basic rules is broken too."""
        with lab.checking(rule):
            try:
                yield
            except Exception as error:
                if (found := explain(error)) is None:
                    raise
                expected = f"for {self._label}, {found.expected}"
                raise Mismatch(expected, found.got, entry=found.entry, costly=found.costly) from None

    @contextlib.contextmanager
    def relying_on(self, rule: str) -> Iterator[None]:
        """For steps that another case judges. If they fail, that rule blocks this case."""
        try:
            yield
        except Mismatch as found:
            reason = f"needs {rule} for {self._label}: expected {found.expected}; got {found.got}"
            raise Blocked(CaseResult("", [], "blocked", reason=reason, blocked_by=rule)) from None

    @property
    def _label(self) -> str:
        return f"the tool {show(self.name[:200])}"


def assert_intact(what: str, got: Any, sent: Any, frame: Any) -> None:
    """Compare JSON values, and show where they first differ. `frame` is what `got` was read from."""
    if found := difference(got, sent):
        raise Mismatch(f"{what}: {found[1]}", found[0], entry=frame.entry)
