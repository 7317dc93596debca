"""The runtime's own schemas against upstream's, and the suite's loader on upstream's."""

import json
import subprocess

import pytest
from reference_driver import COMMAND, latest_schema
from support import upstream_file

from jan_conformance.spec.schemas import BinarySchemas

DOCUMENTS = ("rpc-schema", "schema")


def upstream(name):
    return json.loads(upstream_file(f"protocol/schemas/{name}.json").read_text(encoding="utf-8"))


def structure(node):
    """A schema without its prose, and without the order of its alternatives, types and required fields."""
    if isinstance(node, list):
        return sorted(map(structure, node), key=lambda item: json.dumps(item, sort_keys=True))
    if isinstance(node, dict):
        prose = {key for key in ("title", "description") if isinstance(node.get(key), str)}
        return {key: structure(value) for key, value in node.items() if key not in prose}
    return node


def printed(name, build=""):
    command, environment = [*COMMAND, "cli", "agent", name], {"JAN_REFERENCE_FAULT": build}
    return json.loads(subprocess.run(command, capture_output=True, check=True, env=environment).stdout)


def test_the_stream_schema_is_upstreams_with_agent_messages():
    assert structure(printed("schema")) == structure(latest_schema("schema"))


@pytest.mark.parametrize(
    ("build", "theirs"), [("build-before-agent-messages", "current"), ("build-before-host-tools", "early")]
)
def test_an_older_build_prints_the_structure_of_upstreams_schema(build, theirs):
    assert structure(printed("rpc-schema", build)) == structure(upstream(f"{theirs}/rpc-schema"))


@pytest.mark.parametrize("build", ["", "build-before-agent-messages", "build-before-host-tools"])
def test_both_schemas_of_a_build_have_the_same_events(build):
    schemas = BinarySchemas(*(printed(name, build) for name in DOCUMENTS))
    assert schemas.stream_events.tags == schemas.events.tags
    assert ("agent_message" in schemas.events.tags) == (not build)


def test_the_loader_reads_upstreams_current_schemas():
    schemas = BinarySchemas(*(upstream(f"current/{name}") for name in DOCUMENTS))
    assert (len(schemas.requests), len(schemas.events.tags)) == (15, 30)
    assert schemas.stream_events.tags == schemas.events.tags
    assert schemas.output.tags - schemas.events.tags == {"init", "result", "permission_decision", "input_error"}
    assert schemas.input.tags == {"user", "abort", "permission", "tool_result"}
    # One tag has a different shape in each direction.
    answer = {"type": "tool_result", "request_id": "host-1", "content": []}
    assert schemas.input.problem(answer) is None
    assert schemas.output.problem(answer) is not None


def test_the_loader_reads_upstreams_early_schema():
    schemas = BinarySchemas(upstream("early/rpc-schema"), None)
    assert (len(schemas.requests), len(schemas.events.tags)) == (10, 24)
    assert "tool/respond" not in schemas.requests
    assert "request_provenance" not in schemas.events.tags
    assert schemas.output.tags == set()


@pytest.mark.parametrize(
    ("rpc", "union"), [("early", "events"), ("current", "events"), ("current", "output"), ("current", "stream_events")]
)
def test_the_loader_follows_upstreams_references(rpc, union):
    records = getattr(BinarySchemas(upstream(f"{rpc}/rpc-schema"), upstream("current/schema")), union)

    def wrapped(tokens):
        usage = {"type": "turn_usage", "usage": {"prompt_tokens": tokens}}
        return {"type": "subagent", "run_id": "sub-1", "name": "kid", "event": usage}

    assert records.problem(wrapped(3)) is None
    assert records.problem(wrapped(-3)).startswith("event")
    assert records.problem({"type": "token", "text": "a"}) is None
    assert records.problem({"type": "token", "text": 1}).startswith("text")
