"""Which entries of a baseline a run used, and which are stale, expired or match nothing."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import fields

from jan_conformance.report.baseline.file import Baseline, covers
from jan_conformance.report.model import KnownFailure, KnownFailureResult, KnownFailureState, RequirementResult
from jan_conformance.report.status import as_block
from jan_conformance.results import CaseResult
from jan_conformance.spec.catalogue import Catalogue


def review(
    baseline: Baseline, requirements: Sequence[RequirementResult], cases: Sequence[CaseResult], *, sharded: bool
) -> list[KnownFailureResult]:
    """The state of each entry. One shard cannot tell that an entry is stale: another may need it."""
    rules = {rule.id: rule for rule in requirements}
    results = []
    for entry in baseline.entries:
        state, advice = _state(entry, baseline, rules, cases)
        if state == "stale" and sharded:
            state, advice = "undecided", ""
        results.append(
            KnownFailureResult(
                **{field.name: getattr(entry, field.name) for field in fields(KnownFailure)},
                state=state,
                message=advice and f"{baseline.path or 'baseline'}, line {entry.line}: {advice}",
            )
        )
    return results


def _state(
    entry: KnownFailure, baseline: Baseline, rules: dict[str, RequirementResult], cases: Sequence[CaseResult]
) -> tuple[KnownFailureState, str]:
    rule = rules.get(entry.requirement)
    if rule is None:
        nearest = Catalogue(rules.values()).nearest(entry.requirement)
        return "unmatched", f"no requirement is named {entry.requirement!r}; the nearest is {nearest}"
    own = [case for case in cases if covers(entry, rule.id, case.id) and (entry.case or rule.id in case.requirements)]
    # With none of the rule's cases collected, as when pytest is given one file, a missing case proves nothing.
    if entry.case and not own and rule.cases:
        nearest = difflib.get_close_matches(entry.case, [*rule.cases, *rule.failed_in], n=1, cutoff=0)[0]
        return "unmatched", f"no case is named {entry.case!r}; the nearest of {rule.id} is {nearest}"
    if baseline.expired(entry):
        return "expired", f"the entry for {rule.id} expired on {entry.expires}; renew it or remove it"
    if any(covers(entry, rule.id, case) for case in rule.failed_in):
        return "used", ""
    if own and rule.status != "untested" and all(as_block(case).status in ("pass", "fail") for case in own):
        where = f" in {entry.case}" if entry.case else ""
        return "stale", f"the entry is stale: {rule.id} now passes{where}; remove it"
    return "undecided", ""
