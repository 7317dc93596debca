"""Loads the rest of the plugin once there is a reason: a `--jan-*` option, or a case marked with `requirement`."""

from __future__ import annotations

import gc
from typing import TYPE_CHECKING

import pytest

from jan_conformance.plugin import GC_THRESHOLD, MARK, has_options
from jan_conformance.plugin.workers import Inbox

if TYPE_CHECKING:
    from jan_conformance.plugin.startup import Startup


class Activator:
    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._active: Startup | None = None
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

    def pytest_collection_finish(self) -> None:
        """What has been imported and collected lasts as long as the run, so no collection need look at it again."""
        if self._active:
            gc.freeze()
            self._session.config.add_cleanup(gc.unfreeze)

    def _activate(self) -> Startup:
        if self._active is None:
            self._raise_gc_threshold()
            from jan_conformance.plugin.startup import Startup

            self._active = Startup(self._session)
        return self._active

    def _raise_gc_threshold(self) -> None:
        before = gc.get_threshold()
        self._session.config.add_cleanup(lambda: gc.set_threshold(*before))
        gc.set_threshold(GC_THRESHOLD, *before[1:])
