"""Declaring host tools on `session/start`."""

import hashlib
import re
from typing import Any

import pytest

from jan_conformance.api import (
    ACCEPTED,
    CHAT,
    INVALID_TOOLS,
    Json,
    Lab,
    Mismatch,
    Model,
    NotSeen,
    Rpc,
    reader,
    requirement,
    tool,
)

from .common import FLAWS, MOVE, among, canonical, function, spec_names
from .project import deny

GOOD = [reader("look"), MOVE, tool("plain")]
SCHEMA = {
    "type": "object",
    "title": "Größe 大",
    "properties": {
        "joints": {"type": "array", "items": {"type": "number", "minimum": -1.5}, "maxItems": 6},
        "mode": {"enum": ["fast", "", None, 0], "default": None, "description": "  kept as it is\n"},
        "target": {"anyOf": [{"$ref": "#/$defs/point"}, {"type": "null"}]},
    },
    "required": ["mode", "joints"],
    "additionalProperties": False,
    "$defs": {"point": {"type": "object", "properties": {}, "required": []}},
    "x-vendor": {"big": 2**53 - 1, "empty": {}},
}
WITH_SCHEMAS = [reader("look", parameters=SCHEMA), tool("plain"), tool("move", parameters={"type": "object"})]


def placements(bad: list[Json]) -> list[list[Json]]:
    """A flawed declaration alone, first, in the middle and last."""
    return [bad, [*bad, *GOOD], [*GOOD[:2], *bad, *GOOD[2:]], [*GOOD, *bad]]


async def assert_refused(rpc: Rpc, *flawed: list[Json]) -> None:
    await rpc.start_session(tools=GOOD)
    for bad in flawed:
        for tools in placements(bad):
            assert await rpc.request_session(tools=tools) == INVALID_TOOLS, f"for {tools}"
    await rpc.start_session(tools=GOOD)


@requirement("RPC-TOOLS-001", needs="RPC-TURN-007")
async def test_a_simple_name_gets_the_host_prefix(rpc: Rpc, model: Model) -> None:
    names = ["look", "a", "Move_Arm-2", "9lives", "reader", "host", "n" * 58]

    session = await rpc.start_session(tools=[tool(name) for name in names])
    await session.run_turn()

    assert set(session.started["tools"]) >= {f"host__{name}" for name in names}, "in tools"
    assert set(model.last.tool_names) >= {f"host__{name}" for name in names}, "offered to the model"


@requirement("RPC-TOOLS-002", needs="RPC-TURN-007")
async def test_tools_lists_what_the_model_is_offered(rpc: Rpc, model: Model) -> None:
    variants: list[Json] = [{}, {"builtins": False}, {"subagents": False}, {"builtins": False, "subagents": True}]

    for options in variants:
        for tools in (GOOD, []):
            session = await rpc.start_session(tools=tools, **options)
            await session.run_turn()

            assert sorted(session.started["tools"]) == sorted(model.last.tool_names), f"with {options}"


@requirement("RPC-TOOLS-002", needs="RPC-TURN-007")
async def test_tools_stays_true_after_a_change_and_under_a_deny_list(rpc: Rpc, model: Model, jan: Lab) -> None:
    await deny(jan, "*move", "write")
    session = await rpc.start_session(tools=GOOD)
    await session.run_turn()
    assert sorted(session.started["tools"]) == sorted(model.last.tool_names)

    result = await session.call("session/tools/set", tools=[reader("peek"), MOVE])

    await session.run_turn()
    assert sorted(result["tools"]) == sorted(model.last.tool_names), "after session/tools/set"


@requirement("RPC-TOOLS-003")
async def test_without_builtins_only_host_tools_are_listed(rpc: Rpc) -> None:
    for tools in (GOOD, []):
        listed = (await rpc.start_session(tools=tools, builtins=False)).started["tools"]

        assert [name for name in listed if not among([name], "look", "move", "plain")] == []
        assert len(listed) == len(tools), "the number of tools"


