"""Running cases in one process, and putting each result on its pytest report."""

from __future__ import annotations

import contextlib
import time
import traceback
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from jan_conformance.generate.explorer import Explorer
from jan_conformance.harness.configure import Configurer
from jan_conformance.harness.deadlines import Deadlines
from jan_conformance.harness.keeper import Keeper
from jan_conformance.harness.lab import Lab, open_lab
from jan_conformance.harness.outcomes import Blocked, FailedComparison, Mismatch, MissingFeature, NotSeen
from jan_conformance.harness.preflight import always_wrapped
from jan_conformance.harness.worker_state import WorkerState
from jan_conformance.judge.case import Case, Explored, judge
from jan_conformance.plugin import allure_labels, kept, messages, outcome
from jan_conformance.plugin.calls import BODY_ENDED, Calls
from jan_conformance.plugin.marker import Marked, marked, skip_reasons
from jan_conformance.plugin.messages import Message, Plan, Setup
from jan_conformance.plugin.selection import case_id
from jan_conformance.plugin.workers import MESSAGE
from jan_conformance.process.supervisor import Launcher
from jan_conformance.results import CaseResult
from jan_conformance.spec.features import detect
from jan_conformance.spec.schemas import BinarySchemas
from jan_conformance.transcript.received import READS, ShapeError

_LAB = pytest.StashKey[Lab]()
_EXPLORED = pytest.StashKey[Explored]()
_RESULT = pytest.StashKey[CaseResult]()
_ABOUT_THE_BINARY = (Mismatch, ShapeError, Blocked, MissingFeature, NotSeen)
"""These are judged even if a fixture raises them."""


def _case(item: pytest.Item, mark: Marked) -> Case:
    return Case(case_id(item), mark.ids, mark.needs, mark.basic)


class Runner:
    def __init__(self, setup: Setup, launcher: Launcher, calls: Calls, plan: Plan | None) -> None:
        """`plan` goes out with the first result, unless the controller has it already."""
        settings, facts = setup.settings, setup.facts
        schemas = BinarySchemas(facts.rpc_schema, facts.stream_json_schema)
        self.calls = calls
        self._worker = WorkerState(
            always_wrapped(launcher) if facts.needs_wrapper else launcher,
            schemas,
            Deadlines(settings.timeout),
            Configurer(facts.config_file),
            detect(facts.signs(schemas)),
            facts.version,
        )
        self._settings, self._baseline, self._masker = settings, setup.baseline(), settings.masker()
        if settings.keep:
            folder = Path(setup.scratch, kept.FOLDER)
            self._worker.keeper = Keeper(folder, settings.keep == "all", self._masker, settings.secret_variables)
        self._unsent_plan = plan
        self._probes_sent: set[str] = set()
        self._began = 0.0

    @contextlib.contextmanager
    def lab_for(self, item: pytest.Item) -> Iterator[Lab]:
        if keeper := self._worker.keeper:
            keeper.running_case = case_id(item)
        manager = self.calls.portal.wrap_async_context_manager(open_lab(self._worker))
        item.stash[_LAB] = manager.__enter__()
        try:
            yield item.stash[_LAB]
        finally:
            del item.stash[_LAB]
            manager.__exit__(None, None, None)
            if keeper and _RESULT in item.stash:
                keeper.save([item.stash[_RESULT], *self._broken_probes()])

    def explorer_for(self, item: pytest.Item) -> Explorer:
        mark, settings = marked(item), self._settings
        if not (mark and mark.generated):
            raise pytest.UsageError(f"{item.name} generates input, so it needs @requirement(..., generated=True)")
        explored = item.stash[_EXPLORED] = Explored()
        return Explorer(self._worker, _case(item, mark), explored, settings.profile, settings.seed, settings.replay)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        mark = marked(item)
        self._worker.deadlines.slow_case = bool(mark and mark.heavy)
        self._began = time.monotonic()
        FailedComparison.last = None
        READS.clear()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        if (mark := marked(item)) and (lab := item.stash.get(_LAB, None)):
            lab.require(*_case(item, mark).features)

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        FailedComparison.last = (op, left, right)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        mark, raised = marked(item), call.excinfo
        if mark is None:
            return (yield)
        # pytest's own account of an exception costs far more than the case, and may hold a secret.
        call.excinfo = None
        report = yield
        report.sections = [(title, outcome.printable(self._masker.text(body))) for title, body in report.sections]
        if raised or call.when == "call":
            result = self._result(item, mark, call.when, raised.value if raised else None)
            result = item.stash[_RESULT] = self._masker.data(result)
            outcome.show(report, result, mark.blaming(result.failures), self._settings.gate, self._baseline)
            call.excinfo = outcome.exception(report, result, raised)
            allure_labels.attach_transcript(item, result)
            setattr(report, MESSAGE, messages.dumps(self._message(result)))
        if BODY_ENDED in item.stash:
            del item.stash[BODY_ENDED]  # Its traceback holds the whole transcript.
        return report

    def _result(self, item: pytest.Item, mark: Marked, when: str, raised: BaseException | None) -> CaseResult:
        """`raised` is what pytest saw, which may come from the case, a fixture or a plugin."""
        unjudged = CaseResult(case_id(item), mark.ids, "interrupted")
        if when == "teardown":
            return _broken(item.stash.get(_RESULT, unjudged), raised)
        body = item.stash.get(BODY_ENDED, None)
        error = raised or (body.error if body else None)
        is_own = body is not None and error is body.error
        if isinstance(error, pytest.skip.Exception) and (is_own or str(error) in skip_reasons(item)):
            return replace(unjudged, status="platform", reason=str(error))
        if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
            how = "skipped" if isinstance(error, pytest.skip.Exception) else "given up as an xfail"
            return replace(unjudged, reason=f"it was {how}: {str(error) or 'no reason was given'}")
        if error is None and body is None:
            return replace(unjudged, reason="a pytest plugin kept its function from being called")
        if _LAB not in item.stash or not (is_own or isinstance(error, _ABOUT_THE_BINARY)):
            return _broken(unjudged, error)
        if isinstance(error, pytest.fail.Exception):
            error = AssertionError(str(error))
        case, lab, explored = _case(item, mark), item.stash[_LAB], item.stash.get(_EXPLORED, None)
        try:
            result = self.calls.call(lambda: judge(case, lab, error, explored))
        except (Exception, pytest.fail.Exception) as while_judging:
            return _broken(unjudged, while_judging)
        return replace(result, duration_s=round(time.monotonic() - self._began, 4))

    def _broken_probes(self) -> list[CaseResult]:
        return [each for each in self._worker.probes.values() if each.status != "pass"]

    def _message(self, result: CaseResult) -> Message:
        """The result, and any basic that was found broken on the way, since its own case may not be selected."""
        probes = [each for each in self._broken_probes() if each.id not in self._probes_sent]
        self._probes_sent.update(probe.id for probe in probes)
        plan, self._unsent_plan = self._unsent_plan, None
        return Message([*self._masker.data(probes), result], plan)


def _broken(result: CaseResult, error: BaseException | None) -> CaseResult:
    reason = "".join(traceback.format_exception(error, limit=-8)) if error else "the `jan` fixture was not set up"
    return replace(result, status="error", reason=reason)
