"""Loads the rest of the plugin once there is a reason: a `--jan-*` option, or a case marked with `requirement`."""

from __future__ import annotations

import gc
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from jan_conformance.plugin import GC_THRESHOLD, MARK, has_options
from jan_conformance.plugin.workers import Inbox

if TYPE_CHECKING:
    from jan_conformance.plugin.startup import Startup


def _may_hold_cases(path: Path) -> bool:
    files = [path] if path.is_file() else path.rglob("*.py")
    return any(b"@requirement(" in file.read_bytes() for file in files if file.is_file())


class Activator:
    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._active: Startup | None = None
        self._uncollected: list[str] = []
        """Why files that may hold cases were not collected, also before the first case was."""
        # An xdist controller collects nothing, so without options it learns of the cases from its workers.
        session.config.pluginmanager.register(Inbox(lambda message: self._activate().receive(message)))
        if has_options(session.config):
            self._activate()

    # Before anyio's plugin, which would run a case once for each of its backends.
    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str, obj: object) -> object:
        if type(obj).__name__ == "function" and MARK in vars(obj):
            return self._activate().calls.make_items(collector, name, obj)
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.failed:
            self._uncollected.append(f"{collector.path} could not be collected:\n{report.longrepr}")
        elif isinstance(report.longrepr, tuple) and _may_hold_cases(collector.path):
            self._uncollected.append(
                f"{collector.path} was skipped as a whole, so its cases have no result. {report.longrepr[2]}\n"
                "Leave it out with --ignore, or give its cases a `skipif` mark."
            )
        return report

    def pytest_collection_finish(self) -> None:
        """What has been imported and collected lasts as long as the run, so no collection need look at it again."""
        if self._active:
            gc.freeze()
            self._session.config.add_cleanup(gc.unfreeze)

    def _activate(self) -> Startup:
        if self._active is None:
            self._raise_gc_threshold()
            from jan_conformance.plugin.startup import Startup

            self._active = Startup(self._session, self._uncollected)
        return self._active

    def _raise_gc_threshold(self) -> None:
        before = gc.get_threshold()
        self._session.config.add_cleanup(lambda: gc.set_threshold(*before))
        gc.set_threshold(GC_THRESHOLD, *before[1:])
