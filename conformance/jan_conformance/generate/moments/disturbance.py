"""What a disturbance is, and the steps that several of them share."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from jan_conformance.generate.property import PropertyRun
from jan_conformance.monitor.base import brief
from jan_conformance.protocol.rpc import Rpc
from jan_conformance.protocol.stories import Moment, Wait, distinct_moments
from jan_conformance.protocol.story_player import ANSWER, StoryPlayer, TurnPlayer
from jan_conformance.protocol.stream import Run
from jan_conformance.protocol.turn import Turn
from jan_conformance.provider import Request

Transport = Literal["rpc", "stream-json"]
DISTINCT = distinct_moments()


@dataclass(frozen=True)
class Disturbance:
    name: str
    rule: str
    """Blamed if the binary hangs or exits, unless `apply` has since named another."""
    apply: Callable[[PropertyRun, Any, Sequence[Moment]], Awaitable[None]]
    """Gets the player at the first of the moments. Only one that `repeats` gets several."""
    usual: Sequence[Moment] | None = None
    """The few moments that a default run tries, for a variation on another. `deep` then tries each distinct one."""
    suits: Callable[[Moment], bool] = lambda moment: True
    stops: bool = True
    """It ends the turn, so a wait to retry can be made too long to sit out."""
    repeats: bool = False
    """The turn goes on, so that one turn can take it at many moments."""
    ends_process: bool = False


def once_at(*waits: Wait) -> list[Moment]:
    """For each of these kinds of point, the first moment at which a turn is parked there."""
    first = {moment.wait: moment for moment in reversed(DISTINCT) if not moment.racing}
    return [first[wait] for wait in waits]


def natural_end(moment: Moment) -> str:
    """The `stopReason` of the undisturbed turn."""
    return "error" if moment.story.fails else "completed"


def ended_naturally(run: PropertyRun, rule: str, player: StoryPlayer) -> None:
    started, fails = player.started, player.story.fails
    if isinstance(started, Turn):
        reason = started.stop_reason
        as_usual, got = reason == ("error" if fails else "completed"), f"stopReason {brief(reason)}"
    else:
        result = started.records("result")[0]
        as_usual = bool(result.get("is_error")) == fails and (fails or ANSWER in str(result.get("result")))
        got = brief({key: result.get(key) for key in ("is_error", "stop_reason", "result", "error")})
    run.check(rule, as_usual, "the ending that the turn has when it is left alone", got, started.ending)


def nothing_granted(run: PropertyRun, rule: str, player: StoryPlayer, moment: Moment) -> None:
    """After a disturbance that leaves a prompt unanswered."""
    if moment.wait == "prompt" and not moment.racing:
        prompt = player.started.prompts[-1]
        later = [request for request in player.started.requests if request.entry.index > prompt.entry.index]
        got = repr(later[0]) if later else f"{player.file.name} was written"
        run.check(rule, not (later or player.file.exists()), "a call that was never allowed not to run", got)


async def next_turn_is_ordinary(run: PropertyRun, rule: str, player: TurnPlayer, turn: Turn | None = None) -> None:
    """The session's next turn calls a tool and completes. `turn` is that turn, if it is under way."""
    run.rule = rule
    player.release()
    turn = turn or await player.session.start_turn(player.next_input)
    await turn.serve()
    got = {"stopReason": turn.stop_reason, "calls": len(turn.requests), "text of the turn before": ANSWER in turn.text}
    expected = {"stopReason": "completed", "calls": 1, "text of the turn before": False}
    run.equal(rule, "the next turn", got, expected, turn.ending)


async def next_process_is_ordinary(run: PropertyRun, player: StoryPlayer) -> None:
    """The process that has ended has left the home fit for another."""
    run.rule = "PROCESS-007"
    if isinstance(player, TurnPlayer):
        await (await (await Rpc.connect(run.lab)).start_session(ephemeral=False)).run_turn()
    else:
        await Run(run.lab).succeeded()
    run.lab.checked[run.rule] += 1


def times_said(request: Request, text: str) -> int:
    return sum(each.count(text) for each in request.user_texts)
