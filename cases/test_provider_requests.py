"""What the provider is sent, and what becomes of its stream."""

import json

import pytest

from jan_conformance.api import (
    ACCEPTED,
    CHAT,
    GEMINI,
    MESSAGES,
    SECOND,
    Json,
    Lab,
    Model,
    Rpc,
    call,
    hold,
    interleaved,
    raw_call,
    reader,
    reasoning,
    requirement,
    split_text,
)

from .common import APIS, canonical

GEMINI_PATH = f"/v1beta/models/{GEMINI.model}"
PATHS = {
    "chat": ("/v1/chat/completions",),
    "messages": ("/v1/messages",),
    "responses": ("/v1/responses",),
    # Jan picks the path before it sets the streaming flag, and reads the stream that comes back all the same.
    "gemini": (f"{GEMINI_PATH}:streamGenerateContent?alt=sse", f"{GEMINI_PATH}:generateContent"),
}


@requirement("PROV-WIRE-001", needs="RPC-CALL-004")
async def test_every_chat_request_has_the_key_and_the_model(jan: Lab, model: Model) -> None:
    rpc = await Rpc.connect(jan, SECOND)

    for provider in (SECOND, CHAT):
        model.clear()
        model.reply(call("look"))
        await (await rpc.start_session(model=provider.model, tools=[reader("look")])).serve_turn()

        assert {(request.key, request.model) for request in model.requests} == {(provider.key, provider.model)}


@requirement("PROV-WIRE-002")
@pytest.mark.parametrize("api", APIS)
async def test_each_api_is_called_in_its_own_way(jan: Lab, model: Model, api: str) -> None:
    session = await (await Rpc.connect(jan, APIS[api])).start_session(model=APIS[api].model)

    await session.park_turn()

    assert model.last.path in PATHS[api]
    assert model.last.key == APIS[api].key, "the key in this API's header"
    assert api == "gemini" or model.last.body.get("stream") is True, '"stream": true in the body'


@requirement("PROV-WIRE-003", needs=["RPC-TURN-007", "RPC-SESSION-022"])
async def test_requests_name_their_session(jan: Lab, model: Model) -> None:
    rpc = await Rpc.connect(jan, MESSAGES)
    first, second = await rpc.start_session(), await rpc.start_session(model=MESSAGES.model)

    for session in (first, second, first, await first.fork()):
        await session.run_turn()

        assert model.last.headers.get("x-client-request-id") == f"jan-{session.id}"


@requirement("PROV-WIRE-004", needs="RPC-CALL-004")
@pytest.mark.parametrize("ephemeral", [True, False], ids=["ephemeral", "saved"])
async def test_one_call_takes_two_requests(rpc: Rpc, model: Model, ephemeral: bool) -> None:
    session = await rpc.start_session(tools=[reader("look")], ephemeral=ephemeral)
    model.reply(call("look"))

    await session.serve_turn()

    await rpc.close()
    assert len(model.requests + model.side_requests) == 2, "the number of requests"


@requirement("PROV-WIRE-007", needs="RPC-TURN-005")
@pytest.mark.parametrize("api", APIS)
async def test_tokens_join_to_the_streamed_text(jan: Lab, model: Model, api: str) -> None:
    rpc = await Rpc.connect(jan, APIS[api])
    deltas = [" Grü", "ße", ",", " ", " ", "世界 😀", "\n", "\n", "ha", "ha", '\t"\\n"', "\u2028\x85"]
    deltas += ["data: [DONE]", " "]
    model.reply(*deltas)

    turn = await (await rpc.start_session(model=APIS[api].model)).run_turn()

    await rpc.fence()
    assert turn.text == "".join(deltas)


@requirement("PROV-WIRE-013", needs="RPC-TURN-005")
async def test_a_character_split_between_chunks_stays_whole(rpc: Rpc, model: Model) -> None:
    model.reply("before ", split_text("a😀b", held := hold()), " after")
    turn = await (await rpc.start_session()).start_turn()
    await turn.reaches(held)

    await rpc.allow_time(lambda: turn.text)
    held.release()

    await turn.completed()
    await rpc.fence()
    assert turn.text == "before a😀b after"


@requirement("PROV-WIRE-008", needs="RPC-TURN-005")
@pytest.mark.parametrize("api", APIS)
async def test_reasoning_is_kept_apart_from_text(jan: Lab, model: Model, api: str) -> None:
    rpc = await Rpc.connect(jan, APIS[api])
    model.reply(reasoning("pondering "), reasoning("deeply "), "Answer.", reasoning("doubting"), " More.")

    turn = await (await rpc.start_session(model=APIS[api].model)).run_turn()

    assert "".join(event["text"] for event in turn.events("reasoning")) == "pondering deeply doubting"
    assert [word for word in ("pondering", "deeply", "doubting") if word in turn.text] == [], "in item/token"


@requirement("PROV-WIRE-009", needs="RPC-CALL-004")
async def test_interleaved_arguments_go_to_their_own_calls(rpc: Rpc, model: Model) -> None:
    arguments: list[Json] = [{"at": "the near shore"}, {"at": "the far shore", "zoom": 2}]
    model.reply(interleaved(call("look", arguments[0]), call("look", arguments[1])))

    turn = await (await rpc.start_session(tools=[reader("look")])).serve_turn()

    assert sorted(canonical(request.args) for request in turn.requests) == sorted(map(canonical, arguments))


@requirement("PROV-ROUTE-002", needs=["RPC-SESSION-015", "RPC-TURN-007"])
async def test_the_provider_gets_the_id_without_its_prefix(jan: Lab, model: Model) -> None:
    rpc = await Rpc.connect(jan, SECOND)
    session = await rpc.start_session(model=f"{SECOND.id}/{SECOND.model}")
    await session.run_turn()
    assert model.last.model == SECOND.model

    for name in ("Unlisted-1.5", "vendor/unlisted", f"{SECOND.id}/again", "unlisted:7b"):
        reply = await session.request("session/model/set", model=f"{SECOND.id}/{name}")
        await session.run_turn()

        # That the name is taken, and leads to this provider, is another rule.
        if reply == ACCEPTED and model.last.provider == SECOND:
            assert model.last.model == name


@requirement("PROV-ROUTE-004", needs=["RPC-SESSION-015", "RPC-TURN-007"])
async def test_no_provider_sees_anothers_key(jan: Lab, model: Model) -> None:
    providers = (CHAT, SECOND, MESSAGES)
    rpc = await Rpc.connect(jan, *providers)
    sessions = [await rpc.start_session(model=provider.model) for provider in providers]
    for session in (*sessions, sessions[0]):
        await session.run_turn()
    await sessions[0].call("session/model/set", model=SECOND.model)

    await sessions[0].run_turn()
    await (await sessions[0].fork()).run_turn()

    for request in model.requests:
        sent = f"{request.path} {request.headers} {request.body}"
        foreign = [other.id for other in providers if other != request.provider and other.key in sent]
        assert foreign == [], f"whose keys {request.provider.id} was sent"


def parses(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


@requirement("PROV-HISTORY-001", needs="RPC-CALL-004")
async def test_broken_arguments_are_not_sent_back(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(tools=[reader("look")])
    model.reply(call("look"), raw_call("look", '{"at": "the sho'))
    await (await session.start_turn()).serve()

    await session.run_turn()

    assert [made.arguments for one in model.requests for made in one.tool_calls if not parses(made.arguments)] == []
