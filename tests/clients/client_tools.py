"""Playing single scenarios against the sample clients, many side by side."""

import sys
from pathlib import Path
from typing import NamedTuple

import anyio
from support import COMMAND

from jan_conformance.clients.blame import Blame, Played
from jan_conformance.clients.player import Player
from jan_conformance.clients.scenarios.opening import plain_turn
from jan_conformance.clients.selection import BY_NAME, with_needs
from jan_conformance.process.orphans import end_all
from jan_conformance.process.sandbox import make_scratch, remove

HERE = Path(__file__).parent
SAMPLES = {"rpc": HERE / "sample_rpc_client.py", "stream-json": HERE / "sample_stream_client.py"}


def sample(transport, *switches):
    """The command of a correct client, but for what the switches turn on."""
    return [sys.executable, "-S", str(SAMPLES[transport]), *switches]


def start_client(place, *options, driver):
    return place.start(*COMMAND, "client", "--out", place.out, *options, "--", *driver)


def run_client(place, *options, driver):
    return place.finish(start_client(place, *options, driver=driver))


class Trial(NamedTuple):
    """One client in one scenario."""

    transport: str
    switches: str
    scenario: str

    def __str__(self):
        return f"{self.transport}-{self.switches.replace(' ', '+') or 'plain'}-{self.scenario}"


def play(trials, timeout, with_its_needs=False):
    """The result of each trial."""
    results, scratch = {}, make_scratch()

    async def one(trial, room):
        scenario = BY_NAME[trial.scenario]
        needed = with_needs([scenario], trial.transport) if with_its_needs else map(BY_NAME.get, scenario.controls)
        async with room:
            player = Player(sample(trial.transport, *trial.switches.split()), timeout, 1, scratch, None)
            played = {plain_turn: await player.play(plain_turn) if with_its_needs else Played()}
            for each in sorted({*needed, scenario}, key=lambda each: len(each.controls)):
                played[each] = await player.play(each)
        results[trial] = Blame(played, plain_turn, trial.transport).result(scenario)

    async def every():
        room = anyio.Semaphore(12)
        async with anyio.create_task_group() as tasks:
            for trial in dict.fromkeys(trials):
                tasks.start_soon(one, trial, room)

    try:
        anyio.run(every)
    finally:
        end_all(scratch)
        remove(scratch)
    return results
