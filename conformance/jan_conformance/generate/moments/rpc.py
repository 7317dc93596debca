"""What an RPC client can do to a turn, and the outcomes that each leaves open."""

from __future__ import annotations

from collections.abc import Sequence

from jan_conformance.generate.moments.disturbance import (
    Disturbance,
    ended_naturally,
    natural_end,
    next_turn_is_ordinary,
    nothing_granted,
    once_at,
    times_said,
)
from jan_conformance.generate.property import PropertyRun
from jan_conformance.monitor.base import brief
from jan_conformance.protocol.reply import Reply
from jan_conformance.protocol.stories import Moment
from jan_conformance.protocol.story_player import TurnPlayer
from jan_conformance.spec.errors import BUSY

_STEER = "Mind the steering-remark."
_LATE_END_SHARE = 0.1


def _was_stopped(run: PropertyRun, rule: str, player: TurnPlayer, moment: Moment) -> None:
    turn = player.started
    allowed = ["interrupted", *([natural_end(moment)] if moment.crosses_the_end else [])]
    run.check(rule, turn.stop_reason in allowed, 'stopReason "interrupted"', brief(turn.stop_reason), turn.ending)


async def _judge_interrupt(run: PropertyRun, player: TurnPlayer, moment: Moment, reply: Reply) -> str:
    """Returns the rule that promises an ordinary turn afterwards. The monitors judge cancellations and their order."""
    if moment.idle:
        run.check("RPC-TURN-016", not reply.accepted, "an interrupt with no turn to be refused", reply, reply.entry)
        return "RPC-TURN-007"
    turn, lab = player.started, run.lab
    if not await lab.supervisor.wait(lambda: turn.ending, lab.worker.deadlines.seconds() * _LATE_END_SHARE):
        # A turn that was not stopped shows it sooner by going on than by a timeout.
        player.release()
    await turn.ended()
    _was_stopped(run, "RPC-INTERRUPT-001", player, moment)
    return "RPC-INTERRUPT-006" if turn.stop_reason == "interrupted" else "RPC-TURN-007"


async def _answer_late(run: PropertyRun, player: TurnPlayer, moment: Moment) -> None:
    """The model and the host go on as if they had not heard of the interrupt."""
    player.release()
    if moment.wait == "call" and not moment.racing:
        await player.started.requests[-1].try_respond("too late")
    elif moment.wait == "prompt" and not moment.racing:
        await player.started.prompts[-1].try_decide("allow_once")
    await player.rpc.fence()
    nothing_granted(run, "RPC-INTERRUPT-001", player, moment)


async def _interrupt(run: PropertyRun, player: TurnPlayer, moments: Sequence[Moment], times: int = 1) -> None:
    frames = [player.frame("turn/interrupt") for _ in range(times)]
    player.send(*frames)
    replies = [await player.rpc.reply_to(frame) for frame in frames]
    rule = await _judge_interrupt(run, player, moments[0], replies[0])
    await _answer_late(run, player, moments[0])
    await next_turn_is_ordinary(run, rule, player)


async def _interrupt_twice(run: PropertyRun, player: TurnPlayer, moments: Sequence[Moment]) -> None:
    await _interrupt(run, player, moments, times=2)


async def _interrupt_and_start(run: PropertyRun, player: TurnPlayer, moments: Sequence[Moment]) -> None:
    """The docs do not say that lines are handled one by one, so the new turn may be refused as busy."""
    rpc, interrupt = player.rpc, player.frame("turn/interrupt")
    start, turn = rpc.turn_frame(player.session, player.next_input)
    player.send(interrupt, start)
    rule = await _judge_interrupt(run, player, moments[0], await rpc.reply_to(interrupt))
    run.rule = rule
    if (reply := await rpc.reply_to(start)) == BUSY and not moments[0].idle:
        await next_turn_is_ordinary(run, rule, player)
    else:
        rpc.result_of("turn/start", reply)
        await next_turn_is_ordinary(run, rule, player, turn)


async def _steer(run: PropertyRun, player: TurnPlayer, moments: Sequence[Moment]) -> None:
    moment, model = moments[0], run.lab.model
    promised = moment.wait == "call" and not (moment.racing or moment.reply.by_child)
    rule = run.rule = "RPC-TURN-015" if promised else "RPC-TURN-025"
    before = len(model.requests)
    player.send(frame := player.frame("turn/steer", input=_STEER))
    reply = await player.rpc.reply_to(frame)
    if moment.idle:
        run.check("RPC-TURN-016", not reply.accepted, "a steer with no turn to be refused", reply, reply.entry)
    elif not moment.crosses_the_end:
        run.check(rule, reply.accepted, "turn/steer of a running turn to be accepted", reply, reply.entry)
    run.rule = "RPC-TURN-025"
    await player.play_out()
    ended_naturally(run, "RPC-TURN-025", player)
    await next_turn_is_ordinary(run, "RPC-TURN-025", player)
    later = [each for each in model.requests[before:] if player.from_main_run(each) or player.from_next_turn(each)]
    said = [times_said(request, _STEER) for request in later]
    if not reply.accepted:
        run.check("RPC-TURN-025", not any(said), "a refused steer not to reach the model", "it did", reply.entry)
        return
    if promised:
        run.check(rule, any(said[:1]), "the steer in the model's next request", "it is not there", reply.entry)
    elif not (moment.idle or moment.crosses_the_end or moment.story.fails):
        # Jan drops a steer that a turn ends or fails without having read.
        run.check("RPC-TURN-020", any(said), "the steer in a later request", "it is in none", reply.entry)


async def _close_stdin(run: PropertyRun, player: TurnPlayer, moments: Sequence[Moment]) -> None:
    """The monitors judge the exit status and the cancellations."""
    player.send()
    await player.rpc.close()
    run.lab.checked["RPC-SHUTDOWN-001"] += 1
    if not moments[0].idle:
        _was_stopped(run, "RPC-SHUTDOWN-003", player, moments[0])
        nothing_granted(run, "RPC-SHUTDOWN-005", player, moments[0])


async def _interrupt_and_close(run: PropertyRun, player: TurnPlayer, moments: Sequence[Moment]) -> None:
    player.send(player.frame("turn/interrupt"))
    await _close_stdin(run, player, moments)


INTERRUPTS = (
    Disturbance("interrupt", "RPC-INTERRUPT-001", _interrupt),
    Disturbance(
        "interrupt twice in one write", "RPC-INTERRUPT-001", _interrupt_twice, once_at("model", "call", "prompt", "end")
    ),
    Disturbance(
        "interrupt and start a turn in one write",
        "RPC-INTERRUPT-001",
        _interrupt_and_start,
        once_at("model", "text", "call", "prompt", "retry", "end"),
    ),
)
STEERS = (Disturbance("steer", "RPC-TURN-025", _steer, stops=False),)
CLOSINGS = (
    Disturbance("close stdin", "RPC-SHUTDOWN-001", _close_stdin, ends_process=True),
    Disturbance(
        "interrupt and close stdin", "RPC-SHUTDOWN-001", _interrupt_and_close, once_at("call"), ends_process=True
    ),
)
