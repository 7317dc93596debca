"""Lines, ids and bad frames."""

from typing import Any

import pytest

from jan_conformance.api import (
    ACCEPTED,
    INVALID_REQUEST,
    PARSE_ERROR,
    Lab,
    Model,
    NotSeen,
    Rpc,
    hold,
    reader,
    requirement,
)

from .common import MIB, UNKNOWN_SESSION, calling, line, waiting_turn

MALFORMED = [
    b"hello",
    b"{",
    b'{"jsonrpc": "2.0", "id": 90, "method": "session/list"',
    b'{"jsonrpc": "2.0", "id": 91, "method": "session/list"} and more',
    b"{'jsonrpc': '2.0'}",
    b'{"jsonrpc": "2.0",}',
    b"\xff\xfe{",
]


@requirement("RPC-FRAMING-003")
async def test_a_stream_json_abort_does_not_stop_a_turn(rpc: Rpc) -> None:
    turn, held = await (await rpc.start_session()).park_turn()

    replies = await rpc.answers_to(b'{"type": "abort"}')

    held.release()
    await turn.completed()
    assert replies == [INVALID_REQUEST]


@requirement("RPC-FRAMING-004")
@pytest.mark.parametrize("state", ["idle", "during-a-turn"])
async def test_malformed_json_gets_a_parse_error(rpc: Rpc, state: str) -> None:
    if state != "idle":
        await waiting_turn(rpc, "model")

    for text in MALFORMED:
        replies = await rpc.answers_to(text)

        assert replies == [PARSE_ERROR], f"for {text!r}"
        assert replies[0].id is None, "its id"


@requirement("RPC-FRAMING-005")
async def test_the_request_after_a_malformed_line_is_served(rpc: Rpc) -> None:
    session = await rpc.start_session()

    for text in MALFORMED:
        rpc.process.send_line(text)
        assert await session.request("session/resume") == ACCEPTED, f"after {text!r}"


@requirement("RPC-FRAMING-005", needs="RPC-CALL-004")
async def test_a_malformed_line_spares_the_running_turn(rpc: Rpc) -> None:
    _, turn = await waiting_turn(rpc, "call")

    rpc.process.send_line(MALFORMED[0])

    assert await turn.requests[0].try_respond() == ACCEPTED
    await turn.completed()


@requirement("RPC-FRAMING-006")
async def test_a_wrong_envelope_is_an_invalid_request(rpc: Rpc) -> None:
    valid = rpc.frame("session/list", {})
    flawed = [{key: value for key, value in valid.items() if key != gone} for gone in ("jsonrpc", "method")]
    flawed += [{**valid, "jsonrpc": version} for version in ("1.0", "2", "2.1", 2.0, "", None)]

    for frame in flawed:
        replies = await rpc.answers_to(line(frame))
        assert replies == [INVALID_REQUEST], f"for {frame}"
        assert replies[0].id == valid["id"], "its id"

    await rpc.call("session/list", {})


@requirement("RPC-FRAMING-006")
async def test_json_that_is_no_request_is_an_invalid_request(rpc: Rpc) -> None:
    for text in (b"null", b"7", b'"session/list"', b"true", b"{}"):
        assert await rpc.answers_to(text) == [INVALID_REQUEST], f"for {text!r}"


@requirement("RPC-FRAMING-007")
async def test_an_unknown_notification_gets_no_reply(rpc: Rpc) -> None:
    for rest in ({"method": "no/such", "params": {}}, {"method": "$/cancelRequest"}):
        assert await rpc.answers_to(line({"jsonrpc": "2.0", **rest})) == []


@requirement("RPC-FRAMING-008")
async def test_a_null_id_is_answered(rpc: Rpc) -> None:
    for method in ("session/list", "no/such"):
        replies = await rpc.answers_to(line({**rpc.frame(method, {}), "id": None}))

        assert [reply.id for reply in replies] == [None], f"the ids of the replies to {method}"


@requirement("RPC-FRAMING-009")
async def test_ids_come_back_unchanged(rpc: Rpc) -> None:
    ids = ["700", "007", "", " padded ", 'é"\\😀', "x" * 300, 0, -1, 2**31, 2**32 + 5, 2**53 + 1, 2**63 - 1, -(2**63)]
    requests = [("session/list", {}), ("no/such", {}), ("session/resume", {"sessionId": UNKNOWN_SESSION})]

    for id_ in ids:
        for method, params in requests:
            replies = await rpc.answers_to(line({**rpc.frame(method, params), "id": id_}))
            assert [repr(reply.id) for reply in replies] == [repr(id_)], f"the id of the reply to {method}"


@requirement("RPC-FRAMING-009")
async def test_ids_come_back_unchanged_around_a_turn(rpc: Rpc, model: Model) -> None:
    about = {"sessionId": (await rpc.start_session()).id}
    model.reply(hold())

    for id_, method, params in (("701", "turn/start", {**about, "input": "hi"}), ("702", "turn/interrupt", about)):
        assert (await rpc.exchange({**rpc.frame(method, params), "id": id_}, [method])).id == id_


