"""Release against release: what broke, what was fixed and what went untested."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from jan_conformance.report import failure_text
from jan_conformance.report.compare import schema_diff
from jan_conformance.report.model import Report, RequirementResult
from jan_conformance.report.summary import Summary
from jan_conformance.report.verdict import gates


@dataclass(frozen=True)
class Move:
    """A requirement whose status changed."""

    rule: RequirementResult
    before: str
    after: str
    detail: str
    regression: bool
    """Whether it fails the comparison."""


@dataclass(frozen=True)
class RunComparison:
    old: Summary
    new: Summary
    gate: str
    broke: list[Move]
    fixed: list[Move]
    no_longer_tested: list[Move]
    newly_tested: list[Move]
    schema_changes: list[schema_diff.Change]
    warnings: list[str]

    @property
    def regressions(self) -> list[Move]:
        return [move for move in (*self.broke, *self.no_longer_tested) if move.regression]


def compare(old: Report, new: Report, gate: str | None = None) -> RunComparison:
    """Baselines play no part. `gate` defaults to that of the new run."""
    level, summary = gate or new.gate.level, Summary(new)
    moves = list(_moves(old, summary, level))
    return RunComparison(
        old=Summary(old),
        new=summary,
        gate=level,
        broke=[move for move in moves if move.after == "fail"],
        fixed=[move for move in moves if (move.before, move.after) == ("fail", "pass")],
        no_longer_tested=[move for move in moves if move.after not in ("pass", "fail")],
        newly_tested=[move for move in moves if move.after == "pass" and move.before != "fail"],
        schema_changes=schema_diff.diff(old.schemas, new.schemas),
        warnings=list(_warnings(old, new)),
    )


def _moves(old: Report, new: Summary, level: str) -> Iterator[Move]:
    # A later suite may have turned an id into an alias.
    earlier = {name: rule for rule in old.requirements for name in (*rule.aliases, rule.id)}
    matched = set()
    for rule in new.report.requirements:
        previous = [earlier[name] for name in (rule.id, *rule.aliases) if name in earlier]
        matched |= {each.id for each in previous}
        before, after = _state(previous[0]) if previous else "absent", _state(rule)
        if before != after and {before, after} & {"pass", "fail"}:
            regression = before == "pass" and after in ("fail", "blocked", "not-seen") and gates(rule.level, level)
            yield Move(rule, before, after, _detail(rule, new), regression)
    for rule in old.requirements:
        if rule.id not in matched and rule.status != "untested":
            yield Move(rule, rule.status, "absent", "the new run's catalogue does not have it", regression=False)


def _state(rule: RequirementResult) -> str:
    return rule.cause or rule.status


def _detail(rule: RequirementResult, summary: Summary) -> str:
    if rule.status == "fail":
        return failure_text.one_line(summary.findings[rule.id].failure)
    return f"blocked by {rule.blocked_by}" if rule.blocked_by else rule.reason


def _warnings(old: Report, new: Report) -> Iterator[str]:
    """What, besides the binary, may explain a difference."""
    before, after = _circumstances(old), _circumstances(new)
    differing = [name for name in before if before[name] != after[name]]
    yield from (f"the runs differ in {name}: {before[name]} against {after[name]}" for name in differing)
    if not {"suite version", "selection", "profile"} & {*differing} and (odd := _selected(old) ^ _selected(new)):
        yield f"the runs differ in selection: {len(odd)} of the cases, such as {min(odd)}, are in only one of them"
    for name, report in (("old", old), ("new", new)):
        if report.exit_status not in (0, 1):
            yield f"the {name} run gave no verdict: it was interrupted, or the suite broke"


def _circumstances(report: Report) -> dict[str, object]:
    run = report.run
    selection = (", ".join(sorted(run.only)) or "everything") + (f" (shard {run.shard})" if run.shard else "")
    return {"suite version": run.suite_version, "seed": run.seed, "profile": run.profile, "selection": selection}


def _selected(report: Report) -> set[str]:
    return {case.id for case in report.cases if case.status != "deselected"}
