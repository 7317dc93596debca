"""A passed rule shows its evidence through one case."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from jan_conformance.report.model import RequirementResult
from jan_conformance.results import CaseResult


def keep_best_evidence(cases: Sequence[CaseResult], rules: Sequence[RequirementResult]) -> list[CaseResult]:
    """The cases with that evidence only. Best is a case of the suite's that has assertions and a short transcript."""
    passed = {rule.id for rule in rules if rule.status == "pass"}
    ranks = [
        ((case.own, not each.judged, not each.assertions, case.status != "pass", len(case.transcript), case.id), rule)
        for case in cases
        for rule, each in case.evidence.items()
        if rule in passed
    ]
    best = {rule: rank[-1] for rank, rule in sorted(ranks, reverse=True)}
    return [
        replace(case, evidence={rule: each for rule, each in case.evidence.items() if best.get(rule) == case.id})
        for case in cases
    ]
