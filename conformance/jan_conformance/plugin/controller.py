"""Gathering results in the controller, and ending the run with a report and an exit status."""

from __future__ import annotations

import contextlib
import importlib.metadata
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import pytest

from jan_conformance import __version__
from jan_conformance.errors import BadInput, NoVerdict
from jan_conformance.masking import Masker
from jan_conformance.monitor import PARTIAL, WHOLE
from jan_conformance.monitor.sightings import Sightings
from jan_conformance.plugin import INTERRUPTED, NO_VERDICT, RunCommand, command_line, kept
from jan_conformance.plugin.messages import Message, Obstacle, Plan, Setup
from jan_conformance.plugin.outcome import printable
from jan_conformance.plugin.selection import NO_CASE
from jan_conformance.plugin.settings import Settings
from jan_conformance.plugin.workers import MESSAGE, Workers
from jan_conformance.report import output
from jan_conformance.report.build import build
from jan_conformance.report.formats import terminal
from jan_conformance.report.model import Report
from jan_conformance.report.stopwatch import Stopwatch
from jan_conformance.results import CaseResult, RunInfo
from jan_conformance.spec.catalogue import catalogue
from jan_conformance.spec.features import detect, unknown_capabilities
from jan_conformance.spec.schemas import BinarySchemas
from jan_conformance.text import line

_LAST_FAILED = "--last-failed hides the other cases from the suite. Use --jan-failed REPORT for a verdict on these."


