"""Calling cases and their async fixtures on the suite's event loop, whatever other async plugins are installed."""

from __future__ import annotations

import contextlib
import functools
import inspect
import traceback
from collections.abc import Awaitable, Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio.from_thread
import anyio.lowlevel
import pytest

from jan_conformance.plugin.marker import marked
from jan_conformance.spec.time_limit import serve_until

T = TypeVar("T")

_RAISED = (Exception, SystemExit, pytest.skip.Exception, pytest.fail.Exception)
"""All but a cancellation or Ctrl-C. Those that are no `Exception` would stop the loop."""
_MARKED_FOR_ASYNCIO = pytest.mark.filterwarnings("ignore:.*is marked with '@pytest.mark.asyncio'")


@dataclass(frozen=True)
class BodyEnded:
    """How a case's function ended, which other plugins can hide from pytest's report."""

    error: BaseException | None


BODY_ENDED = pytest.StashKey[BodyEnded]()


class Calls:
    """The loop runs in a thread of its own, which pytest's thread reaches through a portal."""

    def __init__(self) -> None:
        self._loop = contextlib.ExitStack()
        self._portal: anyio.from_thread.BlockingPortal | None = None

    @property
    def portal(self) -> anyio.from_thread.BlockingPortal:
        if self._portal is None:
            self._portal = self._loop.enter_context(anyio.from_thread.start_blocking_portal())
        return self._portal

    def call(self, function: Callable[[], Awaitable[T]]) -> T:
        """Run a coroutine on the loop. Ctrl-C cancels it."""
        returned = self._outcome(function)
        if isinstance(returned, BaseException):
            raise returned
        return returned[0]

    def _outcome(self, function: Callable[[], Awaitable[T]]) -> tuple[T] | BaseException:
        """What the coroutine returned or raised. What this method raises comes from elsewhere, as a timeout does."""

        async def guarded() -> tuple[T] | BaseException:
            try:
                return (await function(),)
            except _RAISED as error:
                return error

        future = self.portal.start_task_soon(guarded)
        try:
            return serve_until(future)
        finally:
            future.cancel()

    def make_items(self, collector: pytest.Collector, name: str, function: object) -> object:
        """pytest's own items for a case, each with a plain function that no async plugin will claim."""
        python: Any = collector.config.pluginmanager.get_plugin("python")
        made = python.pytest_pycollect_makeitem(collector=collector, name=name, obj=function)
        for item in made if isinstance(made, list) else ():
            item.obj = self._recording(item, item.obj)
            if item.get_closest_marker("asyncio"):
                item.add_marker(_MARKED_FOR_ASYNCIO)
        return made

    def _recording(self, item: pytest.Item, function: Callable[..., Any]) -> Callable[..., None]:
        @functools.wraps(function)
        def body(*args: Any, **fixtures: Any) -> None:
            try:
                outcome = function(*args, **fixtures)
            except _RAISED as error:
                if _raised_by_a_plugin(error, item):
                    raise
                outcome = error
            if inspect.isawaitable(started := outcome):
                outcome = self._outcome(lambda: started)
            ended = item.stash[BODY_ENDED] = BodyEnded(outcome if isinstance(outcome, BaseException) else None)
            if ended.error:
                raise ended.error

        return body

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
        """A case's own async fixture may use `rpc`, which works on this loop only."""
        function = fixturedef.func
        is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
        if not (is_async and isinstance(request.node, pytest.Item) and marked(request.node)):
            return (yield)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(fixturedef, "func", self._synchronous(function, request))
            return (yield)

    def _synchronous(self, function: Callable[..., Any], request: pytest.FixtureRequest) -> Callable[..., Any]:
        if inspect.ismethod(function) and request.instance is not None:
            function = function.__func__.__get__(request.instance)

        def fixture(**fixtures: Any) -> Iterator[Any]:
            if inspect.iscoroutinefunction(function):
                yield self.call(lambda: function(**fixtures))
                return
            steps = function(**fixtures)
            yield self.call(lambda: anext(steps))
            self.call(lambda: anext(steps, None))

        return fixture

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> object:
        """pytest-timeout's `thread` method would end the whole process, with status 1 and no report."""
        if settings.method == "thread" and marked(item):
            return item.config.hook.pytest_timeout_set_timer(item=item, settings=settings._replace(method="signal"))
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self) -> None:
        """Returns only if the loop still runs. If it does not, the watchdog ends the process."""
        if self._portal:
            self.call(anyio.lowlevel.checkpoint)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        try:
            yield
        finally:
            self._portal = None
            self._loop.close()


def _raised_by_a_plugin(error: BaseException, item: pytest.Item) -> bool:
    """A signal handler, such as pytest-timeout's, calls `pytest.fail` from within whatever is running."""
    if not isinstance(error, pytest.fail.Exception):
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    callers = [frame for frame in frames if not frame.f_globals.get("__name__", "").startswith("_pytest")]
    return callers[-1].f_code.co_filename != str(item.path)
