"""Settings that shape a request: headers, the output limit, a project's own provider, and overrides for one run."""

import re
import tomllib

import tomlkit

from jan_conformance.api import (
    CHAT,
    MESSAGES,
    SECOND,
    Lab,
    Mismatch,
    Model,
    Provider,
    Request,
    Rpc,
    Run,
    call,
    reader,
    requirement,
)

from .common import APIS
from .project import another_project, config_file, write_settings
from .transports import assert_accepted, assert_refused

USER_AGENT = r"Jan-Agent/\S+ \([^;()]+; [^;()]+\)"
LIMIT_FIELDS = {"chat": "max_tokens", "messages": "max_tokens", "responses": "max_output_tokens"}


def assert_identified(request: Request, session_id: str) -> None:
    assert request.headers.get("x-session-id") == session_id
    agent = request.headers.get("user-agent", "")
    assert re.fullmatch(USER_AGENT, agent), f"Jan-Agent/<version> (<os>; <arch>) as the User-Agent, not {agent!r}"


async def add_headers(jan: Lab, headers: dict[Provider, dict[str, str]]) -> None:
    """No command sets a provider's `headers`, so they are written into the file."""
    await jan.configure(*headers)
    file = await config_file(jan)
    text = file.read_text(encoding="utf-8", errors="replace")
    try:
        config = tomllib.loads(text)
        for provider, table in headers.items():
            config["providers"][provider.id]["headers"] = table
    except (ValueError, LookupError, TypeError) as error:
        raise Mismatch("a [providers.<id>] table in config.toml", repr(error)) from error
    file.write_text(tomlkit.dumps(config), encoding="utf-8")


def destinations(model: Model) -> set[tuple[str, str | None]]:
    """Whose endpoint each request since the last look went to, and with which key."""
    found = {(request.provider.id, request.key) for request in model.requests}
    model.clear()
    return found


@requirement("PROV-WIRE-010", needs=["RPC-TURN-007", "SJ-RESULT-002"])
async def test_requests_name_their_session_and_the_agent(jan: Lab, model: Model) -> None:
    rpc = await Rpc.connect(jan, *APIS.values())
    for provider in APIS.values():
        session = await rpc.start_session(model=provider.model)
        await session.run_turn()

        assert_identified(model.last, session.id)

    run, _ = await Run.park(jan)
    assert_identified(model.last, (await run.init())["session_id"])


@requirement("PROV-WIRE-011", needs="RPC-TURN-007")
async def test_configured_headers_are_sent_and_replace_none_of_jans(jan: Lab, model: Model) -> None:
    taken = dict.fromkeys(("User-Agent", "x-session-id", "X-CLIENT-REQUEST-ID"), "impostor")
    headers = {
        CHAT: {"X-Team": "team-of-chat", "Authorization": "Bearer impostor", **taken},
        MESSAGES: {"X-Team": "team-of-messages", "X-Api-Key": "impostor", **taken},
    }
    await add_headers(jan, headers)
    rpc = await Rpc.connect(jan)

    for provider, configured in headers.items():
        await (await rpc.start_session(model=provider.model)).run_turn()

        assert model.last.headers.get("x-team") == configured["X-Team"]
        assert [name for name, value in model.last.headers.items() if "impostor" in value] == [], "Jan's own headers"
        assert model.last.key == provider.key


@requirement("PROV-WIRE-012", needs="RPC-CALL-004")
async def test_the_output_limit_is_sent_only_when_it_is_set(jan: Lab, model: Model) -> None:
    rpc = await Rpc.connect(jan, *APIS.values())
    await (await rpc.start_session()).run_turn()
    assert [model.last.body.get(key) for key in ("max_tokens", "max_completion_tokens")] == [None, None], "no limit"

    await write_settings(jan, "max_tokens = 777")

    for api, provider in APIS.items():
        model.clear()
        model.reply(call("look"))
        await (await rpc.start_session(model=provider.model, tools=[reader("look")])).serve_turn()
        for body in (model.requests[0].body, model.requests[1].body):
            sent = body["generationConfig"]["maxOutputTokens"] if api == "gemini" else body.get(LIMIT_FIELDS[api])
            assert sent == 777, f"the limit sent to {provider.id}"


@requirement("RPC-SESSION-032", needs="RPC-TURN-007")
async def test_each_project_uses_its_own_provider_of_one_name(rpc: Rpc, jan: Lab, model: Model) -> None:
    endpoints = {jan.project: CHAT, another_project(jan): SECOND}
    for project, endpoint in endpoints.items():
        table = f'name = "own"\napi_key = "key-of-{project.name}"\nbase_url = "{model.listen(endpoint)}"'
        await write_settings(jan, f'[provider]\n{table}\nmodels = ["own-model"]', project)
    sessions = {project: await rpc.start_session(cwd=str(project), model="own-model") for project in endpoints}

    for project in [*endpoints, jan.project]:
        await sessions[project].run_turn()

        assert destinations(model) == {(endpoints[project].id, f"key-of-{project.name}")}, "the endpoint and the key"


@requirement("PROV-ROUTE-005", needs="SJ-RESULT-002")
async def test_flags_redirect_one_run_and_leave_the_configuration(jan: Lab, model: Model) -> None:
    await jan.configure()
    file = await config_file(jan)
    before = file.read_bytes()

    await assert_accepted(jan, "--provider", CHAT.id, "--base-url", model.listen(SECOND), "--api-key", "other-key")

    assert destinations(model) == {(SECOND.id, "other-key")}, "the endpoint and the key"
    assert file.is_file(), "config.toml to be left in place"
    assert file.read_bytes() == before, "config.toml"
    await assert_accepted(jan)
    assert destinations(model) == {(CHAT.id, CHAT.key)}, "the endpoint and the key of the next run"


@requirement("PROV-ROUTE-006", needs="SJ-RESULT-002")
async def test_overrides_need_a_named_provider(jan: Lab, model: Model) -> None:
    elsewhere = model.listen(SECOND)
    await assert_refused(jan, "--base-url", elsewhere)

    jan.env.update(JAN_BASE_URL=elsewhere, JAN_CUSTOM_HEADERS="X-Team: the-team")

    await assert_accepted(jan)
    assert {(sent.provider.id, sent.headers.get("x-team")) for sent in model.requests} == {(CHAT.id, None)}
    await assert_accepted(jan, "--provider", CHAT.id)
    assert (model.last.provider.id, model.last.headers.get("x-team")) == (SECOND.id, "the-team"), "with --provider"
