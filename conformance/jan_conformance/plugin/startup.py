"""Setting up a conformance run, in the controller, in a worker, or in a serial pytest that is both."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import pytest

from jan_conformance.harness.deadlines import Deadlines
from jan_conformance.harness.outcomes import NoVerdict
from jan_conformance.harness.preflight import Facts
from jan_conformance.plugin import MESSAGE, fixtures, remote, target
from jan_conformance.plugin.controller import Controller
from jan_conformance.plugin.interrupts import Interrupts
from jan_conformance.plugin.marker import marked
from jan_conformance.plugin.options import destination
from jan_conformance.plugin.runner import Runner
from jan_conformance.plugin.selection import Selection
from jan_conformance.plugin.settings import Settings, out_folder, read_settings
from jan_conformance.process.orphans import end_all
from jan_conformance.process.sandbox import NoNeutralFolder, make_scratch, remove
from jan_conformance.report import baseline, output
from jan_conformance.report.errors import ReportError
from jan_conformance.spec.catalogue import catalogue

NO_VERDICT = 2

When = Literal["start", "collection", "report"]
"""What pytest is doing when the run turns out to be a conformance run."""


@dataclasses.dataclass(eq=False)
class _Refusal:
    """Ends the run once collection is over. Before that, pytest would take the exit for one module's error."""

    reason: str

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config) -> None:
        if hasattr(config, "workerinput"):
            # This wakes the controller, which then finds the same cause and can set the exit status.
            report = pytest.CollectReport("", "failed", self.reason, [])
            setattr(report, MESSAGE, json.dumps({"results": [], "plan": None}))
            config.hook.pytest_collectreport(report=report)
        pytest.exit(self.reason, NO_VERDICT)


@contextlib.contextmanager
def _no_verdict_on_error(config: pytest.Config, when: When) -> Iterator[None]:
    try:
        yield
    except (NoVerdict, NoNeutralFolder, ReportError) as error:
        reason = f"no verdict. {error}"
        if when == "collection":
            config.pluginmanager.register(_Refusal(reason))
            return
        if when == "start" and config.pluginmanager.has_plugin("terminalreporter"):
            # This early, pytest prints the reason to stderr, and its reporter would print it again in a banner.
            config.pluginmanager.unregister(name="terminalreporter")
        pytest.exit(reason, NO_VERDICT)


@dataclasses.dataclass(eq=False)
class _SlowCaseMarker:
    """Tells a worker's patience which cases are known to wait for long."""

    deadlines: Deadlines

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        mark = marked(item)
        self.deadlines.slow_case = bool(mark and mark.heavy)


class Conformance:
    """Registers the plugins that this process needs."""

    def __init__(self, session: pytest.Session, when: When) -> None:
        self._session = session
        self._config = config = session.config
        self._controller: Controller | None = None
        self._is_worker = hasattr(config, "workerinput")
        self._clean_up = contextlib.ExitStack()
        config.add_cleanup(self._clean_up.close)
        interrupts = Interrupts()
        self._clean_up.enter_context(interrupts.installed())
        config.pluginmanager.register(interrupts)
        config.pluginmanager.register(fixtures)
        config.pluginmanager.register(remote)
        with _no_verdict_on_error(config, when):
            if handed := getattr(config, "workerinput", {}).get(MESSAGE):
                self._join(json.loads(handed))
            elif config.option.collectonly:
                config.pluginmanager.register(Selection(read_settings(config)))
            else:
                self._begin()

    def receive(self, message: str) -> None:
        if self._controller:
            self._controller.receive(json.loads(message))

    def _begin(self) -> None:
        config = self._config
        # Without a --jan option, an xdist controller gets here only once a worker has a result.
        if getattr(config, "workerinput", {}).get("workerid", "gw0") == "gw0":
            # First of all, so that a run which stops early cannot leave an earlier report to be taken for its own.
            output.clear(out_folder(config), keep=config.getoption(destination("replay")))
        settings = read_settings(config)
        known = baseline.load(settings.baseline, catalogue()) if settings.baseline else baseline.Baseline()
        scratch = self._scratch()
        facts = Facts("unknown")
        try:
            facts = target.examine(settings, scratch)
            if facts.config_file is None and config.getoption("dist", "no") != "no":
                raise NoVerdict(
                    "This binary has one configuration for all of its processes. Run it serially, with -n 0."
                )
            self._work(settings, facts, scratch, known)
            self._collect(settings, facts, scratch, known)
        except KeyboardInterrupt:
            if self._controller is None or not config.pluginmanager.is_registered(self._controller):
                self._collect(settings, facts, scratch, known)
            raise

    def _collect(self, settings: Settings, facts: Facts, scratch: Path, known: baseline.Baseline) -> None:
        if self._is_worker:
            return
        binary = target.describe(settings, facts)
        handover = {
            "settings": dataclasses.asdict(settings),
            "facts": vars(facts),
            "baseline": settings.baseline and baseline.read_text(Path(settings.baseline)),
            "path": None if settings.reference else str(target.find_binary(settings)),
            "sha256": binary.sha256,
            "scratch": str(scratch),
        }
        self._controller = Controller(self._session, settings, binary, facts, known, json.dumps(handover))
        self._config.pluginmanager.register(self._controller)
        # Only now, so that Ctrl-C after the first line always leaves a report.
        self._controller.announce()

    def _join(self, handover: dict[str, Any]) -> None:
        settings, text = Settings(**handover["settings"]), handover["baseline"]
        known = baseline.parse(text, str(settings.baseline), catalogue()) if text else baseline.Baseline()
        # A local worker shares the controller's scratch folder, which is removed even if the worker is killed.
        local = self._config.workerinput.get(f"{MESSAGE}_local")  # type: ignore[attr-defined]
        # A remote worker runs in another folder. If it lacks the controller's path, it finds the binary by itself.
        if handover["path"] and Path(handover["path"]).is_file():
            settings = dataclasses.replace(settings, binary=handover["path"])
        if not local and target.fingerprint(settings) != handover["sha256"]:
            raise NoVerdict(f"A remote worker has a different {target.binary_name(settings)} from the controller's.")
        self._work(settings, Facts(**handover["facts"]), Path(handover["scratch"]) if local else self._scratch(), known)

    def _work(self, settings: Settings, facts: Facts, scratch: Path, known: baseline.Baseline) -> None:
        selection = Selection(settings)
        self._config.pluginmanager.register(selection)
        runner = Runner(settings, facts, target.launcher(settings, scratch), known, selection)
        self._config.stash[fixtures.RUNNER] = runner
        self._config.pluginmanager.register(runner)
        self._config.pluginmanager.register(_SlowCaseMarker(runner.worker.deadlines))

    def _scratch(self) -> Path:
        scratch = make_scratch()
        self._clean_up.callback(remove, scratch)
        # Those of a worker that was killed come back to the controller.
        self._clean_up.callback(end_all, scratch)
        return scratch
