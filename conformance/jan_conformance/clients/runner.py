"""A run of the scenarios against one driver."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import anyio

from jan_conformance.clients.blame import Blame, Played
from jan_conformance.clients.driver import DriverError
from jan_conformance.clients.observation import Transport
from jan_conformance.clients.player import RECORDING_PREFIX, Player
from jan_conformance.clients.scenario import Scenario
from jan_conformance.clients.scenarios import SCENARIOS
from jan_conformance.clients.scenarios.opening import A_TURN, plain_turn
from jan_conformance.clients.selection import with_needs
from jan_conformance.process.orphans import end_all
from jan_conformance.process.sandbox import make_scratch, remove
from jan_conformance.process.watchdog import Watchdog
from jan_conformance.results import CaseResult
from jan_conformance.transcript.recording import SUFFIX, is_recording


class ClientRun:
    """`selected` holds case ids. Each scenario's recording is saved in `recordings`."""

    def __init__(
        self, command: Sequence[str], selected: Collection[str], timeout: float, at_once: int, recordings: Path
    ) -> None:
        self.interrupted = False
        self.transport: Transport = "rpc"
        self._command, self._selected, self._timeout, self._recordings = command, selected, timeout, recordings
        self._at_once = at_once
        self._played: dict[Scenario, Played] = {}
        self._refusal: DriverError | None = None

    def execute(self) -> list[CaseResult]:
        """A result for every scenario on each transport. Raises `DriverError`, and `KeyboardInterrupt` if too early."""
        for earlier in filter(is_recording, self._recordings.glob(f"{RECORDING_PREFIX}*{SUFFIX}")):
            earlier.unlink()
        with contextlib.ExitStack() as clean_up:
            scratch = make_scratch()
            clean_up.callback(Watchdog(scratch).close)
            clean_up.callback(remove, scratch)
            clean_up.callback(end_all, scratch)
            anyio.run(self._until_signalled, scratch)
        if self._refusal:
            raise self._refusal
        if plain_turn not in self._played:
            raise KeyboardInterrupt
        return list(self._results())

    async def _until_signalled(self, scratch: Path) -> None:
        heeded = [
            each for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN
        ]
        with anyio.open_signal_receiver(*heeded) as signals:
            async with anyio.create_task_group() as tasks:

                async def stop_on_signal() -> None:
                    await anext(signals)
                    self.interrupted = True
                    tasks.cancel_scope.cancel()

                tasks.start_soon(stop_on_signal)
                await self._play_all(Player(self._command, self._timeout, self._at_once, scratch, self._recordings))
                tasks.cancel_scope.cancel()

    async def _play_all(self, player: Player) -> None:
        async def play(scenario: Scenario) -> None:
            try:
                self._played[scenario] = await player.play(scenario)
            except DriverError as refusal:
                self._refusal = refusal
                tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            await play(plain_turn)
            self.transport = player.transport
            first = self._played.get(plain_turn)
            if first and first.unmet and first.unmet.expected == A_TURN and not first.causes():
                self._refusal = DriverError(f"the driver ran no turn, and gave {first.unmet.got}", first.unmet.stderr)
            if first and not (first.unmet or first.error):
                chosen = (scenario for scenario in SCENARIOS if scenario.case_id(self.transport) in self._selected)
                for scenario in with_needs(chosen, self.transport):
                    if scenario is not plain_turn:
                        tasks.start_soon(play, scenario)

    def _results(self) -> Iterator[CaseResult]:
        blame = Blame(self._played, plain_turn, self.transport)
        for scenario in SCENARIOS:
            for transport, rules in scenario.rules.items():
                left_out = CaseResult(
                    scenario.case_id(transport), list(rules), "deselected", in_profile=not scenario.slow
                )
                selected = left_out.id in self._selected
                if transport != self.transport and (selected or scenario.slow):
                    yield replace(left_out, status="optional", reason=f"the client uses {self.transport}")
                elif transport == self.transport and scenario in self._played:
                    result = blame.result(scenario)
                    # One that ran only to place the blame has nothing to say unless it found something.
                    yield result if selected or result.failures or result.status == "error" else left_out
                elif not selected:
                    yield replace(left_out, reason=f"slow; run it with --only {rules[0]}" if scenario.slow else "")
                elif blame.cause(plain_turn):
                    yield blame.not_run(scenario)
                else:
                    yield replace(left_out, status="interrupted")
