"""What can happen to the process itself, on either transport: a signal, or a pipe closed from the other end."""

from __future__ import annotations

import functools
import signal
from collections.abc import Sequence

from jan_conformance.generate.moments.disturbance import (
    DISTINCT,
    Disturbance,
    Transport,
    ended_naturally,
    nothing_granted,
    once_at,
)
from jan_conformance.generate.property import PropertyRun
from jan_conformance.protocol.aftermath import Departure, expect_idle
from jan_conformance.protocol.stories import STORIES, Moment
from jan_conformance.protocol.story_player import StoryPlayer
from jan_conformance.protocol.turn import Turn


async def _signal(how: signal.Signals, run: PropertyRun, player: StoryPlayer, moments: Sequence[Moment]) -> None:
    departure = Departure(run.lab, player.process)
    player.send()
    player.process.send_signal(how)
    await departure.wait("PROCESS-001")
    nothing_granted(run, "PROCESS-001", player, moments[0])


async def _close_stderr(run: PropertyRun, player: StoryPlayer, moments: Sequence[Moment]) -> None:
    """The turn goes on, and the process must be idle in each further state."""
    await player.process.close_pipe("stderr")
    player.send(player.bad_line())
    for moment in player.story.moments:
        if moment.point >= player.point and not moment.racing and moment in DISTINCT:
            await player.reach(moment)
            await expect_idle(run.lab, player.process)
    await player.play_out()
    ended_naturally(run, "PROCESS-006", player)
    if not isinstance(player.started, Turn):
        await Departure(run.lab, player.process).wait("PROCESS-006")


async def _close_stdout(run: PropertyRun, player: StoryPlayer, moments: Sequence[Moment], alone: bool = True) -> None:
    """Only a write shows a process that nobody reads, so it is given cause for some."""
    process = player.process
    departure = Departure(run.lab, process)
    await process.close_pipe("stdout")
    if not alone:
        await process.close_pipe("stderr")
    player.send(player.bad_line())
    player.release()
    if alone:
        await expect_idle(run.lab, process)
    process.close_stdin()
    await departure.wait(str(run.rule))


def _has_process(moment: Moment) -> bool:
    """A program that is still being loaded has not yet said how it takes a signal."""
    return not (moment.racing and moment.wait == "start")


def _first_of_each_story() -> list[Moment]:
    return [next(moment for moment in story.moments if moment.wait == "model") for story in STORIES.values()]


def signals(transport: Transport) -> list[Disturbance]:
    """A signal that this process ignores, as under `nohup`, is ignored by what it starts, and so is left out."""
    usual = {
        signal.SIGTERM: once_at("model", "call", "prompt", "start" if transport == "rpc" else "retry"),
        signal.SIGINT: once_at("text"),
        signal.SIGHUP: once_at("call"),
    }
    return [
        Disturbance(
            f"send {how.name}", "PROCESS-001", functools.partial(_signal, how), moments, _has_process, ends_process=True
        )
        for how, moments in usual.items()
        if signal.getsignal(how) != signal.SIG_IGN
    ]


def closed_pipes(transport: Transport) -> list[Disturbance]:
    rule = "RPC-SHUTDOWN-001" if transport == "rpc" else "PROCESS-008"
    everything = functools.partial(_close_stdout, alone=False)
    return [
        Disturbance("close stderr", "PROCESS-006", _close_stderr, _first_of_each_story(), _has_process, stops=False),
        Disturbance(
            "close stdout", rule, _close_stdout, once_at("text", "call"), _has_process, stops=False, ends_process=True
        ),
        Disturbance(
            "close every pipe", rule, everything, once_at("prompt"), _has_process, stops=False, ends_process=True
        ),
    ]
