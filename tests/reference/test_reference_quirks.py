"""Habits of Jan's source that no rule names. The runtime has them so that a case which overlooks one fails."""

import json

import pytest
from reference_driver import calls, chat, dispatches, events, image, refuses, says, text

LOOK = {"name": "look", "capability": "read"}


def roles(messages):
    return [message["role"] for message in messages]


def start_turn(jan, *replies, **options):
    rpc = jan.rpc()
    session = rpc.start(**{"tools": [LOOK], "ephemeral": True, **options})
    jan.model.reply(*replies)
    rpc.call("turn/start", sessionId=session, input="go")
    return rpc, session


def fail_while_a_child_waits(jan, process):
    jan.model.child_replies.put(calls(("host__look", {})))
    request = process.next("tool_request")["request_id"]
    jan.model.reply(refuses("no"))
    return request


def test_results_come_in_answer_order_and_messages_in_call_order(jan):
    rpc, _ = start_turn(jan, calls(("host__look", {}), ("host__look", {})), says("ok"))
    first, second = rpc.next("tool_request"), rpc.next("tool_request")
    rpc.call("tool/respond", requestId=second["request_id"], content="two")
    assert rpc.next("tool_result")["id"] == "c1"
    rpc.call("tool/respond", requestId=first["request_id"], content="one")
    messages = rpc.next("messages_updated")["messages"]
    assert roles(messages) == ["system", "user", "assistant", "tool", "tool"]
    assert [message["content"] for message in messages[-2:]] == ["one", "two"]


@pytest.mark.parametrize(("arguments", "shown"), [('{"a": ', None), ("[1]", [1])])
def test_a_call_with_unusable_arguments_leaves_no_trace_in_the_history(jan, arguments, shown):
    rpc, _ = start_turn(jan, calls(("host__look", arguments)), says("ok"))
    assert rpc.next("tool_call")["args"] == shown
    assert rpc.next("tool_result")["is_error"]
    rpc.next("turn/completed")
    assert jan.model.requests[1] == jan.model.requests[0]


def test_blank_arguments_mean_none(jan):
    rpc, _ = start_turn(jan, calls(("host__look", "")))
    assert rpc.next("tool_call")["args"] is None
    assert rpc.next("tool_request")["args"] == {}


def test_a_failed_turns_open_request_is_cancelled_by_the_next_interrupt(jan):
    rpc, session = start_turn(jan, dispatches("look"))
    stale = fail_while_a_child_waits(jan, rpc)
    assert rpc.next("turn/completed")["stopReason"] == "error"
    assert [record["type"] for record in rpc.records[-3:-1]] == ["subagent_end", "error"]
    for interrupted in (rpc.call("session/fork", sessionId=session)["sessionId"], session, session):
        rpc.call("turn/start", sessionId=interrupted, input="again")
        rpc.call("turn/interrupt", sessionId=interrupted)
    [cancelled] = (frame["params"] for frame in rpc.received if frame.get("method") == "item/tool_request_cancelled")
    assert (cancelled["sessionId"], cancelled["event"]["request_id"]) == (session, stale)


def test_a_failed_run_cancels_its_open_request_as_aborted(jan):
    jan.model.reply(dispatches("look"))
    run = jan.run(tools=[LOOK])
    fail_while_a_child_waits(jan, run)
    run.next("result")
    assert [record["type"] for record in run.records[-4:-1]] == ["subagent_end", "error", "tool_request_cancelled"]
    assert run.records[-2]["reason"] == "aborted"


def test_a_childs_news_joins_a_steer_that_did_not_wake_the_parent(jan):
    rpc, session = start_turn(jan, dispatches("look"), says("waiting"), says("ok"), builtins=False, subagents=True)
    rpc.next("parked")
    rpc.call("turn/steer", sessionId=session, input="hurry")
    jan.model.child_replies.put(says("found it"))
    rpc.next("turn/completed")
    assert len(rpc.of_type("step")) == 3
    assert len(rpc.of_type("messages_updated")) == 2
    assert jan.model.requests[-1]["messages"][-1]["content"].startswith("hurry\n\n<SYSTEM>")
    [child] = (request for request in jan.model.requests if request["messages"][1]["content"] == "look")
    assert [tool["function"]["name"] for tool in child["tools"]] == ["host__look"]


