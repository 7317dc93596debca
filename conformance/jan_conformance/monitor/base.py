"""What the monitors of both transports share."""

from __future__ import annotations

import abc
import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from jan_conformance.transcript.entries import Entry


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


class Findings:
    """The first violation of each rule, and how often each rule's subject was checked."""

    def __init__(self) -> None:
        self.violations: dict[str, Violation] = {}
        self.checks: Counter[str] = Counter()

    def broke(self, rule: str, entry: Entry, expected: str, got: str) -> None:
        self.violations.setdefault(rule, Violation(rule, expected, got, entry))


class Monitor(abc.ABC):
    """Watches one process. `feed` accepts any entries at all, and never raises."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    @abc.abstractmethod
    def feed(self, entry: Entry) -> None:
        """Take the process's next entry. An `exit` is the last, and comes only if the process ended by itself."""
