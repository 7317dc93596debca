"""A turn from its input to its end, and steering it."""

import pytest

from jan_conformance.api import (
    ACCEPTED,
    INVALID_PARAMS,
    Lab,
    Model,
    NotSeen,
    Rpc,
    Step,
    call,
    finish,
    hold,
    holds,
    http_error,
    image,
    reader,
    requirement,
    text_part,
    user,
    user_parts,
)

from .common import APIS, calling, in_order


@requirement("RPC-TURN-001")
async def test_every_turn_is_accepted_before_the_model_replies(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session()

    for _ in range(3):
        model.reply(held := hold(), "ok")

        turn = await session.start_turn()

        await turn.reaches(held)
        held.release()
        await turn.ended()


@requirement("RPC-TURN-005")
@pytest.mark.parametrize("api", APIS)
async def test_all_text_arrives_as_tokens(jan: Lab, model: Model, api: str) -> None:
    session = await (await Rpc.connect(jan, APIS[api])).start_session(model=APIS[api].model, tools=[reader("look")])
    texts = [["First", " ", "before", "\n", "größe 世界"], ["after", " ha", " ha", " ", " ", "last"]]
    model.reply(*texts[0], call("look"))
    model.reply(call("look", {"again": True}))
    model.reply(*texts[1])

    turn = await session.serve_turn()

    await session.rpc.fence()  # A late token breaks the rule on order, and not this one.
    assert "".join(texts[0]) in turn.text
    assert "".join(texts[1]) in turn.text.partition("".join(texts[0]))[2]


@requirement("RPC-TURN-006")
async def test_every_turn_ends_and_the_process_goes_on(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(tools=[reader("look")], ephemeral=False)
    replies: list[list[Step]] = [["one", "two", "three"], [], [call("look")], ["text", call("look"), call("look")]]
    replies += [[http_error("refused")], ["last"]]

    for steps in replies:
        model.reply(*steps)
        turn = await session.start_turn()
        await turn.serve()

        await rpc.fence()
        assert turn.entries[-1].value["method"] == "turn/completed", "the turn's last record"


@requirement("RPC-TURN-007")
@pytest.mark.parametrize("calls", [0, 1], ids=["plain", "with-a-call"])
async def test_a_normal_turn_is_completed_and_done(rpc: Rpc, model: Model, calls: int) -> None:
    session = await rpc.start_session(tools=[reader("look")])
    model.reply("Here.", *[call("look")] * calls)

    turn = await session.serve_turn()

    assert turn.stop_reason == "completed"
    assert [done.get("stop_reason") for done in turn.events("done")][-1:] == ["stop"], "the stop_reason of item/done"


@requirement("RPC-TURN-007")
async def test_the_providers_finish_reason_stays_in_done(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session()
    model.reply("It began well, and", finish("length"))

    turn = await session.run_turn()

    if len(model.requests) > 1:
        raise NotSeen("the binary asked the model to go on, so the turn did not end with that reply")
    assert turn.stop_reason == "completed"
    assert [done.get("stop_reason") for done in turn.events("done")][-1:] == ["length"], "the stop_reason of item/done"


@requirement("RPC-TURN-008", needs="RPC-CALL-004")
@pytest.mark.parametrize("api", APIS)
async def test_each_request_has_one_provenance_record(jan: Lab, model: Model, api: str) -> None:
    session = await (await Rpc.connect(jan, APIS[api])).start_session(model=APIS[api].model, tools=[reader("look")])

    for calls in (0, 3):
        before = len(model.requests)
        for n in range(calls):
            model.reply(call("look", {"n": n}))
        turn = await session.serve_turn("the-question", "the-result")

        records = turn.events("request_provenance")
        steps = len(model.requests) - before
        assert len(records) in (steps, steps + len(model.side_requests)), "the number of item/request_provenance"
        assert not holds(records, "the-question"), "no prompt text in item/request_provenance"
        assert not holds(records, "the-result"), "no tool result in item/request_provenance"


@requirement("RPC-TURN-013")
async def test_an_unsupported_image_type_is_refused(rpc: Rpc) -> None:
    session = await rpc.start_session()

    for kind in ("image/tiff", "application/pdf"):
        for before in ([], [text_part("what is this?")], [image().part]):
            parts = [*before, image(mime_type=kind).part]
            assert await session.request("turn/start", input=parts) == INVALID_PARAMS, f"for {kind}"

    await session.start_turn([text_part("what is this?"), image().part])


@requirement("RPC-TURN-014")
async def test_empty_or_mistyped_input_is_refused(rpc: Rpc) -> None:
    session = await rpc.start_session()
    refused: list[object] = ["", " ", "\n\t", [], 7, True, None, text_part("hello")]

    for given in refused:
        assert await session.request("turn/start", input=given) == INVALID_PARAMS, f"for {given!r}"

    await session.start_turn(".")


@requirement("RPC-TURN-015", needs="RPC-CALL-004")
@pytest.mark.parametrize("texts", [["go-left"], ["go-left", "then-stop"]], ids=["once", "twice"])
async def test_steering_reaches_the_next_request(rpc: Rpc, model: Model, texts: list[str]) -> None:
    session = await rpc.start_session(tools=[reader("look")])
    turn = await calling(session, "look")
    request = await turn.tool_request()

    for text in texts:
        await session.call("turn/steer", input=text)
    await request.respond()

    await turn.completed()
    assert in_order("\n".join(model.requests[1].user_texts), *texts) == texts, "among the user's messages"


@requirement("RPC-TURN-016", needs="RPC-CALL-004")
async def test_an_idle_session_cannot_be_steered_or_interrupted(rpc: Rpc, model: Model) -> None:
    idle, busy = await rpc.start_session(), await rpc.start_session(tools=[reader("look")])
    assert await idle.request("turn/steer", input="go-astray") != ACCEPTED
    assert await idle.request("turn/interrupt") != ACCEPTED
    await idle.run_turn()
    turn = await calling(busy, "look")
    request = await turn.tool_request()

    assert await idle.request("turn/steer", input="go-astray") != ACCEPTED
    assert await idle.request("turn/interrupt") != ACCEPTED

    await request.respond()
    await turn.completed()
    assert not model.last.mentions("go-astray"), "the other session's turn not to be steered"
    await busy.park_turn()
    await busy.call("turn/steer", input="go-left")
    await busy.call("turn/interrupt")


@requirement("RPC-TURN-017", needs="RPC-TURN-007")
async def test_input_may_be_parts(rpc: Rpc, model: Model) -> None:
    one, two, text = image(1), image(2, mime_type="image/jpeg"), text_part("the-question")

    for parts, markers in (
        ([text], ["the-question"]),
        ([one.part], [one.base64]),
        ([text, one.part], ["the-question", one.base64]),
        ([one.part, text, two.part, text_part("and-more")], [one.base64, "the-question", two.base64, "and-more"]),
    ):
        reply, turn = await rpc.request_turn(await rpc.start_session(), parts)

        assert reply == ACCEPTED, f"for {[part['type'] for part in parts]}"
        await turn.completed()
        assert [marker for marker in markers if model.last.mentions(marker)] == markers, "in the model's request"


@requirement("RPC-TURN-018", needs="RPC-CALL-004")
async def test_a_step_announces_each_request(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(tools=[reader("look")])
    for n in range(2):
        model.reply(call("look", {"n": n}))

    turn = await session.serve_turn()

    assert turn.order("step", "tool_request") == ["step", "tool_request"] * 2 + ["step"]
    turn, _ = await session.park_turn()
    await turn.until(lambda: turn.events("step"), "item/step while the model has yet to reply")


@requirement("RPC-TURN-019", needs="RPC-TURN-005")
async def test_a_reading_client_gets_a_whole_burst(rpc: Rpc, model: Model) -> None:
    deltas = [f"{n} " for n in range(500)]
    model.reply(*deltas)

    turn = await (await rpc.start_session()).run_turn()

    assert turn.text.split() == "".join(deltas).split()


@requirement("RPC-TURN-020", needs="RPC-TURN-007")
async def test_accepted_steering_is_never_lost(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session()
    turn, held = await session.park_turn()
    if await session.request("turn/steer", input="go-left") != ACCEPTED:
        raise NotSeen("turn/steer was refused while the model was replying")

    held.release()
    await turn.completed()
    await session.run_turn()

    assert any(request.mentions("go-left") for request in model.requests), "the text in a request to the model"


@requirement("RPC-TURN-024", needs="RPC-TURN-007")
async def test_a_stream_json_record_is_no_input(rpc: Rpc) -> None:
    session, part = await rpc.start_session(), text_part("hello")
    await session.run_turn([part])

    for record in (user_parts(part), user("hello")):
        assert await session.request("turn/start", input=record) == INVALID_PARAMS, f"for {record}"
