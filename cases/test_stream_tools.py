"""Host tools over stream-json: their names, the deny list, and how many calls are open at once."""

import re

import pytest

from jan_conformance.api import Json, Lab, Model, Run, call, reader, requirement, tool

from .common import MOVE, among, function
from .project import deny


async def advertised(jan: Lab, *declared: str) -> dict[str, str]:
    """The name in `init.tool_specs` for each declared one."""
    init = await (await Run.start(jan, tools=[reader(name, description=name) for name in declared])).init()
    names = {function(spec)["description"]: str(function(spec)["name"]) for spec in init["tool_specs"]}
    assert sorted(names, key=str) == sorted(declared), "the descriptions in tool_specs"
    return names


@requirement("SJ-INIT-012", needs="SJ-CALL-001")
async def test_a_denied_tool_is_neither_announced_nor_offered(jan: Lab, model: Model) -> None:
    await deny(jan, "host__camera", "host__move", "host__plain")
    tools = [reader("camera"), MOVE, reader("look"), tool("plain")]

    run, _ = await Run.park(jan, tools=tools)

    declared = [each["name"] for each in tools]
    announced = [function(spec)["name"] for spec in (await run.init())["tool_specs"]]
    assert among(announced, *declared) == ["look"], "the tools in tool_specs"
    assert among(model.last.tool_names, *declared) == ["look"], "the host tools in the request"


@requirement("SJ-CALL-012", needs="SJ-CALL-001")
async def test_read_calls_are_all_requested_at_once(jan: Lab, model: Model) -> None:
    model.reply(*(call(name, {"n": n}) for n, name in enumerate(("look", "listen", "look"))))
    run = await Run.start(jan, tools=[reader("look"), reader("listen")])

    await run.until(lambda: run.requests[2:], "three tool_request records, none of them answered")

    assert sorted(request.args["n"] for request in run.requests) == [0, 1, 2]


@requirement("SJ-CALL-013", needs="SJ-CALL-002")
@pytest.mark.parametrize("name", ["move", "plain"], ids=["actuator", "no-capability"])
async def test_other_calls_are_requested_one_at_a_time(jan: Lab, model: Model, name: str) -> None:
    model.reply(*(call(name, {"n": n}) for n in range(3)))
    run = await Run.start(jan, "--host-gate", tools=[MOVE, tool("plain")])

    for answered in range(3):
        request = await run.tool_request()
        await run.deliver()

        assert len(run.requests) == answered + 1, f"the calls requested after {answered} answers"
        request.respond()
    await run.succeeded()


@requirement("SJ-CALL-015", needs="SJ-CALL-001")
async def test_an_unsupported_keyword_refuses_no_call(jan: Lab, model: Model) -> None:
    properties = {"step": {"type": "integer", "multipleOf": 5}, "ids": {"type": "array", "uniqueItems": True}}
    arguments: list[Json] = [{"step": 10, "ids": [1, 2]}, {"step": 7}, {"ids": [1, 1]}]
    for each in arguments:
        model.reply(call("look", each))
    run = await Run.start(jan, tools=[reader("look", parameters={"type": "object", "properties": properties})])

    await run.serve()

    assert [request.args for request in run.requests] == arguments, "the calls that reach the host"


@requirement("SJ-CALL-016", needs="SJ-CALL-001")
async def test_a_mapped_name_is_distinct_and_the_same_in_every_run(jan: Lab) -> None:
    unsafe = ["a.b", "a/b", "a b", "n" * 70, "n" * 71]

    first, second = await advertised(jan, *unsafe), await advertised(jan, *reversed(unsafe))

    assert [name for name in first.values() if not re.search(r"_[0-9a-fA-F]{8}\Z", name)] == [], "without a suffix"
    assert len(set(first.values())) == len(unsafe), "the number of distinct names"
    assert second == first


@requirement("SJ-CALL-017", needs="SJ-CALL-001")
async def test_a_known_name_is_mapped_as_published(jan: Lab) -> None:
    assert await advertised(jan, "yam.move_ee_ik") == {"yam.move_ee_ik": "host__yam_move_ee_ik_c68bc455"}
