"""From how a case ended to its result: which rule failed, or which broken basic blocked it."""

from __future__ import annotations

import dataclasses
import time
import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from jan_conformance.errors import NoVerdict
from jan_conformance.harness.lab import Lab, open_lab
from jan_conformance.harness.outcomes import Blocked, Mismatch, MissingFeature, NotSeen
from jan_conformance.harness.worker_state import WorkerState
from jan_conformance.judge.basics import BASICS
from jan_conformance.judge.basics.features import basic_name
from jan_conformance.judge.evidence import case_evidence
from jan_conformance.judge.expected_got import explain
from jan_conformance.judge.failures import case_failure, monitor_failures
from jan_conformance.monitor import MONITORED
from jan_conformance.results import CaseResult, CaseStatus, Failure, outline
from jan_conformance.spec.features import FEATURES, needed_for_rule
from jan_conformance.transcript.excerpt import trace
from jan_conformance.transcript.received import READS

_SCHEMA_RULES = ("RPC-SCHEMA-003", "SCHEMA-005")


@dataclass(frozen=True)
class Case:
    id: str
    requirements: Sequence[str]
    """A failure outside any `checking` block is blamed on the first."""
    needs: Sequence[str] = ()
    """Names of basics to try after any failure, and of features without which it does not start."""
    basic: str | None = None
    """The basic that this case is."""

    @property
    def partial(self) -> bool:
        return self.basic is not None and BASICS[self.basic].partial

    @property
    def features(self) -> list[str]:
        """A feature's own basic is the one case that runs without it."""
        needed = [*needed_for_rule(self.requirements[0]), *(name for name in self.needs if name in FEATURES)]
        return [] if self.partial else needed


@dataclass
class Explored:
    """What a case has learnt from generated input, on processes of its own."""

    examples: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    checks: Counter[str] = field(default_factory=Counter)
    failures: dict[str, Failure] = field(default_factory=dict)


@dataclass(frozen=True)
class _Ending:
    status: CaseStatus
    reason: str = ""
    blocked_by: str | None = None


async def judge(case: Case, lab: Lab, error: BaseException | None, explored: Explored | None = None) -> CaseResult:
    """Close the lab, let the monitors finish, and decide. `error` is what the case raised."""
    end, explored = len(lab.supervisor.transcript.entries), explored or Explored()
    observed = bool(READS.count or explored.examples or case.basic)
    if lab.model.script_errors:
        # The model answered 400 instead, so whatever the case saw afterwards says nothing about the binary.
        error = _blamed_like(error, lab.model.script_errors[0])
    mismatch = explain(error) if error and (observed or lab.supervisor.processes) else None
    await lab.close()
    evidence = case_evidence(lab, case.requirements, end)
    events_seen, new_in_build = lab.worker.seen.event_types, lab.worker.seen.new
    lab.worker.seen.clear()
    failures = {failure.requirement: failure for failure in monitor_failures(lab, case.requirements)}
    failures |= explored.failures
    ending = await _ending(case, lab, error, mismatch)
    if mismatch and ending.status == "fail":
        failure = case_failure(lab, mismatch, mismatch.rule or case.requirements[0], end)
        failures[failure.requirement] = failure
    checks = _checks(case, lab, ending, explored) if observed else Counter()
    if ending.status in ("pass", "not-seen"):
        ending = _by_evidence(case, ending, observed, failures, checks)
    elif ending.status in ("blocked", "optional"):
        # The few frames before the block earn no rule a pass, and neither does a case that passed after a timeout.
        checks = lab.checked if error and lab.all_wrote else Counter()
    result = CaseResult(
        case.id,
        list(case.requirements),
        ending.status,
        reason=ending.reason,
        blocked_by=ending.blocked_by,
        checks=dict(checks | Counter(failures.keys())),
        failures=[*failures.values()],
        events_seen=events_seen,
        new_in_build=new_in_build,
        examples=explored.examples,
        example_kinds=dict(sorted(explored.kinds.items())),
        transcript="\n".join(outline(trace(lab.supervisor.transcript.entries, None, end))),
        evidence={
            rule: each for rule, each in evidence.items() if each.steps and checks[rule] and rule not in failures
        },
    )
    if case.basic:
        _remember(lab.worker, case.basic, result, error, mismatch)
    return result


