"""The script and the bytes it makes, seen from a bare socket."""

from urllib.parse import urlsplit

import anyio
import pytest
from provider_server import ModelServer, deltas, events, post, read_all, status, text

from jan_conformance.provider import (
    CHAT,
    GEMINI,
    MESSAGES,
    RESPONSES,
    SECOND,
    call,
    cut,
    fragmented,
    hold,
    http_error,
    interleaved,
    json_body,
    raw_call,
    reasoning,
    split_text,
    stream_error,
    usage,
)

pytestmark = pytest.mark.anyio

PROVIDERS = [CHAT, SECOND, MESSAGES, RESPONSES, GEMINI]


async def test_each_provider_has_its_own_port_and_key(server):
    urls = [server.model.listen(provider) for provider in PROVIDERS]
    for provider in PROVIDERS:
        await server.ask(provider=provider)

    assert urls == [server.model.listen(provider) for provider in PROVIDERS]
    assert len({urlsplit(url).port for url in urls}) == len(PROVIDERS)
    assert [request.provider for request in server.model.requests] == PROVIDERS
    assert all((one.key in other.key) == (one is other) for one in PROVIDERS for other in PROVIDERS)


async def test_a_request_takes_the_first_reply_that_accepts_it(server):
    server.model.reply("child", when=lambda request: request.mentions("task"), times=None)
    server.model.reply("twice", times=2)
    server.model.reply("once")

    answers = [text(await server.ask({"say": word})) for word in ["a", "task", "b", "c", "task", "d"]]

    assert answers == ["twice", "child", "twice", "once", "child", "ok"]


async def test_clear_drops_the_script_and_the_requests(server):
    server.model.reply("stale", times=None)
    await server.ask()

    server.model.clear()

    with pytest.raises(LookupError, match="a request to the model"):
        _ = server.model.last
    assert text(await server.ask()) == "ok"
    assert server.model.requests == [server.model.last]


async def test_listing_models_is_outside_the_script(server):
    server.model.reply("kept")

    listing = await server.exchange(b"GET /v1/models?limit=5 HTTP/1.1\r\nHost: stub\r\n\r\n")

    assert (status(listing), server.model.requests) == (200, [])
    assert b'"id": "stub-model"' in listing
    assert text(await server.ask()) == "kept"


async def test_a_burst_is_one_write_and_one_note(server):
    burst = [f"{number} " for number in range(20_000)]
    server.model.reply(*burst)

    response = await server.ask({"n": 1})

    assert text(response) == "".join(burst)
    assert server.notes == ["POST /v1/chat/completions (stub)", "text x20000, end"]
    entry = server.transcript.entries[server.model.last.index]
    assert (entry.sender, entry.receiver, entry.raw) == ("binary", "model", b'{"n": 1}')


async def test_chat_chunks_hold_one_thing_each(server):
    server.model.reply(
        reasoning("hm"),
        "hi",
        call("a", exact=True),
        interleaved(call("b", {"x": 1}, exact=True), call("c", {"y": 2}, exact=True)),
    )

    response = await server.ask()

    first, second, *calls, last = deltas(response)
    assert (first, second, last) == ({"reasoning_content": "hm"}, {"role": "assistant", "content": "hi"}, {})
    assert [[part["index"] for part in delta["tool_calls"]] for delta in calls] == [[0], [1], [2], [1], [2]]
    assert not any("error" in event for event in events(response))
    assert response.endswith(b"\n\ndata: [DONE]\n\n")


@pytest.mark.parametrize("provider", PROVIDERS, ids=lambda provider: provider.id)
async def test_replies_are_ascii(server, provider):
    server.model.reply(reasoning("é"), "é\ud800", call("é", {"é": "é"}, exact=True), stream_error("é"))

    response = await server.ask({"model": "é"}, provider)

    assert (status(response), response.isascii()) == (200, True)


async def test_an_exact_call_need_not_be_offered(server):
    server.model.reply(call("look", id="mine", exact=True))

    response = await server.ask()

    [made] = deltas(response)[0]["tool_calls"]
    assert (made["id"], made["function"]) == ("mine", {"name": "look", "arguments": "{}"})


@pytest.mark.parametrize("name", ["shell", "bash", "web_search", "web_fetch", "monitor"])
def test_tools_that_leave_the_sandbox_cannot_be_scripted(name):
    for make in (call, raw_call):
        with pytest.raises(ValueError, match="shell or the network"):
            make(name, "{}")


async def test_a_reply_that_cannot_be_played_is_refused_when_queued(server):
    with pytest.raises(ValueError, match="never be sent"):
        server.model.reply(cut(), "late")
    with pytest.raises(ValueError, match="use stream_error"):
        server.model.reply("early", http_error("no"))
    with pytest.raises(ValueError, match="at least 1"):
        server.model.reply("never", times=0)
    with pytest.raises(TypeError, match="step 1"):
        server.model.reply(["a", "b"])
    with pytest.raises(ValueError, match="no character"):
        split_text("ascii", hold())


async def test_a_callback_that_raises_fails_only_its_request(server):
    server.model.reply(call("look", lambda request: {"at": request.user_texts[0]}, exact=True))

    assert status(await server.ask()) == 400
    assert [isinstance(error, IndexError) for error in server.model.script_errors] == [True]
    assert "the script failed" in server.notes[-1]
    assert text(await server.ask()) == "ok"


