"""Running cases in one process, and putting each result on its pytest report."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import json
import time
from collections.abc import Awaitable, Callable, Generator, Iterator
from typing import Any, TypeVar

import anyio.from_thread
import pytest

from jan_conformance.generate.explorer import Explorer
from jan_conformance.harness.configure import Configurer
from jan_conformance.harness.deadlines import Deadlines
from jan_conformance.harness.lab import Lab, open_lab
from jan_conformance.harness.outcomes import FailedComparison
from jan_conformance.harness.preflight import Facts
from jan_conformance.harness.worker_state import WorkerState
from jan_conformance.judge.case import Case, Explored, judge
from jan_conformance.plugin import MESSAGE
from jan_conformance.plugin.marker import Marked, marked
from jan_conformance.plugin.outcome import label_for_allure, show_to_pytest
from jan_conformance.plugin.selection import Selection, case_id
from jan_conformance.plugin.settings import Settings
from jan_conformance.process.supervisor import Launcher
from jan_conformance.report.baseline import Baseline
from jan_conformance.report.codec import to_json
from jan_conformance.results import CaseResult
from jan_conformance.spec.features import detect
from jan_conformance.spec.schemas import BinarySchemas
from jan_conformance.spec.time_limit import serve_until
from jan_conformance.transcript.received import READS

T = TypeVar("T")
_LAB = pytest.StashKey[Lab]()
_EXPLORED = pytest.StashKey[Explored]()
OUTBOX = pytest.StashKey[dict[str, str]]()
"""What `workeroutput` is to a worker, for a serial run."""


def _case(item: pytest.Item, mark: Marked) -> Case:
    return Case(case_id(item), mark.ids, mark.needs, mark.basic)


class Runner:
    """Cases run on one event loop in a thread of its own, which fixtures and Hypothesis reach through a portal."""

    def __init__(
        self, settings: Settings, facts: Facts, launcher: Launcher, baseline: Baseline, selection: Selection
    ) -> None:
        self.settings = settings
        schemas = BinarySchemas(facts.rpc_schema, facts.stream_json_schema)
        self.worker = WorkerState(
            launcher,
            schemas,
            Deadlines(settings.timeout),
            Configurer(facts.config_file),
            detect(facts.signs(schemas)),
            facts.version,
        )
        self._baseline, self._selection = baseline, selection
        self._loop = contextlib.ExitStack()
        self._portal: anyio.from_thread.BlockingPortal | None = None
        self._began = 0.0
        self._plan_sent = False
        self._probes_sent: set[str] = set()

    @property
    def portal(self) -> anyio.from_thread.BlockingPortal:
        if self._portal is None:
            self._portal = self._loop.enter_context(anyio.from_thread.start_blocking_portal())
        return self._portal

    def call(self, function: Callable[[], Awaitable[T]]) -> T:
        """Run a coroutine on the loop. Ctrl-C cancels it."""

        async def guarded() -> tuple[T] | BaseException:
            # pytest's outcomes are not `Exception`s, and would bring the portal down.
            try:
                return (await function(),)
            except (pytest.skip.Exception, pytest.fail.Exception) as outcome:
                return outcome

        future = self.portal.start_task_soon(guarded)
        try:
            returned = serve_until(future)
        finally:
            future.cancel()
        if isinstance(returned, BaseException):
            raise returned
        return returned[0]

    @contextlib.contextmanager
    def open_lab(self) -> Iterator[Lab]:
        """A lab for code outside the loop."""
        manager = self.portal.wrap_async_context_manager(open_lab(self.worker))
        lab = manager.__enter__()
        try:
            yield lab
        finally:
            manager.__exit__(None, None, None)

    @contextlib.contextmanager
    def lab_for(self, item: pytest.Item) -> Iterator[Lab]:
        if not marked(item):
            raise pytest.UsageError(f"{item.name} uses the jan-conformance fixtures, so it needs @requirement(...)")
        with self.open_lab() as item.stash[_LAB]:
            yield item.stash[_LAB]
        del item.stash[_LAB]

    def explorer_for(self, item: pytest.Item) -> Explorer:
        mark, settings = marked(item), self.settings
        if not (mark and mark.generated):
            raise pytest.UsageError(f"{item.name} generates input, so it needs @requirement(..., generated=True)")
        explored = item.stash[_EXPLORED] = Explored()
        return Explorer(self.worker, _case(item, mark), explored, settings.profile, settings.seed, settings.replay)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if (mark := marked(item)) and isinstance(item, pytest.Function):
            label_for_allure(item, mark)
            if "jan" not in item.fixturenames:
                item.fixturenames.insert(0, "jan")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._began = time.monotonic()
        FailedComparison.last = None
        READS.clear()

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        function = pyfuncitem.obj
        if not (marked(pyfuncitem) and inspect.iscoroutinefunction(function)):
            return None
        given = pyfuncitem.funcargs
        arguments = {name: given[name] for name in inspect.signature(function).parameters if name in given}
        self.call(lambda: function(**arguments))
        return True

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
        mark = marked(item)
        error = call.excinfo.value if call.excinfo else None
        if mark is None or call.when == "teardown" or (call.when == "setup" and error is None):
            return (yield)
        result = self._judge(item, mark, error)
        # pytest's own account of an exception costs far more than the case, and nobody reads it.
        excinfo, call.excinfo = call.excinfo, None
        report = yield
        call.excinfo = excinfo
        show_to_pytest(report, result, mark.blaming(result.failures), self.settings.gate, self._baseline)
        setattr(report, MESSAGE, json.dumps(self._message(result)))
        return report

    def _judge(self, item: pytest.Item, mark: Marked, error: BaseException | None) -> CaseResult:
        case, lab = _case(item, mark), item.stash.get(_LAB, None)
        if isinstance(error, pytest.skip.Exception):
            return CaseResult(case.id, mark.ids, "platform", reason=str(error))
        if lab is None:
            return CaseResult(case.id, mark.ids, "error", reason=f"the case could not be set up: {error!r}")
        if isinstance(error, pytest.fail.Exception):
            error = AssertionError(str(error))
        result = self.call(lambda: judge(case, lab, error, item.stash.get(_EXPLORED, None)))
        return dataclasses.replace(result, duration_s=round(time.monotonic() - self._began, 4))

    def _message(self, result: CaseResult) -> dict[str, Any]:
        """The result, and any basic that was found broken on the way, since its own case may not be selected."""
        probes = [
            each for each in self.worker.probes.values() if each.status != "pass" and each.id not in self._probes_sent
        ]
        self._probes_sent.update(probe.id for probe in probes)
        return {"results": [to_json(each) for each in (*probes, result)], "plan": self._plan_once()}

    def _plan_once(self) -> dict[str, Any] | None:
        sent, self._plan_sent = self._plan_sent, True
        return None if sent else self._selection.plan()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        try:
            yield
        finally:
            self._loop.close()

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """With nothing to run there is no report to carry the plan, so it also leaves by the worker's last word."""
        outbox = getattr(session.config, "workeroutput", None)
        if outbox is None:
            outbox = session.config.stash.setdefault(OUTBOX, {})
        outbox[MESSAGE] = json.dumps({"results": [], "plan": self._selection.plan()})
