"""Each spelling, played to the vendor's own client and to the crate that Jan uses: they hear the plain reply."""

import itertools
import json

import pytest
from openai._streaming import SSEDecoder
from provider_clients import Chat, Crate, Gemini, Heard, Messages, Responses

from jan_conformance.generate.spellings.check import first_examples, replies
from jan_conformance.provider import Request, call, hold, reasoning, usage
from jan_conformance.provider.render import render
from jan_conformance.provider.spellings import APIS, ONE_READ, SPELLINGS, go_together
from jan_conformance.provider.steps import Spelled

pytestmark = pytest.mark.anyio

CLIENTS = {Crate: "chat", Chat: "chat", Messages: "messages", Responses: "responses", Gemini: "gemini"}
ARGUMENTS = [{}, {"at": 'é "😀"', "n": 125}, {}]
REPLY = (
    *(reasoning("Hm, "), reasoning("größer"), "Voilà", ": 世😀"),
    *(call("host__look", each, exact=True) for each in ARGUMENTS),
    usage(120, 34),
)
NOT_READ_BY_THE_VENDOR = {
    "messages": {"no event lines"},
    "responses": {"no blank line at the end", "no line end at the end"},
    "gemini": {"comment lines", "id and retry fields", "no space after data:"},
}
"""Framing that gateways send and Jan reads, and that this vendor's own client has no need to."""


def written(api, steps):
    class AsGiven:
        def offered_as(self, name, request):
            return name

    [write] = render(tuple(steps), Request(APIS[api], "", {}, {}, b"", 0), AsGiven())
    return write.data


def readable(kind, names):
    return not NOT_READ_BY_THE_VENDOR.get(CLIENTS[kind], set()).intersection(names)


async def assert_heard_plainly(client, model, names):
    client.heard = Heard()
    model.reply(*REPLY, Spelled(names))

    await (client.ask_for_one_body() if "one JSON body" in names else client.ask("hello"))

    heard = client.heard
    calls = [(name, arguments) for _, name, arguments in heard.calls]
    assert ("".join(heard.texts), heard.reasoning, heard.usage) == ("Voilà: 世😀", "Hm, größer", (120, 34)), names
    assert calls == [("host__look", each) for each in ARGUMENTS], names


@pytest.mark.parametrize("kind", CLIENTS)
async def test_each_spelling_is_heard_as_the_plain_reply(server, kind):
    client = kind(server.model)
    for names in first_examples(CLIENTS[kind]):
        await assert_heard_plainly(client, server.model, tuple(name for name in names if readable(kind, [name])))


@pytest.mark.on_demand
@pytest.mark.parametrize("kind", CLIENTS)
async def test_so_is_each_pair(server, kind):
    client, api = kind(server.model), CLIENTS[kind]
    for names in itertools.combinations(SPELLINGS[api], 2):
        if go_together(api, names) and readable(kind, names):
            await assert_heard_plainly(client, server.model, names)


@pytest.mark.parametrize(
    ("api", "name"), [(a, n) for a, names in NOT_READ_BY_THE_VENDOR.items() for n in sorted(names)]
)
def test_other_framing_holds_the_same_events_for_a_standard_parser(api, name):
    def events(names):
        body = written(api, (*REPLY, Spelled(names))).partition(b"\r\n\r\n")[2]
        return [json.loads(each.data) for each in SSEDecoder().iter_bytes(iter([body, b"\n\n"])) if each.data]

    assert events((name,)) == events(()) != []


@pytest.mark.parametrize("api", APIS)
def test_each_spelling_changes_a_reply_of_the_turn_that_the_suite_plays(api):
    def turn(names):
        script = replies(["repeated call ids"])
        for number, made in enumerate(step for reply in script for step in reply if hasattr(step, "id")):
            made.id = f"id-{number}"
        return tuple(written(api, (*reply[:-1], Spelled(names))) for reply in script)

    spelled = {name: turn((name,)) for name in SPELLINGS[api]}

    assert len({turn(()), *spelled.values()}) == len(spelled) + 1


@pytest.mark.parametrize("api", ["messages", "responses", "gemini"])
def test_a_native_api_gets_no_character_and_no_crlf_across_two_reads(api):
    for name in ("raw UTF-8", "CRLF"):
        assert max(len(written(api, reply)) for reply in replies([name])) < ONE_READ
        assert not any(go_together(api, [name, other]) for other in SPELLINGS[api])
    assert not SPELLINGS[api].keys() & {"bare CR", "chunks that end inside characters", "chunks that end inside CRLF"}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ((Spelled(("bare CR",)),), "Jan does not handle a reply of the gemini API that is spelled with bare CR"),
        ((hold(), Spelled(("CRLF",))), "text, reasoning, calls and usage alone"),
    ],
)
def test_what_cannot_be_spelled_is_refused(steps, message):
    with pytest.raises(ValueError, match=message):
        written("gemini", steps)