class Controller:
    """Does nothing unless it gets a plan, or the run is the command's."""

    def __init__(self, session: pytest.Session, clean_up: contextlib.ExitStack) -> None:
        self.settings: Settings | None = None
        self.setup: Setup | None = None
        self.obstacle: Obstacle | None = None
        self.workers = Workers(self._on_first_test)
        self._session, self._config, self._clean_up = session, session.config, clean_up
        self._command = RunCommand.of(session.config)
        self._stopwatch = Stopwatch()
        self._plan: Plan | None = None
        self._results: dict[str, CaseResult] = {}
        self._other_failures: dict[str, str] = {}
        self._problems: list[str] = []
        self._has_folder = self._interrupted = self._finished = False
        if self._config.getoption("lf", False) and self._config.cache.get("cache/lastfailed", {}):
            self._problems.append(_LAST_FAILED)

    def take_folder(self) -> None:
        """The run really starts: from here on, an earlier report cannot be taken for this run's."""
        if self.settings and not self._has_folder:
            self._clean_up.enter_context(output.locked(self.settings.out))
            output.clear(self.settings.out, keep=self.settings.replay_file)
            with output.explained(Path(self.settings.out)):
                kept.clear(Path(self.settings.out))
            self._has_folder = True

    def take_folder_or_exit(self) -> None:
        try:
            self.take_folder()
        except BadInput as error:
            self.obstacle = Obstacle(str(error), bad_input=True)
            pytest.exit("no verdict", NO_VERDICT)

    def _on_first_test(self) -> None:
        if self._command:
            self.take_folder_or_exit()

    def announce(self) -> None:
        assert self.setup
        target, settings = self.setup.target, self.setup.settings
        what = f"jan {target.version} ({target.path})"
        if target.kind == "reference":
            what = "the reference runtime, which is not Jan" + (f", with {target.fault}" if target.fault else "")
        self._say(
            line(f"jan-conformance {__version__}: testing {what}; profile {settings.profile}, seed {settings.seed}")
        )
        for rule in dict.fromkeys(catalogue()[name] for name in settings.only if name in catalogue()):
            if rule.retirement:
                self._say(rule.retirement)

    def _say(self, text: str) -> None:
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.write_line(text)

    def _masked(self, text: str) -> str:
        return printable((self.settings.masker() if self.settings else Masker(())).text(text))

    def receive(self, message: Message) -> None:
        if message.plan and (self._plan is None or message.plan.obstacle):
            self._plan = message.plan
        for result in message.results:
            # A basic can run twice, as a case and as a probe. A failure seen once stands.
            earlier = self._results.get(result.id)
            if earlier is None or earlier.status != "fail" or (result.failures and result.duration_s):
                self._results[result.id] = result

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and not hasattr(report, MESSAGE):
            name = report.nodeid if not report.nodeid.startswith("::") else report.location[0] + report.nodeid
            self._other_failures[name] = str(report.longrepr)

    def pytest_internalerror(self, excrepr: object) -> None:
        self._problems.append(f"pytest broke: {excrepr}")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest and xdist raise subclasses of KeyboardInterrupt to stop for other reasons too.
        if excinfo.type is KeyboardInterrupt or self.workers.one_was_interrupted(excinfo.value):
            self._interrupted = True
            # The signal may have come to this process alone.
            self.workers.terminate()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        try:
            yield
        except pytest.exit.Exception:
            # It would set the exit status after us.
            if self._plan is None:
                raise
        finally:
            self._finish()

    def pytest_unconfigure(self) -> None:
        # pytest does not finish a session that was stopped while it started.
        if not self._finished:
            self._finish()

    def _finish(self) -> None:
        self._finished = True
        if self._plan is None and self._command is None:
            return
        try:
            report, out = self._write_report()
        except NoVerdict as error:
            self._set_status(INTERRUPTED if self._interrupted else NO_VERDICT)
            self._say(self._masked(f"no verdict. {error}"))
            return
        self._set_status(report.exit_status)
        if self._command:
            for name, account in self._other_failures.items():
                self._say(self._masked(f"\n{name} has no @requirement, and failed:\n{account}"))
        self._publish_kept(report, Path(out))
        config = self._config
        color = config.pluginmanager.has_plugin("terminalreporter") and config.get_terminal_writer().hasmarkup
        self._say("\n" + terminal.render(report, out, color=color).rstrip("\n"))

    def _publish_kept(self, report: Report, out: Path) -> None:
        if self.setup and self.setup.settings.keep:
            try:
                self._say("\n".join(["", *kept.publish(Path(self.setup.scratch), out, report.cases)]))
            except OSError as error:
                self._say(self._masked(f"\n--keep cannot write to {out}: {error}"))

    def _set_status(self, status: int) -> None:
        self._session.exitstatus = status
        if self._command:
            self._command.exit_status = status

    def _write_report(self) -> tuple[Report, str]:
        if obstacle := self.obstacle or (self._plan and self._plan.obstacle):
            if not obstacle.bad_input:
                self.take_folder()
            raise NoVerdict(obstacle.reason)
        problems = [] if self._interrupted else [*self._problems, *self.workers.crashes]
        if self.setup is None or (self._plan is None and not (self._interrupted or problems)):
            raise NoVerdict(next(iter(problems), "The run was interrupted." if self._interrupted else NO_CASE))
        self.take_folder()
        if problems:
            raise NoVerdict(problems[0])
        report = self._report(self.setup, self._plan or Plan())
        output.write(report, self.setup.settings.out)
        return report, self.setup.settings.out

    def _report(self, setup: Setup, plan: Plan) -> Report:
        settings, facts = setup.settings, setup.facts
        cases = dict(self._results)
        for planned in plan.cases:
            cases[planned.id] = replace(cases.get(planned.id, planned), own=planned.own, in_profile=planned.in_profile)
        return build(
            catalogue=catalogue().extended(plan.own_rules),
            run=self._run(setup, plan),
            target=setup.target,
            schemas=settings.masker().data({"rpc": facts.rpc_schema, "stream_json": facts.stream_json_schema}),
            cases=cases.values(),
            gate=settings.gate,
            baseline=setup.baseline(),
            strict_baseline=settings.strict_baseline,
        )

    def _run(self, setup: Setup, plan: Plan) -> RunInfo:
        settings, facts, mask = setup.settings, setup.facts, setup.settings.masker().data
        signs = facts.signs(BinarySchemas(facts.rpc_schema, facts.stream_json_schema))
        listed = Sightings.in_schemas(signs.schemas)
        has_own_cases = any(case.own for case in plan.cases)
        return replace(
            self._stopwatch.stop(),
            profile=settings.profile,
            seed=settings.seed,
            hypothesis_version=importlib.metadata.version("hypothesis"),
            rerun=command_line.rerun(self._config, setup, has_own_cases),
            pytest_args=command_line.pytest_args(self._config, setup, has_own_cases),
            only=settings.only or settings.failed or [],
            shard="/".join(map(str, settings.shard)) if settings.shard else None,
            interrupted=self._interrupted,
            label=mask(settings.label),
            scope=settings.scope,
            scope_rules=plan.named_rules if settings.scope else [],
            own_rules=[rule.id for rule in plan.own_rules],
            monitored_rules=sorted(WHOLE | PARTIAL),
            uncollected=plan.uncollected,
            other_failures=mask(sorted(self._other_failures)),
            features=detect(signs),
            new_in_build=mask(listed.new | {"features": unknown_capabilities(signs)}),
            event_types=mask(listed.event_types),
        )
