"""The `init` record that opens a stream-json run."""

from jan_conformance.api import (
    SECOND,
    Json,
    Lab,
    Model,
    Request,
    Rpc,
    Run,
    http_error,
    reader,
    requirement,
    tool,
)

from .common import MOVE, function
from .project import deny

JOINTS = {
    "type": "object",
    "title": "Joints",
    "properties": {
        "angles": {"type": "array", "items": {"type": "number", "minimum": -3.25}, "minItems": 6, "maxItems": 6},
        "mode": {"enum": ["fast", "slow", None], "default": None, "description": "Wie schnell – 速さ"},
        "grip": {"anyOf": [{"$ref": "#/$defs/force"}, {"const": False}]},
    },
    "required": ["angles"],
    "additionalProperties": False,
    "$defs": {"force": {"type": "integer", "exclusiveMaximum": 4294967296}},
    "x-unit": "rad",
}
NOTHING = {"type": "object", "properties": {}, "required": []}
TEXT = {"type": "object", "properties": {"text": {"type": "string", "pattern": "^\\w+$"}}}


def offered(request: Request) -> list[str]:
    return [name for name in request.tool_names if name.startswith("host__")]


def described(init: Json) -> list[str]:
    return [function(spec)["name"] for spec in init.get("tool_specs", [])]


@requirement("SJ-INIT-001")
async def test_a_run_whose_provider_fails_still_opens_with_init(jan: Lab, model: Model) -> None:
    model.reply(http_error("refused"))
    run = await Run.start(jan, duplex=False)

    await run.ended()

    assert run.order()[0] == "init"


@requirement("SJ-INIT-003")
async def test_init_names_the_version_the_session_and_the_model(jan: Lab) -> None:
    await jan.configure(SECOND)
    # Each of the two models is the default one by some rule, so neither run alone would show which is named.
    first, second = await Run.start(jan, duplex=False), await Run.start(jan, model=SECOND.model)

    for init, name in ((await first.init(), "stub-model"), (await second.init(), SECOND.model)):
        assert init["protocol_version"] == 1
        assert init["model"] == name
        assert isinstance(init["session_id"], str)
        assert init["session_id"] != ""


@requirement("SJ-INIT-004")
async def test_cwd_is_the_project_and_not_the_working_directory(jan: Lab) -> None:
    project = jan.project.with_name("the other project")
    project.mkdir()

    init = await (await Run.start(jan, project=project)).init()

    assert (jan.project / init["cwd"]).resolve() == project.resolve()


@requirement("SJ-INIT-005")
async def test_tools_are_those_of_the_first_request_in_order(jan: Lab, model: Model) -> None:
    run, _ = await Run.park(jan, tools=[tool("zebra"), reader("arm.joint"), MOVE, reader("apple")])

    assert (await run.init())["tools"] == model.requests[0].tool_names


@requirement("SJ-INIT-005", "SJ-INIT-006")
async def test_a_run_without_host_tools_has_no_tool_specs(jan: Lab, model: Model) -> None:
    run, _ = await Run.park(jan, duplex=False)
    init = await run.init()

    with jan.checking("SJ-INIT-006"):
        assert "tool_specs" not in init
    assert init["tools"] == model.requests[0].tool_names


@requirement("SJ-INIT-006")
async def test_tool_specs_keep_every_schema_as_declared(jan: Lab, model: Model) -> None:
    tools = [
        reader("zebra", parameters=TEXT),
        tool("arm.move", capability="actuator", parameters=JOINTS),
        tool("apple", description="Takes nothing.", parameters=NOTHING),
    ]
    run, _ = await Run.park(jan, tools=tools)
    init = await run.init()

    assert sorted(described(init)) == sorted(offered(model.last))
    names = [function(spec)["name"] for spec in init["tool_specs"]]
    # The name that is not simple may be mapped to anything.
    stems = [next((stem for stem in ("zebra", "apple") if stem in name), "arm") for name in names]
    schemas = [function(spec)["parameters"] for spec in init["tool_specs"]]
    assert dict(zip(stems, schemas, strict=True)) == {"zebra": TEXT, "arm": JOINTS, "apple": NOTHING}


@requirement("SJ-INIT-006", "SJ-INIT-005")
async def test_a_withheld_tool_is_not_announced(jan: Lab, model: Model) -> None:
    await deny(jan, "host__secret")

    for tools in ([reader("look"), reader("secret"), MOVE], [reader("secret")]):
        run, _ = await Run.park(jan, tools=tools)
        init = await run.init()

        assert sorted(described(init)) == sorted(offered(model.last))
        assert offered(model.last) or "tool_specs" not in init, "no tool_specs when no host tool is offered"
        with jan.checking("SJ-INIT-005"):
            assert init["tools"] == model.last.tool_names


@requirement("SJ-INIT-007")
async def test_a_run_that_reads_stdin_lists_the_four_kinds(jan: Lab) -> None:
    for run in (await Run.start(jan), await Run.start(jan, "--safe", "--host-gate", tools=[MOVE])):
        assert set((await run.init())["input_kinds"]) >= {"user", "abort", "permission", "tool_result"}


@requirement("SJ-INIT-008")
async def test_a_run_that_reads_no_stdin_offers_no_input(jan: Lab) -> None:
    init = await (await Run.start(jan, duplex=False)).init()

    assert init["input_kinds"] == []
    assert init.get("input_content_parts") is None


@requirement("SJ-INIT-010", needs="SJ-INIT-009")
async def test_both_transports_name_the_same_caps(jan: Lab, rpc: Rpc) -> None:
    caps = await (await Run.start(jan)).caps()

    assert rpc.hello.get("input_content_parts") == caps


@requirement("SJ-INIT-011")
async def test_init_and_result_name_one_model(jan: Lab, model: Model) -> None:
    await jan.configure(SECOND)
    model.reply("ok")
    model.reply(http_error("refused"))

    for name in (f"{SECOND.id}/{SECOND.model}", SECOND.model):
        run = await Run.start(jan, model=name, duplex=False)

        assert (await run.ended())["model"] == (await run.init())["model"]


@requirement("PROV-REC-011", needs="SJ-INIT-001")
async def test_provenance_has_the_whole_session_id(jan: Lab) -> None:
    run = await Run.start(jan)

    record = await run.record("request_provenance", ["provenance"])

    assert record.get("session_id") == (await run.init())["session_id"]
