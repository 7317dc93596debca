"""What a provider can cache: the start of a request stays as it was."""

from jan_conformance.api import SECOND, Lab, Model, Rpc, Run, call, reader, requirement

from .common import MOVE, canonical
from .transports import complete, each_transport, start

TOOLS = [*(reader(name) for name in ("zebra", "look", "apple", "quince", "fig", "yam")), MOVE]


@requirement("PROV-CACHE-001", needs=["RPC-CALL-004", "SJ-CALL-002"])
@each_transport
async def test_every_step_has_the_same_system_prompt_and_tools(jan: Lab, model: Model, transport: str) -> None:
    for made in (call("look"), call("write", {"path": "note.txt", "content": "x"}), call("move")):
        model.reply(made)

    await complete(await start(jan, transport, *TOOLS))

    assert len(model.requests) == 4, "the main requests"
    for before, request in zip(model.requests, model.requests[1:], strict=False):
        assert request.system == before.system
        assert request.tool_names == before.tool_names
        assert request.tools == before.tools


@requirement("PROV-CACHE-002", needs="SJ-RESULT-002")
async def test_two_runs_offer_their_tools_in_one_order(jan: Lab, model: Model) -> None:
    await (await Run.start(jan, tools=TOOLS)).succeeded()
    first = model.last.tool_names

    await (await Run.start(jan, tools=TOOLS)).succeeded()

    assert len(first) > 1, "the number of tools offered"
    assert model.last.tool_names == first


@requirement("RPC-SESSION-034", needs="RPC-CALL-004")
async def test_a_turn_extends_the_request_before_it(jan: Lab, model: Model) -> None:
    rpc = await Rpc.connect(jan, SECOND)
    session = await rpc.start_session(tools=TOOLS, builtins=False, systemPrompt="Be brief.")
    model.reply("Looking.", call("look", {"at": "the shore"}))
    await session.serve_turn()

    for switch in (False, True):
        before = model.last.body
        if switch:
            await session.call("session/model/set", model=SECOND.model)
        await session.run_turn("and then?")

        assert canonical(model.last.body["tools"]) == canonical(before["tools"])
        assert model.last.body["messages"][: len(before["messages"])] == before["messages"]
