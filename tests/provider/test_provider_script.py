"""The script and the bytes it makes, seen from a bare socket."""

from urllib.parse import urlsplit

import anyio
import pytest
from provider_bench import Bench, deltas, events, post, read_all, status, text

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


async def test_each_provider_has_its_own_port_and_key(bench):
    urls = [bench.model.listen(provider) for provider in PROVIDERS]
    for provider in PROVIDERS:
        await bench.ask(provider=provider)

    assert urls == [bench.model.listen(provider) for provider in PROVIDERS]
    assert len({urlsplit(url).port for url in urls}) == len(PROVIDERS)
    assert [request.provider for request in bench.model.requests] == PROVIDERS
    assert all((one.key in other.key) == (one is other) for one in PROVIDERS for other in PROVIDERS)


async def test_a_request_takes_the_first_reply_that_accepts_it(bench):
    bench.model.reply("child", when=lambda request: request.mentions("task"), times=None)
    bench.model.reply("twice", times=2)
    bench.model.reply("once")

    answers = [text(await bench.ask({"say": word})) for word in ["a", "task", "b", "c", "task", "d"]]

    assert answers == ["twice", "child", "twice", "once", "child", "ok"]


async def test_clear_drops_the_script_and_the_requests(bench):
    bench.model.reply("stale", times=None)
    await bench.ask()

    bench.model.clear()

    with pytest.raises(LookupError, match="a request to the model"):
        _ = bench.model.last
    assert text(await bench.ask()) == "ok"
    assert bench.model.requests == [bench.model.last]


async def test_listing_models_is_outside_the_script(bench):
    bench.model.reply("kept")

    listing = await bench.exchange(b"GET /v1/models?limit=5 HTTP/1.1\r\nHost: stub\r\n\r\n")

    assert (status(listing), bench.model.requests) == (200, [])
    assert b'"id": "stub-model"' in listing
    assert text(await bench.ask()) == "kept"


async def test_a_burst_is_one_write_and_one_note(bench):
    burst = [f"{number} " for number in range(20_000)]
    bench.model.reply(*burst)

    response = await bench.ask({"n": 1})

    assert text(response) == "".join(burst)
    assert bench.notes == ["POST /v1/chat/completions (stub)", "text x20000, end"]
    entry = bench.transcript.entries[bench.model.last.index]
    assert (entry.sender, entry.receiver, entry.raw) == ("binary", "model", b'{"n": 1}')


async def test_chat_chunks_hold_one_thing_each(bench):
    bench.model.reply(
        reasoning("hm"),
        "hi",
        call("a", exact=True),
        interleaved(call("b", {"x": 1}, exact=True), call("c", {"y": 2}, exact=True)),
    )

    response = await bench.ask()

    first, second, *calls, last = deltas(response)
    assert (first, second, last) == ({"reasoning_content": "hm"}, {"role": "assistant", "content": "hi"}, {})
    assert [[part["index"] for part in delta["tool_calls"]] for delta in calls] == [[0], [1], [2], [1], [2]]
    assert not any("error" in event for event in events(response))
    assert response.endswith(b"\n\ndata: [DONE]\n\n")


@pytest.mark.parametrize("provider", PROVIDERS, ids=lambda provider: provider.id)
async def test_replies_are_ascii(bench, provider):
    bench.model.reply(reasoning("é"), "é\ud800", call("é", {"é": "é"}, exact=True), stream_error("é"))

    response = await bench.ask({"model": "é"}, provider)

    assert (status(response), response.isascii()) == (200, True)


async def test_an_exact_call_need_not_be_offered(bench):
    bench.model.reply(call("look", id="mine", exact=True))

    response = await bench.ask()

    [made] = deltas(response)[0]["tool_calls"]
    assert (made["id"], made["function"]) == ("mine", {"name": "look", "arguments": "{}"})


@pytest.mark.parametrize("name", ["shell", "bash", "web_search", "web_fetch", "monitor"])
def test_tools_that_leave_the_sandbox_cannot_be_scripted(name):
    for make in (call, raw_call):
        with pytest.raises(ValueError, match="shell or the network"):
            make(name, "{}")


async def test_a_reply_that_cannot_be_played_is_refused_when_queued(bench):
    with pytest.raises(ValueError, match="never be sent"):
        bench.model.reply(cut(), "late")
    with pytest.raises(ValueError, match="use stream_error"):
        bench.model.reply("early", http_error("no"))
    with pytest.raises(ValueError, match="at least 1"):
        bench.model.reply("never", times=0)
    with pytest.raises(TypeError, match="step 1"):
        bench.model.reply(["a", "b"])
    with pytest.raises(ValueError, match="no character"):
        split_text("ascii", hold())


async def test_a_callback_that_raises_fails_only_its_request(bench):
    bench.model.reply(call("look", lambda request: {"at": request.user_texts[0]}, exact=True))

    assert status(await bench.ask()) == 400
    assert [isinstance(error, IndexError) for error in bench.model.script_errors] == [True]
    assert "the script failed" in bench.notes[-1]
    assert text(await bench.ask()) == "ok"


@pytest.mark.parametrize("step", [raw_call("a", "{"), interleaved(call("a"), call("b")), fragmented(call("a"))])
async def test_steps_for_chat_are_not_watered_down_elsewhere(bench, step):
    bench.model.reply(step)

    assert status(await bench.ask({"tools": [{"name": "a"}, {"name": "b"}]}, MESSAGES)) == 400
    assert "needs Chat Completions" in str(bench.model.script_errors[0])


