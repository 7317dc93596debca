"""Permission prompts, and who approves a call."""

import pytest

from jan_conformance.api import (
    ACCEPTED,
    INVALID_PARAMS,
    NOT_PENDING,
    Child,
    Json,
    Lab,
    Model,
    NotSeen,
    Prompt,
    Rpc,
    Turn,
    call,
    dispatch,
    hold,
    reader,
    requirement,
    tool,
)

from .common import MOVE, calling, spec_names

TOOLS = [reader("look"), MOVE, tool("turn", capability="actuator"), tool("plain")]
WRITE = {"path": "note.txt", "content": "x"}


async def prompted(rpc: Rpc, name: str = "move") -> tuple[Turn, Prompt]:
    """A new session whose turn waits on a prompt."""
    turn = await calling(await rpc.start_session(tools=TOOLS), name)
    return turn, await turn.prompt()


async def assert_each_call_waits(rpc: Rpc, name: str, options: Json) -> None:
    session = await rpc.start_session(tools=TOOLS, **options)
    await rpc.request_session(tools=TOOLS, permissions="host")
    for calls in (2, 1):
        turn = await calling(session, *[name] * calls)
        for allowed in range(calls):
            prompt = await turn.prompt()
            await rpc.fence()
            assert len(turn.requests) == allowed, "the calls sent to the host while a prompt is open"
            await prompt.decide("allow_once")
            await (await turn.tool_request()).respond()
        await turn.ended()


@requirement("RPC-PERMISSION-001", needs="RPC-PERMISSION-007")
@pytest.mark.parametrize("options", [{}, {"permissions": "jan", "builtins": False}], ids=["default", "explicit"])
async def test_each_actuator_call_waits_for_approval(rpc: Rpc, options: Json) -> None:
    await assert_each_call_waits(rpc, "move", options)


@requirement("RPC-PERMISSION-001", needs="RPC-PERMISSION-007")
async def test_an_approval_covers_no_other_tool_or_session(rpc: Rpc) -> None:
    turn = await calling(await rpc.start_session(tools=TOOLS), "move", "turn")
    await (await turn.prompt()).decide("allow_always")
    await (await turn.tool_request()).respond()

    await (await turn.prompt()).decide("allow_always")

    await turn.serve()
    await prompted(rpc)


async def childs_move(rpc: Rpc, permissions: str) -> Turn:
    """A turn that has ended, in which a subagent called an actuator."""
    session = await rpc.start_session(tools=TOOLS, builtins=False, subagents=True, permissions=permissions)
    rpc.lab.model.reply(dispatch(child := Child(rpc.lab.model)))
    child.reply(call("move"))
    if not (turn := await session.serve_turn()).requests:
        raise NotSeen("the subagent's call did not reach the host")
    return turn


@requirement("RPC-PERMISSION-001", needs=["RPC-PERMISSION-007", "RPC-SUBAGENT-001"])
async def test_a_subagents_actuator_call_needs_approval_too(rpc: Rpc) -> None:
    assert len((await childs_move(rpc, "jan")).prompts) == 1, "the number of prompts"


@requirement("RPC-PERMISSION-002", needs=["RPC-PERMISSION-001", "RPC-PERMISSION-007"])
async def test_each_call_of_a_tool_without_capability_waits_for_approval(rpc: Rpc) -> None:
    await assert_each_call_waits(rpc, "plain", {})


@requirement("RPC-PERMISSION-003", needs="RPC-CALL-004")
async def test_a_read_call_raises_no_prompt(rpc: Rpc) -> None:
    session = await rpc.start_session(tools=TOOLS)

    for names in (["look"], ["look", "look"], ["move", "look"]):
        turn = await calling(session, *names)
        await turn.serve()

        assert [prompt for prompt in turn.prompts if "move" not in prompt.tool_name] == []
        assert len(turn.requests) == len(names), "calls that reach the host"


@requirement("RPC-PERMISSION-004", needs="RPC-CALL-004")
async def test_a_host_that_owns_permissions_is_not_prompted(rpc: Rpc) -> None:
    session = await rpc.start_session(tools=TOOLS, permissions="host")

    for change in ("nothing", "session/tools/set", "session/reset"):
        if change != "nothing":
            await session.call(change, **({"tools": TOOLS} if change == "session/tools/set" else {}))
        turn = await calling(session, "move", "plain", "look")
        await turn.serve()

        assert turn.prompts == [], f"after {change}"
        assert len(turn.requests) == 3, "calls that reach the host"


