"""How a client ends a stream-json run, or leaves it: `abort`, closing stdin, and the exit of the process."""

import pytest

from jan_conformance.api import Lab, Model, Run, call, hold, http_error, reader, requirement

from .common import MOVE

LOOK = reader("look")
WAITS = ["for-the-model", "in-mid-answer", "for-the-host", "for-a-decision"]


async def waiting(jan: Lab, model: Model, wait: str) -> Run:
    """A run that cannot go on by itself."""
    if wait == "for-the-model":
        return (await Run.park(jan))[0]
    if wait == "in-mid-answer":
        model.reply("half", held := hold())
        await (run := await Run.start(jan)).reaches(held)
        return run
    model.reply(call("look" if wait == "for-the-host" else "move"))
    run = await Run.start(jan, tools=[LOOK, MOVE])
    await (run.tool_request() if wait == "for-the-host" else run.prompt())
    return run


@requirement("SJ-STOP-001", "SJ-STOP-003")
@pytest.mark.parametrize("wait", WAITS)
async def test_abort_stops_a_waiting_run_and_is_no_failure(jan: Lab, model: Model, wait: str) -> None:
    run = await waiting(jan, model, wait)

    result = await run.abort()

    with jan.checking("SJ-STOP-001"):
        assert len(model.requests) == 1, "requests to the model"
    status = await run.exit_status()
    with jan.checking("SJ-STOP-003"):
        assert (result["is_error"], result["stop_reason"], status) == (False, "aborted", 0), "is_error, reason, status"


@requirement("SJ-STOP-002")
async def test_abort_withdraws_the_pending_call_and_no_other(jan: Lab, model: Model) -> None:
    model.reply(call("look"))
    model.reply(call("move"))
    run = await Run.start(jan, tools=[LOOK, MOVE])
    (await run.tool_request()).respond()
    pending = await run.tool_request()

    await run.abort()

    # Jan checks whether the client is gone just after it prints a request, and the abort may be in by then.
    assert run.cancellations in ({pending.id: "aborted"}, {pending.id: "client_gone"}), "cancellations"


@requirement("SJ-STOP-002")
async def test_abort_withdraws_every_pending_call(jan: Lab, model: Model) -> None:
    model.reply(*(call("look") for _ in range(4)))
    run = await Run.start(jan, tools=[LOOK])
    *pending, answered = await run.tool_requests(4)

    await run.deliver(answered.answer())
    await run.abort()

    assert run.cancellations == {request.id: "aborted" for request in pending}, "cancellations"


@requirement("SJ-STOP-004")
async def test_a_run_whose_stdin_is_closed_at_once_takes_all_its_steps(jan: Lab, model: Model) -> None:
    (jan.project / "note.txt").write_text("a note")
    for _ in range(3):
        model.reply(call("read", {"path": "note.txt"}))
    model.reply("the-answer")
    run = await Run.start(jan)

    run.close_stdin()

    assert "the-answer" in (await run.succeeded())["result"]
    assert await run.exit_status() == 0, "the exit status"


@requirement("SJ-STOP-005", "SJ-STOP-004")
async def test_closing_stdin_withdraws_pending_and_later_calls(jan: Lab, model: Model) -> None:
    for _ in range(3):
        model.reply(call("look"))
    model.reply("the-answer")
    run = await Run.start(jan, tools=[LOOK])
    (await run.tool_request()).respond()
    await run.tool_request()

    run.close_stdin()
    result = await run.ended()

    with jan.checking("SJ-STOP-005"):
        assert run.cancellations == {request.id: "client_gone" for request in run.requests[1:]}, "cancellations"
    with jan.checking("SJ-STOP-004"):
        assert "the-answer" in result["result"]


@requirement("SJ-STOP-005")
async def test_closing_stdin_withdraws_every_pending_call(jan: Lab, model: Model) -> None:
    model.reply(*(call("look") for _ in range(3)))
    run = await Run.start(jan, tools=[LOOK])
    pending = await run.tool_requests(3)

    run.close_stdin()
    await run.ended()

    assert run.cancellations == {request.id: "client_gone" for request in pending}, "cancellations"


@requirement("SJ-STOP-006", needs=["SJ-STOP-004", "SJ-PERM-002"])
@pytest.mark.parametrize("pending", ["move", "write"])
async def test_closing_stdin_denies_the_open_prompt_and_every_later_one(jan: Lab, model: Model, pending: str) -> None:
    arguments = {"path": "note.txt", "content": "written"}
    for name in (pending, "write", "move"):
        model.reply(call(name, arguments))
    run = await Run.start(jan, "--safe", tools=[MOVE])
    await run.prompt()

    run.close_stdin()
    await run.ended()

    assert run.requests == [], "host calls"
    assert not (jan.project / "note.txt").exists(), "the denied write to leave no file"
    assert len(model.last.tool_results) == 3, "calls whose outcome the model is told"


@requirement("SJ-STOP-007")
@pytest.mark.parametrize("ending", ["error", "abort", "setup", "host-call"])
async def test_the_process_exits_with_stdin_open_however_the_run_ended(jan: Lab, model: Model, ending: str) -> None:
    model.reply(http_error("refused") if ending == "error" else call("look"))
    run = await Run.start(jan, tools=b"[" if ending == "setup" else [LOOK])

    if ending == "abort":
        await run.tool_request()
        await run.abort()
    await run.serve()

    await run.exit_status(close_stdin=False)


@requirement("SJ-STOP-008", needs="SJ-STOP-005")
async def test_the_model_gets_a_result_for_a_withdrawn_call(jan: Lab, model: Model) -> None:
    model.reply(made := call("look"))
    run = await Run.start(jan, tools=[LOOK])
    await run.tool_request()

    run.close_stdin()
    await run.ended()

    assert made.id in [result.call_id for result in model.last.tool_results], "the calls with a result"
