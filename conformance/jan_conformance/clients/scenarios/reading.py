"""Reading what the runtime writes, however it comes."""

from __future__ import annotations

from jan_conformance.clients.observation import Observation, Unmet
from jan_conformance.clients.scenario import ScenarioSetup, probe, scenario
from jan_conformance.clients.scenarios.calls import calls_together, echo

_WIDE = "naïve € 世界 🙂 end"
_SEPARATORS = "one\u2028two\u2029three\x85four"
_ASCII_LOCALE = {
    "LC_ALL": "C",
    "LANG": "C",
    # Python would switch to UTF-8 by itself here, as it does not on Windows or in a Latin-1 locale.
    "PYTHONCOERCECLOCALE": "0",
    "PYTHONUTF8": "0",
    "PYTHONIOENCODING": "utf-8",
}


async def _echo_and_say(setup: ScenarioSetup, text: str, *changes: str) -> None:
    setup.model.reply(probe("echo", text))
    setup.model.reply(text)
    seen = await setup.run(*changes)

    seen.expect_completed()
    if not seen.never_writes:
        seen.expect_echo(text)


async def _say(setup: ScenarioSetup, change: str) -> Observation:
    setup.model.reply("All ", "of this")
    return await setup.run(change)


@scenario(rpc="READ-007", needs=(echo,))
async def wide_characters(setup: ScenarioSetup) -> None:
    await _echo_and_say(setup, _WIDE)


@scenario(rpc="READ-007", needs=(echo, wide_characters), ignores="FRAMING-001 FRAMING-004")
async def ascii_locale(setup: ScenarioSetup) -> None:
    """The model's own text is ASCII, so that the driver can print it."""
    setup.model.reply(probe("echo", _WIDE))
    seen = await setup.run(env=_ASCII_LOCALE)

    seen.expect_echo(_WIDE)
    seen.expect_completed()


@scenario(rpc="READ-001", stream="READ-001", needs=(echo, wide_characters), ignores="FRAMING-004")
async def small_writes(setup: ScenarioSetup) -> None:
    await _echo_and_say(setup, _WIDE, "small_writes")


@scenario(rpc="READ-002", stream="READ-002", needs=(echo, wide_characters))
async def line_separators(setup: ScenarioSetup) -> None:
    await _echo_and_say(setup, _SEPARATORS)


@scenario(rpc="READ-003", stream="READ-003", needs=(small_writes,))
async def long_line(setup: ScenarioSetup) -> None:
    (await _say(setup, "long_transcript")).expect_completed()


@scenario(rpc="CALL-006", stream="STREAM-006", needs=(echo, calls_together, small_writes, long_line))
async def long_answers(setup: ScenarioSetup) -> None:
    """Each is more than a pipe takes at once, so a write that is cut short or mixed with another shows."""
    texts = [letter * 100_000 for letter in "ab"]
    setup.model.reply(*(probe("echo", text) for text in texts))
    seen = await setup.run()

    for text in texts:
        seen.expect_echo(text)
    seen.expect_outcome("completed")


@scenario(rpc="READ-004", stream="STREAM-007", needs=(echo,), breaks="RPC-SCHEMA-003 SCHEMA-005")
async def unknown_parts(setup: ScenarioSetup) -> None:
    await _echo_and_say(setup, "as before", "unknown_parts")


@scenario(stream="STREAM-008", needs=(echo,), breaks="SJ-INIT-007 SCHEMA-005")
async def minimal_init(setup: ScenarioSetup) -> None:
    await _echo_and_say(setup, "as before", "minimal_init")


@scenario(rpc="READ-005", needs=(small_writes,))
async def token_flood(setup: ScenarioSetup) -> None:
    setup.model.reply("end")
    seen = await setup.run("token_flood")

    seen.expect_completed()


@scenario(rpc="READ-006", stream="READ-006")
async def stderr_flood(setup: ScenarioSetup) -> None:
    (await _say(setup, "stderr_flood")).expect_completed()


@scenario(rpc="READ-008", needs=(stderr_flood,))
async def stderr_in_latin1(setup: ScenarioSetup) -> None:
    (await _say(setup, "stderr_in_latin1")).expect_completed()


@scenario(rpc="READ-009", needs=(echo,), breaks="RPC-FRAMING-017")
async def null_error_with_nothing_pending(setup: ScenarioSetup) -> None:
    """A client may ignore an error with `id: null`, or give the whole channel up."""
    setup.model.reply(probe("echo", "still there"))
    seen = await setup.run("null_error_with_nothing_pending")

    seen.expect_outcome()


@scenario(rpc="READ-009", controls="null_error_with_nothing_pending", ignores="TURN-005", breaks="RPC-FRAMING-017")
async def null_error_before_reply(setup: ScenarioSetup) -> None:
    """One that fails only when a request is open has taken the error for that request's."""
    seen = await setup.run("null_error_before_reply")
    ignores_it = (await setup.end_of("null_error_with_nothing_pending")).outcome == "completed"

    seen.expect_outcome(*(["completed"] if ignores_it else []))


@scenario(rpc="READ-009", breaks="RPC-FRAMING-017")
async def stray_result(setup: ScenarioSetup) -> None:
    seen = await setup.run("stray_result_before_reply")

    for request in seen.entries:
        if request.sender == "client" and b"stray-session" in request.raw:
            raise Unmet("the sessionId of the response with the request's id", "that of another response", request)
    seen.expect_outcome()