@pytest.mark.parametrize("step", [raw_call("a", "{"), interleaved(call("a"), call("b")), fragmented(call("a"))])
async def test_steps_for_chat_are_not_watered_down_elsewhere(server, step):
    server.model.reply(step)

    assert status(await server.ask({"tools": [{"name": "a"}, {"name": "b"}]}, MESSAGES)) == 400
    assert "needs Chat Completions" in str(server.model.script_errors[0])


async def test_split_text_stops_inside_a_character(server):
    parked = hold()
    server.model.reply("a", split_text("b🐈", parked))
    peer = await server.connect(post())
    await server.until(lambda: parked.reached)

    before = await peer.receive()
    parked.release()

    assert before.endswith(b'"b\xf0')
    assert text(before + await read_all(peer)) == "ab🐈"


async def test_split_text_stops_inside_a_character_on_a_native_api(server):
    server.model.reply(split_text("b🐈", parked := hold()))
    peer = await server.connect(post(), MESSAGES)
    await server.until(lambda: parked.reached)

    assert (await peer.receive()).endswith(b'"b\xf0')


async def test_a_json_body_takes_the_place_of_the_stream(server):
    server.model.reply(json_body({"whole": 1}))

    head, _, body = (await server.ask()).partition(b"\r\n\r\n")

    assert (status(head), b"application/json" in head, body.replace(b" ", b"")) == (200, True, b'{"whole":1}')


async def test_cache_counts_are_reported_only_when_scripted(server):
    server.model.reply(usage(9, 2, cache_read=0, cache_write=4), times=2)

    assert b'"prompt_tokens_details":{"cached_tokens":0}' in await server.ask()
    assert b'"cache_read_input_tokens":0,"cache_creation_input_tokens":4' in await server.ask(provider=MESSAGES)
    assert b"cache" not in await server.ask() + await server.ask(provider=MESSAGES)


async def test_an_http_error_can_be_held(server):
    parked = hold()
    server.model.reply(parked, http_error("late", 404))
    peer = await server.connect(post())
    await server.until(lambda: parked.reached)

    parked.release()

    assert status(await read_all(peer)) == 404


async def test_a_hold_released_early_stops_nothing(server):
    parked = hold()
    parked.release()
    server.model.reply("a", parked, "b")

    assert (text(await server.ask()), parked.reached, parked.dropped) == ("ab", True, False)


async def test_one_release_frees_every_reply_at_the_hold(server):
    parked = hold()
    server.model.reply(parked, "free", times=None)
    peers = [await server.connect(post()) for _ in range(3)]
    await server.until(lambda: server.notes.count("holds the reply") == 3)

    parked.release()

    assert [text(await read_all(peer)) for peer in peers] == ["free"] * 3


async def test_a_peer_that_leaves_during_a_long_write_drops_the_hold_after_it(server):
    parked = hold()
    server.model.reply("x" * (24 << 20), parked)
    async with await server.connect(post()):
        await server.until(lambda: server.model.requests)

    await server.until(lambda: parked.dropped)

    assert not parked.reached


async def test_cancelling_closes_every_socket():
    parked = hold()
    async with anyio.create_task_group() as tasks:
        server = ModelServer(tasks)
        server.model.reply(parked, "never")
        idle, held = await server.connect(), await server.connect(post())
        await server.until(lambda: parked.reached)
        server.model.listen(SECOND)  # Its task is cancelled before it has run at all.
        tasks.cancel_scope.cancel()

    assert (await read_all(idle), events(await read_all(held))) == (b"", [])
    for provider in (CHAT, SECOND):
        with pytest.raises(OSError, match="connection attempts failed"):
            await server.connect(provider=provider)


async def test_a_side_request_takes_no_scripted_reply(server):
    step = {"messages": [{"role": "system", "content": "main"}], "tools": [{"function": {"name": "look"}}]}
    toolless = {"messages": [{"role": "system", "content": "another"}]}
    for answer in ("first", "second", "third"):
        server.model.reply(answer)

    within_a_turn = [text(await server.ask(body)) for body in (step, toolless, step)]
    server.transcript.add("client", "binary", "frame", {"method": "turn/start"})
    in_the_next = text(await server.ask(toolless))

    assert (within_a_turn, in_the_next) == (["first", "ok", "second"], "third")
    assert (len(server.model.requests), len(server.model.side_requests)) == (3, 1)


async def test_a_summary_request_with_the_main_tools_gets_the_side_reply(server):
    asking = {"role": "user", "content": "<SYSTEM>[Compaction request from the harness] Sum up.</SYSTEM>"}
    server.model.reply("main")
    server.model.side_reply = ("summary",)

    assert text(await server.ask({"messages": [asking], "tools": [{"function": {"name": "look"}}]})) == "summary"
    assert server.model.requests == []
    assert text(await server.ask()) == "main"


async def test_a_plain_error_and_a_revoked_key(server):
    server.model.reply(http_error("no way", 404, plain=True))
    server.model.revoke_key(SECOND)

    plain = await server.ask()
    refused = [
        await server.ask(provider=SECOND),
        await server.exchange(b"GET /v1/models HTTP/1.1\r\nHost: stub\r\n\r\n", SECOND),
    ]

    assert (status(plain), plain.endswith(b"\r\n\r\nno way")) == (404, True)
    assert [status(response) for response in refused] == [401, 401]
    assert status(await server.ask()) == 200
