"""Whatever a peer does, the model refuses it, says so in the transcript and goes on serving."""

import pytest
from provider_server import post, read_all, status, text

from jan_conformance.provider import model as limits

pytestmark = pytest.mark.anyio

POST = b"POST /v1/chat/completions HTTP/1.1\r\nHost: stub\r\n"
BAD_REQUESTS = {
    "garbage": (b"\x00\xff\x1b[2J\n", 400, "request line"),
    "endless line": (b"A" * 600_000, 431, "too long"),
    "endless headers": (POST + b"A: b\r\n" * 100_000, 431, "too long"),
    "malformed header": (POST + b"no colon\r\n\r\n", 400, "header line"),
    "other method": (b"DELETE /v1/models HTTP/1.1\r\nHost: stub\r\n\r\n", 404, "DELETE /v1/models"),
    "no length": (POST + b"\r\n{}", 400, "not JSON"),
    "negative length": (POST + b"Content-Length: -1\r\n\r\n", 400, "Content-Length"),
    "two lengths": (POST + b"Content-Length: 2\r\nContent-Length: 3\r\n\r\n{}", 400, "Content-Length"),
    "endless length": (POST + b"Content-Length: " + b"9" * 5000 + b"\r\n\r\n", 400, "Content-Length"),
    "huge body": (POST + b"Content-Length: 999999999999\r\n\r\n" + b" " * (65 << 20), 413, "body is longer"),
    "not JSON": (post(b"{"), 400, "not JSON"),
    "not UTF-8": (post(b'{"a": "\xff"}'), 400, "not JSON"),
    "NaN": (post(b'{"a": NaN}'), 400, "not JSON"),
    "endless number": (post(b'{"a": ' + b"9" * 5000 + b"}"), 400, "not JSON"),
    "not an object": (post(b"[]"), 400, "not a JSON object"),
    "deep": (post(b"[" * 1_000_000), 400, "too deeply"),
}


@pytest.mark.parametrize("name", BAD_REQUESTS)
async def test_a_bad_request_is_refused_and_leaves_the_script_alone(server, name):
    data, expected, cause = BAD_REQUESTS[name]
    server.model.reply("kept")

    assert status(await server.exchange(data)) == expected
    assert cause in server.notes[-1]
    assert server.model.requests == []
    assert text(await server.ask()) == "kept"


@pytest.mark.parametrize("sent", [0, 10, len(post()) - 1])
async def test_a_peer_that_closes_early_is_noted(server, sent):
    await (await server.connect(post()[:sent])).aclose()
    await server.until(lambda: server.notes)

    assert server.notes == ["closed a connection in the middle of a request"]
    assert text(await server.ask()) == "ok"


async def test_a_request_may_come_in_pieces_while_others_are_served(server):
    request = post({"slow": True})
    async with await server.connect() as peer:
        for start in range(0, len(request) - 1, 9):
            await peer.send(request[:-1][start : start + 9])
            await server.ask()
        await peer.send(request[-1:])

        assert text(await read_all(peer)) == "ok"
    assert server.model.last.body == {"slow": True}


async def test_a_body_may_be_chunked(server):
    await server.exchange(POST + b'Transfer-Encoding: chunked\r\n\r\n4\r\n{"a"\r\n3\r\n:1}\r\n0\r\n\r\n')

    assert server.model.last.body == {"a": 1}


async def test_a_bad_header_is_not_quoted_since_it_may_hold_the_key(server):
    await server.exchange(POST + b"Authorization Bearer test-key\r\n\r\n")

    assert [entry for entry in server.transcript.entries if "test-key" in f"{entry.value}{entry.raw}"] == []


async def test_a_peer_that_asks_before_sending_its_body_is_told_to_go_on(server):
    peer = await server.connect(POST + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")

    assert status(await peer.receive()) == 100
    await peer.send(b"{}")
    assert text(await read_all(peer)) == "ok"


@pytest.mark.parametrize(("limit", "value", "refusal"), [("MAX_REQUESTS", 3, 400), ("MAX_RECORDED_BYTES", 6, 413)])
async def test_endless_requests_fill_neither_the_record_nor_the_transcript(server, monkeypatch, limit, value, refusal):
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.setattr(limits, "MAX_ASIDES", 2)

    statuses = [status(await server.ask()) for _ in range(20)]

    assert statuses == [200] * 3 + [refusal] * 17
    assert (len(server.model.requests), len(server.notes)) == (3, 3 * 2 + 2 + 1)
    assert "not noted" in server.notes[-1]
    server.model.clear()
    assert text(await server.ask()) == "ok"


async def test_open_connections_are_limited(server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 2)
    async with await server.connect(), await server.connect():
        assert status(await server.exchange(b"")) == 400
    await server.until(lambda: len(server.notes) == 3)

    assert "connections are open" in server.notes[0]
    assert text(await server.ask()) == "ok"
