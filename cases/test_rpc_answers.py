"""What the host answers a call with: text, parts, errors and details."""

import pytest

from jan_conformance.api import (
    ACCEPTED,
    PLAIN_INVALID_PARAMS,
    Json,
    Lab,
    Model,
    NotSeen,
    Reply,
    Rpc,
    call,
    holds,
    image,
    reader,
    received,
    requirement,
    text_part,
)

from .common import APIS, MIB, MOVE, calling, canonical, in_order, saved, shares

DETAILS = {"view": "for-the-host-only", "rows": [1, {"cell": None}], "open": False, "none": None, "note": "größe"}
ANSWERS: dict[str, Json] = {
    "string": {"content": "the-result"},
    "parts": {"content": [text_part("the-result"), image().part]},
    "error": {"content": "the-result", "isError": True},
}


@requirement("RPC-CALL-004", needs="RPC-CALL-001")
@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
async def test_a_string_becomes_the_tool_message(jan: Lab, model: Model, api: str) -> None:
    session = await (await Rpc.connect(jan, APIS[api])).start_session(model=APIS[api].model, tools=[reader("look")])
    answers = ["plain", ' Grüße, 世界 😀\n\t"quoted" \\ ', '{"b": 1,  "a": null}', "0", "word " * 4000]
    calls = [call("look", {"n": n}) for n in range(len(answers))]
    model.reply(*calls)
    turn = await session.start_turn()

    for _ in calls:
        request = await turn.tool_request()
        await request.respond(answers[request.args["n"]])

    await turn.until(lambda: len(model.requests) > 1, "a second request to the model")
    assert [model.requests[1].tool_result(made) for made in calls] == answers


@requirement("RPC-CALL-004", needs="RPC-CALL-001")
async def test_an_empty_string_is_an_answer(rpc: Rpc, model: Model) -> None:
    turn = await calling(await rpc.start_session(tools=[reader("look")]), "look")

    assert await (await turn.tool_request()).try_respond("") == ACCEPTED

    await turn.until(lambda: len(model.requests) > 1, "a second request to the model")
    assert len(model.requests[1].tool_results) == 1, "the number of tool messages"


@requirement("RPC-CALL-004", needs=["RPC-CALL-001", "RPC-CALL-021"])
async def test_answers_in_any_order_go_to_their_own_calls(rpc: Rpc, model: Model) -> None:
    model.reply(*(calls := [call("look", {"n": n}) for n in range(4)]))
    turn = await (await rpc.start_session(tools=[reader("look")])).start_turn()
    held = await turn.tool_requests(4)

    for request in (held[3], held[1], held[2], held[0]):
        await request.respond(f"result-{request.args['n']}")

    await turn.completed()
    assert [model.last.tool_result(made) for made in calls] == [f"result-{n}" for n in range(4)]


@requirement("RPC-CALL-005", needs="RPC-CALL-004")
async def test_an_accepted_answer_returns_an_object(rpc: Rpc) -> None:
    turn = await calling(await rpc.start_session(tools=[reader("look")]), *["look"] * len(ANSWERS))

    for answer in ANSWERS.values():
        reply = await (await turn.tool_request()).try_respond(**answer)

        if not reply.accepted:
            raise NotSeen("an answer was refused")
        assert isinstance(reply.result, dict), "an object as the result"


@requirement("RPC-CALL-006", needs="RPC-CALL-004")
async def test_parts_stay_in_order_in_the_transcript(rpc: Rpc) -> None:
    session = await rpc.start_session(tools=[reader("look")])
    one, two = image(1).part, image(2, mime_type="image/webp").part

    for parts in ([text_part("first"), one], [one], [two, text_part("a"), text_part("b"), one, text_part("last")]):
        turn = await calling(session, "look")
        await (await turn.tool_request()).respond(parts)
        await turn.completed()

        content = received([message for message in turn.messages if message.get("role") == "tool"])[-1]["content"]
        assert isinstance(content, list), "parts as the content of the tool message"
        assert [gist(part) for part in content] == [gist(part) for part in parts]


