"""The user's own tools. These cases are collected only with `--tools`, once for each tool in that file."""

import inspect
from typing import Any

import pytest

from jan_conformance.api import Call, Json, Lab, Rpc, Run, Turn, call, requirement
from jan_conformance.generate.own_tools.tool import OwnTool, assert_intact

from .transports import complete, each_transport

DECLARED, OFFERED, CALLED, GATED, ANSWERED, WITHDRAWN = (f"OWN-TOOLS-00{number}" for number in range(1, 7))

PROMPTS = {
    ("rpc", "default"): ("actuator", None),
    ("rpc", "host-gate"): (),
    ("stream-json", "default"): ("actuator",),
    ("stream-json", "safe"): ("actuator", None),
    ("stream-json", "host-gate"): (),
    ("stream-json", "safe+host-gate"): (),
}
"""By transport and approval mode, the capabilities whose calls wait for permission."""


async def declare(jan: Lab, transport: str, tools: list[Json], mode: str = "default") -> tuple[Turn | Run, list[Json]]:
    """A turn or a run that asks the model at once, and the specs of its host tools."""
    if transport == "stream-json":
        run = await Run.start(jan, *(f"--{flag}" for flag in mode.split("+") if flag != "default"), tools=tools)
        return run, (await run.init())["tool_specs"]
    options = {"permissions": "host"} if mode == "host-gate" else {}
    session = await (await Rpc.connect(jan)).start_session(tools=tools, **options)
    return await session.start_turn(), session.started["toolSpecs"]


async def offered_name(jan: Lab, transport: str, tool: OwnTool) -> str:
    """The docs do not say how a name is mapped, so the binary shows it, for the tool alone."""
    if tool.promised_name:
        return tool.promised_name
    started, _ = await declare(jan, transport, [tool.declaration])
    await complete(started)
    names = [name for name in jan.model.last.tool_names if name.startswith("host__")]
    assert len(names) == 1, "host tools offered to the model, when it is declared alone"
    return names[0]


async def calling(
    jan: Lab, transport: str, tool: OwnTool, arguments: list[Json], mode: str = "default"
) -> tuple[Turn | Run, list[Call]]:
    """A turn or a run with all of the user's tools, in which the model calls this one once with each."""
    with tool.relying_on(DECLARED):
        name = await offered_name(jan, transport, tool)
        calls = [call(name, each, exact=True) for each in arguments]
        for each in calls:
            jan.model.reply(each)
        started, _ = await declare(jan, transport, tool.declared_with, mode)
    return started, calls


async def sent(answer: Any) -> None:
    """Only RPC acknowledges an answer."""
    if inspect.isawaitable(answer):
        await answer


@requirement(DECLARED)
@each_transport
async def test_it_is_declared(jan: Lab, transport: str, own_tool: OwnTool) -> None:
    with own_tool.checking(jan, DECLARED):
        name = await offered_name(jan, transport, own_tool)
        started, specs = await declare(jan, transport, own_tool.declared_with)
        await complete(started)
        # Where a spec keeps its name, and which of them, is left open.
        functions = [spec.get("function", spec) for spec in specs]
        echoed = [each for each in functions if each["name"] == name] or [
            each for each in functions if each["name"] in (own_tool.name, name.removeprefix("host__"))
        ]
        assert len(echoed) == 1, f"specs named {name}"
        if own_tool.schema is not None:
            assert_intact("`parameters` in its spec", echoed[0].get("parameters"), own_tool.schema, specs)


@requirement(OFFERED)
@each_transport
async def test_it_is_offered(jan: Lab, transport: str, own_tool: OwnTool) -> None:
    with own_tool.relying_on(DECLARED):
        name = await offered_name(jan, transport, own_tool)
        started, _ = await declare(jan, transport, own_tool.declared_with)

    with own_tool.checking(jan, OFFERED):
        await complete(started)
        offered = [each for each in jan.model.last.tools if each["name"] == name]
        assert len(offered) == 1, f"tools named {name} at the model"
        description = own_tool.declaration.get("description", "").strip()
        assert description in (offered[0]["description"] or ""), "its description at the model"
        if own_tool.schema is not None:
            assert_intact("`parameters` at the model", offered[0]["parameters"], own_tool.schema, jan.model.last)


@requirement(CALLED, ANSWERED)
@each_transport
async def test_it_is_called_and_answered(jan: Lab, transport: str, own_tool: OwnTool) -> None:
    arguments = own_tool.arguments()
    started, calls = await calling(jan, transport, own_tool, arguments)
    for made, args in zip(calls, arguments, strict=True):
        with own_tool.checking(jan, CALLED):
            request = await started.tool_request()
            assert request.tool_name in (own_tool.name, own_tool.declaration["name"]), "`tool_name`"
            assert_intact("`args`", request.args, args, request)

        with own_tool.checking(jan, ANSWERED):
            asked, answer = len(jan.model.requests), f" The answer to {made.id}\n"
            await sent(request.respond(answer))
            await started.until(lambda: jan.model.requests[asked:], "the next request to the model")  # noqa: B023
            assert answer in (jan.model.requests[asked].tool_result(made) or ""), "the result at the model"


@requirement(GATED)
@pytest.mark.parametrize(("transport", "mode"), PROMPTS)
async def test_it_is_gated(jan: Lab, transport: str, mode: str, own_tool: OwnTool) -> None:
    arguments, capability = own_tool.arguments(), own_tool.declaration.get("capability")
    decisions = ["allow_once", "deny"] if capability in PROMPTS[transport, mode] else []
    calls = [arguments[0], arguments[-1]] if decisions else arguments[:1]
    started, _ = await calling(jan, transport, own_tool, calls, mode)

    with own_tool.checking(jan, GATED):
        for decision in decisions:
            await sent((await started.prompt()).decide(decision))
            if decision != "deny":
                await sent((await started.tool_request()).respond())
        await complete(started)
        assert started.prompts[len(decisions) :] == [], f"unexpected prompts, with {capability or 'no capability'}"
        assert started.requests[1:] == [], "calls that reach the host after the allowed one"
        assert len(started.requests) == 1, "calls that reach the host"


@requirement(WITHDRAWN)
@each_transport
async def test_it_is_withdrawn(jan: Lab, transport: str, own_tool: OwnTool) -> None:
    started, _ = await calling(jan, transport, own_tool, own_tool.arguments()[:1])
    with own_tool.relying_on(CALLED):
        request = await started.tool_request()

    with own_tool.checking(jan, WITHDRAWN):
        await (started.abort() if isinstance(started, Run) else started.interrupt())
        assert list(started.cancellations) == [request.id], "the withdrawn calls"
