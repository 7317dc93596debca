"""What the entries of a baseline excuse."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, field

from jan_conformance.report.baseline.signature import matches
from jan_conformance.report.model import KnownFailure
from jan_conformance.report.status import comparable
from jan_conformance.results import CaseResult, Failure, without_parameters


def _today() -> str:
    return datetime.datetime.now(datetime.UTC).date().isoformat()


@dataclass(frozen=True)
class Baseline:
    """Known failures. An entry that names no rule of the catalogue is kept, for the gate to fail on."""

    entries: tuple[KnownFailure, ...] = ()
    path: str | None = None
    today: str = field(default_factory=_today)

    def excuses(self, case: CaseResult, failure: Failure) -> bool:
        """Whether that failure is known, and its entry still holds."""
        return any(lists(entry, case, failure) for entry in self._valid(failure.requirement))

    def blocks(self, requirement_id: str) -> set[str]:
        """The rules that this rule's known failures may leave untested."""
        return {name for entry in self._valid(requirement_id) for name in entry.blocks}

    def names(self, requirement_id: str) -> bool:
        return bool(self._valid(requirement_id))

    def expired(self, entry: KnownFailure) -> bool:
        return entry.expires is not None and entry.expires < self.today

    def _valid(self, requirement_id: str) -> list[KnownFailure]:
        return [entry for entry in self.entries if entry.requirement == requirement_id and not self.expired(entry)]


def covers(entry: KnownFailure, requirement_id: str, case_id: str) -> bool:
    """Whether the entry speaks of that requirement in that case. A name with no `[...]` stands for every parameter."""
    names = (case_id.lower(), without_parameters(case_id).lower())
    return entry.requirement == requirement_id and (entry.case is None or entry.case.lower() in names)


def lists(entry: KnownFailure, case: CaseResult, failure: Failure) -> bool:
    """Whether the entry speaks of that very failure."""
    if not covers(entry, failure.requirement, case.id):
        return False
    return entry.signatures is None or any(matches(known, case, failure) for known in entry.signatures)


def serves(entry: KnownFailure, kind: str) -> bool:
    """Whether the entry is meant for reports of that kind. One written by hand may be meant for any."""
    if entry.command is None and entry.signatures is None:
        return True
    return comparable(entry.command or "run", kind)