def gist(part: Json) -> tuple[str, str]:
    """A part without the keys that a binary may add."""
    return part["type"], part["text"] if part["type"] == "text" else part["image_url"]["url"]


def beyond_caps(rpc: Rpc, sizes: bool) -> list[list[Json]]:
    """Parts that a user message could not hold, by the binary's own caps if it tells them."""
    caps = {"max_images": 8, "max_image_bytes": 5 * MIB, "max_message_image_bytes": 10 * MIB}
    caps |= rpc.hello.get("input_content_parts") or {}
    if not sizes:
        wrong = image(mime_type="image/tiff").part
        return [[wrong], [text_part("see"), image().part, wrong], [image().part] * (caps["max_images"] + 1)]
    each, total = caps["max_image_bytes"], caps["max_message_image_bytes"]
    return [[image(size=each + 1).part], [image(size=size).part for size in shares(total + 1, each)]]


async def answer_a_call(rpc: Rpc, parts: list[Json]) -> Reply:
    turn = await calling(await rpc.start_session(tools=[reader("look")], builtins=False), "look")
    reply = await (await turn.tool_request()).try_respond(parts)
    if not reply.accepted:
        await rpc.request("turn/interrupt", {"sessionId": turn.session_id})
    await turn.ended()
    return reply


@requirement("RPC-CALL-007", needs="RPC-CALL-004")
async def test_images_of_a_wrong_type_or_number_are_refused(rpc: Rpc) -> None:
    *_, too_many = refused = beyond_caps(rpc, sizes=False)

    for parts in refused:
        assert await answer_a_call(rpc, parts) != ACCEPTED, f"for {[gist(part)[1][:15] for part in parts]}"

    assert await answer_a_call(rpc, too_many[1:]) == ACCEPTED, "for as many images as are allowed"


@requirement("RPC-CALL-007", needs="RPC-CALL-004", heavy=True)
async def test_images_that_are_too_large_are_refused(rpc: Rpc) -> None:
    one_too_large, too_much = beyond_caps(rpc, sizes=True)

    assert await answer_a_call(rpc, one_too_large) != ACCEPTED, "for an image one byte over the cap"
    assert await answer_a_call(rpc, too_much) != ACCEPTED, "for images that add up to one byte over the cap"

    assert await answer_a_call(rpc, too_much[1:]) == ACCEPTED, "for one image fewer"


@requirement("RPC-CALL-008", needs="RPC-CALL-004")
async def test_a_refused_image_leaves_the_call_open(rpc: Rpc, model: Model) -> None:
    turn = await calling(await rpc.start_session(tools=[reader("look")]), "look")
    request = await turn.tool_request()

    for parts in beyond_caps(rpc, sizes=False):
        if (reply := await request.try_respond(parts)) == ACCEPTED:
            raise NotSeen("an image beyond the caps was not refused")
        assert reply == PLAIN_INVALID_PARAMS

    assert await request.try_respond("the-result") == ACCEPTED
    await turn.completed()
    assert model.last.mentions("the-result"), "the second answer to reach the model"


@requirement("RPC-CALL-009", needs="RPC-CALL-004")
@pytest.mark.parametrize("answer", ANSWERS)
async def test_details_come_back(rpc: Rpc, answer: str) -> None:
    turn = await calling(await rpc.start_session(tools=[reader("look"), MOVE]), "look", "move", "look")
    sent = [{**DETAILS, "n": n} for n in range(3)]

    for details in sent:
        await (await turn.tool_request()).respond(**ANSWERS[answer], details=details)

    await turn.ended()
    got = [canonical(event.get("details")) for event in turn.events("tool_details")]
    assert sorted(got) == sorted(map(canonical, sent))


@requirement("RPC-CALL-010", needs="RPC-CALL-004")
@pytest.mark.parametrize("api", APIS)
async def test_details_never_reach_the_provider(jan: Lab, model: Model, api: str) -> None:
    session = await (await Rpc.connect(jan, APIS[api])).start_session(model=APIS[api].model, tools=[reader("look")])
    turn = await calling(session, *["look"] * len(ANSWERS))
    for answer in ANSWERS.values():
        await (await turn.tool_request()).respond(**answer, details=DETAILS)
    await turn.completed()

    await session.run_turn()
    await (await session.fork()).run_turn()

    if not model.requests[1].mentions("the-result"):
        raise NotSeen("the answers did not reach the model")
    assert [one.path for one in model.requests + model.side_requests if one.mentions("for-the-host-only")] == []


