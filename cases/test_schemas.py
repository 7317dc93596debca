"""The two schema documents that a binary prints, and their agreement with each other and with what it does."""

from typing import Any

import pytest

from jan_conformance.api import METHOD_NOT_FOUND, Json, Lab, Output, Rpc, Run, Schema, holds, reader, requirement
from jan_conformance.spec.events import EVENTS

RPC_SECTIONS = {"protocol_version", "envelope", "requests", "notifications", "events"}
STREAM_ONLY = {"init", "result", "permission_decision", "input_error"}
FIRST_EVENTS = {tag for tag, event in EVENTS.items() if event.first_release}
BOTH_SCHEMAS = ["SCHEMA-001", "SCHEMA-002", "RPC-SCHEMA-001"]
each_command = pytest.mark.parametrize("command", ["schema", "rpc-schema"])


def event_tags(jan: Lab) -> set[str]:
    """The docs speak of notification names in `events`, where Jan lists bare tags. Either will do."""
    tags = {tag.removeprefix("item/") for tag in jan.schemas.events.tags}
    assert tags, "event types in rpc-schema"
    return tags


async def saved_by(jan: Lab, command: str) -> Any:
    """The document that `--out` leaves in place of a longer file."""
    file = jan.project / "out.json"
    file.write_text("stale " * 100_000)
    output = await jan.command("cli", "agent", command, "--out", str(file))
    assert output.status == 0, "the exit status"
    return Output(0, file.read_bytes(), output.stderr).json()


@requirement("SCHEMA-001")
@each_command
async def test_a_schema_needs_no_provider_and_no_project(jan: Lab, command: str) -> None:
    output = await jan.command("cli", "agent", command)

    assert output.status == 0, "the exit status"
    assert isinstance(output.json(), dict), "a JSON object on stdout"


@requirement("SCHEMA-002", needs="SCHEMA-001")
async def test_the_schema_has_the_version_that_init_reports(jan: Lab) -> None:
    init = await (await Run.start(jan)).init()

    assert jan.schemas.stream_json["x-protocol-version"] == init["protocol_version"]


@requirement("SCHEMA-003", needs="SCHEMA-001")
async def test_the_schema_is_the_same_bytes_anywhere(jan: Lab) -> None:
    await jan.configure()
    (jan.project / "JAN.md").write_text("A project with a provider and instructions.")

    here = await jan.command("cli", "agent", "schema")
    async with jan.elsewhere() as other:
        there = await other.command("cli", "agent", "schema")

    assert here.json() == there.json()
    assert here.stdout == there.stdout


@requirement("SCHEMA-004", needs=["SCHEMA-001", "SCHEMA-003", "RPC-SCHEMA-001"])
@each_command
async def test_out_saves_the_document_that_would_be_printed(jan: Lab, command: str) -> None:
    printed = jan.schemas.stream_json if command == "schema" else jan.schemas.rpc

    assert await saved_by(jan, command) == printed


@requirement("SCHEMA-006", needs=["SCHEMA-001", "SCHEMA-002"])
async def test_the_schema_describes_the_input_that_init_offers(jan: Lab) -> None:
    init = await (await Run.start(jan)).init()

    assert jan.schemas.input.tags == set(init["input_kinds"])


@requirement("SCHEMA-009", needs=BOTH_SCHEMAS)
async def test_both_schemas_list_the_same_events(jan: Lab) -> None:
    assert event_tags(jan) ^ jan.schemas.stream_events.tags == set(), "event types in only one of the schemas"


@requirement("SCHEMA-012", needs=BOTH_SCHEMAS)
async def test_four_records_belong_to_stream_json_alone(jan: Lab) -> None:
    assert STREAM_ONLY - jan.schemas.output.tags == set(), "records missing from `output` in schema"
    assert STREAM_ONLY & event_tags(jan) == set(), "records of stream-json among `events` in rpc-schema"


@requirement("SCHEMA-013", needs=["SCHEMA-001", "SCHEMA-002"])
async def test_no_event_type_has_been_removed(jan: Lab) -> None:
    assert FIRST_EVENTS - jan.schemas.stream_events.tags == set(), "event types missing from $defs/StreamEvent"


@requirement("RPC-SCHEMA-001", "SCHEMA-004")
async def test_the_rpc_schema_has_its_five_sections(jan: Lab) -> None:
    assert set(jan.schemas.rpc) >= RPC_SECTIONS

    with jan.checking("SCHEMA-004"):
        saved = await saved_by(jan, "rpc-schema")
    assert set(saved) >= RPC_SECTIONS


@requirement("RPC-SCHEMA-002", needs="RPC-SCHEMA-001")
async def test_the_params_of_host_tools_are_described(jan: Lab) -> None:
    examples: dict[str, Json] = {
        "session/start": {"cwd": "/project", "tools": [reader("look", description="Look.", parameters={})]},
        "tool/respond": {"requestId": "host-1", "content": "done", "isError": False, "details": {"shown": True}},
    }

    assert set(jan.schemas.requests) >= set(examples)
    for method, params in examples.items():
        schema = Schema(jan.schemas.requests[method])
        assert schema.problem(params) is None, f"what the schema of {method} finds wrong with valid params"
        undescribed = [key for key in params if not holds(jan.schemas.requests[method], f'"{key}"')]
        assert undescribed == [], f"params of {method} that its schema does not name"


@requirement("RPC-SCHEMA-004", needs="RPC-SCHEMA-001")
async def test_every_listed_method_is_implemented(jan: Lab, rpc: Rpc) -> None:
    # Any `initialize` undoes the handshake, so it goes last.
    methods = sorted(jan.schemas.requests, key=lambda method: method == "initialize")
    assert methods, "methods under `requests` in rpc-schema"

    unknown = [method for method in methods if await rpc.request(method, {}) == METHOD_NOT_FOUND]

    assert unknown == [], "methods that get -32601"
