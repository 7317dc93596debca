"""Subagents: their tools, their host calls and their events. A child runs beside its parent, in any order."""

import itertools

import pytest

from jan_conformance.api import (
    Child,
    Json,
    Model,
    NotSeen,
    Rpc,
    Turn,
    call,
    dispatch,
    hold,
    requirement,
)

from .common import among
from .subagents import HOST_ONLY, beyond_the_host, wrapped

DELEGATION = {"dispatch_subagent", "list_subagents"}
LATER_DELEGATION = {"message_subagent", "stop_subagent"}
SHELL_AND_FILES = {"shell", "bash", "monitor", "read", "write", "edit", "ls", "find", "grep"}
each_order = pytest.mark.parametrize("order", ["any", "parent-first", "child-first"])


async def delegate(rpc: Rpc, order: str = "any", **options: object) -> tuple[Turn, Child]:
    """Run a turn whose child calls `look` once. The other run is held until the one that `order` names has spoken."""
    session, model = await rpc.start_session(**HOST_ONLY | options), rpc.lab.model
    await session.run_turn("parents-past")
    model.clear()
    child, child_waits, parent_waits = Child(model), hold(), hold()
    model.reply("parents-words", dispatch(child))
    child.reply(child_waits, "Looking.", call("look", {"by": "child"}))
    child.reply("childs-answer")
    model.reply(parent_waits, "parents-answer", when=lambda request: not child.sent(request))
    turn = await session.start_turn("parents-question")
    await child.asks(turn)
    if order != "child-first":
        parent_waits.release()
    if order == "parent-first":
        await rpc.allow_time(lambda: "parents-answer" in turn.text)
    child_waits.release()
    if order == "child-first":
        await (await turn.tool_request()).respond("hosts-answer")
        await rpc.allow_time(lambda: turn.events("subagent_end"))
        parent_waits.release()
    await turn.serve("hosts-answer")
    await turn.completed()
    return turn, child


