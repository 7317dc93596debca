"""Starting, listing, resuming and archiving sessions."""

import pytest

from jan_conformance.api import (
    ACCEPTED,
    CHAT,
    INVALID_PARAMS,
    SECOND,
    Json,
    Lab,
    Model,
    Rpc,
    call,
    http_error,
    reader,
    requirement,
)

from .common import APIS, HISTORY, make_history, remembered
from .project import deny, write_settings

SYSTEM_PROMPT = (
    'You are {name}, a "lighthouse" keeper.\n\n  - Answer in ünïcode 灯台.\n  - Keep C:\\logs and <b>100%</b>.'
)


@requirement("RPC-SESSION-001")
async def test_start_describes_the_session(rpc: Rpc) -> None:
    variants: list[Json] = [{}, {"builtins": False}, {"ephemeral": False}, {"tools": [reader("look")]}]

    for options in variants:
        started = (await rpc.start_session(**options)).started

        assert set(started) >= {"sessionId", "model", "tools", "toolSpecs"}, f"with {options}"
        assert CHAT.model in started["model"]

    if (reply := await rpc.request("session/start", {"cwd": str(rpc.lab.project)})).accepted:
        assert isinstance(reply.result.get("model"), str), "the name of the default model"


@requirement("RPC-SESSION-002", needs="RPC-SESSION-001")
async def test_start_takes_each_option(rpc: Rpc, jan: Lab) -> None:
    required = {"cwd": str(jan.project), "model": CHAT.model}
    switches = [(key, value) for key in ("ephemeral", "builtins", "subagents") for value in (True, False)]
    others = [("tools", []), ("systemPrompt", "Be brief."), ("permissions", "jan"), ("permissions", "host")]
    each: list[Json] = [{key: value} for key, value in (*switches, *others)]
    together = [dict([*switches, *others]), dict(reversed([*switches, *others]))]

    for options in (*each, *together, {"builtins": False, "subagents": True}):
        assert await rpc.request("session/start", {**required, **options}) == ACCEPTED, f"with {options}"


@requirement("RPC-SESSION-003", needs=["RPC-SESSION-001", "RPC-SESSION-007", "RPC-SESSION-009"])
async def test_many_sessions_are_open_at_once(rpc: Rpc) -> None:
    sessions = [await rpc.start_session(ephemeral=n % 2 == 0) for n in range(20)]
    await sessions.pop(3).call("session/archive")
    sessions += [await rpc.start_session(), await rpc.start_session()]

    assert len({session.id for session in sessions}) == len(sessions), "the number of distinct ids"
    for number, session in enumerate(sessions):
        assert await session.request("session/resume") == ACCEPTED, f"session number {number} to be open"


@requirement("RPC-SESSION-004")
async def test_cwd_must_be_a_directory(rpc: Rpc, jan: Lab) -> None:
    (file := jan.project / "file.txt").write_text("not a folder")

    for cwd in (jan.project / "missing", file):
        assert await rpc.request_session(cwd=str(cwd)) == INVALID_PARAMS, f"for {cwd.name}"

    await rpc.start_session()


@requirement("RPC-SESSION-005")
async def test_the_list_counts_declared_host_tools(rpc: Rpc) -> None:
    bare, session = await rpc.start_session(), await rpc.start_session(tools=[reader("look"), reader("peek")])
    listed = await rpc.sessions()
    assert [listed[one.id].get("hostTools") for one in (bare, session)] == [0, 2]
    fork = await session.fork()
    inherited = len((await fork.call("session/tools/get"))["toolSpecs"])
    if entry := (await rpc.sessions()).get(fork.id):  # That a fork is listed at all is another rule.
        assert entry.get("hostTools") == inherited, "for a fork"

    for count in (3, 1, 0):
        changed = await session.call("session/tools/set", tools=[reader(f"look{n}") for n in range(count)])
        listed = await rpc.sessions()
        counts = [listed[one.id].get("hostTools") for one in (bare, session)]
        assert counts == [0, len(changed["toolSpecs"])], "after session/tools/set"


@requirement("RPC-SESSION-005")
async def test_the_count_includes_a_withheld_tool(rpc: Rpc, jan: Lab) -> None:
    await deny(jan, "*secret")

    session = await rpc.start_session(tools=[reader("look"), reader("secret")])

    assert (await rpc.sessions())[session.id].get("hostTools") == 2


@requirement("RPC-SESSION-006")
@pytest.mark.parametrize("calls", [0, 1], ids=["plain", "with-a-call"])
async def test_the_list_counts_a_completed_turn(rpc: Rpc, model: Model, calls: int) -> None:
    other, session = await rpc.start_session(), await rpc.start_session(tools=[reader("look")])
    await other.run_turn()
    model.reply("Here.", *[call("look")] * calls)

    await session.serve_turn()

    assert (await rpc.sessions())[session.id].get("turns") == 1


@requirement("RPC-SESSION-007")
async def test_resume_returns_the_session_and_its_model(jan: Lab) -> None:
    rpc = await Rpc.connect(jan, SECOND)
    first, second = await rpc.start_session(), await rpc.start_session(model=SECOND.model, ephemeral=False)
    await second.run_turn()

    for session in (first, second, first):
        resumed = await session.call("session/resume")
        assert (resumed.get("sessionId"), resumed.get("model")) == (session.id, session.started["model"])


@requirement("RPC-SESSION-007")
async def test_resume_follows_a_change_of_model(jan: Lab) -> None:
    session = await (await Rpc.connect(jan, SECOND)).start_session()

    await session.call("session/model/set", model=SECOND.model)

    assert SECOND.model in (await session.call("session/resume"))["model"]


