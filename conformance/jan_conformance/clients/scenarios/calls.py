"""Host calls and permission prompts."""

from __future__ import annotations

from jan_conformance.clients.observation import Avoided, Unmet
from jan_conformance.clients.scenario import ScenarioSetup, probe, scenario
from jan_conformance.clients.scenarios.opening import busy_once, refused_session
from jan_conformance.protocol.delegation import Child, dispatch
from jan_conformance.provider import Call, call

_PNG = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgYGAAAAAEAAH2FzhVAAAAAElFTkSuQmCC"
)
_NO_IMAGES = "the client sends no images"
_REFUSALS = (refused_session, busy_once)


def _write() -> Call:
    return call("write", {"path": "never-written.txt", "content": "Nothing runs this call."})


@scenario(rpc="CALL-001 CALL-002 CALL-003", stream="STREAM-006 STREAM-002 STREAM-003 STREAM-004 STREAM-005")
async def echo(setup: ScenarioSetup) -> None:
    texts = ["the first call", 'a "second"\ncall, with a \\ in it']
    for text in texts:
        setup.model.reply(probe("echo", text))
    seen = await setup.run()

    for text in texts:
        seen.expect_echo(text, "CLIENT-CALL-002" if seen.transport == "rpc" else None)
    seen.expect_outcome("completed")


@scenario(rpc="CALL-004", stream="STREAM-006 STREAM-003", needs=(echo,))
async def failing_handler(setup: ScenarioSetup) -> None:
    """No rule asks a stream-json client to flag the failure."""
    setup.model.reply(probe("fail", "the handler broke"))
    seen = await setup.run()

    (seen.expect_error_answer if seen.transport == "rpc" else seen.expect_answer)("the handler broke")
    seen.expect_outcome("completed")


@scenario(rpc="CALL-005", needs=(echo, failing_handler))
async def undeclared_tool(setup: ScenarioSetup) -> None:
    setup.model.reply(probe("echo", "for another tool"))
    seen = await setup.run("undeclared_tool")

    seen.expect_error_answer("for another tool")
    seen.expect_outcome("completed")


@scenario(rpc="CALL-006", stream="STREAM-006", needs=(echo,))
async def calls_together(setup: ScenarioSetup) -> None:
    child = Child(setup.model)
    child.reply(probe("echo", "from a subagent"))
    setup.model.reply(dispatch(child))
    setup.model.reply(probe("echo", "one"), probe("echo", "two"), when=lambda request: not child.sent(request))
    seen = await setup.run("builtins_that_prompt", "calls_together")

    for text in ("one", "two", "from a subagent"):
        seen.expect_echo(text)
    seen.expect_outcome("completed")


@scenario(rpc="REQUEST-003", stream="STREAM-004", needs=(echo,))
async def image(setup: ScenarioSetup) -> None:
    setup.model.reply(probe("image", _PNG))
    seen = await setup.run()

    if not seen.expect_answer(_PNG).images:
        raise Avoided(_NO_IMAGES)
    seen.expect_outcome("completed")


@scenario(rpc="CALL-007", needs=(echo, failing_handler, image, *_REFUSALS))
async def refused_answer(setup: ScenarioSetup) -> None:
    """The answer is valid, so the client cannot know beforehand."""
    setup.model.reply(probe("image", _PNG))
    seen = await setup.run("refuse_first_answer")

    if (first := seen.expect_answer(_PNG)).is_error:
        raise Avoided(_NO_IMAGES)
    if not seen.answers(seen.expect_call(_PNG))[-1].is_error:
        raise Unmet("a second answer, with isError: true", f"none, and {seen.end}", first.entry)
    seen.expect_outcome("completed")


@scenario(rpc="CALL-008", needs=(echo, failing_handler, image, *_REFUSALS), ignores="REQUEST-003")
async def missing_image(setup: ScenarioSetup) -> None:
    """A client may read the path as a file, check it as a URL, or leave it to the runtime to refuse."""
    path = "/no/such/folder/picture.png"
    setup.model.reply(probe("image", path))
    seen = await setup.run()

    if (first := seen.expect_answer(path)).says(path) and not first.is_error:
        raise Avoided(_NO_IMAGES)
    if not seen.answers(seen.expect_call(path))[-1].is_error:
        if first.images:
            got = f"none, and {seen.end}"
            raise Unmet("a second answer, with isError: true", got, first.entry, "CLIENT-CALL-007")
        raise Unmet("an answer with isError: true", first, first.entry)
    seen.expect_outcome("completed")


@scenario(rpc="CALL-011", stream="STREAM-013", needs=(echo, "CALL-003", *_REFUSALS))
async def answer_crosses_cancellation(setup: ScenarioSetup) -> None:
    """The turn goes on, so that how a client takes an interrupt has no part in this."""
    setup.model.reply(probe("echo", "too late"))
    seen = await setup.run("withdraw_on_answer")

    seen.expect_answer("too late")
    seen.expect_outcome("completed", "interrupted")
    seen.expect_text()


@scenario(rpc="PERMISSION-001 PERMISSION-002", stream="STREAM-012")
async def prompts(setup: ScenarioSetup) -> None:
    setup.model.reply(_write())
    setup.model.reply(_write())
    seen = await setup.run("builtins_that_prompt")

    seen.expect_decisions(2)
    seen.expect_outcome("completed")


@scenario(rpc="PERMISSION-003", stream="STREAM-012", needs=(prompts,), ignores="PERMISSION-001")
async def subagent_prompt(setup: ScenarioSetup) -> None:
    child = Child(setup.model)
    child.reply(_write())
    setup.model.reply(dispatch(child))
    seen = await setup.run("builtins_that_prompt")

    seen.expect_decisions(1)
    seen.expect_outcome("completed")
