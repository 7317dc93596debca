"""Starting a conformance run: in the controller, in a worker, or in a serial pytest that is both.

A run starts once collection has shown that a case is selected. Only a controller with workers examines the binary
before that, since it has to tell them what it found.
"""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import pytest

from jan_conformance.errors import BadInput, NoVerdict
from jan_conformance.harness.preflight import Facts
from jan_conformance.plugin import (
    RunCommand,
    allure_labels,
    fixtures,
    has_options,
    messages,
    own_tools,
    target,
    workers,
)
from jan_conformance.plugin.calls import Calls
from jan_conformance.plugin.controller import Controller
from jan_conformance.plugin.interrupts import Interrupts
from jan_conformance.plugin.locations import CASES
from jan_conformance.plugin.marker import marked, remember_skip_reasons
from jan_conformance.plugin.messages import Handover, Message, Obstacle, Plan, Setup
from jan_conformance.plugin.runner import Runner
from jan_conformance.plugin.selection import Selection
from jan_conformance.plugin.settings import Settings, read_settings
from jan_conformance.process.orphans import end_all
from jan_conformance.process.sandbox import make_scratch, remove
from jan_conformance.report.baseline import file as baseline_file
from jan_conformance.spec.catalogue import catalogue
from jan_conformance.text import line

_LISTING_OPTIONS = ("collectonly", "showfixtures", "show_fixtures_per_test")


def _obstacle(error: Exception) -> Obstacle:
    return Obstacle(str(error), bad_input=isinstance(error, BadInput))


