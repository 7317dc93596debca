"""What all monitors share: how a check is made, and what it leaves behind."""

from __future__ import annotations

import abc
import json
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal

from jan_conformance.monitor.sightings import Sightings
from jan_conformance.spec.command_line import CommandLine
from jan_conformance.spec.schemas import BinarySchemas
from jan_conformance.transcript.entries import Entry

Got = str | Callable[[], str] | None
"""What was found. A function is called only if the check fails; None stands for the entry's own value."""


def brief(value: Any, limit: int = 200) -> str:
    """A JSON value, short enough for one line of a report."""
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text) - limit} more characters)"


@dataclass(frozen=True)
class Violation:
    rule: str
    expected: str
    got: str
    entry: Entry

    @property
    def party(self) -> Literal["client", "binary"]:
        """Who is at fault: the one that the rule binds."""
        return "client" if self.rule.startswith("CLIENT-") else "binary"


class Findings:
    """What the monitors have found so far. It does not grow with the traffic."""

    def __init__(self, excused: Collection[str] = ()) -> None:
        self.violations: dict[str, Violation] = {}
        """The first of each rule."""
        self.checks: Counter[str] = Counter()
        """How many whole checks each rule has had."""
        self.first_checked: dict[str, Entry] = {}
        """The entry of each rule's first whole check."""
        self.seen = Sightings()
        self._excused = frozenset(excused)

    def whole(self, rule: str, holds: object, entry: Entry, expected: str, got: Got = None) -> bool:
        """Judge all that `rule` says of one occurrence of its subject. This counts towards a pass."""
        if rule not in self._excused:
            self.checks[rule] += 1
            self.first_checked.setdefault(rule, entry)
        return bool(holds) or self.partial(rule, False, entry, expected, got)

    def partial(self, rule: str, holds: object, entry: Entry, expected: str, got: Got = None) -> bool:
        """Judge a part of what `rule` says. This can fail the rule, and never pass it."""
        if not holds and rule not in self.violations and rule not in self._excused:
            found = brief(entry.value) if got is None else got if isinstance(got, str) else got()
            self.violations[rule] = Violation(rule, expected, found, entry)
        return bool(holds)


class Monitor(abc.ABC):
    """Judges one process, from its `launch` entry to its `exit`. `feed` accepts any entries, and never raises.

    Order holds within one pipe only. A line of the runtime's that stands before one of the client's was written before
    that one was read; the other way round proves nothing, since the two may have crossed.
    """

    def __init__(self, findings: Findings, command: CommandLine, schemas: BinarySchemas) -> None:
        self.findings, self.command, self.schemas = findings, command, schemas

    @staticmethod
    @abc.abstractmethod
    def watches(command: CommandLine) -> bool:
        """Whether a process with these arguments is one for this monitor."""

    @abc.abstractmethod
    def feed(self, entry: Entry) -> None:
        """Take the process's next entry, or a `timeout` that names no process."""


def cuts_off(entry: Entry) -> bool:
    """Whether the process was signalled or lost its reader. The protocol does not say how it ends then."""
    return entry.kind in ("signal", "close")


def describe_unreadable(entry: Entry) -> str:
    return f"{entry.value}: {brief(entry.text(4096), 80)}"
