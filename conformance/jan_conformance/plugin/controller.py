"""Gathering results in the controller, and ending the run with a report and an exit status."""

from __future__ import annotations

import contextlib
import importlib.metadata
import json
import os
import platform
import signal
import time
from collections.abc import Generator
from datetime import UTC, datetime
from typing import Any

import pytest

from jan_conformance import __version__
from jan_conformance.harness.outcomes import NoVerdict
from jan_conformance.harness.preflight import Facts
from jan_conformance.monitor import PARTIAL, WHOLE
from jan_conformance.monitor.sightings import Sightings
from jan_conformance.plugin import MESSAGE
from jan_conformance.plugin.runner import OUTBOX
from jan_conformance.plugin.settings import Settings
from jan_conformance.report import output
from jan_conformance.report.baseline import Baseline
from jan_conformance.report.build import build
from jan_conformance.report.codec import from_json
from jan_conformance.report.errors import ReportError
from jan_conformance.report.formats import terminal
from jan_conformance.report.model import Report
from jan_conformance.results import CaseResult, RunInfo, Target
from jan_conformance.spec.catalogue import Requirement, catalogue
from jan_conformance.spec.features import detect, unknown_capabilities
from jan_conformance.spec.schemas import BinarySchemas
from jan_conformance.text import line

_NO_VERDICT, _INTERRUPTED = 2, 130


class Controller:
    def __init__(
        self,
        session: pytest.Session,
        settings: Settings,
        target: Target,
        facts: Facts,
        baseline: Baseline,
        handover: str,
    ) -> None:
        self._session, self._config = session, session.config
        self._settings, self._target, self._facts = settings, target, facts
        self._baseline, self._handover = baseline, handover
        self._started, self._began = datetime.now(UTC), time.monotonic()
        self._plan: dict[str, Any] | None = None
        self._results: dict[str, CaseResult] = {}
        self._unexplained: dict[str, str] = {}
        """Failed pytest reports that carry no result, by node id."""
        self._problems: list[str] = []
        self._interrupted = self._finished = False
        self._local_workers: dict[Any, int] = {}

    def announce(self) -> None:
        target, settings = self._target, self._settings
        what = f"jan {line(target.version)} ({line(target.path)})"
        if target.kind == "reference":
            what = "the reference runtime, which is not Jan" + (f", with {line(target.fault)}" if target.fault else "")
        self._say(f"jan-conformance {__version__}: testing {what}; profile {settings.profile}, seed {settings.seed}")

    def _say(self, text: str) -> None:
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.write_line(text)

    def receive(self, message: dict[str, Any]) -> None:
        self._plan = self._plan or message["plan"]
        for result in (from_json(CaseResult, each) for each in message["results"]):
            # A basic can run twice, as a case and as a probe. A failure seen once stands.
            earlier = self._results.get(result.id)
            if earlier is None or earlier.status != "fail" or (result.status == "fail" and result.duration_s):
                self._results[result.id] = result

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[MESSAGE] = self._handover
        node.workerinput[f"{MESSAGE}_local"] = local = bool(node.gateway.spec.popen and not node.gateway.spec.via)
        if local:
            self._local_workers[node] = node.gateway.remote_exec("import os; channel.send(os.getpid())").receive()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._local_workers.pop(node, None)
        if message := getattr(node, "workeroutput", {}).get(MESSAGE):
            self.receive(json.loads(message))
        if error and not self._interrupted:
            self._problems.append(f"worker {node.gateway.id} stopped: {error}")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and not hasattr(report, MESSAGE):
            self._unexplained[report.nodeid] = str(report.longrepr)

    def pytest_internalerror(self, excrepr: object) -> None:
        self._problems.append(f"pytest broke: {excrepr}")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest and xdist raise subclasses of KeyboardInterrupt to stop for other reasons too.
        if excinfo.type is KeyboardInterrupt or "keyboard-interrupt" in str(excinfo.value):
            self._interrupted = True
            # The signal may have come to this process alone.
            for pid in self._local_workers.values():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        yield
        self._finish()

    def pytest_unconfigure(self) -> None:
        # pytest does not finish a session that was interrupted while it started.
        if self._interrupted and not self._finished:
            self._finish()

    def _finish(self) -> None:
        session, self._finished = self._session, True
        if message := self._config.stash.get(OUTBOX, {}).get(MESSAGE):
            self.receive(json.loads(message))
        try:
            report = self._report()
            output.write(report, self._settings.out)
        except (NoVerdict, ReportError) as error:
            self._say(f"no verdict. {error}")
            session.exitstatus = _INTERRUPTED if self._interrupted else _NO_VERDICT
            return
        color = (
            self._config.pluginmanager.has_plugin("terminalreporter") and self._config.get_terminal_writer().hasmarkup
        )
        self._say("\n" + terminal.render(report, self._settings.out, color=color).rstrip("\n"))
        # Tests that are not conformance cases keep their say in the exit status.
        session.exitstatus = report.exit_status or int(bool(self._unexplained))

    def _report(self) -> Report:
        plan = self._plan or {"cases": [], "own_rules": [], "problem": None}
        if not self._interrupted:
            if problem := plan["problem"] or next(iter(self._problems), None):
                raise NoVerdict(problem)
            if all(left_out for *_, left_out in plan["cases"]):
                raise NoVerdict(self._why_empty())
        cases = {each[0]: self._result(*each) for each in plan["cases"]}
        return build(
            catalogue=catalogue().extended(map(Requirement.from_json, plan["own_rules"])),
            run=self._run(),
            target=self._target,
            schemas={"rpc": self._facts.rpc_schema, "stream_json": self._facts.stream_json_schema},
            cases=(self._results | cases).values(),
            gate=self._settings.gate,
            baseline=self._baseline,
            strict_baseline=self._settings.strict_baseline,
        )

    def _why_empty(self) -> str:
        if self._settings.replay:
            case = self._settings.replay["case"]
            return f"{self._settings.replay_file} is an example for {case}, which is not selected."
        rules = [rule for name in self._settings.only if name in catalogue() and (rule := catalogue()[name]).untestable]
        return " ".join(
            ["The selection holds no case.", *(f"{rule.id} is untestable: {rule.untestable}" for rule in rules)]
        )

    def _result(self, id_: str, node_id: str, requirements: list[str], left_out: str | None) -> CaseResult:
        if node_id in self._unexplained and not self._interrupted:
            return CaseResult(id_, requirements, "error", reason=self._unexplained[node_id])
        if id_ in self._results:
            return self._results[id_]
        if left_out:
            return CaseResult(id_, requirements, "deselected", reason=left_out)
        return CaseResult(id_, requirements, "interrupted", reason="the run stopped before this case ended")

    def _run(self) -> RunInfo:
        settings = self._settings
        signs = self._facts.signs(BinarySchemas(self._facts.rpc_schema, self._facts.stream_json_schema))
        listed = Sightings.in_schemas(signs.schemas)
        return RunInfo(
            suite_version=__version__,
            started=self._started.isoformat(timespec="seconds"),
            duration_s=round(time.monotonic() - self._began, 2),
            platform=f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
            profile=settings.profile,
            seed=settings.seed,
            hypothesis_version=importlib.metadata.version("hypothesis"),
            rerun=settings.rerun(self._target.path),
            only=settings.only,
            shard="/".join(map(str, settings.shard)) if settings.shard else None,
            interrupted=self._interrupted,
            monitored_rules=sorted(WHOLE | PARTIAL),
            features=detect(signs),
            new_in_build=listed.new | {"features": unknown_capabilities(signs)},
            event_types=listed.event_types,
        )