@requirement("RPC-FRAMING-010", "RPC-FRAMING-011", heavy=True)
async def test_a_line_over_16_mib_is_refused(rpc: Rpc, jan: Lab) -> None:
    before = len(rpc.replies)

    rpc.process.send_line(line(rpc.frame("session/list", {}), 16 * MIB + 1))

    with jan.checking("RPC-FRAMING-010"):
        await jan.until(lambda: rpc.replies[before:], "a refusal of the line", process=rpc.process)
        assert rpc.replies[before] != ACCEPTED
    with jan.checking("RPC-FRAMING-011"):
        assert await rpc.fence() == ACCEPTED
        assert rpc.replies[before:-1] == [INVALID_REQUEST]
        assert rpc.replies[before].id is None, "its id"


@requirement("RPC-FRAMING-012")
async def test_batches_blank_lines_and_crlf(rpc: Rpc) -> None:
    batch = [rpc.frame("session/list", {}), rpc.frame("session/list", {})]

    assert await rpc.answers_to(line(batch)) == [INVALID_REQUEST], "for a batch"
    assert await rpc.answers_to(b"") == [PARSE_ERROR], "for an empty line"
    assert await rpc.answers_to(line(rpc.frame("session/list", {})) + b"\r") == [ACCEPTED], "for a line ending in CRLF"


@requirement("RPC-FRAMING-013", "RPC-FRAMING-018", heavy=True)
async def test_a_client_that_stops_reading_still_gets_the_outcome(rpc: Rpc, model: Model) -> None:
    start, end, deltas = hold(), hold(), [f"{n:05d} " for n in range(20_000)]
    model.reply(start, *deltas, end)
    turn = await (await rpc.start_session()).start_turn()
    await turn.reaches(start)

    rpc.process.pause_reading()
    start.release()
    await rpc.allow_time(lambda: end.dropped)
    rpc.process.resume_reading()
    end.release()

    await turn.ended()
    if turn.stop_reason == "completed" and turn.text.split() == "".join(deltas).split():
        raise NotSeen("the turn delivered all of its text, so nothing overflowed")
    with rpc.lab.checking("RPC-FRAMING-013"):
        assert turn.stop_reason == "error", "the outcome of a turn that lost text"
    with rpc.lab.checking("RPC-FRAMING-018"):
        assert "overloaded" in str(turn.error)


@requirement("RPC-FRAMING-014", needs="RPC-SESSION-030")
async def test_a_long_line_is_served(rpc: Rpc) -> None:
    for size in (65_537, MIB + 1):
        assert await rpc.answers_to(line(rpc.frame("session/list", {}), size)) == [ACCEPTED], f"for {size} bytes"


@requirement("RPC-FRAMING-014", needs="RPC-SESSION-030", heavy=True)
async def test_a_line_at_the_cap_is_served(rpc: Rpc) -> None:
    # One byte is left for the line feed, which may count.
    assert await rpc.answers_to(line(rpc.frame("session/list", {}), 16 * MIB - 1)) == [ACCEPTED]


@requirement("RPC-FRAMING-014", needs="RPC-CALL-004")
async def test_long_values_are_served(rpc: Rpc) -> None:
    session = await rpc.start_session(tools=[reader("look", description="far " * 20_000)], builtins=False)
    turn = await calling(session, "look")

    assert await (await turn.tool_request()).try_respond("seen " * 20_000) == ACCEPTED

    await turn.ended()
    assert await session.request("turn/start", input="word " * 20_000) == ACCEPTED


@requirement("RPC-FRAMING-015")
async def test_pipelined_requests_are_answered_in_order(rpc: Rpc) -> None:
    about = {"sessionId": (await rpc.start_session()).id}
    kinds: list[tuple[str, Any]] = [("session/start", rpc.session_params()), ("session/list", {}), ("no/such", {})]
    kinds += [(method, about) for method in ("session/fork", "session/resume", "session/reset", "session/tools/get")]
    frames, before = [rpc.frame(method, params) for method, params in kinds * 5], len(rpc.replies)

    for frame in frames:
        rpc.process.send(frame)
    for frame in frames:
        await rpc.reply_to(frame)

    assert [str(reply.id) for reply in rpc.replies[before:]] == [str(frame["id"]) for frame in frames]


@requirement("RPC-FRAMING-016", needs=["RPC-TURN-001", "RPC-TURN-007"])
@pytest.mark.parametrize("separator", ["\u2028", "\u2029", "\x85"], ids=["U+2028", "U+2029", "U+0085"])
async def test_only_a_line_feed_ends_a_frame(rpc: Rpc, model: Model, jan: Lab, separator: str) -> None:
    session, text = await rpc.start_session(), f"above{separator}below"

    replies = await rpc.answers_to(line(rpc.frame("turn/start", {"sessionId": session.id, "input": text})))

    assert replies == [ACCEPTED]
    await jan.until(lambda: model.requests, "a request to the model", process=rpc.process)
    assert text in "".join(model.last.user_texts)