@requirement("RPC-PERMISSION-004", needs=["RPC-CALL-004", "RPC-SUBAGENT-001"])
async def test_a_host_that_owns_permissions_is_not_prompted_for_a_subagent(rpc: Rpc) -> None:
    assert (await childs_move(rpc, "host")).prompts == []


@requirement("RPC-PERMISSION-005", needs="RPC-TURN-007")
async def test_builtin_tools_prompt_whoever_owns_host_permissions(rpc: Rpc, model: Model, jan: Lab) -> None:
    (jan.project / "given.txt").write_text("x")
    prompts = {}

    for owner, options in (("jan", {}), ("host", {"permissions": "host"})):
        session = await rpc.start_session(tools=TOOLS, **options)
        model.reply(call("read", {"path": "given.txt"}))
        model.reply(call("write", {**WRITE, "path": f"{owner}.txt"}))
        turn = await session.serve_turn()
        prompts[owner] = [prompt.tool_name for prompt in turn.prompts]

    assert prompts["host"] == prompts["jan"], "the built-in tools that prompt"


@requirement("RPC-PERMISSION-006", needs="RPC-PERMISSION-001")
@pytest.mark.parametrize("decision", ["allow_once", "allow_always", "deny"])
async def test_the_prompt_has_the_advertised_name(rpc: Rpc, decision: str) -> None:
    session = await rpc.start_session(tools=[MOVE], builtins=False)
    prompt = await (await calling(session, "move")).prompt()

    reply = await prompt.try_decide(decision)

    assert (prompt.tool_name, prompt.event.get("prompt_kind")) == (spec_names(session.started)[0], "mcp")
    if reply.accepted:
        assert isinstance(reply.result, dict), "an object as the result"


@requirement("RPC-PERMISSION-007", needs="RPC-PERMISSION-001")
@pytest.mark.parametrize("decision", ["allow_always", "allow_once"])
async def test_an_allowed_call_reaches_the_host(rpc: Rpc, decision: str) -> None:
    turn = await calling(await rpc.start_session(tools=TOOLS), "move", "turn")

    for _ in range(2):
        await (await turn.prompt()).decide(decision)

        await (await turn.tool_request()).respond()

    assert [request.args for request in turn.requests] == [{"n": 0}, {"n": 1}]
    assert len(turn.prompts) == 2, "one prompt for each call"


@requirement("RPC-PERMISSION-008", needs=["RPC-PERMISSION-001", "RPC-PERMISSION-007"])
@pytest.mark.parametrize("decisions", [["deny"], ["allow_once", "deny", "allow_once"]], ids=["alone", "among-allowed"])
async def test_a_denied_call_is_dropped_and_the_turn_goes_on(rpc: Rpc, model: Model, decisions: list[str]) -> None:
    turn = await calling(await rpc.start_session(tools=TOOLS), *["move"] * len(decisions))

    for decision in decisions:
        await (await turn.prompt()).decide(decision)
        if decision != "deny":
            await (await turn.tool_request()).respond()

    await turn.completed()
    assert len(turn.requests) == decisions.count("allow_once"), "calls that reach the host"
    assert len(model.requests) == 2, "requests to the model"


@requirement("RPC-PERMISSION-008", needs=["RPC-PERMISSION-001", "RPC-PERMISSION-007"])
async def test_a_call_of_a_later_step_can_be_denied(rpc: Rpc, model: Model) -> None:
    turn = await calling(await rpc.start_session(tools=TOOLS), "look")
    model.reply(call("move"))
    await (await turn.tool_request()).respond()

    await (await turn.prompt()).decide("deny")

    await turn.completed()
    assert len(turn.requests) == 1, "calls that reach the host"


@requirement("RPC-PERMISSION-009", "RPC-PERMISSION-008", needs="RPC-PERMISSION-001")
async def test_a_denied_call_has_an_error_result(jan: Lab, rpc: Rpc) -> None:
    turn, prompt = await prompted(rpc)

    await prompt.decide("deny")

    await turn.serve()
    with jan.checking("RPC-PERMISSION-008"):
        assert turn.requests == [], "requests for a denied call"
    results = [(event.get("is_error"), event.get("content")) for event in turn.events("tool_result")]
    assert results == [(True, "ERROR: tool 'host__move' denied by user")]


