"""Descriptors, threads and memory, over many rounds of the same work in one process."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from jan_conformance.api import CHAT, Lab, Rpc, Run, Session, call, image, requirement, stream_error, user
from jan_conformance.protocol.stories import HOST_TOOLS, STORIES, Moment, Story, distinct_moments
from jan_conformance.protocol.story_player import TurnPlayer, play_short_stories
from jan_conformance.protocol.wear import Wear

from .common import MIB
from .project import add_mcp_server, write_settings

RPC = (
    *("host-tools", "RPC-TURN-007", "RPC-TURN-009", "RPC-CALL-004", "RPC-PERMISSION-007", "RPC-INTERRUPT-001"),
    *("RPC-SESSION-009", "RPC-SESSION-012", "RPC-SESSION-015", "RPC-SESSION-021", "RPC-SESSION-022"),
)


async def play(rpc: Rpc, what: Story | Moment, **options: Any) -> None:
    """In a session of its own: a story to its end, or as far as a moment at which it is interrupted."""
    story = what if isinstance(what, Story) else what.story
    if not (story.after or any(map(rpc.lab.lacks, story.needs))):
        player = await TurnPlayer.prepare(await rpc.start_session(tools=HOST_TOOLS, **options), story)
        if isinstance(what, Moment):
            await player.reach(what)
            await player.started.interrupt()
        else:
            await player.play_out()
        await player.session.call("session/archive")


def parked(moments: Sequence[Moment]) -> list[Moment]:
    return [moment for moment in moments if not (moment.racing or moment.idle)]


async def rough_turn(session: Session) -> None:
    """A steer, a denied call, a call that fails with an image, and a stream that breaks."""
    model, task = session.rpc.lab.model, "Take the rough way."
    model.clear()
    # By content, since a run that was interrupted in another session may still send a request.
    for steps in ([call("move"), call("look")], ["Half a", stream_error("it broke")]):
        model.reply(*steps, when=lambda request: request.mentions(task))
    turn = await session.start_turn(task)
    prompt = await turn.prompt()
    await session.request("turn/steer", input="Go left.")
    await prompt.decide("deny")
    await turn.serve([image().part], isError=True)


async def everything_once(lasting: Session, changing: Session) -> None:
    """Turns that end in each way, each change of a session, refusals, and a session with an MCP server."""
    rpc = lasting.rpc
    for moment in parked(distinct_moments()):
        await play(rpc, moment)
    for story in STORIES.values():
        if story.name != "retry":  # It would wait, and the interrupted one has had its failed attempt.
            await play(rpc, story, ephemeral=False)
    await play_short_stories(lasting)
    await rough_turn(lasting)
    await lasting.run_turn()
    await changing.call("session/tools/set", tools=HOST_TOOLS)
    await changing.call("session/model/set", model=CHAT.model)
    fork = await lasting.fork()
    await fork.call("session/reset")
    await fork.call("session/archive")
    await rpc.request_session(tools=[*HOST_TOOLS, *HOST_TOOLS])
    await rpc.answers_to(b"junk")
    (connect := add_mcp_server(rpc.lab)).touch()
    await play(rpc, STORIES["answer"])
    connect.with_name("mcp_config.json").unlink()


async def count_over_dozens_of_turns(jan: Lab, wear: Wear) -> None:
    await wear.play(4)
    if max(wear.rise("descriptors"), wear.rise("threads")) > 0:
        await wear.play(8)

    with jan.checking("WEAR-001"):
        wear.expect_level("descriptors")
    with jan.checking("WEAR-002"):
        wear.expect_level("threads")


@requirement("WEAR-001", "WEAR-002", needs=RPC, heavy=True)
async def test_turns_and_sessions_leave_nothing_open(rpc: Rpc, jan: Lab) -> None:
    await write_settings(jan, "max_parallel_subagents = 2")
    lasting = await rpc.start_session(tools=HOST_TOOLS, ephemeral=False)
    work = functools.partial(everything_once, lasting, await rpc.start_session())

    await count_over_dozens_of_turns(jan, Wear(jan, rpc.process, work, "RPC-TURN-007"))


@requirement("WEAR-001", "WEAR-002", needs=["host-tools", "SJ-CALL-002", "SJ-PERM-002"], heavy=True)
async def test_the_steps_of_a_run_leave_nothing_open(jan: Lab) -> None:
    run, held = await Run.park(jan, tools=HOST_TOOLS, then=[call("look")])
    held.release()
    pending = await run.tool_request()

    async def steps() -> None:
        nonlocal pending
        for name in ("write", "read", "move", "look"):
            jan.model.reply(call(name, {"path": "note.txt", "content": f"note {len(jan.model.requests)}"}))
        await run.deliver(user("And again."))
        await run.refusals_of(b"junk")
        pending.respond()
        (await run.tool_request()).respond("it failed", is_error=True)
        pending = await run.tool_request()

    await count_over_dozens_of_turns(jan, Wear(jan, run.process, steps, "SJ-CALL-002"))


@requirement("WEAR-003", "WEAR-001", "WEAR-002", needs=[*RPC, "session-options"], heavy=True, deep=True)
async def test_thousands_of_turns_leave_nothing_behind(rpc: Rpc, jan: Lab) -> None:
    stories = [dataclasses.replace(STORIES[name], result_size=4000) for name in ("calls", "failure", "subagent")]
    childs_call = next(moment for moment in stories[2].moments if moment.wait == "call")
    turns: list[Story | Moment] = [*stories, *parked(stories[0].moments), childs_call]

    async def ten_turns() -> None:
        for each in turns:
            await play(rpc, each, builtins=False, subagents=True, ephemeral=each is not stories[0])

    wear = Wear(jan, rpc.process, ten_turns, "RPC-TURN-007")
    await wear.play(8)
    # A leak of this size is plain already, and thousands of turns would fill the machine.
    if wear.rise("memory") < 32 * MIB:
        await wear.play(192)

    with jan.checking("WEAR-003"):
        wear.expect_level("memory")
    with jan.checking("WEAR-001"):
        wear.expect_level("descriptors")
    with jan.checking("WEAR-002"):
        wear.expect_level("threads")
