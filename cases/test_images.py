"""Where an image lands in the request to each provider API."""

from typing import Any

import pytest

from jan_conformance.api import (
    CHAT,
    GEMINI,
    MESSAGES,
    RESPONSES,
    SECOND,
    Call,
    Json,
    Lab,
    Model,
    NotSeen,
    Provider,
    Rpc,
    call,
    holds,
    image,
    reader,
    received,
    requirement,
    text_part,
)

from .common import APIS, NATIVE_APIS, canonical, in_order

IMAGES = [[image(1)], [], [image(2, mime_type="image/jpeg"), image(3)]]
"""What each of three calls in one reply returns, after the text `result-<n>`."""


async def return_images(jan: Lab, provider: Provider, model_id: str | None = None) -> tuple[list[Call], Json]:
    """Answer three calls with `IMAGES`. The calls, and the body of the next request."""
    rpc = await Rpc.connect(jan, provider)
    session = await rpc.start_session(model=model_id or provider.model, tools=[reader("look")])
    jan.model.reply(*(calls := [call("look", {"n": n}) for n in range(len(IMAGES))]))
    turn = await session.start_turn()
    for _ in calls:
        request = await turn.tool_request()
        n = request.args["n"]
        await request.respond([text_part(f"result-{n}"), *(one.part for one in IMAGES[n])])
    await turn.completed()
    return calls, jan.model.last.body


def of_type(items: Any, kind: str) -> list[Json]:
    """The parts of this type, in content that may also be a plain string."""
    return [item for item in items if item.get("type") == kind] if isinstance(items, list) else []


def inline(parts: Any) -> list[tuple[str, str]]:
    return [(part["inlineData"]["mimeType"], part["inlineData"]["data"]) for part in parts if "inlineData" in part]


def function_responses(body: Json) -> list[tuple[Json, Json]]:
    """Each `functionResponse` of a Gemini request with the turn that holds it, in the order of the results' texts."""
    found = [(part.get("functionResponse", {}), turn) for turn in body["contents"] for part in turn["parts"]]
    return [pair for n in range(len(IMAGES)) for pair in found if holds(pair[0], f"result-{n}")]


@requirement("IMAGE-002", needs="RPC-CALL-004")
async def test_on_chat_the_image_moves_to_the_next_user_message(jan: Lab, model: Model) -> None:
    calls, body = await return_images(jan, CHAT)

    results = received([message for message in body["messages"] if message["role"] == "tool"])
    carrier = body["messages"][body["messages"].index(results[-1]) + 1 :][:1]

    assert [f"result-{n}" in (model.last.tool_result(made) or "") for n, made in enumerate(calls)] == [True] * 3
    assert not any(holds(results, one.base64) for images in IMAGES for one in images), "no image in a tool message"
    assert [message["role"] for message in carrier] == ["user"], "the message after the last tool message"
    urls = [part["image_url"]["url"] for part in of_type(carrier[0]["content"], "image_url")]
    assert sorted(urls) == sorted(one.url for images in IMAGES for one in images)
    labels = of_type(carrier[0]["content"], "text")
    assert [holds(labels, made.id) for made in (calls[0], calls[2])] == [True, True], "each call's id beside its images"


@requirement("IMAGE-003", needs="RPC-CALL-004")
async def test_on_anthropic_the_image_is_inside_the_tool_result(jan: Lab) -> None:
    calls, body = await return_images(jan, MESSAGES)

    blocks = [block for turn in body["messages"] for block in of_type(turn["content"], "tool_result")]
    results = received({block["tool_use_id"]: block for block in blocks})

    for made, images in zip(calls, IMAGES, strict=True):
        sources = [block["source"] for block in of_type(results[made.id]["content"], "image")]
        assert [(one["media_type"], one["data"]) for one in sources] == [(one.mime_type, one.base64) for one in images]


@requirement("IMAGE-004", needs="RPC-CALL-004")
async def test_on_responses_the_image_is_inside_the_calls_output(jan: Lab) -> None:
    calls, body = await return_images(jan, RESPONSES)

    outputs = received({item["call_id"]: item["output"] for item in of_type(body["input"], "function_call_output")})

    for made, images in zip(calls, IMAGES, strict=True):
        assert [item["image_url"] for item in of_type(outputs[made.id], "input_image")] == [one.url for one in images]


