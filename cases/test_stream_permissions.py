"""Which calls of a stream-json run need approval, and what the client's decision does."""

import itertools

import pytest

from jan_conformance.api import Call, Lab, Model, Run, call, hold, reader, received, requirement, tool

from .common import MOVE

TOOLS = [reader("look"), MOVE, tool("plain")]
NAMES = ["look", "move", "plain"]


def write(name: str) -> Call:
    return call("write", {"path": name, "content": "written"})


def written(jan: Lab) -> list[str]:
    return sorted(path.name for path in jan.project.glob("*.txt"))


def gated(run: Run) -> list[str]:
    """The host calls that came straight after a prompt, in a run with one call to a step."""
    asks = itertools.pairwise(run.records("step", "permission_request", "tool_request"))
    return [
        ask["tool_name"]
        for before, ask in asks
        if (before["type"], ask["type"]) == ("permission_request", "tool_request")
    ]


@requirement("SJ-CALL-008", needs="SJ-CALL-001")
@pytest.mark.parametrize(
    ("flags", "asking"), [([], ["move"]), (["--safe"], ["move", "plain"])], ids=["default", "safe"]
)
async def test_the_capability_decides_whether_a_call_prompts(
    jan: Lab, model: Model, flags: list[str], asking: list[str]
) -> None:
    for name in NAMES * 2:
        model.reply(call(name))
    run = await Run.start(jan, *flags, tools=TOOLS)

    await run.serve()

    assert len(run.requests) == 6, "host calls"
    assert gated(run) == asking * 2, "the calls that prompt"


@requirement("SJ-CALL-008", needs=["SJ-CALL-001", "SJ-PERM-002"])
async def test_allow_always_for_one_tool_leaves_the_others_gated(jan: Lab, model: Model) -> None:
    for name in ("move", "move_on", "plain"):
        model.reply(call(name))
    run = await Run.start(jan, "--safe", tools=[*TOOLS, tool("move_on", capability="actuator")])

    (await run.prompt()).decide("allow_always")
    await run.serve()

    assert gated(run) == ["move", "move_on", "plain"], "the calls that prompt"


@requirement("SJ-CALL-009", needs="SJ-CALL-008")
async def test_a_host_tools_prompt_has_its_advertised_name(jan: Lab, model: Model) -> None:
    tools = [MOVE, tool("plain"), tool("arm.lift", capability="actuator")]
    run, held = await Run.park(jan, "--safe", then=[call("move"), call("plain")], tools=tools)
    offered = [
        name
        for stem in ("move", "plain", "lift")
        for name in model.last.tool_names
        if name.startswith("host__") and stem in name
    ]
    model.reply(call(received(offered)[-1]))

    held.release()
    await run.serve()

    assert run.prompts, "a permission_request"
    assert {prompt.tool_name for prompt in run.prompts} <= set(offered)
    assert {prompt.record["prompt_kind"] for prompt in run.prompts} == {"mcp"}


@requirement("SJ-CALL-010", needs="SJ-CALL-001")
@pytest.mark.parametrize("flags", [[], ["--safe"]], ids=["default", "safe"])
async def test_no_host_tool_prompts_when_the_host_is_the_gate(jan: Lab, model: Model, flags: list[str]) -> None:
    for _ in range(2):
        model.reply(*map(call, NAMES))
    run = await Run.start(jan, "--host-gate", *flags, tools=TOOLS)

    await run.serve()

    assert run.prompts == [], "prompts"
    assert len(run.requests) == 6, "host calls"


@requirement("SJ-PERM-001")
@pytest.mark.parametrize("flags", [[], ["--safe"], ["--safe", "--host-gate"]], ids=["default", "safe", "host-gate"])
async def test_a_write_prompts_only_under_safe(jan: Lab, model: Model, flags: list[str]) -> None:
    for name in ("first.txt", "second.txt"):
        model.reply(write(name))
    run = await Run.start(jan, *flags, tools=TOOLS if "--host-gate" in flags else None)

    await run.serve()

    assert [prompt.tool_name for prompt in run.prompts] == (["write", "write"] if flags else [])
    assert flags or written(jan) == ["first.txt", "second.txt"], "both files to be written without --safe"


