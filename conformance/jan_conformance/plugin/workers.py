"""Messages from the process that runs the cases to the one that reports, and all use of pytest-xdist's internals.

In a serial run those two are one process.
"""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable
from typing import Any

import pytest

from jan_conformance.plugin.locations import CASES

MESSAGE = "jan_conformance"
"""The key in `workerinput` and `workeroutput`, and the attribute of a pytest report that carries a result."""
_IS_LOCAL = f"{MESSAGE}_local"

WORKER_OPTIONS = ("--dist", "worksteal", "--max-worker-restart", "0")


def is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def has_workers(config: pytest.Config) -> bool:
    return config.pluginmanager.has_plugin("dsession")


def handed_over(config: pytest.Config) -> str | None:
    """What the controller has sent to this worker."""
    text: str | None = getattr(config, "workerinput", {}).get(MESSAGE)
    return text


def is_local(config: pytest.Config) -> bool:
    """Whether this worker shares the controller's files."""
    return bool(getattr(config, "workerinput", {}).get(_IS_LOCAL))


def send_at_exit(config: pytest.Config, message: str) -> None:
    """For a worker that may have no report to send it with."""
    getattr(config, "workeroutput")[MESSAGE] = message  # noqa: B009


class Inbox:
    """Passes on each message, whichever way it came."""

    def __init__(self, receive: Callable[[str], None]) -> None:
        self._receive = receive

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, MESSAGE):
            self._receive(getattr(report, MESSAGE))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if message := getattr(node, "workeroutput", {}).get(MESSAGE):
            self._receive(message)


class Workers:
    """The controller's view of its workers."""

    def __init__(self, on_first_test: Callable[[], None]) -> None:
        self.handover: str | None = None
        self.crashes: list[str] = []
        self._on_first_test = on_first_test
        self._local_pids: dict[Any, int] = {}

    def terminate(self) -> None:
        for pid in self._local_pids.values():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    @staticmethod
    def one_was_interrupted(error: BaseException) -> bool:
        return "keyboard-interrupt" in str(error)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: list[Any]) -> None:
        """Send the cases to workers on other machines, which have the suite installed at paths of their own."""
        manager = config.pluginmanager.getplugin("dsession").nodemanager
        # xdist has roots only when a worker is remote, and refuses a path on the command line that is under none.
        if manager.roots:
            manager.roots = [root for root in manager.roots if root.stem not in ("pytest", "_pytest")]
            if not any(CASES.is_relative_to(root) for root in manager.roots):
                manager.roots.append(CASES)
        if autoload := os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD"):
            for spec in specs:
                spec.env.setdefault("PYTEST_DISABLE_PLUGIN_AUTOLOAD", autoload)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[MESSAGE] = self.handover
        node.workerinput[_IS_LOCAL] = local = bool(node.gateway.spec.popen and not node.gateway.spec.via)
        if local:
            self._local_pids[node] = node.gateway.remote_exec("import os; channel.send(os.getpid())").receive()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if ids:
            self._on_first_test()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._local_pids.pop(node, None)
        if error:
            self.crashes.append(f"worker {node.gateway.id} stopped: {error}")
