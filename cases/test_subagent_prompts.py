"""A child's permission prompts, and its host calls over stream-json."""

from jan_conformance.api import ACCEPTED, Child, Lab, Model, Prompt, Rpc, Run, Turn, call, dispatch, reader, requirement

from .common import MOVE
from .subagents import HOST_ONLY, wrapped


def script_moves(model: Model, count: int) -> None:
    """A child that calls `move` in each of `count` steps."""
    model.reply(dispatch(child := Child(model)))
    for n in range(count):
        child.reply(call("move", {"n": n}))


async def childs_prompt(rpc: Rpc, moves: int = 1) -> tuple[Turn, Prompt]:
    script_moves(rpc.lab.model, moves)
    turn = await (await rpc.start_session(**HOST_ONLY)).start_turn()
    return turn, await turn.prompt()


@requirement("PROV-SUB-008", needs=["RPC-SUBAGENT-001", "RPC-PERMISSION-007"])
async def test_the_client_decides_a_childs_call(rpc: Rpc) -> None:
    turn, first = await childs_prompt(rpc, moves=2)

    await first.decide("deny")
    await (await turn.prompt()).decide("allow_once")
    await turn.serve()

    assert [request.args for request in turn.requests] == [{"n": 1}], "the calls that reach the host"


@requirement("PROV-SUB-008", needs=["RPC-SUBAGENT-001", "SJ-PERM-002"])
async def test_the_client_of_a_run_decides_a_childs_call(jan: Lab, model: Model) -> None:
    script_moves(model, 2)
    run = await Run.start(jan, tools=[MOVE])

    (await run.prompt()).decide("deny")
    (await run.prompt()).decide("allow_once")
    await run.serve()

    assert [request.args for request in run.requests] == [{"n": 1}], "the calls that reach the host"


@requirement("RPC-SUBAGENT-016", needs=["RPC-SUBAGENT-001", "RPC-PERMISSION-007"])
async def test_a_childs_prompt_is_wrapped_and_answered_by_its_inner_id(rpc: Rpc) -> None:
    turn, prompt = await childs_prompt(rpc)

    reply = await prompt.try_decide("allow_once")

    assert reply == ACCEPTED
    await turn.serve()
    assert [outer["event"]["request_id"] for outer in wrapped(turn, "permission_request")] == [prompt.id], "wrapped"
    assert len(turn.requests) == 1, "the calls that reach the host"


@requirement("RPC-PERMISSION-015", needs=["RPC-SUBAGENT-001", "RPC-PERMISSION-007"])
async def test_a_childs_prompt_is_seen_by_a_top_level_loop(rpc: Rpc) -> None:
    turn, prompt = await childs_prompt(rpc)

    await prompt.decide("allow_once")  # A prompt has no timeout, so it is judged by where it came.
    await turn.serve()

    assert [event["request_id"] for event in turn.events("permission_request")] == [prompt.id], "top-level prompts"


@requirement("SJ-CALL-014", needs=["RPC-SUBAGENT-001", "SJ-CALL-002"])
async def test_a_childs_call_is_a_top_level_record_with_its_run_id(jan: Lab, model: Model) -> None:
    model.reply(dispatch(child := Child(model)))
    child.reply(call("look", {"by": "child"}))
    run = await Run.start(jan, tools=[reader("look")])

    request = await run.tool_request()
    request.respond("hosts-answer")
    await run.succeeded()

    assert request.args == {"by": "child"}
    assert request.record.get("run_id") == (await run.record("subagent_start"))["run_id"], "the call's run_id"
    assert any(sent.mentions("hosts-answer") for sent in child.requests), "the host's answer to reach the subagent"
