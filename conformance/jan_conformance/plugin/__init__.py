"""The pytest entry point.

Every pytest run in this environment loads it, so it only adds options and watches for a reason to do more: a `--jan-*`
option, or a case marked with `requirement`. The fixtures and everything else arrive with `_activate`.

The command imports this module before pytest does, hence PYTEST_DONT_REWRITE.
"""

from __future__ import annotations

import gc
from typing import TYPE_CHECKING

from jan_conformance.plugin.options import OPTIONS, destination

if TYPE_CHECKING:
    import pytest

    from jan_conformance.plugin.startup import Conformance, When

GC_THRESHOLD = 20_000
MARK = "jan_requirement"
MESSAGE = "jan_conformance"
"""The attribute of a pytest report on which results travel from the worker."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("jan-conformance")
    for name, settings in OPTIONS.items():
        group.addoption(f"--jan-{name}", dest=destination(name), default=None, **settings)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARK}: set by jan_conformance.api.requirement")


def pytest_sessionstart(session: pytest.Session) -> None:
    # Registered this late, it takes a result before the terminal shows it: Ctrl-C loses none that the user saw.
    session.config.pluginmanager.register(_Watcher(session), "jan-conformance-watcher")


class _Watcher:
    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._active: Conformance | None = None
        if any(session.config.getoption(destination(name)) is not None for name in OPTIONS):
            self._activate("start")

    def pytest_pycollect_makeitem(self, obj: object) -> None:
        if type(obj).__name__ == "function" and MARK in vars(obj):
            self._activate("collection")

    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        # An xdist controller collects nothing, so without options it learns of the cases from their reports.
        if hasattr(report, MESSAGE):
            self._activate("report").receive(getattr(report, MESSAGE))

    pytest_collectreport = pytest_runtest_logreport

    def _activate(self, when: When) -> Conformance:
        if self._active is None:
            self._collect_garbage_seldom()
            from jan_conformance.plugin.startup import Conformance

            self._active = Conformance(self._session, when)
        return self._active

    def _collect_garbage_seldom(self) -> None:
        """At its default pace, Python's collector takes a good part of the start-up, and finds nothing."""
        before = gc.get_threshold()
        self._session.config.add_cleanup(lambda: gc.set_threshold(*before))
        gc.set_threshold(GC_THRESHOLD, *before[1:])
