"""The pytest entry point.

Every pytest run in this environment loads it, so it only adds the options, the `Activator` and the `fake_jan` fixture.

The command imports this module for `--help`, without pytest and before it, hence PYTEST_DONT_REWRITE.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from jan_conformance import streams
from jan_conformance.plugin.options import OPTIONS, destination

if TYPE_CHECKING:
    import pytest

MARK = "jan_requirement"
NO_VERDICT, INTERRUPTED = 2, 130
GC_THRESHOLD = 20_000
"""At its default threshold, Python's collector takes a good part of the start-up, and finds nothing."""
pytest_plugins = ["jan_conformance.plugin.fake_jan"]


class RunCommand:
    """What `jan-conformance run` passes to pytest as a plugin. Such a run must reach a verdict."""

    exit_status: int | None = None
    """None if pytest ended before the suite had its say."""

    @staticmethod
    def of(config: pytest.Config) -> RunCommand | None:
        return next((each for each in config.invocation_params.plugins or () if isinstance(each, RunCommand)), None)


def has_options(config: pytest.Config) -> bool:
    return any(config.getoption(destination(name)) is not None for name in OPTIONS)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("jan-conformance")
    for name, settings in OPTIONS.items():
        group.addoption(f"--jan-{name}", dest=destination(name), default=None, **settings)


def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    known = early_config.known_args_namespace
    if folders := getattr(known, destination("cases"), None):
        from jan_conformance.plugin.own_cases import extend_python_path

        extend_python_path(folders)
        args.extend(folders)
        known.file_or_dir.extend(folders)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARK}: set by jan_conformance.api.requirement")
    if has_options(config):
        # Before pytest's terminal takes hold of stdout.
        stack = contextlib.ExitStack()
        stack.enter_context(streams.tolerant("stdout", 1))
        config.add_cleanup(stack.close)


def pytest_sessionstart(session: pytest.Session) -> None:
    from jan_conformance.plugin.activator import Activator

    # Registered this late, it takes a result before the terminal shows it: Ctrl-C loses none that the user saw.
    session.config.pluginmanager.register(Activator(session), "jan-conformance-activator")
