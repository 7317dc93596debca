"""A fake Jan for an app's own tests: the scripted runtime, a scripted model, and a check of what the app wrote."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.abc import TaskStatus
from anyio.from_thread import BlockingPortal, start_blocking_portal

from jan_conformance import text
from jan_conformance.clients import scripted_runtime
from jan_conformance.clients.runtime_log import read_logs
from jan_conformance.clients.scripted_runtime import ScriptedRuntime
from jan_conformance.monitor.check import Checker
from jan_conformance.process.sandbox import Sandbox, make_scratch, remove
from jan_conformance.provider import CHAT, Hold, Model, Request, Step
from jan_conformance.results import outline
from jan_conformance.spec.catalogue import LEVELS, Level, client_catalogue
from jan_conformance.transcript.entries import Transcript
from jan_conformance.transcript.excerpt import trace

_TIME_TO_EXIT_S = 0.5
_STEPS_SHOWN = 12


@dataclass(frozen=True)
class TrafficCheck:
    """Each finding is described in a few lines."""

    launches: int
    failures: list[str]
    below_the_gate: list[str]


class FakeJan:
    """A `jan` whose model says what a test tells it to. It reads none of the user's configuration."""

    def __init__(self, portal: BlockingPortal, model: Model, runtime: ScriptedRuntime) -> None:
        self.gate: Level = "documented"
        """The weakest level of a broken rule that fails the check."""
        self._portal, self._model, self._runtime = portal, model, runtime
        self._allowed: set[str] = set()
        self._began = time.monotonic()

    @property
    def path(self) -> Path:
        """The program to start in place of `jan`."""
        return self._runtime.path

    @property
    def env(self) -> dict[str, str]:
        """`JAN_BIN`, and a `PATH` on which `jan` is this one."""
        return self._runtime.env

    @property
    def requests(self) -> list[Request]:
        """What the model has been asked so far."""
        return list(self._model.requests)

    def reply(self, *steps: Step, when: Callable[[Request], bool] | None = None, times: int | None = 1) -> None:
        """Queue the model's reply to the next `times` requests that `when` accepts. With none queued, it says "ok"."""
        self._portal.call(functools.partial(self._model.reply, *steps, when=when, times=times))

    def release(self, hold: Hold) -> None:
        """Let a reply that stopped at `hold` go on."""
        self._portal.call(hold.release)

    def allow(self, *rules: str) -> None:
        """Do not report these rules, or globs of rules, as broken."""
        self._allowed.update(rule.id for pattern in rules for rule in client_catalogue().matching(pattern))

    def _finish(self) -> TrafficCheck:
        deadline = time.monotonic() + _TIME_TO_EXIT_S
        while self._runtime.running() and time.monotonic() < deadline:
            time.sleep(0.01)
        killed, logs = self._runtime.kill(), self._runtime.logs()
        unplayed = [f"a reply could not be played: {text.line(str(each), 1000)}" for each in self._model.script_errors]
        found = TrafficCheck(len(logs), unplayed[:1], [])
        if not logs:
            return found
        entries = read_logs(logs, killed, self._began, time.monotonic())
        checker = Checker(scripted_runtime.header(""), scripted_runtime.schemas())
        for entry in entries:
            checker.feed(entry)
        for id_, violation in checker.findings.violations.items():
            if id_ in client_catalogue() and id_ not in self._allowed:
                rule = client_catalogue()[id_]
                lines = [
                    f"the app broke {id_} ({rule.level})  {rule.statement}",
                    f"  expected  {text.line(violation.expected)}",
                    f"  got       {text.line(violation.got)}",
                    *outline(trace(entries, violation.entry, violation.entry.index + 1)[-_STEPS_SHOWN:]),
                ]
                gates = LEVELS.index(rule.level) <= LEVELS.index(self.gate)
                (found.failures if gates else found.below_the_gate).append("\n".join(lines))
        return found


async def _serve_model(*, task_status: TaskStatus[Model]) -> None:
    async with anyio.create_task_group() as tasks:
        task_status.started(Model(Transcript(), tasks))
        await anyio.sleep_forever()


@contextlib.contextmanager
def open_fake_jan() -> Iterator[tuple[FakeJan, Callable[[], TrafficCheck]]]:
    """The fake, and a function that ends its processes and checks their traffic. Its model has a thread of its own."""
    with contextlib.ExitStack() as stack:
        scratch = make_scratch()
        stack.callback(remove, scratch)
        portal = stack.enter_context(start_blocking_portal())
        serving, model = portal.start_task(_serve_model)
        stack.callback(serving.cancel)
        runtime = ScriptedRuntime(Sandbox(scratch, {}), portal.call(model.listen, CHAT))
        stack.callback(runtime.kill)
        fake = FakeJan(portal, model, runtime)
        yield fake, fake._finish
