"""The basics of the stream-json transport, and of the schema that describes it."""

from __future__ import annotations

from jan_conformance.harness.lab import Lab
from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.judge.basics.registry import basic
from jan_conformance.monitor.base import brief
from jan_conformance.protocol.stream import Run, user, user_parts
from jan_conformance.protocol.values import Json, image, reader, text_part, tool
from jan_conformance.provider import call
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.framing import MIB

_MIME_TYPES = ["image/gif", "image/jpeg", "image/png", "image/webp"]
_CAPS = {
    "max_image_bytes": 5 * MIB,
    "max_message_image_bytes": 10 * MIB,
    "max_images": 8,
    "max_line_bytes": 16 * MIB,
    "max_echo_bytes": 4096,
}
_LOOK, _MOVE = reader("look"), tool("move", capability="actuator")


async def _calling_run(lab: Lab, declaration: Json) -> Run:
    lab.model.reply(call(declaration["name"]))
    return await Run.start(lab, tools=[declaration])


@basic("schema", "SCHEMA-001")
async def the_schema_is_printed(lab: Lab) -> None:
    if not isinstance(lab.schemas.stream_json, dict):
        output = await lab.command("cli", "agent", "schema")
        raise Mismatch("a JSON object and exit status 0", f"{brief(output.json())} and status {output.status}")


@basic("schema layout", "SCHEMA-002")
async def the_schema_lists_records(lab: Lab) -> None:
    schemas = lab.schemas
    unions = {"output": schemas.output, "input": schemas.input, "$defs/StreamEvent": schemas.stream_events}
    if missing := [name for name, union in unions.items() if not union.tags]:
        raise Mismatch(f"record types under {', '.join(unions)}", f"none under {', '.join(missing)}", basics=["schema"])


@basic("stable schema", "SCHEMA-003")
async def the_schema_is_the_same_again(lab: Lab) -> None:
    output = await lab.command("cli", "agent", "schema")
    if not lab.schemas.stream_json or output.json() != lab.schemas.stream_json:
        raise Mismatch("the document that `schema` printed earlier, elsewhere", "another one", basics=["schema"])


@basic("run ends", "SJ-RESULT-001")
async def a_run_ends(lab: Lab) -> None:
    await (await Run.start(lab)).ended()


@basic("run succeeds", "SJ-RESULT-002")
async def a_run_succeeds(lab: Lab) -> None:
    run, held = await Run.park(lab)
    held.release()
    await run.succeeded()


@basic("init", "SJ-INIT-001")
async def a_run_introduces_itself(lab: Lab) -> None:
    run, _ = await Run.park(lab)
    await run.init()


@basic("caps", "SJ-INIT-009")
async def the_caps_are_the_documented_ones(lab: Lab) -> None:
    caps = await (await Run.start(lab)).caps()
    listed = dig(caps, "mime_types")
    if not isinstance(listed, list) or sorted(listed, key=str) != _MIME_TYPES:
        raise Mismatch(f"mime_types {brief(_MIME_TYPES)}, in any order", brief(listed))
    for key, value in _CAPS.items():
        if caps.get(key) != value:
            raise Mismatch(f"{key} {value}", brief(caps.get(key)))


@basic("run exits", "SJ-STOP-007")
async def the_process_ends(lab: Lab) -> None:
    await (await Run.start(lab)).exit_status()


@basic("run exits with stdin open", "SJ-STOP-007")
async def the_process_does_not_wait_for_its_client(lab: Lab) -> None:
    await (await Run.start(lab)).exit_status(close_stdin=False)


@basic("input_error", "SJ-INPUT-003")
async def junk_is_reported_and_skipped(lab: Lab) -> None:
    run, _ = await Run.park(lab)
    run.send(b"junk")
    run.send(b"more junk")
    await run.until(lambda: len(run.records("input_error")) > 1, "an input_error for each of two junk lines")


@basic("echo", "SJ-INPUT-010")
async def junk_is_quoted(lab: Lab) -> None:
    run, _ = await Run.park(lab)
    run.send(b"some junk")
    if "some junk" not in str((refusal := await run.record("input_error", ["input_error"])).get("line")):
        # A fence would wait in vain for its own line.
        raise Mismatch('"some junk" in the line of its input_error', brief(refusal), costly=True)


@basic("follow-up", "SJ-INPUT-001")
async def follow_ups_are_accepted(lab: Lab) -> None:
    run, _ = await Run.park(lab)
    await run.deliver(user("and this"), user_parts(text_part("and that"), image().part))


@basic("abort", "SJ-STOP-001")
async def a_run_waiting_for_the_model_is_aborted(lab: Lab) -> None:
    run, _ = await Run.park(lab)
    await run.abort()


@basic("closed stdin", "SJ-STOP-004")
async def a_run_outlives_its_stdin(lab: Lab) -> None:
    run, held = await Run.park(lab, then=["the-answer"])
    run.close_stdin()
    held.release()
    if "the-answer" not in str((result := await run.succeeded()).get("result")):
        raise Mismatch("the model's answer in result", brief(result))


@basic("run offers tools", "SJ-INIT-005", partial=True)
async def a_listed_tool_is_offered(lab: Lab) -> None:
    run = await Run.start(lab, tools=[_LOOK])
    await run.succeeded()
    if "host__look" in ((await run.init()).get("tools") or ()) and "host__look" not in lab.model.last.tool_names:
        raise Mismatch("host__look, which is in `tools`, at the model", brief(lab.model.last.tool_names))


@basic("run host call", "SJ-CALL-001")
async def a_call_reaches_the_host(lab: Lab) -> None:
    await (await _calling_run(lab, _LOOK)).tool_request()


@basic("tool_result", "SJ-CALL-002")
async def an_answer_reaches_the_model(lab: Lab) -> None:
    run = await _calling_run(lab, _LOOK)
    (await run.tool_request()).respond("the-answer")
    await run.succeeded()
    if not lab.model.last.mentions("the-answer"):
        raise Mismatch("the host's answer in the next request to the model", brief(lab.model.last.body.get("messages")))


@basic("abort of a call", "SJ-STOP-001")
async def a_run_waiting_for_the_host_is_aborted(lab: Lab) -> None:
    run = await _calling_run(lab, _LOOK)
    await run.tool_request()
    await run.abort()


@basic("stranded call", "SJ-STOP-005")
async def a_call_does_not_wait_for_a_client_that_left(lab: Lab) -> None:
    run = await _calling_run(lab, _LOOK)
    await run.tool_request()
    run.close_stdin()
    await run.ended()


@basic("run prompt", "SJ-CALL-008")
async def an_actuator_prompts(lab: Lab) -> None:
    await (await _calling_run(lab, _MOVE)).prompt()


@basic("permission", "SJ-PERM-002")
async def a_prompt_is_answered(lab: Lab) -> None:
    run = await _calling_run(lab, _MOVE)
    (await run.prompt()).decide("allow_once")
    await run.tool_request()


@basic("stranded prompt", "SJ-STOP-006")
async def a_prompt_does_not_wait_for_a_client_that_left(lab: Lab) -> None:
    run = await _calling_run(lab, _MOVE)
    await run.prompt()
    run.close_stdin()
    await run.ended()
