"""Messages between a parent and a child that is at work, and stopping a child."""

from jan_conformance.api import ACCEPTED, Child, Model, Reply, Rpc, Turn, call, dispatch, hold, requirement

from .subagents import HOST_ONLY, Parent, wrapped

MESSAGE = "Look at the-other-shore too."


async def message_a_waiting_child(rpc: Rpc) -> tuple[Turn, Child, Reply]:
    """The parent writes to a child that waits on a host call. The reply is to the host's answer after that."""
    session, child = await rpc.start_session(**HOST_ONLY), Child(rpc.lab.model)
    parent = Parent(rpc.lab.model, child)
    child.reply(call("look"))
    turn = await session.start_turn()
    request, name = await turn.tool_request(), (await turn.event("subagent_start"))["name"]

    parent.then(made := call("message_subagent", {"name": name, "message": MESSAGE}))
    await turn.until(
        lambda: any(event.get("id") == made.id for event in turn.events("tool_result")),
        "the tool_result of message_subagent",
    )
    return turn, child, await request.try_respond("hosts-answer")


@requirement("RPC-SUBAGENT-013", needs=["RPC-SUBAGENT-001", "RPC-CALL-004"])
async def test_a_message_waits_for_the_childs_call(rpc: Rpc) -> None:
    turn, child, reply = await message_a_waiting_child(rpc)

    assert reply == ACCEPTED, "the answer to the child's call"
    await turn.until(lambda: child.requests[1:], "the child's next request")

    assert any(MESSAGE in text for text in child.requests[1].user_texts), "the message in the child's next request"
    assert child.requests[1].mentions("hosts-answer"), "the host's answer in the child's next request"
    await turn.completed()


@requirement("RPC-SUBAGENT-018", needs=["RPC-SUBAGENT-001", "RPC-CALL-004", "subagent-steering"])
async def test_a_message_to_a_child_is_reported_inside_its_stream(rpc: Rpc) -> None:
    turn, _, _ = await message_a_waiting_child(rpc)

    await turn.completed()

    reported = [(outer["event"]["to"], outer["event"]["text"]) for outer in wrapped(turn, "agent_message")]
    assert reported == [((await turn.event("subagent_start"))["name"], MESSAGE)], "`to` and `text`"


@requirement("RPC-SUBAGENT-019", needs="RPC-SUBAGENT-001")
async def test_a_childs_message_reaches_the_client_and_the_parent(rpc: Rpc, model: Model) -> None:
    session, child = await rpc.start_session(), Child(model)
    model.reply(dispatch(child))
    child.reply(call("message_main_agent", {"message": MESSAGE}))

    turn = await session.run_turn()

    reported = [(event["from"], event["text"]) for event in turn.events("agent_message")]
    assert reported == [((await turn.event("subagent_start"))["name"], MESSAGE)], "`from` and `text`"
    parents = [request for request in model.requests if not child.sent(request)]
    assert any(request.mentions(MESSAGE) for request in parents), "the message in a request of the parent"


@requirement("RPC-SUBAGENT-014", needs=["RPC-SUBAGENT-001", "RPC-CALL-004"])
async def test_stopping_one_child_spares_the_other(rpc: Rpc, model: Model) -> None:
    session, held = await rpc.start_session(**HOST_ONLY), hold()
    children = [Child(model, "one"), Child(model, "two")]
    parent = Parent(model, *children)
    for child in children:
        child.reply(held, call("look", {"by": child.name}))
    turn = await session.start_turn()
    for child in children:
        await child.asks(turn)
    await turn.until(lambda: turn.events("subagent_start")[1:], "a subagent_start for each child")
    stopped, spared = (event["name"] for event in turn.events("subagent_start")[:2])

    parent.then(call("stop_subagent", {"name": stopped}))
    assert (await turn.event("subagent_end"))["name"] == stopped, "the child that ends first"
    held.release()
    await turn.serve()

    await turn.completed()
    assert sorted(len(child.requests) for child in children) == [1, 2], "the number of requests of each child"
    errors = [event.get("error") for event in turn.events("subagent_end") if event["name"] == spared]
    assert errors == [None], "the error in the other child's subagent_end"