def _blamed_like(raised: BaseException | None, error: Exception) -> Exception:
    error.rule = getattr(raised, "rule", None)  # type: ignore[attr-defined]
    error.add_note("This was raised by the case's script for the model.")
    return error


async def _ending(case: Case, lab: Lab, error: BaseException | None, mismatch: Mismatch | None) -> _Ending:
    if error is None or mismatch:
        basics = (*mismatch.basics, *case.needs) if mismatch else ()
        if broken := await broken_basic(lab.worker, (*basics, *lab.basics_to_recheck), before=case.basic):
            return _blocked(broken)
        return _Ending("fail" if mismatch else "pass")
    if isinstance(error, NotSeen):
        return _Ending("not-seen", str(error))
    if isinstance(error, Blocked):
        return _blocked(error.probe)
    if isinstance(error, MissingFeature):
        if broken := await broken_basic(lab.worker, [basic_name(error.feature)]):
            return _blocked(broken)
        return _Ending("optional", f"this build lacks the feature {error.feature.name}, which the docs do not promise")
    if isinstance(error, TypeError | AttributeError) and (rule := _misshapen(lab)):
        return _Ending("blocked", f"it could not read output that breaks {rule}: {error}", rule)
    return _Ending("error", str(error) if isinstance(error, NoVerdict) else "".join(traceback.format_exception(error)))


def _misshapen(lab: Lab) -> str | None:
    """The rule that an event breaks which does not fit the binary's own schema, if the case has been sent one."""
    return next((rule for rule in _SCHEMA_RULES if rule in lab.findings.violations), None)


def _checks(case: Case, lab: Lab, ending: _Ending, explored: Explored) -> Counter[str]:
    """A scripted case that runs to its end is one check of its first rule, unless that is counted in another way."""
    checks, first = lab.findings.checks + lab.checked + explored.checks, case.requirements[0]
    if ending.status == "pass" and not (first in MONITORED or first in lab.checked or explored.kinds or case.partial):
        checks[first] += 1
    return checks


def _by_evidence(
    case: Case, ending: _Ending, observed: bool, failures: dict[str, Failure], checks: Counter[str]
) -> _Ending:
    """The status of a case that raised no finding itself."""
    if any(rule in case.requirements or failure.origin == "case" for rule, failure in failures.items()):
        return _Ending("fail")
    if ending.status != "pass" or case.partial or any(checks[rule] for rule in case.requirements):
        return ending
    if observed:
        return _Ending("not-seen", "the monitor saw no frame that the rule speaks of")
    return _Ending("not-seen", "the case gives no evidence: it neither waited for the binary nor read its output")


def _blocked(probe: CaseResult) -> _Ending:
    if probe.status != "fail":
        return _Ending(probe.status, probe.reason, probe.blocked_by)
    rule = probe.requirements[0]
    failure = next(failure for failure in probe.failures if failure.requirement == rule)
    return _Ending("blocked", f"needs {rule}, which is broken: expected {failure.expected}; got {failure.got}", rule)


def _remember(
    worker: WorkerState, name: str, result: CaseResult, error: BaseException | None, mismatch: Mismatch | None
) -> None:
    # A monitor may fail the basic's rule while the story runs to its end. That blocks no other case.
    worker.probes[name] = result if error else dataclasses.replace(result, status="pass")
    if isinstance(error, Blocked) or (mismatch and mismatch.costly):
        worker.hanging[name] = result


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
    async with open_lab(worker, case.id) as lab:
        error = None
        try:
            lab.require(*case.features)
            await BASICS[case.basic].story(lab)
        except Exception as raised:
            error = raised
        await judge(case, lab, error)
    worker.probes[case.basic] = dataclasses.replace(worker.probes[case.basic], duration_s=time.monotonic() - began)