@requirement("IMAGE-005", needs="RPC-CALL-004")
@pytest.mark.parametrize("version", ["3", "4.1"])
async def test_on_gemini_3_the_image_is_inside_the_function_response(jan: Lab, version: str) -> None:
    _, body = await return_images(jan, GEMINI, f"gemini-{version}-stub")

    got = [inline(response.get("parts") or []) for response, _ in function_responses(body)]

    assert got == [[(one.mime_type, one.base64) for one in images] for images in IMAGES]


@requirement("IMAGE-006", needs="RPC-CALL-004")
@pytest.mark.parametrize("version", ["2.5", "2.0"])
async def test_on_gemini_2_the_image_is_beside_the_function_response(jan: Lab, version: str) -> None:
    _, body = await return_images(jan, GEMINI, f"gemini-{version}-stub")

    responses = function_responses(body)
    assert len(responses) == len(IMAGES), "the number of functionResponse parts"
    for (response, turn), images in zip(responses, IMAGES, strict=True):
        assert inline(response.get("parts") or []) == [], "inside the functionResponse"
        assert set(inline(turn["parts"])) >= {(one.mime_type, one.base64) for one in images}, "in the same turn"


@requirement("IMAGE-007", needs="RPC-CALL-004")
@pytest.mark.parametrize("api", APIS)
async def test_an_image_is_sent_again_with_later_requests(jan: Lab, model: Model, api: str) -> None:
    session = await (await Rpc.connect(jan, APIS[api])).start_session(model=APIS[api].model, tools=[reader("look")])
    returned = image(2)
    model.reply(call("look"))
    model.reply(call("look", {"again": True}))
    turn = await session.start_turn()
    await (await turn.tool_request()).respond([text_part("see"), returned.part])
    await turn.serve()

    for _ in range(3):
        await session.run_turn()

    if not model.requests[1].mentions(returned.base64):
        raise NotSeen("the image did not reach the model in the first place")
    assert [request.mentions(returned.base64) for request in model.requests[2:]] == [True] * 4, "the image, by request"


@requirement("IMAGE-007", needs="RPC-TURN-007")
async def test_a_users_image_is_sent_again_with_later_requests(jan: Lab, model: Model) -> None:
    session, given = await (await Rpc.connect(jan, SECOND)).start_session(), image(1)
    await session.run_turn([text_part("what is this?"), given.part])
    if not model.last.mentions(given.base64):
        raise NotSeen("the image did not reach the model in the first place")

    await session.run_turn([text_part("and this?"), image(2).part])

    assert model.last.mentions(given.base64), "the first image in the second turn's request"
    await session.call("session/model/set", model=SECOND.model)
    await session.run_turn()
    assert model.last.mentions(given.base64) == model.last.mentions("what is this?"), "the image to stay with its text"


@requirement("IMAGE-009", needs="RPC-TURN-007")
async def test_a_users_parts_keep_their_order(rpc: Rpc, model: Model) -> None:
    one, two, three = image(1), image(2), image(3)
    parts = [one.part, text_part("first-text"), two.part, three.part, text_part("second-text"), text_part("third-text")]
    markers = [one.url, "first-text", two.url, three.url, "second-text", "third-text"]

    await (await rpc.start_session()).run_turn(parts)

    said = [message["content"] for message in model.last.body["messages"] if message["role"] == "user"]
    assert in_order(canonical(said), *markers) == markers


@requirement("IMAGE-010", needs="RPC-TURN-007")
@pytest.mark.parametrize("api", NATIVE_APIS)
async def test_a_users_parts_keep_their_order_on_a_native_api(jan: Lab, model: Model, api: str) -> None:
    session, picture = await (await Rpc.connect(jan, APIS[api])).start_session(model=APIS[api].model), image(1)
    markers = ["first-text", picture.base64, "second-text"]

    await session.run_turn([text_part("first-text"), picture.part, text_part("second-text")])

    assert in_order(canonical(model.last.body), *markers) == markers
