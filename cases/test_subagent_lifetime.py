"""When a child starts and ends: the queue, a parent that waits for it, and failures on either side."""

from jan_conformance.api import Child, Lab, Model, Rpc, call, dispatch, hold, http_error, reader, requirement

from .project import write_settings
from .subagents import HOST_ONLY, Parent
from .transports import complete, each_transport, events, start


@requirement("PROV-SUB-006", needs="RPC-SUBAGENT-001")
async def test_children_beyond_the_limit_wait_in_a_queue(rpc: Rpc, jan: Lab, model: Model) -> None:
    await write_settings(jan, "max_parallel_subagents = 1")
    holds = {Child(model, name): hold() for name in ("one", "two", "three")}
    model.reply(dispatch(*holds))
    for child, held in holds.items():
        child.reply(held, "done")
    turn = await (await rpc.start_session(**HOST_ONLY)).start_turn()
    await turn.until(lambda: turn.text, "the parent's answer after its dispatch")

    assert sorted(event["waiting"] for event in turn.events("subagent_queued")) == [1, 2], "the places in the queue"
    for ended in range(3):
        await turn.until(lambda: any(held.reached for held in holds.values()), "a subagent's request to the model")
        await rpc.fence()
        running = [child for child, held in holds.items() if held.reached]
        assert len(running) == 1, f"the children that ask the model once {ended} have ended"
        assert len(turn.events("subagent_start")) <= ended + 1, f"the children started once {ended} have ended"
        holds.pop(running[0]).release()
    await turn.completed()


@requirement("PROV-SUB-010", needs="RPC-SUBAGENT-001")
@each_transport
async def test_a_parent_that_has_finished_waits_for_its_child(jan: Lab, model: Model, transport: str) -> None:
    model.reply(dispatch(child := Child(model)))
    child.reply(held := hold(), call("look"))
    started = await start(jan, transport, reader("look"))
    await child.asks(started)

    await started.until(lambda: events(started, "parked"), "a top-level parked event")
    held.release()
    await complete(started)

    assert len(child.requests) == 2, "the steps that the child took before the end"


@requirement("RPC-SUBAGENT-017", needs="RPC-SUBAGENT-001")
async def test_a_childs_failure_is_reported_and_its_parent_goes_on(rpc: Rpc, model: Model) -> None:
    model.reply(dispatch(child := Child(model)))
    model.reply(http_error("the-complaint"), when=child.sent, times=None)
    turn = await (await rpc.start_session(**HOST_ONLY)).start_turn()
    await child.asks(turn)

    await turn.completed()

    assert [bool(event.get("error")) for event in turn.events("subagent_end")] == [True], "an error in subagent_end"


@requirement("RPC-SUBAGENT-021", needs=["RPC-SUBAGENT-001", "RPC-TURN-009"])
async def test_a_parents_failure_withdraws_its_childs_call(rpc: Rpc, model: Model) -> None:
    parent = Parent(model, child := Child(model))
    child.reply(call("look"))
    turn = await (await rpc.start_session(**HOST_ONLY)).start_turn()
    request = await turn.tool_request()

    parent.then(http_error("the-complaint"))
    await turn.ended()

    assert list(turn.cancellations) == [request.id], "the calls withdrawn"
    assert turn.order("tool_request_cancelled", "turn/completed") == ["tool_request_cancelled", "turn/completed"]
