"""Release against release: what broke, what was fixed, and what cannot be told."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from jan_conformance.errors import BadInput
from jan_conformance.report.compare import schema_diff
from jan_conformance.report.compare.cases import CaseComparison, Outcome, RuleChange
from jan_conformance.report.model import Report, RequirementResult
from jan_conformance.report.status import comparable
from jan_conformance.spec.time_limit import OutOfTime, time_limit

_SCHEMA_SECONDS = 5.0
_COMPARED: tuple[Outcome, ...] = ("same", "broke", "fails differently", "still fails", "fixed", "no longer tested")


@dataclass(frozen=True)
class RunComparison:
    old: Report
    new: Report
    gate: str
    changes: list[RuleChange]
    features_gained: list[str]
    features_lost: list[str]
    schema_changes: list[schema_diff.Change] | None
    """None if the schemas were too costly to compare."""
    warnings: list[str]
    fail_on_breaking: bool

    def having(self, outcome: Outcome) -> list[RuleChange]:
        return [change for change in self.changes if change.outcome == outcome]

    @property
    def regressions(self) -> list[str]:
        """The ids of the rules that got worse."""
        return list(dict.fromkeys(change.rule.id for change in self.changes if change.regression))

    @property
    def breaking(self) -> list[schema_diff.Change]:
        return [change for change in self.schema_changes or () if change.breaking]

    @property
    def exit_status(self) -> int:
        return int(bool(self.regressions or (self.fail_on_breaking and self.breaking)))


def compare(old: Report, new: Report, gate: str | None = None, *, fail_on_breaking: bool = False) -> RunComparison:
    """Baselines play no part. `gate` defaults to that of the new run."""
    if not comparable(old.run.kind, new.run.kind):
        raise BadInput(f"a report of `{old.run.kind}` cannot be compared with one of `{new.run.kind}`")
    level = gate or new.gate.level
    cases = CaseComparison(old, new, level)
    shared = [name for name in new.run.features if name in old.run.features]
    result = RunComparison(
        old=old,
        new=new,
        gate=level,
        changes=[change for pair in _rule_pairs(old, new) for change in cases.changes(*pair)],
        features_gained=[name for name in shared if new.run.features[name] and not old.run.features[name]],
        features_lost=[name for name in shared if old.run.features[name] and not new.run.features[name]],
        schema_changes=_schema_changes(old, new),
        warnings=list(_warnings(old, new)),
        fail_on_breaking=fail_on_breaking,
    )
    if result.exit_status == 0 and not any(change.outcome in _COMPARED for change in result.changes):
        raise BadInput("no case came to a result in both runs, so there is nothing to compare")
    if result.exit_status == 0 and fail_on_breaking:
        if result.schema_changes is None:
            raise BadInput(f"--fail-on-breaking: the schemas take over {_SCHEMA_SECONDS:g} s to compare")
        if not any(old.schemas.values()):
            raise BadInput("--fail-on-breaking: the old report holds no schema to compare with")
    return result


def _rule_pairs(old: Report, new: Report) -> Iterator[tuple[RequirementResult | None, RequirementResult | None]]:
    # A later suite may have turned an id into an alias.
    earlier = {name: rule for rule in old.requirements for name in (*rule.aliases, rule.id)}
    matched = set()
    for rule in new.requirements:
        previous = [earlier[name] for name in (rule.id, *rule.aliases) if name in earlier]
        matched |= {each.id for each in previous}
        if not rule.retirement:
            yield previous[0] if previous else None, rule
    yield from ((rule, None) for rule in old.requirements if rule.id not in matched)


def _schema_changes(old: Report, new: Report) -> list[schema_diff.Change] | None:
    try:
        with time_limit(_SCHEMA_SECONDS):
            return schema_diff.diff(old.schemas, new.schemas)
    except (OutOfTime, RecursionError):
        return None


def _warnings(old: Report, new: Report) -> Iterator[str]:
    """What, besides the binary, may explain a difference."""
    before, after = _circumstances(old), _circumstances(new)
    differing = [name for name in before if before[name] != after[name]]
    yield from (f"the runs differ in {name}: {before[name]} against {after[name]}" for name in differing)
    if "suite version" in differing:
        yield "suite versions word failures differently, so a case that fails in both is not compared further"
    if new.run.kind != "run" or {"suite version", "selection", "profile"} & {*differing}:
        return
    if odd := _selected(old) ^ _selected(new):
        yield f"the runs differ in selection: {len(odd)} of the cases, such as {min(odd)}, are in only one of them"


def _circumstances(report: Report) -> dict[str, object]:
    run = report.run
    selection = (", ".join(sorted(run.only)) or "everything") + (f" (shard {run.shard})" if run.shard else "")
    return {"suite version": run.suite_version, "seed": run.seed, "profile": run.profile, "selection": selection}


def _selected(report: Report) -> set[str]:
    return {case.id for case in report.cases if case.status != "deselected"}
