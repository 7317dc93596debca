"""What a dispatch decides: a child's tools and its name."""

import pytest

from jan_conformance.api import Child, Model, NotSeen, Rpc, Session, dispatch, requirement

from .common import among, failed_calls
from .subagents import HOST_ONLY, beyond_the_host


def advertised(session: Session, declared: str) -> list[str]:
    return [name for name in session.started["tools"] if among([name], declared)]


async def offered_to_a_child(session: Session, **entry: object) -> list[str]:
    """Dispatch one child with these fields in its entry; the tools of its first request."""
    child = Child(session.rpc.lab.model, "scout", **entry)
    session.rpc.lab.model.reply(dispatch(child))
    return (await child.asks(await session.start_turn())).tool_names


@requirement("RPC-SUBAGENT-009", needs="RPC-SUBAGENT-001")
@pytest.mark.parametrize(("listed", "builtins"), [("look", False), ("move", True)], ids=["host-only", "builtins"])
async def test_allowed_tools_narrows_a_child(rpc: Rpc, listed: str, builtins: bool) -> None:
    session = await rpc.start_session(**HOST_ONLY | {"builtins": builtins})

    offered = await offered_to_a_child(session, allowed_tools=advertised(session, listed))

    assert among(offered, "look", "move") == [listed], "the child's host tools"


@requirement("RPC-SUBAGENT-010", needs="RPC-SUBAGENT-001")
async def test_allowed_tools_takes_a_declared_name(rpc: Rpc) -> None:
    session = await rpc.start_session(**HOST_ONLY)

    offered = await offered_to_a_child(session, allowed_tools=["look"])

    assert [name for name in offered if among([name], "look", "move")] == advertised(session, "look")


@requirement("RPC-SUBAGENT-011", needs="RPC-SUBAGENT-001")
async def test_a_host_only_child_gets_nothing_else(rpc: Rpc) -> None:
    offered = await offered_to_a_child(await rpc.start_session(**HOST_ONLY))

    assert among(offered, "look", "move") == ["look", "move"]
    assert beyond_the_host(offered) == set(), "the child's other tools"


@requirement("RPC-SUBAGENT-012", needs="RPC-SUBAGENT-001")
async def test_allowed_tools_cannot_widen_a_child(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(**HOST_ONLY)

    for name, listed in (("beside", [*advertised(session, "look"), "read"]), ("alone", ["read"])):
        child = Child(model, name, allowed_tools=listed)
        model.reply(made := dispatch(child))
        turn = await session.run_turn()

        if not (child.requests or made.id in failed_calls(turn)):
            raise NotSeen("the dispatch was not refused, and no subagent asked the model")
        assert not any("read" in request.tool_names for request in child.requests), f"no `read` for listing {listed}"


@requirement("PROV-SUB-009", needs="RPC-SUBAGENT-001")
async def test_a_child_has_no_memory_tool(rpc: Rpc) -> None:
    session = await rpc.start_session()

    offered = await offered_to_a_child(session)

    assert "memory" not in offered
    if "memory" not in rpc.lab.model.requests[0].tool_names:
        raise NotSeen("the parent has no `memory` tool either")


@requirement("RPC-SUBAGENT-015", needs="RPC-SUBAGENT-001")
async def test_a_repeated_agent_is_numbered_and_an_undefined_one_refused(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(**HOST_ONLY)
    model.reply(dispatch(Child(model, "one"), Child(model, "two")))

    turn = await session.run_turn()

    assert sorted(str(event["name"]) for event in turn.events("subagent_start")) == ["general", "general-2"]

    undefined = Child(model, "three", agent="no-such-agent")
    model.reply(made := dispatch(undefined))
    turn = await session.run_turn()

    assert failed_calls(turn) == [made.id], "the calls with an error result"
    assert (turn.events("subagent_start"), undefined.requests) == ([], []), "the undefined agent's start and requests"
