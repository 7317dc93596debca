"""A story is played as far as a moment, and disturbed there."""

from __future__ import annotations

import itertools
import signal
from collections.abc import Iterator, Sequence
from typing import Any

from jan_conformance.generate.engine import Engine
from jan_conformance.generate.explorer import Explorer
from jan_conformance.generate.moments import process, rpc, stream
from jan_conformance.generate.moments.disturbance import (
    DISTINCT,
    Disturbance,
    Transport,
    ended_naturally,
    next_process_is_ordinary,
    next_turn_is_ordinary,
)
from jan_conformance.generate.property import Property, PropertyRun
from jan_conformance.harness.lab import open_lab
from jan_conformance.harness.outcomes import Blocked, Mismatch, NotSeen
from jan_conformance.harness.worker_state import WorkerState
from jan_conformance.judge.case import broken_basic
from jan_conformance.judge.expected_got import explain
from jan_conformance.protocol.stories import HOST_TOOLS, STORIES, Moment, Story, every_moment
from jan_conformance.protocol.story_player import RunPlayer, StoryPlayer, TurnPlayer

_WHATEVER_THE_CAUSE = ("PROCESS-002", "PROCESS-003")


def disturbances(transport: Transport, group: str) -> Sequence[Disturbance]:
    on_rpc = transport == "rpc"
    return {
        "stop": rpc.INTERRUPTS if on_rpc else stream.ABORTS,
        "steer": rpc.STEERS if on_rpc else stream.STEERS,
        "close stdin": rpc.CLOSINGS if on_rpc else stream.CLOSINGS,
        "signal": process.signals(transport),
        "close a pipe": process.closed_pipes(transport),
    }[group]