def test_the_history_keeps_only_the_text_of_a_final_answer(jan):
    rpc, session = start_turn(jan, chat({"reasoning_content": "hm"}, {"content": "yes"}), chat(), says("ok"))
    rpc.next("turn/completed")
    rpc.turn(session, [text("a"), text("b")])
    rpc.turn(session, "c")
    assert jan.model.requests[-1]["messages"][2:] == [
        {"role": "assistant", "content": "yes"},
        {"role": "user", "content": "ab"},
        {"role": "user", "content": "c"},
    ]


def test_one_grant_covers_write_and_edit(jan):
    rpc, _ = start_turn(jan, calls(("write", {"path": "a", "content": "x"}), ("edit", {"path": "a"})), says("ok"))
    rpc.call("permission/respond", requestId=rpc.next("permission_request")["request_id"], decision="allow_always")
    rpc.next("turn/completed")
    assert len(rpc.of_type("permission_request")) == 1


def test_no_shell_command_runs_and_no_file_outside_the_project_is_written(jan):
    jan.model.reply(
        calls(("shell", {"command": "touch ran"}), ("write", {"path": "../out", "content": "x"})), says("ok")
    )
    run = jan.run()
    assert run.finish() == 0
    assert [result["is_error"] for result in run.of_type("tool_result")] == [True, True]
    assert not (jan.project / "ran").exists()
    assert not (jan.project.parent / "out").exists()


def test_images_are_checked_loosely_and_only_sound_ones_are_hashed(jan):
    rpc = jan.rpc()
    session = rpc.start()
    for refused in ("QQQ", "A===", "Q-__", "QUJ\n"):
        assert "error" in rpc.ask("turn/start", sessionId=session, input=[image(refused)])
    jan.model.reply(says("ok"))
    rpc.turn(session, [image("QR=="), image("A=AA"), image(""), image(mime="image/PNG")])
    [hashed] = rpc.of_type("request_provenance")[0]["images"]
    assert (hashed["mime_type"], hashed["bytes"]) == ("image/PNG", 3)


@pytest.mark.parametrize(
    ("schema", "value", "passes"),
    [
        ({"type": "integer"}, 3.0, True),
        ({"type": "float"}, 3.0, False),
        ({"const": 1}, True, False),
        ({"minLength": 2.0}, "a", True),
        ({"pattern": "^a$"}, "a\n", False),
        ({"pattern": "^(?!a)"}, "a", True),
        ({"maximum": 2**53}, 2**53 + 1, True),
        ({"additionalProperties": False}, {"b": 1}, False),
        ({"additionalProperties": False, "patternProperties": {}}, {"b": 1}, True),
        ({"oneOf": [False]}, 1, True),
    ],
    ids=json.dumps,
)
def test_arguments_are_checked_as_jan_checks_them(jan, schema, value, passes):
    tool = {**LOOK, "parameters": {"properties": {"a": schema}}}
    jan.model.reply(calls(("host__look", {"a": value})), says("ok"))
    run = jan.run(tools=[tool])
    assert run.finish() == 0
    assert bool(run.of_type("tool_request")) == passes


@pytest.mark.parametrize(
    ("written", "echoed"),
    [("1e2", 100.0), ("18446744073709551615", 2**64 - 1), ("18446744073709551617", 2.0**64), ('{"a":[]}', {"a": []})],
)
def test_ids_pass_through_a_rust_json_parser(jan, written, echoed):
    rpc = jan.rpc()
    rpc.write(f'{{"jsonrpc":"2.0","method":"session/list","id":{written}}}\n'.encode())
    assert repr(rpc.read()["id"]) == repr(echoed)


@pytest.mark.parametrize("line", [b'"\\ud800"', b"NaN", b"1e999", b"[" * 128 + b"]" * 128, b'"\xff"'], ids=range(5))
def test_what_rust_cannot_parse_is_a_parse_error(jan, line):
    rpc = jan.rpc()
    rpc.write(line + b"\n")
    assert rpc.read()["error"]["code"] == -32700