@requirement("RPC-CALL-011", needs="RPC-CALL-004")
async def test_details_are_not_saved(rpc: Rpc) -> None:
    session = await rpc.start_session(tools=[reader("look")], ephemeral=False)
    turn = await calling(session, *["look"] * len(ANSWERS))
    for answer in ANSWERS.values():
        await (await turn.tool_request()).respond(**answer, details=DETAILS)
    await turn.completed()
    after_the_turn = saved(session, "for-the-host-only")

    await session.run_turn("the-question")
    await rpc.close()

    if not saved(session, "the-question"):
        raise NotSeen("no saved thread was found")
    assert after_the_turn + saved(session, "for-the-host-only") == [], "files with the details"


@requirement("RPC-CALL-012", needs="RPC-CALL-004")
async def test_details_follow_their_calls_result(rpc: Rpc) -> None:
    turn = await calling(await rpc.start_session(tools=[reader("look"), MOVE]), "look", "move", "look", "look")
    for n in range(4):
        await (await turn.tool_request()).respond(f"result-{n}", isError=n == 3, details={"of": n} if n != 1 else None)
    await turn.completed()

    events = turn.events("tool_result", "tool_details")
    if not turn.events("tool_details"):
        raise NotSeen("no item/tool_details came")
    for position, event in enumerate(events):
        if event["type"] == "tool_details":
            earlier = [one for one in events[:position] if one["type"] == "tool_result"]
            ids = [one.get("id") for one in earlier if holds(one, f"result-{event['details']['of']}")]
            assert ids == [event.get("id")], "the id of the item/tool_result before these details"


@requirement("RPC-CALL-018", needs="RPC-CALL-004")
@pytest.mark.parametrize("content", ["jammed", [text_part("jammed")]], ids=["string", "parts"])
async def test_a_failed_call_is_shown_as_failed_and_the_turn_goes_on(rpc: Rpc, model: Model, content: object) -> None:
    session = await rpc.start_session(tools=[reader("look")])
    model.reply(fine := call("look", {"n": 0}))
    model.reply(failed := call("look", {"n": 1}))
    turn = await session.start_turn()

    await (await turn.tool_request()).respond(content, isError=False)
    await (await turn.tool_request()).respond(content, isError=True)

    await turn.completed()
    flagged = [event.get("is_error") for event in turn.events("tool_result")] == [False, True]
    assert "jammed" in (model.last.tool_result(failed) or ""), "in the tool message"
    assert flagged or model.last.tool_result(failed) != model.last.tool_result(fine), "a result marked as failed"


@requirement("RPC-CALL-019", needs="RPC-CALL-004")
async def test_a_failed_result_is_flagged_and_prefixed(rpc: Rpc) -> None:
    session = await rpc.start_session(tools=[reader("look")])

    for content in ("jammed", [text_part("jammed")], [text_part("jammed"), image().part]):
        turn = await calling(session, "look")
        await turn.serve(content, isError=True)

        results = [(event.get("is_error"), event.get("content")) for event in turn.events("tool_result")]
        assert results == [(True, "ERROR: jammed")]


@requirement("RPC-CALL-024", needs="RPC-CALL-004")
@pytest.mark.parametrize("api", APIS)
async def test_text_parts_alone_reach_the_model(jan: Lab, model: Model, api: str) -> None:
    session = await (await Rpc.connect(jan, APIS[api])).start_session(model=APIS[api].model, tools=[reader("look")])

    for texts in (["only-part"], ["first-part", "second-part", "third-part"]):
        model.reply(made := call("look"))
        await session.serve_turn("look", [text_part(text) for text in texts])

        assert in_order(model.last.tool_result(made) or "", *texts) == texts
