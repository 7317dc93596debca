"""What a stream-json client can do to a run, and the outcomes that each leaves open."""

from __future__ import annotations

from collections.abc import Sequence

from jan_conformance.generate.moments.disturbance import (
    Disturbance,
    ended_naturally,
    nothing_granted,
    once_at,
    times_said,
)
from jan_conformance.generate.property import PropertyRun
from jan_conformance.monitor.base import brief
from jan_conformance.protocol.aftermath import expect_idle
from jan_conformance.protocol.stories import Moment
from jan_conformance.protocol.story_player import RunPlayer
from jan_conformance.protocol.stream import user

_ABORT = {"type": "abort"}


async def _exits(run: PropertyRun, player: RunPlayer) -> int:
    run.rule = "SJ-STOP-007"
    return await player.started.exit_status(close_stdin=False)


async def _abort(run: PropertyRun, player: RunPlayer, moments: Sequence[Moment], close: bool = False) -> None:
    """The monitors judge the cancellations, and that there is one `result`."""
    player.send(_ABORT)
    moment, started = moments[0], player.started
    if close:
        player.process.close_stdin()
    await run.lab.until(lambda: started.ending, "a result record", process=player.process, basics=["abort"])
    run.lab.checked["SJ-STOP-001"] += 1
    status = await _exits(run, player)
    nothing_granted(run, "SJ-STOP-001", player, moment)
    if not (moment.idle or moment.crosses_the_end):
        result = started.records("result")[0]
        got = {"is_error": result.get("is_error"), "stop_reason": result.get("stop_reason"), "exit status": status}
        expected = {"is_error": False, "stop_reason": "aborted", "exit status": 0}
        run.equal("SJ-STOP-003", "an aborted run", got, expected, started.ending)


async def _abort_and_close(run: PropertyRun, player: RunPlayer, moments: Sequence[Moment]) -> None:
    await _abort(run, player, moments, close=True)


async def _close_stdin(run: PropertyRun, player: RunPlayer, moments: Sequence[Moment]) -> None:
    player.send()
    player.started.close_stdin()
    if not moments[0].racing:
        # Otherwise the run could be past this moment before it notices.
        await expect_idle(run.lab, player.process)
    player.release()
    await player.started.ended()
    ended_naturally(run, "SJ-STOP-004", player)
    await _exits(run, player)
    nothing_granted(run, "SJ-STOP-006", player, moments[0])


async def _follow_up(run: PropertyRun, player: RunPlayer, moments: Sequence[Moment]) -> None:
    sent: list[tuple[Moment, str, int]] = []
    for number, moment in enumerate(moments):
        await player.reach(moment)
        text, before = f"Mind remark-{number:03d}.", len(run.lab.model.requests)
        player.send(user(text))
        # At the end, the run may be gone before it has read the line.
        if not (moment.idle or moment.crosses_the_end):
            await player.started.deliver()
            sent.append((moment, text, before))
    await player.play_out()
    ended_naturally(run, "SJ-INPUT-014", player)
    for moment, text, before in sent:
        later = filter(player.from_main_run, run.lab.model.requests[before:])
        said = [times_said(request, text) for request in later]
        if moment.reply.act == "calls" and not (moment.racing or moment.reply.by_child):
            expected = "the follow-up in the model's next request"
            run.check("SJ-INPUT-001", any(said[:1]), expected, f"the one sent {moment.state} is not there")
        elif moment.reply.act == "text" and not (moment.racing or moment.reply.by_child):
            expected = "a further request to the model, with the follow-up"
            run.check("SJ-INPUT-002", any(said), expected, f"the one sent {moment.state} is in none")
        else:
            reported = any(text in str(each.get("line")) for each in player.started.records("input_error"))
            got = f"the one sent {moment.state}: {brief({'reached the model': any(said), 'reported': reported})}"
            holds = any(said) != reported and (moment.story.fails or not reported)
            run.check("SJ-INPUT-014", holds, "a follow-up to reach the model, or be reported if the run fails", got)


ABORTS = (
    Disturbance("abort", "SJ-STOP-001", _abort, ends_process=True),
    Disturbance("abort and close stdin", "SJ-STOP-001", _abort_and_close, once_at("call"), ends_process=True),
)
STEERS = (Disturbance("send a follow-up", "SJ-INPUT-014", _follow_up, stops=False, repeats=True),)
CLOSINGS = (Disturbance("close stdin", "SJ-STOP-004", _close_stdin, stops=False, ends_process=True),)