def test_stream_json_mends_bad_utf8(jan):
    jan.model.reply(calls(("host__look", {})), says("ok"))
    run = jan.run(tools=[LOOK])
    run.next("tool_request")
    run.write(b'{"type":"user","text":"a\xffb"}\n')
    assert run.finish() == 0
    assert jan.model.requests[-1]["messages"][-1]["content"] == "a\ufffdb"


def test_a_denial_that_nobody_sent_is_echoed(jan):
    jan.model.reply(calls(("host__move", {}), ("host__move", {})), says("ok"))
    run = jan.run(tools=[{"name": "move", "capability": "actuator"}])
    run.next("permission_request")
    assert run.finish() == 0
    decisions = [(record["request_id"], record["decision"]) for record in run.of_type("permission_decision")]
    assert decisions == [("perm-1", "deny"), ("perm-2", "deny")]


def test_resuming_by_a_prefix_of_several_sessions_starts_a_new_one(jan):
    threads = jan.project_store() / "threads"
    for name in ("ab1", "ab2"):
        (threads / name).mkdir(parents=True)
        (threads / name / "thread.json").touch()
    jan.model.reply(says("ok"))
    assert jan.run("--resume=ab").next("init")["session_id"] not in ("ab1", "ab2")


def test_a_stopped_childs_call_is_not_withdrawn_and_cannot_be_answered(jan):
    rpc, _ = start_turn(jan, dispatches("look"))
    jan.model.child_replies.put(calls(("host__look", {})))
    request = rpc.next("tool_request")["request_id"]
    jan.model.reply(calls(("stop_subagent", {"name": "general"})))
    assert rpc.next("subagent_end")["error"]
    assert rpc.ask("tool/respond", requestId=request, content="late")["error"]["data"] == {"kind": "not_pending"}
    assert rpc.of_type("tool_request_cancelled") == []


def test_passing_the_token_ceiling_changes_the_system_prompt_once(jan):
    jan.model.reply(calls(("host__look", {})), calls(("host__look", {})), says("ok"))
    assert jan.run("--max-session-tokens", "1", tools=[LOOK]).finish() == 0
    first, second, third = (request["messages"][0]["content"] for request in jan.model.requests)
    assert first != second == third
    assert roles(jan.model.requests[-1]["messages"]).count("system") == 1


def test_a_second_compaction_still_quotes_the_task(jan):
    jan.configure("[agent]\ncontext_window = 1000\n")
    rpc, _ = start_turn(jan, builtins=False)
    for _ in range(2):
        jan.model.reply(calls(("host__look", {})), says("a summary"))
        rpc.call("tool/respond", requestId=rpc.next("tool_request")["request_id"], content="x" * 4000)
    jan.model.reply(says("ok"))
    rpc.next("turn/completed")
    assert [event["phase"] for event in rpc.of_type("compaction")] == ["started", "finished"] * 2
    [_, state] = jan.model.requests[-1]["messages"]
    assert "\ngo\n" in state["content"]


def test_a_failed_save_fails_an_rpc_turn_but_not_a_run(jan):
    jan.block_saving()
    rpc, session = start_turn(jan, says("ok"), says("ok"), ephemeral=False)
    assert rpc.next("turn/completed")["stopReason"] == "error"
    run = jan.run()
    assert run.finish() == 0
    assert run.next("result")["session_id"] is None
    rpc.call("turn/start", sessionId=session, input="again")
    assert rpc.finish() == 0
    assert rpc.next("turn/completed")["stopReason"] == "error"
    assert rpc.of_type("error") == []


@pytest.mark.parametrize(
    ("model", "path", "ending"),
    [
        ("claude", "/v1/messages", "completed"),
        ("gemini-3", "/v1/models/gemini-3:generateContent", "completed"),
        ("responder", "/v1/responses", "error"),
    ],
)
def test_only_one_native_api_notices_an_error_in_its_stream(jan, model, path, ending):
    rpc, _ = start_turn(jan, events({"type": "error", "error": {"message": "broke"}}), model=model)
    assert rpc.next("turn/completed")["stopReason"] == ending
    assert [request["path"] for request in jan.model.requests] == [path]
