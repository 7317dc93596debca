"""Accepting a report's failures into a baseline: which entries to add, revise and remove."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jan_conformance import text
from jan_conformance.errors import BadInput
from jan_conformance.report.baseline import file
from jan_conformance.report.baseline.edit import Revision, edit
from jan_conformance.report.baseline.entries import Baseline, covers, lists, serves
from jan_conformance.report.baseline.review import Review
from jan_conformance.report.baseline.signature import SEPARATOR, is_generated, matches, signature
from jan_conformance.report.build import build
from jan_conformance.report.files import write_atomically
from jan_conformance.report.gate import blocked_rules
from jan_conformance.report.model import KnownFailure, Report, RequirementResult
from jan_conformance.report.overview import subject
from jan_conformance.report.status import RECORDED, ran_to_its_end
from jan_conformance.results import CaseResult, Failure, without_parameters
from jan_conformance.spec.catalogue import Catalogue

_PREAMBLE = """\
# Known failures, for `--baseline`. Write your own reasons, and add `expires = YYYY-MM-DD` where you want a deadline.
# An entry excuses its requirement when it fails as one of `signatures` says, and the rules that it `blocks`.
"""
_MAX_SEEN_IN = 12

_Seen = tuple[CaseResult, Failure]


@dataclass(frozen=True)
class Update:
    """What `accept` did."""

    added: list[KnownFailure]
    revised: list[KnownFailure]
    removed: list[KnownFailure]
    kept: int
    blocked: dict[str, tuple[str, ...]]
    """By failed rule, the rules that went untested in this report and that the file now excuses."""
    notes: list[str]
    warnings: list[str]
    """What will still fail the gate, and takes a person to settle."""


def accept(report: Report, path: Path) -> Update:
    """Add the failures that the file does not list, and remove what the report shows to be stale."""
    catalogue = Catalogue(report.requirements)
    source, encoding = file.read_with_encoding(path) if path.exists() else (_PREAMBLE, "utf-8")
    before = file.parse(source, str(path), catalogue)
    review = Review(before, report.run, report.requirements, report.cases)
    states = review.results()
    if foreign := next((each for each in states if not serves(each, report.run.kind)), None):
        raise BadInput(foreign.message)
    planner = _Planner(report)
    kept = {
        index: planner.pruned(entry) if state.state == "used" and review.is_decided(entry) else entry
        for index, (entry, state) in enumerate(zip(before.entries, states, strict=True))
        if state.state != "stale"
    }
    entries = planner.with_blocks([*kept.values(), *planner.new_entries(list(kept.values()))])
    kept, added = dict(zip(kept, entries, strict=False)), entries[len(kept) :]
    revisions: list[Revision] = [(entry, kept.get(index)) for index, entry in enumerate(before.entries)]
    changed = bool(added) or any(old != new for old, new in revisions)
    if changed:
        source = edit(source, revisions, added, path)
    judged = _judged(report, file.parse(source, str(path), catalogue))
    if changed or not path.exists():
        _save(path, source.encode(encoding))
    return Update(
        added=added,
        revised=[new for old, new in revisions if new and new != old],
        removed=[old for old, new in revisions if new is None],
        kept=len(kept),
        blocked={rule.id: rule.excused_blocks for rule in judged.requirements if rule.excused_blocks},
        notes=[entry.message for entry in judged.baseline if entry.state == "retired"],
        warnings=[problem.message for problem in judged.gate.problems],
    )


def _save(path: Path, data: bytes) -> None:
    if len(data) > file.MAX_BYTES:
        raise BadInput(f"{path} would be over {file.MAX_BYTES // 2**20} MiB, the limit for a baseline")
    try:
        write_atomically(path, data, in_place=True)
    except OSError as error:
        raise BadInput(f"cannot write the baseline {path}: {error.strerror}") from error


def _judged(report: Report, baseline: Baseline) -> Report:
    return build(
        catalogue=Catalogue(report.requirements),
        run=report.run,
        target=report.target,
        schemas={},
        cases=report.cases,
        gate=report.gate.level,
        baseline=baseline,
        strict_baseline=False,
    )


class _Planner:
    """The entries that one report calls for. Advisory rules never gate, so they need none."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._rules = {rule.id: rule for rule in report.requirements if rule.level != "advisory"}
        self._cases = {case.id: case for case in report.cases}
        self._blocked = blocked_rules(report.cases)
        self._command = None if report.run.kind == "run" else report.run.kind

    def _failures(self, rule: str) -> list[_Seen]:
        """Scripted cases come first, since their signatures also stand for what generated input finds."""
        cases = (self._cases[name] for name in self._rules[rule].failed_in) if rule in self._rules else ()
        seen = [(case, each) for case in cases for each in case.failures if each.requirement == rule]
        return sorted(seen, key=lambda pair: is_generated(*pair))

    def pruned(self, entry: KnownFailure) -> KnownFailure:
        """The entry without the failures and blocks that are gone. Another seed may still show a generated failure."""
        if entry.signatures is None or entry.requirement not in self._rules:
            return entry
        seen = [pair for pair in self._failures(entry.requirement) if lists(entry, *pair)]
        signatures = (
            known for known in entry.signatures if SEPARATOR not in known or any(matches(known, *pair) for pair in seen)
        )
        blocks = (name for name in entry.blocks if not self._ran_whole(name))
        return replace(entry, signatures=tuple(signatures), blocks=tuple(blocks))

    def _ran_whole(self, rule: str) -> bool:
        names = self._rules[rule].cases if rule in self._rules else ()
        return bool(names) and all(ran_to_its_end(self._cases[name], rule) for name in names)

    def new_entries(self, kept: Sequence[KnownFailure]) -> Iterator[KnownFailure]:
        for rule in self._rules.values():
            own = [entry for entry in kept if entry.requirement == rule.id]
            groups: dict[str | None, list[_Seen]] = {}
            for pair in self._failures(rule.id):
                if not any(lists(entry, *pair) for entry in own):
                    groups.setdefault(self._case_to_name(*pair), []).append(pair)
            yield from (self._entry(rule, name, seen, own) for name, seen in groups.items())
            if rule.status == "untested" and self._blocked[rule.id] and not own:
                reason = f"Blocked other rules on {subject(self._report.target)}"
                yield KnownFailure(rule.id, reason, signatures=(), command=self._command)

    def _case_to_name(self, case: CaseResult, failure: Failure) -> str | None:
        """Any case may show a monitor's finding, and which part of a generated case fails changes with the seed."""
        if failure.origin == "monitor" or self._report.run.kind in RECORDED:
            return None
        return without_parameters(case.id) if is_generated(case, failure) else case.id

    def _entry(
        self, rule: RequirementResult, name: str | None, seen: list[_Seen], own: list[KnownFailure]
    ) -> KnownFailure:
        cases = sorted({without_parameters(case.id) for case, _ in seen})
        few = name is None and len(cases) <= _MAX_SEEN_IN and self._report.run.kind not in RECORDED
        signatures = _signatures(seen)
        found = signatures[0].rpartition(SEPARATOR)[2]
        reason = f"Failed on {subject(self._report.target)}: {text.line(found, 100)}"
        # A reason that someone wrote carries over only to the failure that it was written for.
        earlier = [entry for entry in (*own, *self._report.baseline) if lists(replace(entry, case=None), *seen[0])]
        earlier.sort(key=lambda entry: not covers(entry, rule.id, seen[0][0].id))
        return KnownFailure(
            rule.id,
            earlier[0].reason if earlier else reason,
            case=name,
            expires=earlier[0].expires if earlier else None,
            signatures=signatures,
            seen_in=tuple(cases) if few else (),
            command=self._command,
        )

    def with_blocks(self, entries: list[KnownFailure]) -> list[KnownFailure]:
        """The entries, with each blocked rule listed under the rule that blocks it.

        A rule that only some of its cases could not reach is listed too, since a smaller selection may hold only those.
        """
        for rule in self._rules.values():
            own = [index for index, entry in enumerate(entries) if entry.requirement == rule.id]
            named = {name for index in own for name in entries[index].blocks}
            missing = [name for name in self._rules if name in self._blocked[rule.id] - named]
            failures = self._failures(rule.id)
            used = [index for index in own if not failures or any(lists(entries[index], *pair) for pair in failures)]
            if not used or not missing or rule.status == "pass":
                continue
            entry = entries[used[0]]
            if entry.signatures is None:
                if all(self._rules[name].cause != "blocked" for name in missing):
                    continue
                # To excuse other rules, an entry has to say which failure it means.
                seen = [pair for pair in failures if lists(entry, *pair)]
                entry = replace(entry, signatures=_signatures(seen) if seen else None, command=self._command)
            entries[used[0]] = replace(entry, blocks=(*entry.blocks, *missing))
        return entries


def _signatures(seen: Sequence[_Seen]) -> tuple[str, ...]:
    found: list[str] = []
    for pair in seen:
        if not any(matches(known, *pair) for known in found):
            found.append(signature(*pair))
    return tuple(sorted(found))
