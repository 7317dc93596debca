"""Rules for every request to the model. The monitor judges them in every case; these show it each kind of history."""

import contextlib

import pytest

from jan_conformance.api import (
    Child,
    Lab,
    Mismatch,
    Model,
    NotSeen,
    Rpc,
    Run,
    Session,
    call,
    dispatch,
    hold,
    http_error,
    reader,
    reasoning,
    requirement,
    user,
)

from .common import APIS, MOVE

every_request = requirement("PROV-HISTORY-004", "PROV-HISTORY-005", "PROV-HISTORY-006", needs="RPC-CALL-004")
STOPPING = ["RPC-INTERRUPT-001"]
UNAVAILABLE = http_error("try later", 503)
NEXT_QUESTION = "the next question"


@every_request
@pytest.mark.parametrize("api", APIS)
async def test_a_history_of_every_kind_of_message(jan: Lab, model: Model, api: str) -> None:
    rpc = await Rpc.connect(jan, APIS[api])
    session = await rpc.start_session(model=APIS[api].model, tools=[reader("look"), MOVE])
    model.reply("Looking.", call("look", {"n": 1}, id="call_0"), call("look", {"n": 2}, id="call_1"))
    model.reply(reasoning("hm"), call("look", {"n": 1}, id="call_0"))
    model.reply(call("move", id="call_0"))
    model.reply("Seen.")
    model.reply()
    model.reply(http_error("refused"))

    # A step that goes wrong is another rule's business. The requests up to it are still judged.
    with contextlib.suppress(Mismatch):
        turn = await session.start_turn(" the first question\n")
        first = await turn.tool_request()
        await session.request("turn/steer", input="a change of plan")
        await session.request("turn/start", input="a prompt that is refused")
        await first.respond(" the first answer\n")
        await first.try_respond("an answer that is refused")
        await (await turn.tool_request()).respond("")
        await (await turn.tool_request()).respond("the same call, another answer")
        await (await turn.prompt()).decide("deny")
        await turn.ended()
        await session.request("turn/steer", input="a steer that is refused")
        for prompt in ("gets an empty reply", "fails", "again", "again"):
            await (await session.start_turn(prompt)).ended()
        await (await session.fork()).run_turn("in the fork")
        await session.run_turn("in the original")


@requirement("RPC-CALL-004")
async def test_replies_that_use_one_call_id_each_keep_their_result(rpc: Rpc, model: Model) -> None:
    session, answers = await rpc.start_session(tools=[reader("look")]), ["the first answer", "the second answer"]
    for _ in answers:
        model.reply(call("look", id="call_0"))

    turn = await session.start_turn()
    for answer in answers:
        await (await turn.tool_request()).respond(answer)
    await turn.completed()

    assert [result.text for result in model.last.tool_results] == answers


@every_request
async def test_a_request_that_is_repeated(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(tools=[reader("look")])
    for steps in ([UNAVAILABLE], ["Looking.", call("look")], [UNAVAILABLE]):
        model.reply(*steps)

    with contextlib.suppress(Mismatch):
        await session.serve_turn("the question", "the answer")
        await session.run_turn("the next question")


@every_request
async def test_the_history_of_a_subagent(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(tools=[reader("look")], builtins=False, subagents=True)
    model.reply(dispatch(child := Child(model)))
    for _ in range(2):
        child.reply("Looking.", call("look", id="call_0"))

    with contextlib.suppress(Mismatch):
        turn = await session.start_turn("the question")
        for answer in ("the first answer", "the second answer"):
            await (await turn.tool_request()).respond(answer)
        await turn.ended()
        await session.run_turn("the next question")


@requirement("PROV-HISTORY-004", "PROV-HISTORY-005", "PROV-HISTORY-006", needs="SJ-CALL-002")
async def test_the_history_of_a_run_and_of_its_sequel(jan: Lab, model: Model) -> None:
    for _ in range(2):
        model.reply("Looking.", call("look", id="call_0"))

    with contextlib.suppress(Mismatch):
        run = await Run.start(jan, tools=[reader("look")], task="the task")
        for nth in ("first", "second"):
            request = await run.tool_request()
            run.send(user(f"the {nth} follow-up"))
            run.send({**user("a record that is refused"), "content": []})
            request.respond(f"the {nth} answer")
        await run.exit_status()
        resume = f"--resume={(await run.init())['session_id']}"
        await (await Run.start(jan, resume, tools=[reader("look")], task="the next task")).ended()


async def run_a_turn_that_retries(session: Session, model: Model, retries: int = 1) -> None:
    """The fence for a stopped run. A plain turn can end before that run's thread is next scheduled; a retry waits."""
    model.reply(UNAVAILABLE, when=lambda request: request.mentions(NEXT_QUESTION), times=retries)
    await (await session.start_turn(NEXT_QUESTION)).ended()


@requirement("PROV-STOP-001", needs=[*STOPPING, "RPC-SUBAGENT-001"])
@pytest.mark.parametrize("tool", ["look", "move"], ids=["call", "prompt"])
async def test_a_waiting_subagent_stops_with_its_turn(rpc: Rpc, model: Model, tool: str) -> None:
    session = await rpc.start_session(tools=[reader("look"), MOVE], builtins=False, subagents=True)
    model.reply(dispatch(child := Child(model)))
    child.reply(call(tool))
    child.reply(hold())
    turn = await session.start_turn("delegate this")
    try:
        await (turn.tool_request() if tool == "look" else turn.prompt())
    except Mismatch as mismatch:
        raise NotSeen(f"the subagent did not come to wait: {mismatch}") from mismatch

    await turn.interrupt()

    await run_a_turn_that_retries(session, model)
    await session.run_turn("and one more thing")


@requirement("PROV-STOP-001", needs=[*STOPPING, "PROV-ERR-011"])
async def test_a_retry_that_is_due_is_not_made(rpc: Rpc, model: Model) -> None:
    rpc.lab.require("retry-events")
    session = await rpc.start_session()
    model.reply(UNAVAILABLE, when=lambda request: not request.mentions(NEXT_QUESTION), times=None)
    turn = await session.start_turn("the question")
    await turn.event("retry")

    await turn.interrupt()

    # Its first wait ends just after the stopped turn's would have.
    await run_a_turn_that_retries(session, model, retries=2)


@requirement("PROV-STOP-001", needs=[*STOPPING, "RPC-CALL-004"])
async def test_a_reply_that_ends_after_its_turn_leads_to_nothing(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(tools=[reader("look", parameters={"type": "object", "required": ["at"]})])
    # The call lacks an argument, so a run that went on would ask the model again without asking the host.
    model.reply("Half a", held := hold(), call("look"))
    turn = await session.start_turn("the question")
    await turn.reaches(held)

    await turn.interrupt()
    held.release()

    await run_a_turn_that_retries(session, model)
    await session.run_turn("and one more thing")


@requirement("PROV-STOP-002", needs=[*STOPPING, "RPC-SUBAGENT-001"])
@pytest.mark.parametrize("whose", ["main", "mid-stream", "subagent"])
async def test_an_interrupt_closes_the_connection_of_a_reply(rpc: Rpc, model: Model, whose: str) -> None:
    session, held = await rpc.start_session(), hold()
    if whose == "subagent":
        model.reply(dispatch(child := Child(model)))
        child.reply(held)
    else:
        model.reply(*(["Half a"] if whose == "mid-stream" else []), held)
    turn = await session.start_turn()
    await turn.reaches(held)

    await turn.interrupt()

    await rpc.allow_time(lambda: held.dropped)
    await session.run_turn("something else")