async def test_split_text_stops_inside_a_character(bench):
    parked = hold()
    bench.model.reply("a", split_text("b🐈", parked))
    peer = await bench.connect(post())
    await bench.until(lambda: parked.reached)

    before = await peer.receive()
    parked.release()

    assert before.endswith(b'"b\xf0')
    assert text(before + await read_all(peer)) == "ab🐈"


async def test_split_text_stops_inside_a_character_on_a_native_api(bench):
    bench.model.reply(split_text("b🐈", parked := hold()))
    peer = await bench.connect(post(), MESSAGES)
    await bench.until(lambda: parked.reached)

    assert (await peer.receive()).endswith(b'"b\xf0')


async def test_a_json_body_takes_the_place_of_the_stream(bench):
    bench.model.reply(json_body({"whole": 1}))

    head, _, body = (await bench.ask()).partition(b"\r\n\r\n")

    assert (status(head), b"application/json" in head, body.replace(b" ", b"")) == (200, True, b'{"whole":1}')


async def test_cache_counts_are_reported_only_when_scripted(bench):
    bench.model.reply(usage(9, 2, cache_read=0, cache_write=4), times=2)

    assert b'"prompt_tokens_details":{"cached_tokens":0}' in await bench.ask()
    assert b'"cache_read_input_tokens":0,"cache_creation_input_tokens":4' in await bench.ask(provider=MESSAGES)
    assert b"cache" not in await bench.ask() + await bench.ask(provider=MESSAGES)


async def test_an_http_error_can_be_held(bench):
    parked = hold()
    bench.model.reply(parked, http_error("late", 404))
    peer = await bench.connect(post())
    await bench.until(lambda: parked.reached)

    parked.release()

    assert status(await read_all(peer)) == 404


async def test_a_hold_released_early_stops_nothing(bench):
    parked = hold()
    parked.release()
    bench.model.reply("a", parked, "b")

    assert (text(await bench.ask()), parked.reached, parked.dropped) == ("ab", True, False)


async def test_one_release_frees_every_reply_at_the_hold(bench):
    parked = hold()
    bench.model.reply(parked, "free", times=None)
    peers = [await bench.connect(post()) for _ in range(3)]
    await bench.until(lambda: bench.notes.count("holds the reply") == 3)

    parked.release()

    assert [text(await read_all(peer)) for peer in peers] == ["free"] * 3


async def test_a_peer_that_leaves_during_a_long_write_drops_the_hold_after_it(bench):
    parked = hold()
    bench.model.reply("x" * (24 << 20), parked)
    async with await bench.connect(post()):
        await bench.until(lambda: bench.model.requests)

    await bench.until(lambda: parked.dropped)

    assert not parked.reached


async def test_cancelling_closes_every_socket():
    parked = hold()
    async with anyio.create_task_group() as tasks:
        bench = Bench(tasks)
        bench.model.reply(parked, "never")
        idle, held = await bench.connect(), await bench.connect(post())
        await bench.until(lambda: parked.reached)
        bench.model.listen(SECOND)  # Its task is cancelled before it has run at all.
        tasks.cancel_scope.cancel()

    assert (await read_all(idle), events(await read_all(held))) == (b"", [])
    for provider in (CHAT, SECOND):
        with pytest.raises(OSError, match="connection attempts failed"):
            await bench.connect(provider=provider)


async def test_a_side_request_takes_no_scripted_reply(bench):
    step = {"messages": [{"role": "system", "content": "main"}], "tools": [{"function": {"name": "look"}}]}
    toolless = {"messages": [{"role": "system", "content": "another"}]}
    for answer in ("first", "second", "third"):
        bench.model.reply(answer)

    within_a_turn = [text(await bench.ask(body)) for body in (step, toolless, step)]
    bench.transcript.add("client", "binary", "frame", {"method": "turn/start"})
    in_the_next = text(await bench.ask(toolless))

    assert (within_a_turn, in_the_next) == (["first", "ok", "second"], "third")
    assert (len(bench.model.requests), len(bench.model.side_requests)) == (3, 1)


async def test_a_summary_request_with_the_main_tools_gets_the_side_reply(bench):
    asking = {"role": "user", "content": "<SYSTEM>[Compaction request from the harness] Sum up.</SYSTEM>"}
    bench.model.reply("main")
    bench.model.side_reply = ("summary",)

    assert text(await bench.ask({"messages": [asking], "tools": [{"function": {"name": "look"}}]})) == "summary"
    assert bench.model.requests == []
    assert text(await bench.ask()) == "main"


async def test_a_plain_error_and_a_revoked_key(bench):
    bench.model.reply(http_error("no way", 404, plain=True))
    bench.model.revoke_key(SECOND)

    plain = await bench.ask()
    refused = [
        await bench.ask(provider=SECOND),
        await bench.exchange(b"GET /v1/models HTTP/1.1\r\nHost: stub\r\n\r\n", SECOND),
    ]

    assert (status(plain), plain.endswith(b"\r\n\r\nno way")) == (404, True)
    assert [status(response) for response in refused] == [401, 401]
    assert status(await bench.ask()) == 200
