"""Playing one scenario: its model, its runtime and the driver, and then the monitors over what passed."""

from __future__ import annotations

import os
import time
import traceback
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import anyio

from jan_conformance.clients import scripted_runtime
from jan_conformance.clients.blame import Played
from jan_conformance.clients.driver import STDOUT, DriverEnd, DriverError, run_driver
from jan_conformance.clients.observation import Avoided, Observation, Transport, Unmet
from jan_conformance.clients.scenario import Scenario
from jan_conformance.clients.scripted_runtime import ScriptedRuntime
from jan_conformance.clients.selection import ANY_TRAFFIC
from jan_conformance.monitor.check import Checker
from jan_conformance.process import stderr
from jan_conformance.process.sandbox import Sandbox, remove
from jan_conformance.provider import CHAT, Model
from jan_conformance.results import Failure, outline
from jan_conformance.transcript import excerpt
from jan_conformance.transcript.entries import Entry, Transcript
from jan_conformance.transcript.recording import SUFFIX, Recording, save

RECORDING_PREFIX = "client-"
_STARTING_AT_ONCE = 3
"""A driver needs the processor to start, and then mostly waits."""


class Player:
    """Plays scenarios side by side, with one driver."""

    def __init__(
        self, command: Sequence[str], timeout: float, at_once: int, scratch: Path, recordings: Path | None
    ) -> None:
        self.command, self.timeout, self.scratch = command, timeout, scratch
        self.starting, self.running = anyio.Semaphore(_STARTING_AT_ONCE), anyio.Semaphore(at_once)
        self.ends: dict[str, DriverEnd] = {}
        self.ended: defaultdict[str, anyio.Event] = defaultdict(anyio.Event)
        self.transport: Transport = "rpc"
        """That of the first scenario."""
        self._recordings = recordings
        self._children_before = _processor_time_of_children()

    def learn_from(self, first: Observation) -> None:
        """The first scenario shows the transport, and how much of a driver's start is only waiting."""
        self.transport = first.transport or self.transport
        worked = _processor_time_of_children() - self._children_before
        for _ in range(int(_STARTING_AT_ONCE * (first.entries[0].time / max(worked, 0.1) - 1))):
            self.starting.release()

    async def play(self, scenario: Scenario) -> Played:
        """Raises `DriverError`. Any other exception is the suite's own, and is in the result."""
        raised: Exception | None = None
        async with anyio.create_task_group() as tasks:
            setup = _PlayedSetup(self, scenario, Model(Transcript(), tasks))
            try:
                await scenario.story(setup)
            except Exception as error:
                raised = error
            self.ended[scenario.name].set()
            tasks.cancel_scope.cancel()
        if isinstance(raised, DriverError):
            raise raised
        if not isinstance(raised, Unmet | Avoided | None) or not setup.seen:
            return Played(error="".join(traceback.format_exception(raised)))
        return replace(self._judge(scenario, setup.seen, raised), duration_s=setup.duration_s)

    def _judge(self, scenario: Scenario, seen: Observation, raised: Unmet | Avoided | None) -> Played:
        rules = scenario.rules[self.transport]
        header = scripted_runtime.header(scenario.case_id(self.transport), scenario.breaks + scenario.ignores)
        if self._recordings:
            save(Recording(header, seen.entries), self._recordings / f"{RECORDING_PREFIX}{scenario.name}{SUFFIX}")
        checker = Checker(header, scripted_runtime.schemas())
        for entry in seen.entries:
            checker.feed(entry)
        judged = ANY_TRAFFIC.union(rules)
        played = Played(transcript="\n".join(outline(excerpt.trace(seen.entries, None))))
        played.checks = {rule: count for rule, count in checker.findings.checks.items() if rule in judged}

        def failure(rule: str, expected: str, got: str, entry: Entry | None) -> Failure:
            trace = excerpt.trace(seen.entries, entry, about=f"{got} {expected}")
            return Failure(rule, "monitor", expected, got, trace, stderr.excerpt(seen.end.stderr), party="client")

        for found in sorted(checker.findings.violations.values(), key=lambda each: each.entry.index):
            if found.rule == rules[0] and found.rule not in ANY_TRAFFIC:
                # The scenario's own finding, so its needs apply.
                raised = Unmet(found.expected, found.got, found.entry)
            elif found.rule in judged:
                played.violations.append(failure(found.rule, found.expected, found.got, found.entry))
        if isinstance(raised, Unmet):
            unmet = failure(raised.rule or rules[0], raised.expected, raised.got, raised.entry)
            played.unmet = replace(unmet, origin="case")
        elif raised:
            played.avoided = str(raised)
        else:
            played.checks |= {rule: 1 for rule in rules if rule not in ANY_TRAFFIC}
            first = checker.findings.first_checked
            for rule in filter(played.checks.get, rules):
                played.evidence[rule] = excerpt.evidence(seen.entries, [first[rule]] if rule in first else [])
        return played


def _no_launch(seen: Observation, first: bool) -> str:
    """A driver cannot know its scenario before the launch, so this breaks no rule."""
    did = (
        "launched JAN_BIN, but not as `cli agent rpc` or `cli agent run`" if seen.entries else "never launched JAN_BIN"
    )
    advice = "" if first else ". It did when it ran alone: if it cannot run beside itself, pass -n 1"
    return f"the driver {did}, and gave {seen.end}{advice}"


def _processor_time_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


class _PlayedSetup:
    def __init__(self, player: Player, scenario: Scenario, model: Model) -> None:
        self.model = model
        self.seen: Observation | None = None
        self.duration_s = 0.0
        self._player, self._scenario = player, scenario
        self._starting = False

    async def run(self, *changes: str, env: Mapping[str, str] | None = None) -> Observation:
        player, name = self._player, self._scenario.name
        timeout = player.timeout * (3 if self._scenario.slow else 1)
        async with player.running:
            await player.starting.acquire()
            self._starting, began = True, time.monotonic()
            sandbox = Sandbox(player.scratch, {})
            try:
                url = self.model.listen(CHAT)
                runtime = ScriptedRuntime(sandbox, url, ("no_step_limit", *changes), sandbox.root / STDOUT)
                end, entries = await run_driver(
                    player.command, env or {}, sandbox.root, runtime, timeout, self._started
                )
            finally:
                self._started()
                remove(sandbox.root)
        self.seen, self.duration_s = Observation(end, entries), time.monotonic() - began
        if not self.seen.transport:
            raise DriverError(_no_launch(self.seen, first=not player.ends), end.stderr)
        if not player.ends:
            player.learn_from(self.seen)
        player.ends[name] = end
        player.ended[name].set()
        if self.model.script_errors:
            raise self.model.script_errors[0]
        return self.seen

    def _started(self) -> None:
        if self._starting:
            self._starting = False
            self._player.starting.release()

    async def end_of(self, scenario: str) -> DriverEnd:
        await self._player.ended[scenario].wait()
        return self._player.ends[scenario]
