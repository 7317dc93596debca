"""From how a case ended to its result: which rule failed, or which broken basic stood in its way."""

from __future__ import annotations

import dataclasses
import time
import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from jan_conformance.harness.lab import Lab, open_lab
from jan_conformance.harness.outcomes import Blocked, Mismatch, NotSeen, NoVerdict
from jan_conformance.harness.worker_state import WorkerState
from jan_conformance.judge.basics import BASICS
from jan_conformance.judge.expected_got import explain
from jan_conformance.judge.script_errors import script_failure
from jan_conformance.monitor import MONITORED
from jan_conformance.monitor.base import Violation
from jan_conformance.results import CaseResult, Failure, outline
from jan_conformance.transcript.excerpt import is_step, trace

_STDERR_SHOWN = 4000


@dataclass(frozen=True)
class Case:
    id: str
    requirements: Sequence[str]
    """A failure outside any `checking` block is blamed on the first."""
    needs: Sequence[str] = ()
    """Names of basics to try after any failure."""
    basic: str | None = None
    """The basic that this case is."""


@dataclass
class Explored:
    """What a case has learnt from generated input, on processes of its own."""

    examples: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    checks: Counter[str] = field(default_factory=Counter)
    failures: dict[str, Failure] = field(default_factory=dict)


async def judge(case: Case, lab: Lab, error: BaseException | None, explored: Explored | None = None) -> CaseResult:
    """Close the lab, let the monitors finish, and decide. `error` is what the case raised."""
    end, explored = len(lab.supervisor.transcript.entries), explored or Explored()
    await lab.close()
    if lab.model.script_errors:
        # The model answered 400 instead, so whatever the case saw afterwards says nothing about the binary.
        error = script_failure(lab.model.script_errors[0], getattr(error, "rule", None))
    mismatch = None if error is None or isinstance(error, Blocked | NotSeen) else explain(error)
    failures = {failure.requirement: failure for failure in monitor_failures(lab, case.requirements)}
    failures |= explored.failures
    checks = lab.findings.checks + lab.checked + explored.checks
    verdict: dict[str, Any] = {"status": "pass"}
    if error is None and (broken := await broken_basic(lab.worker, lab.doubts, before=case.basic)):
        verdict = _blocked(broken)
    elif error is None:
        if (first := case.requirements[0]) not in MONITORED and first not in lab.checked and not explored.kinds:
            checks[first] += 1
    elif isinstance(error, NotSeen):
        verdict = {"status": "not-seen", "reason": str(error)}
    elif isinstance(error, Blocked):
        verdict = _blocked(error.probe)
    elif mismatch is None:
        reason = str(error) if isinstance(error, NoVerdict) else "".join(traceback.format_exception(error))
        verdict = {"status": "error", "reason": reason}
    elif broken := await broken_basic(lab.worker, (*mismatch.basics, *case.needs, *lab.doubts), before=case.basic):
        verdict = _blocked(broken)
    else:
        failure = case_failure(lab, mismatch, mismatch.rule or case.requirements[0], end)
        failures[failure.requirement] = failure
        verdict = {"status": "fail"}
    if verdict["status"] in ("pass", "not-seen"):
        verdict = _if_nothing_raised(case, verdict, failures, checks)
    elif verdict["status"] == "blocked":
        # The few frames before the block earn no rule a pass, and neither does a case that passed in doubt.
        checks = lab.checked if error and lab.all_spoke else Counter()
    verdict["transcript"] = "\n".join(outline(trace(lab.supervisor.transcript.entries, None, end)))
    verdict.update(examples=explored.examples, example_kinds=dict(sorted(explored.kinds.items())))
    result = CaseResult(case.id, list(case.requirements), checks=dict(checks), failures=[*failures.values()], **verdict)
    if case.basic:
        _remember(lab.worker, case.basic, result, error, mismatch)
    return result


def _if_nothing_raised(
    case: Case, verdict: dict[str, Any], failures: dict[str, Failure], checks: Counter[str]
) -> dict[str, Any]:
    if any(rule in case.requirements or failure.origin == "case" for rule, failure in failures.items()):
        return {"status": "fail"}
    if verdict["status"] == "pass" and not any(checks[rule] for rule in case.requirements):
        return {"status": "not-seen", "reason": "the monitor saw no frame that the rule speaks of"}
    return verdict


def _blocked(probe: CaseResult) -> dict[str, Any]:
    if probe.status != "fail":
        return {"status": probe.status, "blocked_by": probe.blocked_by, "reason": probe.reason}
    rule = probe.requirements[0]
    failure = next(failure for failure in probe.failures if failure.requirement == rule)
    reason = f"needs {rule}, which is broken: expected {failure.expected}; got {failure.got}"
    return {"status": "blocked", "blocked_by": rule, "reason": reason}


def _remember(
    worker: WorkerState, name: str, result: CaseResult, error: BaseException | None, mismatch: Mismatch | None
) -> None:
    # A monitor may fault the basic's rule while the story runs to its end. That stands in nobody's way.
    worker.probes[name] = result if error else dataclasses.replace(result, status="pass")
    if isinstance(error, Blocked) or (mismatch and mismatch.costly):
        worker.hanging[name] = result


def case_failure(lab: Lab, mismatch: Mismatch, rule: str, end: int | None = None) -> Failure:
    """A case's own finding, with the transcript up to `end`."""
    entries = lab.supervisor.transcript.entries
    # A plain `assert` names no frame. A monitor that saw the same rule broken does.
    violation = lab.findings.violations.get(rule)
    last_heard = next((entry for entry in reversed(entries[:end]) if entry.sender == "binary" and is_step(entry)), None)
    lines = trace(entries, mismatch.entry or (violation.entry if violation else last_heard), end)
    return Failure(rule, "case", mismatch.expected, mismatch.got, lines, lab.stderr[-_STDERR_SHOWN:])


def monitor_failures(lab: Lab, own: Sequence[str] = ()) -> list[Failure]:
    """The monitors' findings. One that every case would repeat carries its transcript only the first time."""
    failures = []
    for rule, violation in lab.review().violations.items():
        if rule in own or rule not in lab.worker.shown:
            lab.worker.shown.add(rule)
            failures.append(violation_failure(lab, violation))
        else:
            failures.append(Failure(rule, "monitor", violation.expected, violation.got))
    return failures


def violation_failure(lab: Lab, violation: Violation) -> Failure:
    """A monitor's finding, with the transcript around it."""
    lines = trace(lab.supervisor.transcript.entries, violation.entry)
    return Failure(violation.rule, "monitor", violation.expected, violation.got, lines, lab.stderr[-_STDERR_SHOWN:])


async def broken_basic(worker: WorkerState, names: Sequence[str], before: str | None = None) -> CaseResult | None:
    """The result of the first of these basics that is broken by itself. A basic can blame only those `before` it."""
    for name, basic in BASICS.items():
        if name == before:
            break
        if name in names:
            if name not in worker.probes:
                await _probe(worker, Case(basic.case_id, [basic.rule], basic=name))
            if worker.probes[name].status != "pass":
                return worker.probes[name]
    return None


async def _probe(worker: WorkerState, case: Case) -> None:
    assert case.basic
    began = time.monotonic()
    async with open_lab(worker) as lab:
        error = None
        try:
            await BASICS[case.basic].story(lab)
        except Exception as raised:
            error = raised
        await judge(case, lab, error)
    worker.probes[case.basic] = dataclasses.replace(worker.probes[case.basic], duration_s=time.monotonic() - began)
