"""Replies that take care to read: the native APIs' streams, a reply that is cut short, and requests to repeat."""

import pytest

from jan_conformance.api import (
    GEMINI,
    Lab,
    Model,
    NotSeen,
    Request,
    Rpc,
    Turn,
    call,
    finish,
    hold,
    http_error,
    json_body,
    reader,
    reasoning,
    requirement,
    split_text,
    stream_error,
)

from .common import APIS, NATIVE_APIS, failed_calls


async def turn_on(jan: Lab, api: str) -> Turn:
    rpc = await Rpc.connect(jan, APIS[api])
    return await (await rpc.start_session(model=APIS[api].model)).start_turn()


async def assert_an_error_event_fails_the_turn(jan: Lab, api: str) -> None:
    jan.model.reply("Half a thought", stream_error("the-complaint"), times=None)
    turn = await turn_on(jan, api)
    await turn.ended()
    assert turn.stop_reason == "error"


def has_reasoning(request: Request) -> bool:
    return b'"reasoning_content"' in request.raw


@requirement("PROV-WIRE-014", needs="RPC-TURN-005")
async def test_geminis_single_body_gives_tokens(jan: Lab, model: Model) -> None:
    candidate = {"content": {"role": "model", "parts": [{"text": "the-answer"}]}, "finishReason": "STOP"}
    counts = {"promptTokenCount": 11, "candidatesTokenCount": 7, "totalTokenCount": 18}
    model.reply("the-answer", when=lambda request: ":streamGenerateContent" in request.path)
    model.reply(json_body({"candidates": [candidate], "usageMetadata": counts}))
    turn = await turn_on(jan, "gemini")

    await turn.completed()

    assert turn.text == "the-answer"


@requirement("PROV-WIRE-015", needs="RPC-TURN-005")
@pytest.mark.parametrize("api", NATIVE_APIS)
async def test_a_split_character_stays_whole_on_a_native_api(jan: Lab, model: Model, api: str) -> None:
    rpc = await Rpc.connect(jan, APIS[api])
    model.reply("before ", split_text("a😀b", held := hold()), " after")
    turn = await (await rpc.start_session(model=APIS[api].model)).start_turn()
    await turn.reaches(held)

    await rpc.allow_time(lambda: turn.text)
    held.release()

    await turn.completed()
    assert turn.text == "before a😀b after"


@requirement("PROV-ERR-010", needs="RPC-TURN-009")
@pytest.mark.parametrize("api", ["messages", "gemini"])
async def test_an_error_event_fails_the_turn(jan: Lab, api: str) -> None:
    await assert_an_error_event_fails_the_turn(jan, api)


@requirement("PROV-ERR-012", needs="RPC-TURN-009")
async def test_a_failed_response_fails_the_turn(jan: Lab) -> None:
    await assert_an_error_event_fails_the_turn(jan, "responses")


@requirement("PROV-ERR-011", needs="RPC-TURN-007", heavy=True)
async def test_retries_are_numbered_from_two(rpc: Rpc, model: Model) -> None:
    model.reply(http_error("come back later", 503), times=2)
    turn = await (await rpc.start_session()).start_turn()

    await turn.ended()

    if not (repeats := len(model.requests) - 1):
        raise NotSeen("the request was not repeated")
    retries = turn.events("retry")
    assert [event["attempt"] for event in retries] == list(range(2, 2 + repeats)), "each retry's attempt"
    for event in retries:
        assert event["attempt"] <= event["max_attempts"]


@requirement("PROV-HISTORY-003", needs="RPC-CALL-004")
async def test_rejected_reasoning_is_left_out_from_then_on(rpc: Rpc, model: Model) -> None:
    model.reply(http_error("unsupported field: reasoning_content"), when=has_reasoning, times=5)
    for n in range(2):
        model.reply(reasoning("Let me look."), call("look", {"n": n}))
    turn = await (await rpc.start_session(tools=[reader("look")])).start_turn()

    await turn.serve()

    if not any(map(has_reasoning, model.requests)):
        raise NotSeen("no request held the model's earlier reasoning")
    await turn.completed()
    assert list(map(has_reasoning, model.requests)) == [False, True, False, False], "reasoning_content, by request"


@requirement("RPC-CALL-027", needs="RPC-CALL-004")
async def test_the_calls_of_a_reply_cut_short_are_not_made(rpc: Rpc, model: Model) -> None:
    calls = [call("look", {"n": n}) for n in range(2)]
    model.reply(*calls, finish("length"))

    turn = await (await rpc.start_session(tools=[reader("look")])).serve_turn()

    assert turn.requests == [], "the calls that reach the host"
    assert failed_calls(turn) == [made.id for made in calls], "the calls with an error result"
    assert len(model.requests) == 2, "requests to the model"


@requirement("RPC-CALL-028", needs="RPC-CALL-004")
async def test_on_gemini_each_result_names_its_own_tool(jan: Lab, model: Model) -> None:
    rpc = await Rpc.connect(jan, GEMINI)
    session = await rpc.start_session(model=GEMINI.model, tools=[reader("look"), reader("listen")])
    model.reply(call("look"))
    model.reply(call("listen"))

    await session.serve_turn()

    parts = [part for turn in model.last.body["contents"] for part in turn["parts"]]
    named = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
    assert len(named) == 2, "the results in the last request"
    assert named == [made.name for made in model.last.tool_calls], "the name in each functionResponse"
