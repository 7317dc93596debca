"""Host tools beside Jan's own and an MCP server's, and calls of tools that the session does not offer."""

from jan_conformance.api import (
    ACCEPTED,
    INVALID_TOOLS,
    Lab,
    Model,
    NotSeen,
    Rpc,
    call,
    reader,
    requirement,
    tool,
)

from .common import failed_calls
from .project import add_mcp_server, servers_tool


@requirement("RPC-TOOLS-021", needs="host-tools")
async def test_a_new_session_lists_an_mcp_servers_tools(jan: Lab) -> None:
    connect = add_mcp_server(jan)

    session = await (await Rpc.connect(jan)).start_session()

    connect.touch()
    assert await servers_tool(session) in session.started["tools"]


@requirement("RPC-TOOLS-023", needs="RPC-CALL-004")
async def test_a_host_tool_and_an_mcp_tool_may_share_a_name(jan: Lab, model: Model) -> None:
    add_mcp_server(jan).touch()
    session = await (await Rpc.connect(jan)).start_session(tools=[reader("probe")])
    servers = await servers_tool(session)
    model.reply(to_host := call("probe"))
    model.reply(to_server := call(servers, exact=True))

    turn = await session.serve_turn("hello", "hosts-answer")

    assert {"host__probe", servers} <= set(model.last.tool_names)
    assert len(turn.requests) == 1, "the calls that reach the host"
    assert "hosts-answer" in str(model.last.tool_result(to_host))
    assert "servers-answer-1" in str(model.last.tool_result(to_server)), "the answer to the server's first call"


@requirement("RPC-TOOLS-022", needs=["RPC-TOOLS-015", "host-tools"])
async def test_the_shell_tools_name_is_reserved(rpc: Rpc) -> None:
    names = [name for name in (await rpc.start_session()).started["tools"] if name in ("shell", "bash")]
    if not names:
        raise NotSeen("the session lists no shell tool")

    for name in names:
        assert await rpc.request_session(tools=[tool(f"{name}_of_mine")]) == ACCEPTED
        assert await rpc.request_session(tools=[tool(name)]) == INVALID_TOOLS, f"for {name}"


@requirement("RPC-CALL-025", needs="RPC-TURN-007")
async def test_a_built_in_is_not_run_in_a_host_only_session(rpc: Rpc, jan: Lab, model: Model) -> None:
    (jan.project / "note.txt").write_text("the-files-content")
    model.reply(made := call("read", {"path": "note.txt"}, exact=True))

    turn = await (await rpc.start_session(tools=[reader("look")], builtins=False)).run_turn()

    assert failed_calls(turn) == [made.id], "the calls with an error result"
    assert len(model.requests) == 2, "requests to the model"
    assert not model.last.mentions("the-files-content"), "the file to stay unread"


@requirement("RPC-CALL-026", needs="RPC-TURN-007")
async def test_a_call_of_an_unknown_tool_fails_without_a_prompt(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(tools=[reader("look")])
    calls = [call(name, exact=True) for name in ("no_such_tool", "host__no_such_tool")]
    model.reply(*calls)

    turn = await session.serve_turn()

    assert turn.prompts + turn.requests == [], "prompts and host calls"
    assert failed_calls(turn) == [made.id for made in calls], "the calls with an error result"
