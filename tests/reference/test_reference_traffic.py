"""The runtime's real traffic, in both directions, against the schemas that upstream publishes."""

import pytest
from jsonschema import Draft202012Validator
from reference_driver import calls, chat, dispatches, image, latest_schema, refuses, says, text

LOOK = {"name": "look", "description": "Looks.", "parameters": {"type": "object"}, "capability": "read"}
MOVE = {"name": "arm.move", "capability": "actuator"}
# Every event that the runtime can emit.
EVENTS = {
    *("step", "request_provenance", "token", "reasoning", "retry", "turn_usage", "messages_updated", "done", "error"),
    *("tool_call_started", "tool_call_args_delta", "tool_call", "tool_result", "tool_details", "compaction"),
    *("tool_request", "tool_request_cancelled", "permission_request"),
    *("subagent_start", "subagent", "subagent_end", "parked", "subagent_queued", "agent_message", "notice"),
}
SETTINGS = '[agent]\nmax_parallel_subagents = 1\n[[hooks]]\nevent = "never"\ncommand = "true"\n'


def problems(schema, values):
    validator = Draft202012Validator(schema)
    return [value for value in values if not validator.is_valid(value)]


def busy_turn(jan, process, respond, decide):
    """A retry, reasoning, a prompt for a host tool and one for a built-in, an image, details and a child's call."""
    write = ("write", {"path": "note.txt", "content": "x"})
    jan.model.reply(refuses("later", 503), calls(("host__arm_move_423898e8", {}), write, ("host__look", {"n": 1})))
    decide(process.next("permission_request")["request_id"], "allow_always")
    respond(process.next("tool_request")["request_id"], "jammed", True, None)
    decide(process.next("permission_request")["request_id"], "deny")
    respond(process.next("tool_request")["request_id"], [text("seen"), image()], False, {"lux": 3})
    jan.model.reply(dispatches("look again", "wait"), says("waiting"))
    process.next("parked")
    jan.model.child_replies.put(calls(("host__look", {}), ("message_main_agent", {"message": "nearly"})))
    jan.model.reply(calls(("stop_subagent", {"name": "general-2"})), says("still waiting"))
    request = process.next("tool_request")["request_id"]
    process.next("parked")
    jan.model.child_replies.put(says("found it" * 20_000))
    respond(request, "there", False, {})
    jan.model.reply(
        refuses("prompt is too long"), says("a summary"), chat({"reasoning_content": "hm"}, {"content": "ok"})
    )


def test_rpc_traffic_fits_upstreams_schema(jan):
    jan.configure(SETTINGS)
    schema, rpc = latest_schema("rpc-schema"), jan.rpc()
    options = {
        "ephemeral": False,
        "builtins": True,
        "subagents": True,
        "systemPrompt": "Be brief.",
        "permissions": "jan",
    }
    session = rpc.start(tools=[LOOK], **options)
    rpc.call("session/tools/set", sessionId=session, tools=[LOOK, MOVE])
    jan.model.reply(says("hello"))
    rpc.turn(session)

    def respond(request, content, failed, details):
        rpc.call("tool/respond", requestId=request, content=content, isError=failed, details=details)

    rpc.call("turn/start", sessionId=session, input=[text("what is this?"), image()])
    busy_turn(
        jan, rpc, respond, lambda request, answer: rpc.call("permission/respond", requestId=request, decision=answer)
    )
    assert rpc.next("turn/completed")["stopReason"] == "completed"
    fork = rpc.call("session/fork", sessionId=session)["sessionId"]
    jan.model.reply(refuses("no"), calls(("host__look", {})))
    assert rpc.turn(fork)["stopReason"] == "error"
    rpc.call("turn/start", sessionId=fork, input="again")
    rpc.next("tool_request")
    rpc.call("turn/steer", sessionId=fork, input="faster")
    rpc.call("turn/interrupt", sessionId=fork)
    rpc.call("session/model/set", sessionId=fork, model="claude")
    for method in ("session/resume", "session/tools/get", "session/reset", "session/archive"):
        rpc.call(method, sessionId=fork)
    rpc.call("session/list")
    assert rpc.finish() == 0

    assert problems(schema["envelope"], rpc.sent) == []
    for method, params in schema["requests"].items():
        sent = [frame["params"] for frame in rpc.sent if frame["method"] == method]
        assert sent, f"{method} was never called"
        assert problems(params, sent) == []
    notifications = [frame for frame in rpc.received if "id" not in frame]
    assert problems(schema["notifications"], notifications) == []
    items = [frame for frame in notifications if frame["method"] != "turn/completed"]
    assert problems(schema["events"], [frame["params"]["event"] for frame in items]) == []
    assert all(frame["method"] == f"item/{frame['params']['event']['type']}" for frame in items)
    assert {frame["params"]["event"]["type"] for frame in items} == EVENTS


def test_stream_json_traffic_fits_upstreams_schema(jan):
    schema = latest_schema("schema")
    jan.configure(SETTINGS)
    jan.model.reply(says("hello"))
    first = jan.run()
    assert first.finish() == 0
    run = jan.run("--safe", f"--resume={first.next('result')['session_id']}", tools=[LOOK, MOVE])

    def respond(request, content, failed, details):
        run.send(type="tool_result", request_id=request, content=content, is_error=failed, details=details)

    busy_turn(
        jan, run, respond, lambda request, answer: run.send(type="permission", request_id=request, decision=answer)
    )
    assert not run.next("result")["is_error"]
    jan.model.reply(calls(("host__look", {})))
    aborted = jan.run(tools=[LOOK])
    aborted.next("tool_request")
    aborted.send(type="user", text="more")
    aborted.send(type="user", content=[text("and"), image()])
    aborted.send(type="abort")
    assert aborted.finish() == 0
    jan.model.reply(refuses("no"))
    assert jan.run().finish() == 1
    assert jan.run(tools=[{"name": "read"}]).finish() == 1

    sent = [line for process in jan.processes for line in process.sent]
    received = [line for process in jan.processes[1:] for line in process.received]
    assert problems({"$defs": schema["$defs"], "$ref": "#/$defs/InputLine"}, sent) == []
    assert problems({"$defs": schema["$defs"], "$ref": "#/$defs/OutputRecord"}, received) == []
    assert {line["type"] for line in sent} == {"user", "abort", "permission", "tool_result"}
    assert {line["type"] for line in received} == EVENTS | {"init", "result", "permission_decision", "input_error"}


@pytest.mark.parametrize("wrong", [None, True, 7, 1.5, "text", [], {}], ids=repr)
def test_params_that_upstreams_schema_refuses_are_refused(jan, wrong):
    schema, rpc = latest_schema("rpc-schema"), jan.rpc()
    session = {"sessionId": rpc.start(tools=[LOOK])}
    good = {
        "session/start": {"cwd": ".", "model": "chat-model"},
        "session/tools/set": {**session, "tools": []},
        "session/model/set": {**session, "model": "claude"},
        **dict.fromkeys(("session/resume", "session/fork", "session/tools/get", "session/reset"), session),
        "session/archive": session,
    }
    for method, params in good.items():
        shape = schema["requests"][method]
        flawed = [{**params, key: wrong} for key in [*shape["properties"], "surplus"]]
        for refused in problems(shape, flawed):
            assert rpc.ask(method, **refused).get("error", {}).get("code") == -32602, (method, refused)
        rpc.call(method, **params)
