"""The views of a request, on bodies that no SDK would send."""

import itertools
import json

import pytest
from provider_server import post

from jan_conformance.provider import CHAT, GEMINI, MESSAGES, RESPONSES, Request, call

MARKER = 'é "q" \\ /\n🐈'

FULL_BODIES = {
    CHAT: {
        "model": "m",
        "tools": [{"function": {"name": "t"}}],
        "messages": [
            {"role": "system", "content": "s"},
            {"role": "user", "content": [{"text": "u"}]},
            {"role": "assistant", "content": "a", "tool_calls": [{"id": "i", "function": {"arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "i", "content": "r"},
        ],
    },
    MESSAGES: {
        "system": [{"text": "s"}],
        "tools": [{"name": "t"}],
        "messages": [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "i", "name": "t", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "i", "content": [{"text": "r"}]}]},
        ],
    },
    RESPONSES: {
        "instructions": "s",
        "tools": [{"name": "t"}],
        "input": [
            {"role": "user", "content": "u"},
            {"type": "function_call", "call_id": "i", "name": "t", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "i", "output": "r"},
        ],
    },
    GEMINI: {
        "systemInstruction": {"parts": [{"text": "s"}]},
        "tools": [{"functionDeclarations": [{"name": "t"}]}],
        "contents": [
            {"role": "model", "parts": [{"text": "a"}, {"functionCall": {"name": "t", "args": {}}}]},
            {"role": "user", "parts": [{"functionResponse": {"response": {"result": "r"}}}]},
        ],
    },
}


def request_of(body, provider=CHAT, headers=None):
    return Request(provider, "/", headers or {}, body, b"", 0)


def spoiled(value):
    """Every copy of a list or object in which one value, at any depth, has some other type."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for replacement in [None, 1, "x", [], [None], {}, *spoiled(value[key])]:
            copy = value.copy()
            copy[key] = replacement
            yield copy


@pytest.mark.parametrize("provider", FULL_BODIES, ids=lambda provider: provider.id)
def test_views_keep_their_types_whatever_is_wrong_with_the_body(provider):
    whole = request_of(FULL_BODIES[provider], provider)
    assert (whole.system, whole.tool_names, whole.tool_result(whole.tool_calls[0].id)) == ("s", ["t"], "r")

    for body in spoiled(FULL_BODIES[provider]):
        request = request_of(body, provider)
        strings = [*request.tool_names, *request.user_texts, *request.assistant_texts]
        strings += [field for record in request.tool_calls + request.tool_results for field in record]
        assert all(isinstance(value, str) for value in strings), body
        assert all(isinstance(value, str | None) for value in (request.model, request.system)), body


def test_views_survive_any_depth():
    deep = {"marker": 1}
    for _ in range(2000):
        deep = [deep]
    request = request_of({"messages": [{"content": [{"type": "tool_use", "id": "i", "input": deep}]}]}, MESSAGES)

    assert [made.id for made in request.tool_calls] == ["i"]
    assert request.mentions("marker")


def test_a_key_counts_only_in_the_header_of_its_api():
    headers = {"authorization": "Bearer a", "x-api-key": "b"}

    assert [request_of({}, provider, headers).key for provider in FULL_BODIES] == ["a", "b", "a", None]
    assert request_of({}, CHAT, {"authorization": "a"}).key is None


def test_a_system_prompt_in_several_messages_is_read_whole():
    messages = [{"role": "system", "content": "one"}, {"role": "developer", "content": [{"text": "two"}]}]

    assert (request_of({"messages": messages}).system, request_of({}).system) == ("one\n\ntwo", None)


@pytest.mark.parametrize(
    "body",
    [{MARKER: 1}, {"a": [f"result: {json.dumps({MARKER: 1})}"]}, {"a": json.dumps([MARKER, "cut short"])[:-4]}],
    ids=["key", "JSON in prose", "broken JSON"],
)
def test_mentions_finds_a_marker_wherever_it_is(body):
    assert request_of(body).mentions(MARKER)
    assert not request_of(body).mentions(MARKER + "!")


@pytest.mark.parametrize("marker", [MARKER, "\\n", "\\u0041", "\x00\u2028"])
def test_mentions_sees_through_layers_of_json(marker):
    for layers in itertools.product([False, True], repeat=3):
        value = marker
        for ensure_ascii in layers:
            value = json.dumps({"held": value}, ensure_ascii=ensure_ascii)
            assert request_of({"a": value}).mentions(marker), value


@pytest.mark.anyio
async def test_gemini_results_find_their_calls_without_ids(server):
    def history(*replies):
        contents = []
        for responses in replies:
            contents.append({"role": "model", "parts": [{"functionCall": {"name": "look"}} for _ in responses]})
            contents += [{"role": "user", "parts": [{"functionResponse": {"response": r}}]} for r in responses]
        return post({"contents": contents})

    calls = [call("look", exact=True) for _ in range(3)]
    server.model.reply(*calls[:2])
    server.model.reply(calls[2])
    first, second = [{"result": "one"}, {"result": "two"}], [{"count": 3}]
    for request in (history(), history(first), history(first, second)):
        await server.exchange(request, GEMINI)

    assert [server.model.last.tool_result(made) for made in calls] == ["one", "two", '{"count":3}']
    assert [result.call_id for result in server.model.last.tool_results] == ["call_0", "call_1", "call_0"]
