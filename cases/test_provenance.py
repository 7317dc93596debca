"""`request_provenance`: what it says of a request, and that its digests can be recomputed."""

import hashlib
import itertools
from typing import Any

import pytest

from jan_conformance.api import (
    CHAT,
    SECOND,
    Json,
    Lab,
    Model,
    NotSeen,
    Request,
    Rpc,
    Turn,
    call,
    holds,
    http_error,
    image,
    reader,
    requirement,
    text_part,
)

from .common import APIS, canonical

SCHEMA = {"type": "object", "properties": {"zoom": {"type": "integer"}, "at": {"description": "Größe"}}}
BARE: Json = {"systemPrompt": "the-system-prompt", "builtins": False}
"""Nothing of the project, the date or the memory enters such a session's requests."""


def records(turn: Turn) -> list[Json]:
    if not (found := turn.events("request_provenance")):
        raise NotSeen("the turn had no item/request_provenance")
    return found


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def unstreamed(request: Request) -> Json:
    return {key: value for key, value in request.body.items() if key not in ("stream", "stream_options")}


@requirement("PROV-REC-002", needs=["RPC-TURN-008", "RPC-TURN-005"])
async def test_the_record_precedes_the_reply(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(tools=[reader("look")])
    model.reply("one ", "two ", call("look"))
    model.reply("three ", "four")

    turn = await session.serve_turn()

    await rpc.fence()
    if len(records(turn)) < 2:
        raise NotSeen("the two requests did not have one record each")
    came = [name for name, _ in itertools.groupby(turn.order("request_provenance", "token"))]
    assert came[:4] == ["request_provenance", "token"] * 2


@requirement("PROV-REC-002", needs=["RPC-TURN-008", "RPC-TURN-009"])
async def test_a_failed_request_has_a_record(rpc: Rpc, model: Model) -> None:
    model.reply(http_error("refused"), times=None)
    turn = await (await rpc.start_session()).start_turn()

    await turn.ended()

    assert len(turn.events("request_provenance")) >= 1, "the number of records"


@requirement("PROV-REC-003", needs="RPC-TURN-008")
@pytest.mark.parametrize("api", ["chat", "gemini"])
async def test_the_record_holds_no_content_and_no_key(jan: Lab, model: Model, api: str) -> None:
    rpc, given, returned = await Rpc.connect(jan, APIS[api]), image(1), image(2)
    session = await rpc.start_session(model=APIS[api].model, tools=[reader("look", description="the-purpose")], **BARE)
    model.reply("the-remark", call("look", {"at": "the-argument"}))

    turn = await session.serve_turn([text_part("the-question"), given.part], [text_part("the-result"), returned.part])

    secrets = [f"the-{what}" for what in ("system-prompt", "purpose", "question", "remark", "argument", "result")]
    secrets += [APIS[api].key, given.base64[:24], given.base64[-32:], returned.base64[-32:]]
    assert [secret for secret in secrets if holds(records(turn), secret)] == [], "in request_provenance"


@requirement("PROV-REC-004", needs="RPC-TURN-008")
async def test_the_record_names_session_provider_and_model(jan: Lab, model: Model) -> None:
    rpc = await Rpc.connect(jan, SECOND)
    first = await rpc.start_session(tools=[reader("look")])
    second = await rpc.start_session(tools=[reader("look")], model=f"{SECOND.id}/{SECOND.model}")

    for session, provider in ((first, CHAT), (second, SECOND), (await first.fork(), CHAT), (first, CHAT)):
        model.reply(call("look"))
        for record in records(await session.serve_turn()):
            named = {key: record.get(key) for key in ("session_id", "provider", "model", "run_id")}
            assert named == {"session_id": session.id, "provider": provider.id, "model": provider.model, "run_id": None}


@requirement("PROV-REC-004", needs=["RPC-TURN-008", "RPC-SESSION-015"])
async def test_the_record_follows_a_change_of_model(jan: Lab, model: Model) -> None:
    session = await (await Rpc.connect(jan, SECOND)).start_session()
    await session.run_turn()
    await session.call("session/model/set", model=SECOND.model)

    record = records(await session.run_turn())[0]

    assert (record.get("provider"), record.get("model")) == (model.last.provider.id, model.last.model)


@requirement("PROV-REC-005", needs="RPC-TURN-008")
async def test_the_record_names_a_native_api(jan: Lab) -> None:
    rpc = await Rpc.connect(jan, *APIS.values())

    for provider in (*APIS.values(), CHAT):
        turn = await (await rpc.start_session(model=provider.model)).run_turn()

        assert records(turn)[0].get("api_type") == provider.api_type


@requirement("PROV-REC-006", needs=["RPC-TURN-008", "RPC-SESSION-012"])
async def test_the_tools_digest_follows_the_tools(rpc: Rpc, model: Model) -> None:
    session, look = await rpc.start_session(**BARE), reader("look")
    changed = [{**look, "name": "peek"}, {**look, "description": "Look."}, {**look, "parameters": SCHEMA}]
    seen = {}

    for tools in ([], [look], *([one] for one in changed), [look, reader("peek")], [look, reader("poke")], []):
        await session.call("session/tools/set", tools=tools)
        got = records(await session.run_turn())[0].get("tools_sha256")

        assert (got is not None) == bool(model.last.tools), f"whether there is a digest, with {model.last.tool_names}"
        seen[canonical(model.last.tools)] = got
    assert len(set(seen.values())) == len(seen), "the number of digests for as many sets of tools"


@requirement("PROV-REC-006", needs="RPC-TURN-008")
async def test_builtin_tools_have_a_digest_too(rpc: Rpc, model: Model) -> None:
    turn = await (await rpc.start_session()).run_turn()

    assert (records(turn)[0].get("tools_sha256") is not None) == bool(model.last.tools), "whether there is a digest"


@requirement("PROV-REC-007", needs="RPC-TURN-008")
async def test_the_digest_identifies_the_request(rpc: Rpc, model: Model) -> None:
    long = "word " * 2000
    asked = [("Hi.", "one"), ("Hi.", "one"), ("Hi.", "two"), ("Ho.", "one"), ("Hi.", long + "a"), ("Hi.", long + "b")]
    seen = []

    for system, text in asked:
        turn = await (await rpc.start_session(systemPrompt=system, builtins=False)).run_turn(text)
        seen.append((canonical(model.last.body), records(turn)[0]["request_sha256"]))

    for (body, one), (other_body, other) in itertools.combinations(seen, 2):
        assert (one == other) == (body == other_body), "whether two requests have the same digest"


@requirement("PROV-REC-008", needs=["RPC-TURN-008", "RPC-SESSION-015"])
async def test_the_session_id_survives_a_change_of_model(jan: Lab) -> None:
    session = await (await Rpc.connect(jan, SECOND)).start_session()
    before = records(await session.run_turn())[0].get("session_id")

    for provider in (SECOND, CHAT):
        await session.call("session/model/set", model=provider.model)

        assert records(await session.run_turn())[0].get("session_id") == before


@requirement("PROV-REC-009", needs="RPC-TURN-008")
async def test_the_documented_recipe_gives_the_digest(rpc: Rpc, model: Model) -> None:
    turn = await (await rpc.start_session(tools=[reader("look", parameters=SCHEMA)], **BARE)).run_turn()

    recipe = "a request_sha256 that is the SHA-256 of the model's request, as canonical JSON with no streaming fields"
    assert records(turn)[0]["request_sha256"] == digest(unstreamed(model.last)), recipe


@requirement("PROV-REC-010", needs="RPC-TURN-008")
@pytest.mark.parametrize("tools", [[reader("look", parameters=SCHEMA), reader("peek")], []], ids=["tools", "no-tools"])
async def test_the_sources_recipe_gives_the_digests(rpc: Rpc, model: Model, tools: list[Json]) -> None:
    turn = await (await rpc.start_session(tools=tools, **BARE)).run_turn("Grüße, 世界")

    built, record = {**unstreamed(model.last), "tool_choice": "auto"}, records(turn)[0]
    for offered in built.get("tools", []):
        offered["function"].pop("strict", None)

    assert record["request_sha256"] == digest(built), "request_sha256"
    assert record["body_bytes"] == len(canonical(built).encode()), "body_bytes"
    assert record.get("tools_sha256") == (digest(built["tools"]) if tools else None), "tools_sha256"


@requirement("PROV-REC-010", needs="RPC-TURN-008")
async def test_the_tool_specs_give_the_tools_digest_on_every_api(jan: Lab) -> None:
    rpc = await Rpc.connect(jan, *APIS.values())

    for provider in APIS.values():
        session = await rpc.start_session(model=provider.model, tools=[reader("look", parameters=SCHEMA)], **BARE)

        record = records(await session.run_turn())[0]

        assert record.get("tools_sha256") == digest(session.started["toolSpecs"]), f"tools_sha256 on {provider.id}"


@requirement("IMAGE-008", needs=["RPC-TURN-008", "RPC-CALL-004"])
async def test_the_record_lists_each_image(rpc: Rpc, model: Model) -> None:
    given, *returned = image(1), image(2, size=100, mime_type="image/jpeg"), image(3, size=101), image(1), image(1)
    calls = [call("look", {"n": 0}), call("look", {"n": 1})]
    model.reply(calls[0])
    model.reply(calls[1])
    session = await rpc.start_session(tools=[reader("look")])
    turn = await session.start_turn([text_part("look"), given.part])

    await (await turn.tool_request()).respond([returned[0].part, text_part("and"), returned[1].part])
    await (await turn.tool_request()).respond([returned[2].part, returned[3].part])

    await turn.completed()
    if len(records(turn)) < 3:
        raise NotSeen("a request had no provenance record")
    sources = zip([given, *returned], [None, calls[0].id, calls[0].id, calls[1].id, calls[1].id], strict=True)
    expected = [(one.sha256, len(one.data), one.mime_type, source) for one, source in sources]
    keys = ("sha256", "bytes", "mime_type", "tool_call_id")
    assert [tuple(map(entry.get, keys)) for entry in records(turn)[0].get("images") or []] == expected[:1]
    assert [tuple(map(entry.get, keys)) for entry in records(turn)[2].get("images") or []] == expected
    later = records(await session.run_turn())[0].get("images") or []
    if all(model.last.mentions(one.base64) for one in (given, *returned)):
        assert [tuple(map(entry.get, keys)) for entry in later] == expected, "in the next turn"
