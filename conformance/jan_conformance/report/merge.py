"""The shards of a run, judged again as one run."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from jan_conformance import text
from jan_conformance.errors import BadInput
from jan_conformance.report import baseline as baselines
from jan_conformance.report import document
from jan_conformance.report.build import build
from jan_conformance.report.model import KnownFailure, Report
from jan_conformance.results import IN_ANOTHER_SHARD, CaseResult, RunInfo
from jan_conformance.spec.catalogue import Catalogue

Shards = list[tuple[str, Report]]

_MUST_AGREE: dict[str, Callable[[Report], object]] = {
    "commands": lambda report: report.run.kind,
    "binaries": lambda report: f"{report.target.kind} with sha256 {report.target.sha256}",
    "binary versions": lambda report: report.target.version,
    "faults": lambda report: report.target.fault,
    "suite versions": lambda report: report.run.suite_version,
    "profiles": lambda report: report.run.profile,
    "seeds": lambda report: report.run.seed,
    "selections": lambda report: sorted(report.run.only),
    "scopes": lambda report: report.run.scope,
}
_BASICS = "test_basics.py::"
_PRECEDENCE = ("error", "fail", "blocked", "pass", "not-seen", "optional", "interrupted", "platform", "deselected")


def merge(
    paths: Sequence[str | Path],
    *,
    gate: str | None = None,
    baseline: str | Path | None = None,
    strict_baseline: bool | None = None,
) -> Report:
    """One report from every shard's. An option that is left out is the one that the shards ran with."""
    shards = [(str(path), document.load(path)) for path in paths]
    for what, read in _MUST_AGREE.items():
        _agreed(shards, what, read, "only the shards of one run can be merged")
    reports = _in_order(shards)
    _agreed(shards, "pytest selections", lambda report: report.run.pytest_args, "give every shard the same options")
    _check_selections(shards)
    catalogue = Catalogue({rule.id: rule for report in reports for rule in report.requirements}.values())
    if strict_baseline is None:
        strict_baseline = any(report.gate.strict_baseline for report in reports)
    return build(
        catalogue=catalogue,
        run=_run([report.run for report in reports]),
        target=reports[0].target,
        schemas={name: schema for report in reports for name, schema in report.schemas.items() if schema is not None},
        cases=_cases(reports),
        gate=gate or _agreed(shards, "gates", lambda report: report.gate.level, "choose one with --gate"),
        baseline=baselines.load(baseline, catalogue) if baseline else _shared_baseline(shards),
        strict_baseline=strict_baseline,
    )


def _agreed(shards: Shards, what: str, read: Callable[[Report], Any], advice: str) -> Any:
    (first_name, first), *others = ((name, read(report)) for name, report in shards)
    for name, value in others:
        if value != first:
            sides = f"{first_name} has {text.line(str(first), 200)}, and {name} has {text.line(str(value), 200)}"
            raise BadInput(f"the reports are of different {what}: {sides}; {advice}")
    return first


def _in_order(shards: Shards) -> list[Report]:
    """Shards 1 to N, each once."""
    by_index: dict[int, tuple[str, Report]] = {}
    for name, report in shards:
        if report.run.shard is None:
            raise BadInput(f"{name} is not a shard: its run had no --shard I/N")
    total = _agreed(shards, "shard counts", lambda report: _position(report)[1], "give each shard the same N")
    for name, report in shards:
        index = _position(report)[0]
        if index > total:
            raise BadInput(f"{name} is a damaged report: it is shard {index} of {total}")
        if index in by_index:
            raise BadInput(f"shard {index}/{total} is repeated: {by_index[index][0]} and {name}")
        by_index[index] = name, report
    if missing := [f"{index}/{total}" for index in range(1, total + 1) if index not in by_index]:
        raise BadInput(f"missing {'shard' if len(missing) == 1 else 'shards'} {text.some(missing, 10)}")
    return [by_index[index][1] for index in sorted(by_index)]


def _check_selections(shards: Shards) -> None:
    """Every shard must have shared out the same cases, and each of those must have run in some shard."""
    for name, report in shards[1:]:
        first_name, first = shards[0]
        for what, read in (("collected", _collected), ("selected", _selected)):
            if odd := read(first) ^ read(report):
                has, lacks = (first_name, name) if min(odd) in read(first) else (name, first_name)
                raise BadInput(
                    f"the shards differ in selection, by {text.count(len(odd), 'case')}: {has} {what} "
                    f"{text.line(min(odd))}, and {lacks} did not; give every shard the same options"
                )
    cases = [case for _, report in shards for case in report.cases]
    ran = {case.id for case in cases if case.status != "deselected"}
    if missed := sorted({case.id for case in cases if case.reason == IN_ANOTHER_SHARD} - ran):
        raise BadInput(f"no shard ran {text.some(missed, 3)}; give every shard the same options")


def _collected(report: Report) -> set[str]:
    """But for the basics, which a shard runs whenever another case needs one."""
    return {case.id for case in report.cases if not case.id.startswith(_BASICS)}


def _selected(report: Report) -> set[str]:
    """The cases of the whole run, as this shard saw it."""
    chosen = {case.id for case in report.cases if case.status != "deselected" or case.reason == IN_ANOTHER_SHARD}
    return chosen & _collected(report)


def _position(report: Report) -> tuple[int, int]:
    index, _, total = str(report.run.shard).partition("/")
    return int(index), int(total)


def _shared_baseline(shards: Shards) -> baselines.Baseline:
    def entries(report: Report) -> tuple[KnownFailure, ...]:
        names = [field.name for field in dataclasses.fields(KnownFailure)]
        return tuple(KnownFailure(**{name: getattr(entry, name) for name in names}) for entry in report.baseline)

    return baselines.Baseline(
        _agreed(shards, "baselines", entries, "choose one with --baseline"), shards[0][1].gate.baseline
    )


def _run(runs: list[RunInfo]) -> RunInfo:
    """Shards run side by side, so the whole takes as long as the slowest."""
    return dataclasses.replace(
        runs[0],
        shard=None,
        started=min(run.started for run in runs),
        duration_s=max(run.duration_s for run in runs),
        platform=", ".join(dict.fromkeys(run.platform for run in runs)),
        interrupted=any(run.interrupted for run in runs),
        methods_without_rules=list(dict.fromkeys(method for run in runs for method in run.methods_without_rules)),
        other_failures=sorted({name for run in runs for name in run.other_failures}),
        features={name: present for run in runs for name, present in run.features.items()},
        new_in_build={
            kind: [name for run in runs for name in run.new_in_build.get(kind, ())]
            for kind in {kind for run in runs for kind in run.new_in_build}
        },
    )


def _cases(reports: list[Report]) -> Iterator[CaseResult]:
    """Each shard lists every case, and several may have run one as a probe. It counts once; no failure is lost."""
    copies: defaultdict[str, list[CaseResult]] = defaultdict(list)
    for report in reports:
        for case in report.cases:
            copies[case.id].append(case)
    for results in copies.values():
        results.sort(key=lambda case: _PRECEDENCE.index(case.status))
        failures = sorted((failure for case in results for failure in case.failures), key=lambda each: not each.trace)
        best = {failure.requirement: failure for failure in reversed(failures)}
        yield dataclasses.replace(results[0], failures=[each for each in failures if best[each.requirement] is each])