@requirement("RPC-PERMISSION-010", needs=["RPC-PERMISSION-001", "RPC-PERMISSION-007"])
async def test_a_made_up_prompt_id_is_not_pending(rpc: Rpc) -> None:
    turn, prompt = await prompted(rpc)

    for id_, decision in (("perm-9999", "allow_once"), (f"{prompt.id}0", "deny"), ("nonsense", "allow_always")):
        assert await rpc.request("permission/respond", {"requestId": id_, "decision": decision}) == NOT_PENDING

    assert await prompt.try_decide("allow_once") == ACCEPTED
    for id_ in ("perm-9999", (await turn.tool_request()).id):
        reply = await rpc.request("permission/respond", {"requestId": id_, "decision": "deny"})
        assert reply == NOT_PENDING, f"for {id_}, with a call open and no prompt"


@requirement("RPC-PERMISSION-010", needs=["RPC-PERMISSION-001", "RPC-PERMISSION-007"])
@pytest.mark.parametrize("decision", ["allow_once", "allow_always", "deny"])
async def test_a_settled_prompt_is_not_pending(rpc: Rpc, model: Model, decision: str) -> None:
    turn, prompt = await prompted(rpc)
    model.reply(held := hold())
    await prompt.decide(decision)
    await turn.until(lambda: turn.requests or held.reached or turn.ending, "the turn to go on", ["permission/respond"])
    if turn.ending:
        raise NotSeen("the decision ended the turn")

    assert [await prompt.try_decide(again) for again in (decision, "deny", "allow_once")] == [NOT_PENDING] * 3


@requirement("RPC-PERMISSION-011", needs=["RPC-PERMISSION-001", "RPC-PERMISSION-007"])
@pytest.mark.parametrize("ending", ["interrupted", "answered"])
async def test_another_sessions_prompt_id_is_not_pending(rpc: Rpc, ending: str) -> None:
    earlier, foreign = await prompted(rpc)
    await (earlier.interrupt() if ending == "interrupted" else foreign.decide("allow_once"))
    await earlier.serve()
    turn, own = await prompted(rpc)

    assert await foreign.try_decide("deny") == NOT_PENDING

    assert await own.try_decide("allow_once") == ACCEPTED
    await turn.tool_request()


@requirement("RPC-PERMISSION-012", needs=["RPC-PERMISSION-001", "RPC-PERMISSION-007"])
async def test_an_unknown_decision_or_an_idle_process_is_refused(rpc: Rpc) -> None:
    assert await rpc.request("permission/respond", {"requestId": "perm-1", "decision": "deny"}) == INVALID_PARAMS
    turn, prompt = await prompted(rpc)

    for decision in ("allow", "ALLOW_ONCE", "allowOnce", "", "yes"):
        assert await prompt.try_decide(decision) == INVALID_PARAMS, f"for {decision!r}"

    await prompt.decide("allow_once")
    await turn.serve()
    assert await prompt.try_decide("deny") == INVALID_PARAMS, "after the turn"


@requirement("RPC-PERMISSION-013", needs="RPC-PERMISSION-007")
async def test_between_turns_no_prompt_is_pending(rpc: Rpc) -> None:
    turn, prompt = await prompted(rpc)
    await prompt.decide("allow_once")
    await turn.serve()

    assert await prompt.try_decide("allow_once") == NOT_PENDING


@requirement("RPC-PERMISSION-014", needs="RPC-PERMISSION-007")
async def test_allow_always_lasts_for_the_session(rpc: Rpc) -> None:
    session = await rpc.start_session(tools=TOOLS)
    first = await calling(session, "move")
    await (await first.prompt()).decide("allow_always")
    await first.serve()

    second = await calling(session, "move")
    await second.serve()

    assert second.prompts == [], "prompts in the next turn"
    assert len(second.requests) == 1, "calls that reach the host"


@requirement("PROV-GATE-001", needs="RPC-TURN-007")
@pytest.mark.parametrize("decision", ["allow_once", "deny"])
async def test_write_waits_for_approval(rpc: Rpc, model: Model, jan: Lab, decision: str) -> None:
    model.reply(call("write", WRITE))
    turn = await (await rpc.start_session()).start_turn()

    prompt = await turn.prompt()

    await rpc.fence()
    assert not (jan.project / "note.txt").exists(), "no file while the prompt is open"
    await prompt.decide(decision)
    await turn.ended()
    assert (jan.project / "note.txt").exists() == (decision == "allow_once"), (
        f"whether the file exists after {decision}"
    )
