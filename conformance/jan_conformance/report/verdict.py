"""The verdict, which speaks of the documented rules, and whether a run gave the evidence for any verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jan_conformance import text
from jan_conformance.report.model import Problem, RequirementResult, Verdict
from jan_conformance.report.status import RECORDED, RESULTS
from jan_conformance.results import CaseResult, RunInfo
from jan_conformance.spec.catalogue import LEVELS

_RANK: dict[str, int] = {level: rank for rank, level in enumerate(LEVELS)}
NO_GAP = (None, "optional", "untestable", "retired")
"""The causes that leave a run complete."""


def gates(level: str, gate_level: str) -> bool:
    """Whether a rule of that level is at or above the gate."""
    return _RANK[level] <= _RANK[gate_level]


def missing_evidence(
    run: RunInfo, requirements: Sequence[RequirementResult], cases: Sequence[CaseResult]
) -> Iterator[Problem]:
    """Why a run can neither pass nor fail the gate."""
    yield from (Problem("error", f"the suite broke in {case.id}") for case in cases if case.status == "error")
    if run.interrupted:
        yield Problem("interrupted", "the run was interrupted")
    elif lost := [case for case in cases if case.status == "interrupted"]:
        first = f"{lost[0].id}: {lost[0].reason}" if lost[0].reason else lost[0].id
        yield Problem("no-result", f"{text.count(len(lost), 'selected case')} came to no result, such as {first}")
    elif not any(case.status == "error" for case in cases) and _checked_nothing(run, requirements, cases):
        reason = next(
            (f" ({case.id}: {case.reason})" for case in cases if case.status != "deselected" and case.reason), ""
        )
        yield Problem("no-result", f"no requirement was checked{reason}")


def _checked_nothing(run: RunInfo, requirements: Sequence[RequirementResult], cases: Sequence[CaseResult]) -> bool:
    if any(rule.status != "untested" for rule in requirements):
        return False
    # A missing feature is a finding too, and so is traffic in which a subject that had to occur did not.
    causes = {rule.cause for rule in requirements}
    watched = run.kind not in RECORDED and any(any(case.checks.values()) for case in cases)
    return not ("blocked" in causes or ("not-seen" in causes and watched))


def verdict(
    run: RunInfo, documented: Sequence[RequirementResult], cases: Sequence[CaseResult], unfinished: Sequence[Problem]
) -> tuple[Verdict, str]:
    """The verdict by the suite's own rules and cases, and for `incomplete` what is missing."""
    if any(rule.status == "fail" for rule in documented):
        return "not-conformant", ""
    gap = unfinished[0].message if unfinished else next(_gaps(run, documented, cases), "")
    return "incomplete" if gap else "conformant", gap


def _gaps(run: RunInfo, documented: Sequence[RequirementResult], cases: Sequence[CaseResult]) -> Iterator[str]:
    if run.kind in RECORDED:
        yield "a recording shows only what its program did"
    if run.scope:
        yield f"the run covers only the scope {run.scope}"
    if run.shard:
        yield f"the run is shard {run.shard}"
    if untested := [rule.id for rule in documented if rule.cause not in NO_GAP]:
        yield f"{text.count(len(untested), 'documented requirement')} went untested"
    if run.uncollected:
        yield f"not all cases were collected from {text.some(run.uncollected, 3)}"
    # A case that needs what the docs do not promise, such as parallel calls, has no subject on a build without it.
    ids = {rule.id for rule in documented}
    counted = (case for case in cases if case.in_profile and (case.status != "blocked" or _was_due(case, ids)))
    if absent := [case.id for case in counted if case.status not in RESULTS]:
        yield f"{text.count(len(absent), 'case')} of the profile did not run, such as {absent[0]}"


def _was_due(blocked: CaseResult, documented: set[str]) -> bool:
    return (blocked.blocked_by is None or blocked.blocked_by in documented) and bool(
        documented & {*blocked.requirements}
    )
