"""Which events a binary has sent, and what it has that the tables in `spec` do not list. None of it breaks a rule."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from itertools import groupby
from typing import Any, Literal

from jan_conformance.spec.events import EVENTS, OUTPUT_RECORDS, Event
from jan_conformance.spec.methods import METHODS
from jan_conformance.spec.schemas import BinarySchemas, dig

NewKind = Literal["methods", "notifications", "events", "fields", "error kinds"]
_MAX_NAMES, _MAX_NAME_LENGTH = 200, 100


class Sightings:
    def __init__(self) -> None:
        self._event_types: set[str] = set()
        self._new: set[tuple[NewKind, str]] = set()

    @classmethod
    def in_schemas(cls, schemas: BinarySchemas) -> Sightings:
        """What the binary's own schemas list."""
        listed = cls()
        for method in sorted(schemas.requests.keys() - METHODS.keys()):
            listed.note_new("methods", method)
        for records, table in ((schemas.events, EVENTS), (schemas.output, OUTPUT_RECORDS)):
            for tag, branches in records.branches.items():
                for branch in branches:
                    listed.note_event({**dict.fromkeys(dig(branch, "properties") or ()), "type": tag}, table)
        return listed

    @property
    def event_types(self) -> list[str]:
        """Those of a subagent's events and of stream-json's own records included."""
        return sorted(self._event_types)

    @property
    def new(self) -> dict[str, list[str]]:
        return {kind: [name for _, name in group] for kind, group in groupby(sorted(self._new), lambda new: new[0])}

    def clear(self) -> None:
        self._event_types.clear()
        self._new.clear()

    def note_new(self, kind: NewKind, name: str) -> None:
        if len(self._new) < _MAX_NAMES:
            self._new.add((kind, name[:_MAX_NAME_LENGTH]))

    def note_fields(self, owner: str, value: Any, known: Collection[str]) -> None:
        for key in value if isinstance(value, dict) else ():
            if key not in known:
                self.note_new("fields", f"{owner}.{key}")

    def note_event(self, event: Any, table: Mapping[str, Event]) -> None:
        while isinstance(event, dict) and isinstance(tag := event.get("type"), str):
            if tag in table:
                self._event_types.add(tag)
                self.note_fields(tag, event, table[tag].fields)
            elif len(self._event_types) < _MAX_NAMES:
                self._event_types.add(tag[:_MAX_NAME_LENGTH])
                self.note_new("events", tag)
            event = event.get("event") if tag == "subagent" else None
