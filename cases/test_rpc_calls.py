"""Which of the model's calls reach the host, and how."""

import pytest

from jan_conformance.api import (
    Child,
    Json,
    Lab,
    Model,
    NotSeen,
    Rpc,
    Session,
    call,
    dispatch,
    reader,
    received,
    requirement,
    tool,
)

from .common import APIS, MOVE, calling, canonical
from .project import deny

ARGUMENTS: list[Json] = [
    {},
    {"text": ' Grüße, 世界 😀 "quoted" \\ \n', "empty": "", "digits": "007", "json": '{"a": 1}'},
    {"zero": 0, "no": False, "nothing": None, "half": -0.5, "big": 2**53 - 1, "list": [], "object": {}},
    {"nested": {"list": [1, [2, {"deep": None}], "three"]}, "Mixed Case-key": True},
]

RULES: dict[str, tuple[Json, object, list[object]]] = {
    "type": ({"type": "integer"}, 1, ["1", 1.5, True, None]),
    "string": ({"type": "string"}, "1", [1, ["1"]]),
    "required": ({"type": "object", "required": ["a", "b"]}, {"a": 1, "b": 2}, [{"a": 1}, {"b": 2}]),
    "properties": ({"type": "object", "properties": {"a": {"type": "boolean"}}}, {"a": True}, [{"a": 1}]),
    "closed": ({"type": "object", "properties": {"a": {}}, "additionalProperties": False}, {"a": 1}, [{"b": 1}]),
    "items": ({"type": "array", "items": {"type": "number"}}, [1, 2.5], [["x"], [1, 2, "x"]]),
    "count": ({"type": "array", "minItems": 2, "maxItems": 2}, [1, 2], [[1], [1, 2, 3]]),
    "enum": ({"enum": ["left", "right"]}, "left", ["up", "Left"]),
    "const": ({"const": "go"}, "go", ["stop"]),
    "length": ({"type": "string", "minLength": 2, "maxLength": 2}, "ab", ["a", "abc"]),
    "range": ({"type": "number", "minimum": 0, "maximum": 0}, 0, [-1, 0.5]),
    "exclusive": ({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 2}, 1, [0, 2]),
    "pattern": ({"type": "string", "pattern": "^[a-z]+$"}, "abc", ["abc1", "ABC"]),
}
"""For each keyword that Jan checks: a schema, a value that fits, and values that do not."""


