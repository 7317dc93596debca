"""Steps for rules that hold on both transports, and for `run` as a plain command."""

import pytest

from jan_conformance.api import CHAT, Json, Lab, Output, Rpc, Run, Turn

each_transport = pytest.mark.parametrize("transport", ["rpc", "stream-json"])


async def start(jan: Lab, transport: str, *tools: Json) -> Turn | Run:
    """A turn or a run with these host tools and the built-in ones. It asks the model at once."""
    if transport == "stream-json":
        return await Run.start(jan, tools=list(tools))
    return await (await (await Rpc.connect(jan)).start_session(tools=list(tools))).start_turn()


async def complete(started: Turn | Run) -> None:
    """Allow every prompt and answer every call, until an ending that must be no failure."""
    await started.serve()
    await (started.succeeded() if isinstance(started, Run) else started.completed())


def events(started: Turn | Run, *tags: str) -> list[Json]:
    """Its top-level events of these types, in order."""
    return started.records(*tags) if isinstance(started, Run) else started.events(*tags)


async def run_command(jan: Lab, *flags: str) -> Output:
    """`jan cli agent run` with no format but those in `flags`, and an empty stdin, to its end."""
    await jan.configure()
    model = f"{CHAT.id}/{CHAT.model}"
    return await jan.command("cli", "agent", "run", "--project", str(jan.project), "--model", model, *flags, "hello")


async def assert_refused(jan: Lab, *flags: str) -> Output:
    """A run with these flags exits non-zero and asks the model nothing."""
    before = len(jan.model.requests)
    output = await run_command(jan, *flags)
    assert len(jan.model.requests) - before == 0, f"requests to the model with {' '.join(flags)}"
    assert output.status != 0, f"the exit status with {' '.join(flags)}"
    return output


async def assert_accepted(jan: Lab, *flags: str) -> None:
    """The control of a refusal: a run with these flags asks the model and exits with status 0."""
    before = len(jan.model.requests)
    output = await run_command(jan, *flags)
    assert output.status == 0, f"the exit status with {' '.join(flags) or 'no further flag'}"
    assert len(jan.model.requests) > before, "a request to the model"