@requirement("SJ-PERM-002", "SJ-PERM-001")
async def test_a_write_is_carried_out_only_when_it_is_allowed(jan: Lab, model: Model) -> None:
    decisions = {"a.txt": "deny", "b.txt": "allow_once", "c.txt": "deny", "d.txt": "allow_once"}
    for name in decisions:
        model.reply(write(name))
    run = await Run.start(jan, "--safe")

    for name, decision in decisions.items():
        with jan.checking("SJ-PERM-001"):
            prompt = await run.prompt()
        assert name not in written(jan), "the files written before the decision"
        prompt.decide(decision)
    await run.succeeded()

    assert written(jan) == ["b.txt", "d.txt"]
    assert len(model.requests) == 5, "requests to the model"


@requirement("SJ-PERM-002")
async def test_a_host_call_is_made_only_when_it_is_allowed(jan: Lab, model: Model) -> None:
    model.reply(*(call("move", {"n": n}) for n in range(3)))
    run = await Run.start(jan, tools=[MOVE])

    (await run.prompt()).decide("deny")
    (await run.prompt()).decide("allow_once")
    (await run.tool_request()).respond()
    (await run.prompt()).decide("deny")
    await run.succeeded()

    assert [request.args for request in run.requests] == [{"n": 1}]
    assert len(model.requests) == 2, "requests to the model"


@requirement("SJ-PERM-003")
async def test_each_decision_is_confirmed(jan: Lab, model: Model) -> None:
    decisions = ["deny", "allow_once", "allow_always"]
    model.reply(*(call("move") for _ in decisions))
    run = await Run.start(jan, tools=[MOVE])

    for decision in decisions:
        (await run.prompt()).decide(decision)
        if decision != "deny":
            (await run.tool_request()).respond()
    await run.ended()

    confirmed = [(record["request_id"], record["decision"]) for record in run.records("permission_decision")]
    assert confirmed == [(prompt.id, decision) for prompt, decision in zip(run.prompts, decisions, strict=True)]


@requirement("SJ-PERM-004", needs="SJ-PERM-002")
async def test_a_prompt_takes_one_decision(jan: Lab, model: Model) -> None:
    model.reply(call("move"), call("move"))
    model.reply(held := hold(), "ok")
    run = await Run.start(jan, tools=[MOVE])
    (denied := await run.prompt()).decide("deny")
    allowed = await run.prompt()

    again = {f"{decision} after deny": denied.answer(decision) for decision in ("deny", "allow_once")}
    assert await run.accepted_among(again) == [], "decisions that get no input_error"
    allowed.decide("allow_once")
    (await run.tool_request()).respond()
    await run.reaches(held)

    again = {f"{decision} after allow_once": allowed.answer(decision) for decision in ("deny", "allow_once")}
    assert await run.accepted_among(again) == [], "decisions that get no input_error"


@requirement("SJ-PERM-005", needs="SJ-PERM-002")
async def test_an_approval_after_a_denial_runs_nothing(jan: Lab, model: Model) -> None:
    model.reply(write("denied.txt"))
    model.reply(call("move"))
    model.reply(held := hold(), "ok")
    run = await Run.start(jan, "--safe", tools=[MOVE])

    for _ in range(2):
        prompt = await run.prompt()
        await run.refusals_of(prompt.answer("deny"), prompt.answer("allow_once"))
    await run.reaches(held)
    await run.refusals_of(*(prompt.answer("allow_once") for prompt in run.prompts))
    held.release()
    await run.serve()

    assert written(jan) == [], "the files written"
    assert run.requests == [], "host calls"
