"""Spellings of a provider's reply that Jan accepts, and what it loses of them."""

import json

import pytest
from reference_driver import USAGE, calls, events, says

LOOK = {"name": "look", "capability": "read"}
WHOLE = {
    "claude": {
        "content": [
            {"type": "text", "text": "hi"},
            {"type": "tool_use", "id": "c", "name": "host__look", "input": {"n": 1}},
        ]
    },
    "responder": {
        "output": [
            {"type": "message", "content": [{"type": "output_text", "text": "hi"}]},
            {"type": "function_call", "id": "i", "call_id": "c", "name": "host__look", "arguments": '{"n": 1}'},
        ]
    },
    "gemini-3": {
        "candidates": [
            {
                "content": {"parts": [{"text": "hi"}, {"functionCall": {"name": "host__look", "args": {"n": 1}}}]},
                "finishReason": "STOP",
            }
        ]
    },
}


def start_turn(jan, reply, model="chat-model"):
    rpc = jan.rpc()
    jan.model.reply(reply)
    rpc.call("turn/start", sessionId=rpc.start(tools=[LOOK], model=model), input="go")
    return rpc


@pytest.mark.parametrize(
    "respell",
    [
        lambda stream: stream.replace("\n", "\r"),
        lambda stream: stream.replace("\n", "\r\n"),
        lambda stream: stream.removesuffix("\n"),
        lambda stream: stream.replace("data: {", ": keep-alive\nid: 1\ndata:{\ndata:"),
    ],
    ids=["bare CR", "CRLF", "no last blank line", "comments and split data"],
)
def test_a_chat_stream_may_be_framed_in_any_legal_way(jan, respell):
    status, stream = calls(("host__look", {"n": 1}))
    assert start_turn(jan, (status, respell(stream))).next("tool_request")["args"] == {"n": 1}


@pytest.mark.parametrize("model", WHOLE)
def test_a_native_reply_may_be_one_json_body_which_has_no_tokens(jan, model):
    rpc = start_turn(jan, (200, json.dumps(WHOLE[model]), "application/json"), model)
    request = rpc.next("tool_request")
    assert request["args"] == {"n": 1}
    jan.model.reply(events())
    rpc.call("tool/respond", requestId=request["request_id"], content="seen")
    assert rpc.next("messages_updated")["messages"][2]["content"] == "hi"
    assert rpc.of_type("token") == []


def test_the_last_chat_chunk_may_hold_text_and_several_calls(jan):
    made = [{"index": n, "id": f"c{n}", "function": {"name": "host__look", "arguments": "{}"}} for n in range(2)]
    last = {"choices": [{"delta": {"content": "hi", "tool_calls": made}, "finish_reason": "stop"}]}
    rpc = start_turn(jan, events(last, {"choices": [], "usage": USAGE}, "[DONE]"))
    assert rpc.next("token")["text"] == "hi"
    assert rpc.next("turn_usage")["usage"]["total_tokens"] == 5
    assert [rpc.next("tool_call")["id"] for _ in made] == ["c0", "c1"]


def test_chat_usage_before_the_finish_reason_is_lost(jan):
    early = {"choices": [{"delta": {"content": "hi"}}], "usage": USAGE}
    rpc = start_turn(jan, events(early, {"choices": [{"delta": {}, "finish_reason": "stop"}]}, "[DONE]"))
    assert rpc.next("done")["usage"] is None


def test_chat_usage_is_lost_without_the_end_marker(jan):
    status, stream = says("hi")
    rpc = start_turn(jan, (status, stream.removesuffix("data: [DONE]\n\n")))
    assert rpc.next("done")["usage"] is None