@requirement("RPC-SUBAGENT-001", needs="RPC-TURN-007")
async def test_host_only_delegation_adds_only_subagent_tools(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(**HOST_ONLY)

    await session.run_turn()

    for names in (session.started["tools"], model.last.tool_names):
        assert among(names, "look", "move") == ["look", "move"]
        assert beyond_the_host(names) - LATER_DELEGATION == DELEGATION


@requirement("RPC-SUBAGENT-002", needs=["RPC-TURN-007", "session-options"])
async def test_subagents_follow_builtins_unless_told(rpc: Rpc, model: Model) -> None:
    variants: list[tuple[Json, bool]] = [({}, True), ({"builtins": True}, True), ({"builtins": False}, False)]
    variants += [({"subagents": False}, False), ({"builtins": False, "subagents": False}, False)]

    for options, offered in variants:
        session = await rpc.start_session(**options)
        await session.run_turn()

        for names in (session.started["tools"], model.last.tool_names):
            found = set(names) & (DELEGATION if offered else DELEGATION | LATER_DELEGATION)
            assert found == (DELEGATION if offered else set()), f"the delegation tools with {options}"


@requirement("RPC-SUBAGENT-003", needs=["RPC-SUBAGENT-001", "RPC-CALL-004"])
@each_order
async def test_a_childs_call_comes_unwrapped_with_its_run_id(rpc: Rpc, order: str) -> None:
    turn, child = await delegate(rpc, order)

    assert [request.args for request in turn.requests] == [{"by": "child"}], "the top-level item/tool_request"
    run_id, runs = turn.requests[0].event.get("run_id"), {outer.get("run_id") for outer in turn.events("subagent")}
    assert type(run_id) is str, "the type of run_id"
    assert runs <= {run_id}, "the run_id of the child's other events"
    assert child.requests[-1].mentions("hosts-answer"), "the host's answer to reach the subagent"


@requirement("RPC-SUBAGENT-003", needs=["RPC-SUBAGENT-001", "RPC-CALL-004"])
async def test_calls_of_a_parent_and_two_children_do_not_cross(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(**HOST_ONLY)
    one, two = Child(model, "one"), Child(model, "two")
    model.reply(dispatch(one, two))
    one.reply(call("look", {"by": "one"}))
    one.reply(call("look", {"by": "one", "again": True}))
    two.reply(call("move", {"by": "two"}))
    model.reply(call("look", {"by": "parent"}), when=lambda request: not (one.sent(request) or two.sent(request)))
    turn = await session.start_turn()

    for _ in range(4):
        request = await turn.tool_request()
        await request.respond(f"answer-for-{request.args['by']}")

    await turn.completed()
    runs = {(one.args["by"], one.event.get("run_id")) for one in turn.requests if one.args["by"] != "parent"}
    assert (len(runs), len({run_id for _, run_id in runs if run_id})) == (2, 2), f"one run_id for each child in {runs}"
    for child in (one, two):
        heard = [name for name in ("one", "two", "parent") if child.requests[-1].mentions(f"answer-for-{name}")]
        assert heard == [child.name], f"the answers that subagent {child.name} gets"


@requirement("RPC-SUBAGENT-004", needs=["RPC-SUBAGENT-001", "RPC-TURN-008"])
@each_order
async def test_a_childs_provenance_is_nested(rpc: Rpc, model: Model, order: str) -> None:
    turn, child = await delegate(rpc, order)

    nested, top_level = wrapped(turn, "request_provenance"), turn.events("request_provenance")

    assert len(nested) == len(child.requests), "the number of nested records"
    assert {(type(outer.get("run_id")), type(outer.get("name"))) for outer in nested} == {(str, str)}, "run_id and name"
    assert len(top_level) <= len(model.requests) - len(child.requests), "the number of top-level records"


@requirement("RPC-SUBAGENT-005", needs="RPC-SUBAGENT-001")
async def test_a_host_only_child_gets_only_the_host_tools(rpc: Rpc) -> None:
    _, child = await delegate(rpc)

    for request in child.requests:
        assert among(request.tool_names, "look", "move") == ["look", "move"]
        own = [name for name in request.tool_names if name in SHELL_AND_FILES or name.startswith(("web_", "skill"))]
        assert own == [], "Jan's shell, file, web and skill tools"


@requirement("RPC-SUBAGENT-006", needs="RPC-SUBAGENT-001")
@pytest.mark.parametrize("builtins", [False, True], ids=["host-only", "builtins"])
async def test_a_child_does_not_get_the_system_prompt(rpc: Rpc, builtins: bool) -> None:
    _, child = await delegate(rpc, systemPrompt="You are the-parents-persona.", builtins=builtins)

    assert [request.system for request in child.requests if "the-parents-persona" in (request.system or "")] == []


@requirement("RPC-SUBAGENT-008")
async def test_delegation_adds_exactly_four_tools(rpc: Rpc) -> None:
    session = await rpc.start_session(**HOST_ONLY)

    assert beyond_the_host(session.started["tools"]) == DELEGATION | LATER_DELEGATION


@requirement("PROV-SUB-002", needs=["RPC-SUBAGENT-001", "RPC-TURN-008"])
async def test_a_nested_record_names_its_own_run(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(**HOST_ONLY)
    children = [Child(model, "one"), Child(model, "two")]
    model.reply(dispatch(*children))
    children[0].reply(call("look"))

    nested = wrapped(await session.serve_turn(), "request_provenance")

    if not nested:
        raise NotSeen("no nested request_provenance came")
    assert [outer["event"].get("run_id") for outer in nested] == [outer.get("run_id") for outer in nested]


@requirement("PROV-SUB-004", needs="RPC-SUBAGENT-001")
@pytest.mark.parametrize("builtins", [False, True], ids=["host-only", "builtins"])
async def test_a_child_cannot_delegate_and_starts_afresh(rpc: Rpc, builtins: bool) -> None:
    _, child = await delegate(rpc, builtins=builtins)

    for request in child.requests:
        assert "dispatch_subagent" not in request.tool_names
        assert [text for text in ("parents-past", "parents-question", "parents-words") if request.mentions(text)] == []


@requirement("PROV-SUB-005", needs="RPC-SUBAGENT-001")
@each_order
async def test_a_childs_events_lie_between_its_start_and_end(rpc: Rpc, order: str) -> None:
    turn, _ = await delegate(rpc, order)
    await rpc.fence()

    expected = ["subagent_start", "subagent", "subagent_end", "turn/completed"]

    assert [name for name, _ in itertools.groupby(turn.order(*expected))] == expected
    assert len({event.get("run_id") for event in turn.events("subagent_start", "subagent", "subagent_end")}) == 1
