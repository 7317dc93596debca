"""The formats of `jan cli agent run`, and the flags and files with which it refuses to start."""

import json

import pytest

from jan_conformance.api import CHAT, Json, Lab, Model, Run, call, hold, http_error, reader, requirement, tool, user

from .project import write_settings
from .transports import assert_accepted, assert_refused, run_command

DUPLEX = ("--input-format", "stream-json", "--output-format", "stream-json")


def host_tools(jan: Lab, *tools: Json) -> tuple[str, ...]:
    """The flags for a run with these host tools."""
    file = jan.project.with_name("host-tools.json")
    file.write_text(json.dumps(tools))
    return (*DUPLEX, "--host-tools", str(file))


def script_a_read(jan: Lab) -> None:
    (jan.project / "note.txt").write_text("a note")
    jan.model.reply("Reading.", call("read", {"path": "note.txt"}))


def repeatable(result: Json) -> Json:
    """A `result` without what can differ between two runs of one script."""
    kept = {key: value for key, value in result.items() if key not in ("session_id", "duration_ms")}
    return {**kept, "error": result.get("error") and result["error"]["code"]}


@requirement("SJ-FRAME-003", needs="SJ-RESULT-002")
@pytest.mark.parametrize("ending", ["answer", "error"])
async def test_json_output_is_the_result_alone(jan: Lab, model: Model, ending: str) -> None:
    for _ in range(2):
        script_a_read(jan)
        model.reply("Zwei\nZeilen." if ending == "answer" else http_error("refused"))
    streamed = await (await Run.start(jan, model=f"{CHAT.id}/{CHAT.model}", duplex=False)).ended()

    printed = (await run_command(jan, "--output-format", "json")).json()

    assert isinstance(printed, dict), "a JSON object on stdout"
    assert sorted(printed) == sorted(streamed), "the keys"
    assert repeatable(printed) == repeatable(streamed)


@requirement("SJ-FRAME-004", needs="SJ-RESULT-002")
@pytest.mark.parametrize("output", ["text", "json"])
async def test_stream_json_input_needs_stream_json_output(jan: Lab, output: str) -> None:
    await assert_accepted(jan, "--output-format", output)

    await assert_refused(jan, "--output-format", output, "--input-format", "stream-json")


@requirement("SJ-FRAME-005", needs=["SJ-CALL-001", "host-tools"])
async def test_the_host_gate_needs_host_tools(jan: Lab) -> None:
    await assert_accepted(jan, "--host-gate", *host_tools(jan, reader("look")))

    await assert_refused(jan, "--host-gate", *DUPLEX)


@requirement("SJ-CALL-018", needs=["SJ-CALL-001", "host-tools"])
async def test_a_bad_tool_name_stops_the_run_before_it_asks(jan: Lab, model: Model) -> None:
    await assert_accepted(jan, *host_tools(jan, reader("look"), tool("move")))
    model.clear()

    for name in ("", "mo\u0007ve", "read", "look"):
        await run_command(jan, *host_tools(jan, reader("look"), tool(name)))

        assert len(model.requests) == 0, f"requests to the model with the tools 'look' and {name!r}"


@requirement("SJ-INPUT-013", needs="SJ-RESULT-002")
async def test_stdin_is_ignored_without_stream_json_input(jan: Lab, model: Model) -> None:
    script_a_read(jan)
    model.reply(held := hold(), "the-answer")
    run = await Run.start(jan, duplex=False, keep_stdin=True)

    for line in (user("the-remark"), b"junk", {"type": "abort"}):
        run.send(line)
    await run.reaches(held)
    held.release()

    assert (await run.succeeded())["result"] == "the-answer"
    assert run.records("input_error") == []
    assert not model.last.mentions("the-remark"), "the user record to be kept from the model"


@requirement("HOOK-005", needs="SJ-RESULT-002")
async def test_a_hook_for_an_unknown_event_is_dropped_with_a_notice(jan: Lab, model: Model) -> None:
    await (plain := await Run.start(jan)).succeeded()
    await write_settings(jan, '[[hooks]]\nevent = "pretooluse"\ncommand = "true"')
    script_a_read(jan)
    model.reply("the-answer")
    run = await Run.start(jan)

    result = await run.succeeded()

    assert len(run.records("notice")) > len(plain.records("notice")), "more top-level notices than without the hook"
    assert result["result"] == "the-answer"