@requirement("RPC-TOOLS-003", needs="RPC-TURN-007")
async def test_builtins_stay_off_when_the_tools_are_set_or_the_session_is_reset(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(builtins=False)

    results = [await session.call("session/tools/set", tools=GOOD), await session.call("session/reset")]
    results.append(await session.call("session/tools/get"))
    await session.run_turn()

    for listed in (*(result["tools"] for result in results), model.last.tool_names):
        assert [name for name in listed if not among([name], "look", "move", "plain")] == []


@requirement("RPC-TOOLS-004", needs=["RPC-TURN-007", "host-tools"])
async def test_builtin_tools_are_offered_by_default(rpc: Rpc, model: Model) -> None:
    variants: list[Json] = [{}, {"tools": GOOD}, {"builtins": True}, {"permissions": "host"}, {"systemPrompt": "Hi."}]

    for options in variants:
        session = await rpc.start_session(**options)
        await session.run_turn()

        assert "read" in session.started["tools"], f"in tools, with {options}"
        assert "read" in model.last.tool_names, f"offered to the model, with {options}"


@requirement("RPC-TOOLS-005")
@pytest.mark.parametrize("builtins", [True, False], ids=["builtins", "host-only"])
async def test_tool_specs_echo_the_declared_schemas(rpc: Rpc, builtins: bool) -> None:
    specs = (await rpc.start_session(tools=WITH_SCHEMAS, builtins=builtins)).started["toolSpecs"]

    assert len(specs) == len(WITH_SCHEMAS), "the number of toolSpecs"
    for declared in WITH_SCHEMAS:
        found = [function(spec) for spec in specs if among([function(spec).get("name")], declared["name"])]
        assert len(found) == 1, f"the number of entries for {declared['name']}"
        if "parameters" in declared:
            assert canonical(found[0].get("parameters")) == canonical(declared["parameters"])


@requirement("RPC-TOOLS-006")
async def test_a_spec_holds_a_function(rpc: Rpc) -> None:
    started = (await rpc.start_session(tools=WITH_SCHEMAS, builtins=False)).started

    functions = [spec["function"] for spec in started["toolSpecs"]]

    assert sorted(one["name"] for one in functions) == sorted(started["tools"])
    assert [one for one in functions if not isinstance(one["parameters"], dict)] == [], "without function.parameters"


@requirement("RPC-TOOLS-007")
async def test_a_denied_tool_is_not_listed(rpc: Rpc, jan: Lab) -> None:
    names = ["secret", "look", "arm_left", "arm_right", "secret_too"]
    before = (await rpc.start_session(tools=[reader("secret")], builtins=False)).started["tools"]
    await deny(jan, *before, "*arm_*")
    tools = [reader(name) for name in names[:-2]] + [tool(name) for name in names[-2:]]

    session = await rpc.start_session(tools=tools)

    results = {"session/start": session.started, "session/tools/get": await session.call("session/tools/get")}
    results["session/tools/set"] = await session.call("session/tools/set", tools=tools)
    results["session/reset"] = await session.call("session/reset")
    results["a fork"] = await (await session.fork()).call("session/tools/get")
    await session.call("session/model/set", model=CHAT.model)
    results["a change of model"] = await session.call("session/tools/get")
    assert among(session.started["tools"], *names) == ["look", "secret_too"]
    for source, result in results.items():
        assert among([*result["tools"], *spec_names(result)], "secret", "arm_left", "arm_right") == [], source


@requirement("RPC-TOOLS-009")
async def test_a_reserved_name_is_refused(rpc: Rpc) -> None:
    await assert_refused(rpc, [tool("read")], [reader("read")], [tool("write")])

    assert await rpc.request_session(tools=[tool("read")], builtins=False) == INVALID_TOOLS, "without built-ins"


@requirement("RPC-TOOLS-010")
async def test_a_duplicate_name_is_refused(rpc: Rpc) -> None:
    same, different = [tool("twin")] * 2, [reader("twin", description="One."), tool("twin", description="Other.")]

    await assert_refused(rpc, same, different, [tool("twin"), tool("between"), tool("twin")])


@requirement("RPC-TOOLS-011")
async def test_an_unknown_key_in_a_declaration_is_refused(rpc: Rpc) -> None:
    extras: list[Json] = [{"colour": "red"}, {"colour": None}, {"inputSchema": {}}, {"type": "function"}, {"_x": 1}]

    await assert_refused(rpc, *([tool("faulty", **extra)] for extra in extras))


@requirement("RPC-TOOLS-012")
async def test_parameters_must_be_an_object(rpc: Rpc) -> None:
    values = ["object", "", "{}", 7, 0, 1.5, True, False, [], [{"type": "object"}]]

    await assert_refused(rpc, *([tool("faulty", parameters=value)] for value in values))


@requirement("RPC-TOOLS-013", needs="RPC-SESSION-030")
async def test_one_bad_declaration_leaves_no_session(rpc: Rpc) -> None:
    many = [tool(f"fine{n}") for n in range(40)]
    refused_alone = [bad for bad in FLAWS.values() if await rpc.request_session(tools=bad) != ACCEPTED]
    if not refused_alone:
        raise NotSeen("no declaration was refused")
    await rpc.start_session(tools=many)
    before = set(await rpc.sessions())

    for bad in refused_alone:
        for tools in (*placements(bad), [*many, *bad]):
            assert await rpc.request_session(tools=tools) != ACCEPTED, f"for {bad} among {len(tools)}"

    assert set(await rpc.sessions()) == before


@requirement("RPC-TOOLS-014")
@pytest.mark.parametrize("flaw", FLAWS)
async def test_the_refusal_names_the_problem(rpc: Rpc, flaw: str) -> None:
    clues = {
        "reserved": [r"\bread\b", "reserved"],
        "duplicate": ["echoed", "duplicate", "twice", r"tools\[4\]"],
        "unknown-key": ["faulty", "colour", "unknown"],
        "parameters": ["faulty", "parameters"],
    }[flaw] + [r"tools\[3\]"]
    await rpc.start_session(tools=GOOD)

    reply = await rpc.request_session(tools=[*GOOD, *FLAWS[flaw]])

    if reply.accepted:
        raise NotSeen("the declaration was not refused")
    if not re.search("|".join(clues), reply.message, re.IGNORECASE):
        raise Mismatch("a message that names the tool, its position, the key or the mistake", repr(reply))


@requirement("RPC-TOOLS-015", needs="RPC-SESSION-001")
async def test_only_the_name_is_required(rpc: Rpc) -> None:
    optional: list[Json] = [{}, {"description": "Look."}, {"parameters": {"type": "object"}}, {"parameters": {}}]
    capabilities: list[Json] = [{}, {"capability": "read"}, {"capability": "actuator"}]

    for declaration in (tool("look", **fields, **capability) for fields in optional for capability in capabilities):
        reply = await rpc.request_session(tools=[declaration])

        assert reply == ACCEPTED, f"for {declaration}"
        assert among(reply.result["tools"], "look") == ["look"], f"for {declaration}"


@requirement("RPC-TOOLS-016", needs="host-tools")
async def test_host_names_collide_with_nothing(rpc: Rpc) -> None:
    own = (await rpc.start_session()).started["tools"]
    mapped = "a_b_" + hashlib.sha256(b"a.b").hexdigest()[:8]
    sets = [["look"], ["plugin__p__x"], ["look", "host__look"], ["a.b", "a_b", "a b"], ["a.b", mapped]]
    sets += [["n" * 70 + "1", "n" * 70 + "2"], *([name] for name in own)]

    for names in sets:
        reply = await rpc.request_session(tools=[tool(name) for name in names])

        # A refusal is no collision either.
        if reply.accepted:
            assert len(set(reply.result["tools"])) == len(reply.result["tools"]), f"distinct names, with {names}"
            assert len(reply.result["tools"]) == len(own) + len(names), f"no tool to be displaced, with {names}"
            assert "plugin__p__x" not in reply.result["tools"]


@requirement("RPC-TOOLS-017")
async def test_an_unknown_capability_is_refused_and_located(rpc: Rpc) -> None:
    for capability in ("write", "Read", "", "opaque"):
        bad = tool("faulty", capability=capability)
        for tools in placements([bad]):
            reply = await rpc.request_session(tools=tools)

            assert reply == INVALID_TOOLS, f"for capability {capability!r}"
            assert f"tools[{tools.index(bad)}]" in reply.message

    await rpc.start_session(tools=GOOD)


@requirement("RPC-TOOLS-018")
async def test_empty_names_control_characters_and_too_many_tools_are_refused(rpc: Rpc) -> None:
    many = [tool(f"fine{n}") for n in range(129)]

    await assert_refused(rpc, *([tool(name)] for name in ("", "  ", "a\nb", "a\tb", "a\0b", "a\x7fb", "a\x9fb")))

    assert await rpc.request_session(tools=many) == INVALID_TOOLS, "for 129 tools"
    assert len((await rpc.start_session(tools=many[:128])).started["toolSpecs"]) == 128


@requirement("RPC-TOOLS-018")
async def test_a_misshapen_declaration_is_refused(rpc: Rpc) -> None:
    entries: list[Any] = ["faulty", 7, None, {}, {"name": 7}, {"name": None}, tool("faulty", description=7)]

    await assert_refused(rpc, *([entry] for entry in entries))


@requirement("RPC-TOOLS-019", "RPC-TOOLS-020")
async def test_a_name_and_a_description_are_trimmed(rpc: Rpc, jan: Lab) -> None:
    session = await rpc.start_session(tools=[tool(" look\t", description="  Look around.\n")], builtins=False)
    spec = function(session.started["toolSpecs"][0])

    with jan.checking("RPC-TOOLS-020"):
        assert spec.get("description") == "Look around."
    assert among([spec.get("name")], "look") == ["look"], "the advertised name, without its prefix"


@requirement("RPC-TOOLS-019")
async def test_an_unsafe_name_is_mapped(rpc: Rpc) -> None:
    stems = {"arm.move_to": "arm_move_to", "a__b": "a_b", "!!!": "tool", "(open  door)": "open_door", "größe": "gr_e"}
    stems |= {"n" * 59: "n" * 49, "n" * 48 + ".rest": "n" * 48, "up-and.down": "up-and_down"}

    session = await rpc.start_session(tools=[tool(name) for name in stems], builtins=False)

    digests = {name: hashlib.sha256(name.encode()).hexdigest()[:8] for name in stems}
    assert session.started["tools"] == [f"host__{stem}_{digests[name]}" for name, stem in stems.items()]


@requirement("RPC-TOOLS-020")
async def test_omitted_fields_get_defaults(rpc: Rpc) -> None:
    tools = [tool("plain"), tool("described", description="Yes."), tool("typed", parameters={"type": "object"})]
    default = {"type": "object", "properties": {}}

    specs = [function(spec) for spec in (await rpc.start_session(tools=tools)).started["toolSpecs"]]

    assert [spec.get("description") for spec in specs] == ["", "Yes.", ""]
    assert [spec.get("parameters") for spec in specs[:2]] == [default, default]
