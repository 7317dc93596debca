"""Which entries of a baseline a run used, and which are stale, expired or match nothing."""

from __future__ import annotations

import difflib
from collections.abc import Sequence

from jan_conformance.report.baseline.entries import Baseline, covers, lists, serves
from jan_conformance.report.model import KnownFailure, KnownFailureResult, KnownFailureState, RequirementResult
from jan_conformance.report.status import RECORDED, ran_to_its_end
from jan_conformance.results import CaseResult, RunInfo, without_parameters
from jan_conformance.spec.catalogue import Catalogue


class Review:
    """A baseline, held against one run."""

    def __init__(
        self, baseline: Baseline, run: RunInfo, requirements: Sequence[RequirementResult], cases: Sequence[CaseResult]
    ) -> None:
        self._baseline, self._run, self._cases = baseline, run, cases
        self._rules = {rule.id: rule for rule in requirements}

    def results(self) -> list[KnownFailureResult]:
        results = []
        for entry in self._baseline.entries:
            state, advice = self._state(entry)
            message = advice and f"{self._baseline.path or 'baseline'}, line {entry.line}: {advice}"
            results.append(KnownFailureResult(**vars(entry), state=state, message=message))
        return results

    def _state(self, entry: KnownFailure) -> tuple[KnownFailureState, str]:
        if mistake := self._mistake(entry):
            return "unmatched", mistake
        rule = self._rules[entry.requirement]
        if rule.retirement:
            return "retired", f"{rule.retirement} The entry excuses nothing, and can be removed"
        if self._baseline.expired(entry):
            return "expired", f"the entry for {rule.id} expired on {entry.expires}; renew it or remove it"
        if any(lists(entry, case, failure) for case in self._cases for failure in case.failures):
            return "used", ""
        if entry.blocks and rule.status == "untested" and any(case.blocked_by == rule.id for case in self._cases):
            return "used", ""
        if not self.is_decided(entry):
            return "undecided", ""
        where = f" in {entry.case}" if entry.case else ""
        now = "fails in another way" if any(covers(entry, rule.id, case) for case in rule.failed_in) else "passes"
        return "stale", f"the entry is stale: {rule.id} now {now}{where}; remove it"

    def _mistake(self, entry: KnownFailure) -> str | None:
        if not serves(entry, self._run.kind):
            return f"the entry is for `{entry.command or 'run'}`; give `{self._run.kind}` a baseline of its own"
        rule = self._rules.get(entry.requirement)
        if rule is None:
            nearest = Catalogue(self._rules.values()).nearest(entry.requirement)
            return f"no requirement is named {entry.requirement!r}; the nearest is {nearest}"
        # Where pytest was given only some files, a missing case proves nothing.
        if not entry.case or not rule.cases or entry.case.partition("::")[0] in self._run.uncollected:
            return None
        if not any(covers(entry, rule.id, case.id) for case in self._cases):
            nearest = difflib.get_close_matches(entry.case, [*rule.cases, *rule.failed_in], n=1, cutoff=0)[0]
            return f"no case is named {entry.case!r}; the nearest of {rule.id} is {nearest}"
        return None

    def is_decided(self, entry: KnownFailure) -> bool:
        """Whether every case that could show the entry's failure ran, so that what did not occur is gone."""
        run, rule = self._run, self._rules[entry.requirement]
        if run.shard or run.kind in RECORDED or rule.status == "untested":
            return False
        cases = self._could_show(entry, rule)
        # The quick profile generates less input than the run that found the failure may have.
        if run.profile == "quick" and not rule.failed_in and any(case.examples for case in cases):
            return False
        return bool(cases) and all(ran_to_its_end(case, rule.id) for case in cases)

    def _could_show(self, entry: KnownFailure, rule: RequirementResult) -> list[CaseResult]:
        """Empty if some of those cases may not have been collected."""
        if entry.case:
            return [case for case in self._cases if covers(entry, rule.id, case.id)]
        seen = [case for case in self._cases if without_parameters(case.id) in entry.seen_in]
        marked = [case for case in self._cases if rule.id in case.requirements]
        if entry.seen_in and {without_parameters(case.id) for case in seen} == set(entry.seen_in):
            return seen + marked
        if self._run.uncollected:
            return []
        if is_checked_anywhere(rule.id, self._run, self._cases):
            return [case for case in self._cases if case.status not in ("optional", "platform")]
        # A generated case can fail a rule that it is not marked with. `--only` promises the rule's cases and no more.
        if not self._run.only and any(case.in_profile and case.status == "deselected" for case in self._cases):
            return []
        return marked


def is_checked_anywhere(rule: str, run: RunInfo, cases: Sequence[CaseResult]) -> bool:
    """Whether cases that are not marked with the rule can fail it too."""
    return rule in run.monitored_rules or any(rule in case.checks and rule not in case.requirements for case in cases)