class Moments(Property):
    """An example names a story, a disturbance and its moments."""

    per_process = 40

    def __init__(self, worker: WorkerState, transport: Transport, group: str, *, deep: bool) -> None:
        self._worker, self._transport, self._deep = worker, transport, deep
        self._disturbances = {each.name: each for each in disturbances(transport, group)}
        self.kinds = [f"disturbance: {name}" for name in self._disturbances]
        self.unplayable: dict[str, str | None] = {}
        """For each story that has been tried undisturbed: why the binary cannot play even that, or None."""

    def draw(self, count: int, seed: str) -> Iterator[Any]:
        """The same whatever the seed. After some of the examples that end their process, another is started."""
        for disturbance in self._disturbances.values():
            for number, moments in enumerate(self._choose(disturbance), 1):
                story = moments[0].story
                again = disturbance.ends_process and number % (3 if self._deep else 10) == 2
                if not self.unplayable.get(story.name):
                    at = [moment.name for moment in moments]
                    yield {"story": story.name, "do": disturbance.name, "at": at, "run again": again}

    def _choose(self, disturbance: Disturbance) -> list[list[Moment]]:
        if disturbance.usual:
            moments = DISTINCT if self._deep else disturbance.usual
        else:
            moments = every_moment() if self._deep or disturbance.repeats else DISTINCT
        moments = [moment for moment in moments if self._suits(disturbance, moment)]
        if disturbance.repeats and not self._deep:
            return [[*group] for _, group in itertools.groupby(moments, lambda moment: moment.story)]
        return [[moment] for moment in moments]

    def _suits(self, disturbance: Disturbance, moment: Moment) -> bool:
        fits_a_run = not moment.story.after and (moment.racing or moment.wait != "start")
        has_features = all(self._worker.features.get(name, True) for name in moment.story.needs)
        return (self._transport == "rpc" or fits_a_run) and has_features and disturbance.suits(moment)

    def _read(self, example: Any) -> tuple[Disturbance, list[Moment]]:
        named = [moment for moment in STORIES[example["story"]].moments if moment.name in example["at"]]
        return self._disturbances[example["do"]], named

    def admits(self, example: Any) -> bool:
        try:
            disturbance, moments = self._read(example)
        except (LookupError, TypeError):
            return False
        return (
            example["at"] == [moment.name for moment in moments if self._suits(disturbance, moment)]
            and (len(moments) == 1 or (disturbance.repeats and len(moments) > 1))
            and example.get("run again", False) in (False, disturbance.ends_process)
        )

    def describe(self, example: Any) -> str:
        again = ", then start another process" if example.get("run again") else ""
        return f"{self._transport}, story {example['story']}: {example['do']} {'; '.join(example['at'])}{again}"

    async def check(self, run: PropertyRun, example: Any) -> None:
        disturbance, moments = self._read(example)
        story, stopped = moments[0].story, None
        run.kinds.update([f"disturbance: {disturbance.name}", *(f"moment: {moment.state}" for moment in moments)])
        try:
            retried = any(point.wait == "retry" for point in story.points[: moments[0].point])
            long_retry = disturbance.stops and not retried
            player = await self._player(run, story, long_retry=long_retry, saved=disturbance.ends_process)
            await player.reach(moments[0])
            run.rule = disturbance.rule
            await disturbance.apply(run, player, moments)
            if example.get("run again"):
                await next_process_is_ordinary(run, player)
        except Exception as raised:
            if (stopped := explain(next(iter(run.lab.model.script_errors), raised))) is None:
                raise
        if stopped or run.failures:
            await self._blame(run, story, disturbance, stopped)
        elif disturbance.ends_process:
            player.process.close_stdin()

    async def _player(
        self, run: PropertyRun, story: Story, *, long_retry: bool = False, saved: bool = False
    ) -> StoryPlayer:
        if self._transport == "rpc":
            session = await (await run.rpc()).start_session(tools=HOST_TOOLS, ephemeral=not saved)
            return await TurnPlayer.prepare(session, story, long_retry=long_retry)
        await run.lab.configure()
        return RunPlayer(run.lab, story, long_retry=long_retry)

    async def _blame(self, run: PropertyRun, story: Story, disturbance: Disturbance, stopped: Mismatch | None) -> None:
        """A failure is the disturbance's only if the story can be played without it."""
        for each in run.lab.supervisor.processes:
            each.end(signal.SIGKILL)
            each.close_stdin()
        run.lab.model.script_errors.clear()
        if stopped and (broken := await broken_basic(self._worker, stopped.basics)):
            raise Blocked(broken)
        if story.name not in self.unplayable:
            self.unplayable[story.name] = await self._play_undisturbed(story)
        if self.unplayable[story.name]:
            run.failures.clear()
        elif stopped:
            # The same wait ends in vain for many causes, and the engine tells them apart by what was expected.
            run.rule = stopped.rule or run.rule
            if run.rule not in _WHATEVER_THE_CAUSE:
                stopped.expected += f" ({disturbance.name})"
            raise stopped

    async def _play_undisturbed(self, story: Story) -> str | None:
        async with open_lab(self._worker) as lab:
            run = PropertyRun(lab)
            try:
                player = await self._player(run, story)
                await player.play_out()
                ended_naturally(run, "RPC-TURN-007", player)
                if isinstance(player, TurnPlayer):
                    await next_turn_is_ordinary(run, "RPC-TURN-007", player)
            except Exception as raised:
                if (stopped := explain(next(iter(lab.model.script_errors), raised))) is None:
                    raise
                if broken := await broken_basic(self._worker, stopped.basics):
                    raise Blocked(broken) from None
                return str(stopped)
            return next((f"expected {each.failure.expected}; got {each.failure.got}" for each in run.failures), None)


async def disturb(explorer: Explorer, transport: Transport, group: str) -> None:
    """Try one group of disturbances, for the case that `explorer` belongs to."""
    moments = Moments(explorer.worker, transport, group, deep=explorer.profile == "deep")
    engine = Engine(explorer.worker, moments, explorer.case, explorer.explored)
    await (engine.replay(explorer.replay["input"]) if explorer.replay else engine.explore(0, ""))
    if causes := [f"{name} ({cause[:300]})" for name, cause in moments.unplayable.items() if cause]:
        raise NotSeen(f"these stories fail even when nothing disturbs them: {'; '.join(causes)}")