@requirement("RPC-SESSION-008", needs="RPC-SESSION-007")
async def test_another_process_does_not_know_the_session(rpc: Rpc, jan: Lab) -> None:
    session = await rpc.start_session(ephemeral=False)
    await session.run_turn()
    other = await Rpc.connect(jan)

    assert await other.request("session/resume", {"sessionId": session.id}) != ACCEPTED

    await session.call("session/resume")


@requirement("RPC-SESSION-009", needs="RPC-SESSION-007")
@pytest.mark.parametrize("used", [False, True], ids=["new", "after-a-saved-turn"])
async def test_an_archived_session_is_gone(rpc: Rpc, used: bool) -> None:
    before, session, after = [await rpc.start_session(ephemeral=not used) for _ in range(3)]
    if used:
        await session.run_turn()
    await session.call("session/resume")

    await session.call("session/archive")

    assert await session.request("session/resume") != ACCEPTED
    assert [await other.request("session/resume") for other in (before, after)] == [ACCEPTED] * 2, "the others to stay"


@requirement("RPC-SESSION-010", needs="RPC-TURN-007")
async def test_each_session_keeps_its_own_history(rpc: Rpc, model: Model) -> None:
    sessions = {"red": await rpc.start_session(), "blue": await rpc.start_session()}
    said: list[str] = []

    for number, name in enumerate(["red", "blue", "red", "red", "green", "blue", "red", "red"]):
        if name not in sessions:
            sessions[name] = await rpc.start_session()
        question, answer = f"{name}-question-{number}", f"{name}-answer-{number}"
        model.reply(answer)
        await sessions[name].run_turn(question)

        assert [text for text in said if model.last.mentions(text)] == [text for text in said if name in text]
        said += [question, answer]


@requirement("RPC-SESSION-010", needs="RPC-CALL-004")
async def test_the_history_keeps_every_kind_of_message(rpc: Rpc) -> None:
    session, other = [await rpc.start_session(tools=[reader("look")]) for _ in range(2)]

    await make_history(session)

    assert await remembered(other) == [], "in another session"
    assert await remembered(session) == HISTORY
    await session.call("session/resume")
    assert await remembered(session) == HISTORY, "after session/resume"
    await session.call("session/tools/set", tools=[reader("look"), reader("peek")])
    assert await remembered(session) == HISTORY, "after session/tools/set"


@requirement("RPC-SESSION-010", needs=["RPC-CALL-004", "RPC-INTERRUPT-001"])
async def test_earlier_turns_outlast_a_failure_and_an_interrupt(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(tools=[reader("look")])
    await make_history(session)

    model.reply(http_error("refused"))
    await (await session.start_turn()).ended()
    assert await remembered(session) == HISTORY, "after a failed turn"

    await (await session.park_turn())[0].interrupt()
    assert await remembered(session) == HISTORY, "after an interrupted turn"


@requirement("RPC-SESSION-024")
@pytest.mark.parametrize("builtins", [True, False], ids=["builtins", "host-only"])
async def test_the_system_prompt_is_sent_whole_and_alone(rpc: Rpc, model: Model, builtins: bool) -> None:
    prompt = f"  {SYSTEM_PROMPT}\n"
    session = await rpc.start_session(systemPrompt=prompt, builtins=builtins, tools=[reader("look")])
    model.reply(call("look"))

    await session.serve_turn()
    await session.run_turn()
    await session.call("session/reset")
    await session.run_turn()

    assert {request.system for request in model.requests} == {prompt}


@requirement("RPC-SESSION-024")
@pytest.mark.parametrize("api", ["messages", "responses", "gemini"])
async def test_the_system_prompt_is_whole_on_a_native_api(jan: Lab, model: Model, api: str) -> None:
    rpc = await Rpc.connect(jan, APIS[api])

    await (await rpc.start_session(systemPrompt=SYSTEM_PROMPT, model=APIS[api].model)).run_turn()

    assert model.last.system == SYSTEM_PROMPT


@requirement("RPC-SESSION-025", needs="RPC-SESSION-002")
async def test_a_blank_system_prompt_is_refused(rpc: Rpc) -> None:
    for blank in ("", " ", "\n", " \t\r\n "):
        assert await rpc.request_session(systemPrompt=blank) == INVALID_PARAMS, f"for {blank!r}"

    await rpc.start_session(systemPrompt=" . ")


@requirement("RPC-SESSION-030")
async def test_the_list_names_each_open_session_once(rpc: Rpc) -> None:
    assert await rpc.sessions() == {}
    sessions = [await rpc.start_session(ephemeral=n % 2 == 0) for n in range(12)]
    await sessions[1].run_turn()
    sessions.append(await sessions[1].fork())
    archived = sessions.pop(1)

    await archived.call("session/archive")
    await sessions[0].park_turn()

    listed = [entry["id"] for entry in (await rpc.call("session/list", {}))["sessions"]]
    if await archived.request("session/resume") == ACCEPTED:
        sessions.append(archived)  # That it is still open breaks another rule.
    assert sorted(listed) == sorted(session.id for session in sessions)


@requirement("RPC-SESSION-031", needs="RPC-SESSION-022")
async def test_broken_settings_refuse_a_fork_and_keep_the_session(rpc: Rpc) -> None:
    session = await rpc.start_session()
    await session.fork()

    await write_settings(rpc.lab, "this is = = not TOML [")

    assert await session.request("session/fork") == INVALID_PARAMS
    assert (await session.call("session/resume"))["sessionId"] == session.id
