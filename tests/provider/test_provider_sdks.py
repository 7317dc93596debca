"""One script, played to each vendor's own client and to the crate that Jan uses."""

import json

import anyio
import pytest
from provider_clients import PIXELS, SYSTEM, TOOL, Chat, Crate, Gemini, Messages, Responses

from jan_conformance.provider import (
    call,
    cut,
    hold,
    http_error,
    interleaved,
    raw_call,
    reasoning,
    split_text,
    stream_error,
    usage,
)

pytestmark = pytest.mark.anyio

PATHS = {
    Crate: "/v1/chat/completions",
    Chat: "/v1/chat/completions",
    Messages: "/v1/messages",
    Responses: "/v1/responses",
    Gemini: "/v1beta/models/gemini-3-stub:streamGenerateContent?alt=sse",
}
chat_only = pytest.mark.parametrize("client", [Crate, Chat], indirect=True)


@pytest.fixture(params=PATHS)
async def client(request, server):
    return request.param(server.model)


async def test_text_reasoning_and_usage(server, client):
    texts = ["plain ", 'é 漢 🐈 "quoted"\n', "\u2028\x85\\"]
    server.model.reply(reasoning("let me "), reasoning("think"), *texts, usage(120, 34))

    await client.ask("hello")

    heard = client.heard
    assert (heard.texts, heard.reasoning, heard.calls) == (texts, "let me think", [])
    assert (heard.usage, heard.finish) == ((120, 34), client.finishes[0])


async def test_an_unscripted_request_gets_ok_and_some_usage(client):
    await client.ask("hello")

    assert client.heard.texts == ["ok"]
    assert min(client.heard.usage) > 0


async def test_parallel_calls(server, client):
    calls = [call("look", {"at": "é"}), call("look"), call("look", lambda request: {"at": request.user_texts[0]})]
    server.model.reply("Looking.", *calls)

    await client.ask("the sky")

    ids = [None if isinstance(client, Gemini) else made.id for made in calls]
    assert client.heard.calls == list(zip(ids, ["host__look"] * 3, [{"at": "é"}, {}, {"at": "the sky"}], strict=True))
    assert (client.heard.texts, client.heard.finish) == (["Looking."], client.finishes[1])


@pytest.mark.parametrize("status", [400, 503])
async def test_http_error(server, client, status):
    server.model.reply(http_error("marker-1", status))

    with pytest.raises(client.error, match="marker-1") as failure:
        await client.ask("hello")

    assert status in [getattr(failure.value, name, None) for name in ("status", "status_code", "code")]


async def test_failure_in_mid_stream(server, client):
    server.model.reply("so far", stream_error("marker-2"))

    with pytest.raises(client.error, match="marker-2"):
        await client.ask("hello")

    assert (client.heard.texts, client.heard.finish) == (["so far"], None)


async def test_a_cut_stream_never_finishes(server, client):
    server.model.reply("so far", cut())

    await client.ask("hello")

    assert (client.heard.texts, client.heard.finish) == (["so far"], None)


async def test_a_held_reply_waits_while_another_is_served(server, client):
    parked, other = hold(), type(client)(server.model)
    server.model.reply("other", when=lambda request: "second" in request.user_texts)
    server.model.reply("before", parked, "after")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(client.ask, "first")
        await server.until(lambda: parked.reached)
        await other.ask("second")
        assert "after" not in client.heard.texts
        parked.release()

    assert (client.heard.texts, other.heard.texts, parked.dropped) == (["before", "after"], ["other"], False)


async def test_a_client_that_gives_up_drops_the_hold(server, client):
    parked = hold()
    server.model.reply("before", parked)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(client.ask, "hello")
        await server.until(lambda: parked.reached)
        # Cancelled while its response is still arriving, the crate's binding may keep the connection open.
        while not client.heard.texts:
            await anyio.sleep(0.01)
        assert not parked.dropped
        tasks.cancel_scope.cancel()

    await server.until(lambda: parked.dropped)


async def test_views_of_what_the_client_sends(server, client):
    look = call("look", {"at": "é"})
    server.model.reply(look)
    await client.ask("hello")
    await client.ask("hello", answered=look)

    first, request = server.model.requests
    provider = client.provider
    assert (request.provider, request.model, request.key) == (provider, provider.model, provider.key)
    assert (request.path, request.headers["content-type"]) == (PATHS[type(client)], "application/json")
    assert (request.system, request.user_texts, request.assistant_texts) == (SYSTEM, ["hello"], ["Looking."])
    assert request.tool_names == [TOOL["name"]]
    assert request.tools[0]["description"] == TOOL["description"]
    assert list(request.tools[0]["parameters"]["properties"]) == ["at"]
    [made] = request.tool_calls
    assert (made.name, json.loads(made.arguments)) == (TOOL["name"], look.args)
    assert made.id == ("call_0" if isinstance(client, Gemini) else look.id)
    assert request.tool_results == [(made.id, "a cat")]
    assert (first.tool_result(look), request.tool_result(look)) == (None, "a cat")
    assert request.tool_result(call("look")) is None
    assert [first.mentions(PIXELS), request.mentions(PIXELS), request.mentions("é")] == [False, True, True]


@chat_only
async def test_interleaved_fragments_reach_their_own_calls(server, client):
    left, right = call("look", {"at": "left"}), call("look", {"at": "the right"})
    server.model.reply(interleaved(left, right))

    await client.ask("hello")

    assert client.heard.calls == [(left.id, "host__look", left.args), (right.id, "host__look", right.args)]


@chat_only
async def test_a_split_character_is_decoded_whole(server, client):
    parked = hold()
    server.model.reply("a", split_text("b🐈c", parked))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(client.ask, "hello")
        await server.until(lambda: parked.reached)
        parked.release()

    assert client.heard.texts == ["a", "b🐈c"]


async def test_the_crate_hands_over_unparsable_arguments_as_text(server):
    client, broken = Crate(server.model), raw_call("look", '{"at": "le')
    server.model.reply(broken)

    await client.ask("hello")

    assert client.heard.calls == [(broken.id, "host__look", '{"at": "le')]