class Startup:
    """Registers the plugins that this process needs."""

    def __init__(self, session: pytest.Session, uncollected: list[str]) -> None:
        self._uncollected = uncollected
        self._config = config = session.config
        self.calls, self._selection, self._interrupts = Calls(), Selection(config), Interrupts()
        self._clean_up = contextlib.ExitStack()
        config.add_cleanup(self._clean_up.close)
        self._only_lists = any(config.getoption(name) for name in _LISTING_OPTIONS)
        self._controller = None
        self._settings: Settings | BadInput | None = None
        for plugin in (self, fixtures, self.calls, self._selection, self._interrupts):
            config.pluginmanager.register(plugin)
        if RunCommand.of(config) or workers.handed_over(config):
            self._interrupts.install(self._clean_up)
        if not (workers.is_worker(config) or self._only_lists):
            self._controller = Controller(session, self._clean_up)
            config.pluginmanager.register(self._controller)
            config.pluginmanager.register(self._controller.workers)
            if workers.has_workers(config) and has_options(config):
                self._prepare_for_workers(self._controller)

    def receive(self, text: str) -> None:
        if not (controller := self._controller):
            return
        message = messages.loads(Message, text)
        controller.receive(message)
        if controller.settings is None and controller.obstacle is None:
            # Without options, each worker has examined the binary by itself.
            self._prepare_for_workers(controller)
        if message.results:
            controller.take_folder_or_exit()

    def _read_settings(self) -> Settings:
        """Only once: a file that an option names may be a pipe, and a seed may be drawn."""
        if self._settings is None:
            handed = workers.handed_over(self._config)
            setup = messages.loads(Handover, handed).setup if handed else None
            try:
                self._settings = setup.settings if setup else read_settings(self._config)
            except BadInput as error:
                self._settings = error
        if isinstance(self._settings, BadInput):
            raise self._settings
        return self._settings

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Session):
            with contextlib.suppress(BadInput):
                own_tools.collect(self._config, self._read_settings())
                if self._config.inipath == CASES / "pytest.ini":
                    self._selection.use_index(self._read_settings())

    def _prepare_for_workers(self, controller: Controller) -> None:
        setup = None
        try:
            controller.settings = self._read_settings()
            setup = self._prepare(controller.settings)
        except NoVerdict as error:
            controller.obstacle = _obstacle(error)
        controller.workers.handover = messages.dumps(Handover(setup))
        if RunCommand.of(self._config):
            if setup is None:
                raise pytest.UsageError  # It ends pytest in silence, and the controller gives the reason.
            controller.announce()

    @pytest.hookimpl(tryfirst=True)
    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if (mark := marked(item)) and isinstance(item, pytest.Function):
            remember_skip_reasons(item)
            allure_labels.add(item, mark)
            if "jan" not in item.fixturenames:
                item.fixturenames.insert(0, "jan")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        if not self._selection.is_conformance_run(items):
            return
        try:
            self._start(items)
        except NoVerdict as error:
            if self._only_lists:
                raise pytest.UsageError(*map(line, str(error).split("\n"))) from None
            items.clear()
            self._send(Plan(obstacle=_obstacle(error)))

    def _send(self, plan: Plan) -> None:
        if self._controller:
            self._controller.receive(Message([], plan))
        elif workers.is_worker(self._config):
            workers.send_at_exit(self._config, messages.dumps(Message([], plan)))

    def _start(self, items: list[pytest.Item]) -> None:
        handed = workers.handed_over(self._config)
        setup = self._join(messages.loads(Handover, handed)) if handed else None
        settings = self._read_settings()
        if self._controller:
            self._controller.settings = settings
        if self._uncollected:
            raise NoVerdict(self._uncollected[0])
        plan = self._selection.apply(settings, items)
        if self._only_lists:
            return
        self._send(plan)
        setup = setup or self._prepare(settings)
        launcher = target.launcher(settings, setup.binary, Path(setup.scratch))
        runner = Runner(setup, launcher, self.calls, None if self._controller else plan)
        self._config.stash[fixtures.RUNNER] = runner
        self._config.pluginmanager.register(runner)
        if self._controller:
            self._controller.announce()

    def _prepare(self, settings: Settings) -> Setup:
        """Check what is left of the options, then find the binary and examine it."""
        self._interrupts.install(self._clean_up)
        known = ""
        if settings.baseline:
            known = baseline_file.read_text(Path(settings.baseline))
            baseline_file.parse(known, settings.baseline, catalogue())
        target.check_usage(settings)
        scratch, has_workers = self._scratch(), workers.has_workers(self._config)
        if self._controller and not has_workers:
            self._controller.take_folder()
            self._interrupts.start_watchdog(self._clean_up, scratch)
        binary, unexamined = target.locate(settings)
        setup = Setup(settings, known, str(scratch), binary, unexamined, Facts(unexamined.version))
        if self._controller:
            self._controller.setup = setup  # Enough for the report of a run that is interrupted now.
        facts = target.examine(settings, target.launcher(settings, binary, scratch), unexamined.path)
        own_tools.check_names(settings, facts)
        if facts.config_file is None and has_workers:
            raise NoVerdict("This binary has one configuration for all of its processes. Run it serially, with -n 0.")
        setup = replace(setup, facts=facts, target=settings.masker().data(target.described(unexamined, facts)))
        if self._controller:
            self._controller.setup = setup
        return setup

    def _join(self, handover: Handover) -> Setup:
        if (setup := handover.setup) is None:
            raise NoVerdict("The controller could not start the run.")
        # A local worker shares the controller's scratch folder, which is removed even if the worker is killed.
        if workers.is_local(self._config):
            return setup
        # A remote worker runs in another folder. If it lacks the controller's path, it finds the binary by itself.
        settings = setup.settings
        if settings.keep:
            raise BadInput("--keep needs workers on this machine.")
        if setup.binary and Path(setup.binary).is_file():
            settings = replace(settings, binary=setup.binary)
        binary, found = target.locate(settings)
        if found.sha256 != setup.target.sha256:
            raise NoVerdict(f"A remote worker has a different {found.path} from the controller's.")
        return replace(setup, binary=binary, scratch=str(self._scratch()))

    def _scratch(self) -> Path:
        scratch = make_scratch()
        self._clean_up.callback(remove, scratch)
        # A worker that was killed leaves its processes running.
        self._clean_up.callback(end_all, scratch)
        return scratch