@requirement("RPC-CALL-001", needs="RPC-TURN-007")
async def test_a_call_reaches_the_host_with_its_arguments(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(tools=[reader("look", parameters={"type": "object"})])
    for args in ARGUMENTS:
        model.reply(call("look", args))
    turn = await session.start_turn()

    for args in ARGUMENTS:
        request = await turn.tool_request()

        assert (type(request.id), type(request.tool_name)) == (str, str), "the types of request_id and tool_name"
        assert canonical(request.args) == canonical(args)
        await request.respond()


@requirement("RPC-CALL-001", needs="RPC-TURN-007")
@pytest.mark.parametrize("api", APIS)
async def test_every_call_of_a_reply_reaches_the_host(jan: Lab, model: Model, api: str) -> None:
    rpc = await Rpc.connect(jan, APIS[api])
    session = await rpc.start_session(model=APIS[api].model, tools=[reader("look"), MOVE, tool("plain")])
    turn = await calling(session, "look", "move", "look", "plain", "look")

    await turn.serve()

    assert sorted(canonical(request.args) for request in turn.requests) == [canonical({"n": n}) for n in range(5)]


@requirement("RPC-CALL-002", needs="RPC-CALL-001")
async def test_the_host_gets_its_own_name_back(rpc: Rpc, model: Model) -> None:
    for name in ("look", "Look-Far_2", "host_look", "arm.move", "host__look", "open door", "größe", "n" * 70):
        reply = await rpc.request_session(tools=[reader(name)], builtins=False)
        if not reply.accepted:
            continue  # Which unusual names are accepted is another rule.
        model.reply(call(name))

        turn = await Session(rpc, reply.result).serve_turn()

        assert [request.tool_name for request in turn.requests] == [name]
    assert model.requests != [], "a session with a host tool"


@requirement("RPC-CALL-003", needs="RPC-CALL-001")
async def test_a_main_run_call_has_no_run_id(rpc: Rpc) -> None:
    turn = await calling(await rpc.start_session(tools=[reader("look"), MOVE]), "look", "move", "look")

    await (await turn.tool_request()).respond()
    await turn.serve()

    assert {request.event.get("run_id") for request in turn.requests} == {None}


@requirement("RPC-CALL-003", needs=["RPC-CALL-001", "RPC-SUBAGENT-001"])
async def test_a_main_run_call_beside_a_subagent_has_no_run_id(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(tools=[reader("look")], builtins=False, subagents=True)
    model.reply(dispatch(child := Child(model)))
    child.reply("Done.")
    model.reply(call("look"), when=lambda request: not child.sent(request))

    turn = await session.serve_turn()

    assert [request.event.get("run_id") for request in turn.requests] == [None]


@requirement("RPC-CALL-020", needs="RPC-CALL-004")
async def test_arguments_that_break_the_schema_never_reach_the_host(rpc: Rpc, model: Model) -> None:
    schema = {"type": "object", "properties": {name: rule[0] for name, rule in RULES.items()}, "required": ["type"]}
    session = await rpc.start_session(tools=[reader("look", parameters=schema), {**MOVE, "parameters": schema}])
    valid = {name: rule[1] for name, rule in RULES.items()}
    invalid = [{}, *({**valid, name: wrong} for name, rule in RULES.items() for wrong in rule[2])]

    # A few to a turn: early builds fail a turn that has a burst of events.
    for start in range(0, len(invalid), 6):
        batch = invalid[start : start + 6]
        model.reply(*(call("look", args) for args in batch), call("move", batch[0]), call("look", valid))
        turn = await session.serve_turn()

        assert [request.args for request in turn.requests] == [valid], "the arguments that reach the host"


@requirement("RPC-CALL-020", needs=["RPC-CALL-004", "RPC-SUBAGENT-001"])
async def test_a_subagents_arguments_are_checked_too(rpc: Rpc, model: Model) -> None:
    look = reader("look", parameters={"type": "object", "properties": {"n": {"type": "integer"}}})
    session = await rpc.start_session(tools=[look], builtins=False, subagents=True)
    model.reply(dispatch(child := Child(model)))
    child.reply(call("look", {"n": "one"}), call("look", {"n": 1}))

    turn = await session.serve_turn()

    if not turn.requests:
        raise NotSeen("no call of the subagent reached the host")
    assert [request.args for request in turn.requests] == [{"n": 1}], "the arguments that reach the host"


@requirement("RPC-CALL-021", needs="RPC-CALL-004")
@pytest.mark.parametrize("permissions", ["jan", "host"])
async def test_only_read_calls_are_pending_together(rpc: Rpc, permissions: str) -> None:
    session = await rpc.start_session(tools=[reader("look"), MOVE, tool("plain")], permissions=permissions)
    turn = await calling(session, *["look"] * 6)
    for request in await turn.tool_requests(6):
        await request.respond()
    await turn.completed()
    turn = await calling(session, "move", "plain", "plain", "move")

    for count in range(1, 5):
        request = await turn.tool_request()
        await rpc.fence()
        assert [one.args for one in turn.requests] == [{"n": n} for n in range(count)], "the calls sent so far"
        await request.respond()


@requirement("RPC-CALL-022", needs="RPC-CALL-021")
async def test_results_keep_the_order_of_the_calls(rpc: Rpc, model: Model) -> None:
    turn = await calling(await rpc.start_session(tools=[reader("look")]), *["look"] * 4)
    requests = received({request.args["n"]: request for request in await turn.tool_requests(4)})

    for n in (2, 3, 1, 0):
        await requests[n].respond(f"result-{n}")

    await turn.completed()
    assert [result.call_id for result in model.last.tool_results] == [made.id for made in model.last.tool_calls]
    assert [result.text for result in model.last.tool_results] == [f"result-{n}" for n in range(4)]


@requirement("RPC-CALL-023", needs="RPC-CALL-004")
async def test_a_denied_tool_is_not_called(rpc: Rpc, jan: Lab, model: Model) -> None:
    await deny(jan, "*secret", "*move")
    session = await rpc.start_session(tools=[reader("secret"), MOVE, reader("look")])
    model.reply(*(denied := [call("host__secret", exact=True), call("host__move", exact=True)]), call("look"))

    turn = await session.serve_turn()

    assert [request.tool_name for request in turn.requests if "look" not in request.tool_name] == []
    flags = {event.get("id"): event.get("is_error") for event in turn.events("tool_result")}
    assert [flags.get(made.id) for made in denied] == [True, True], "is_error of the denied calls"
