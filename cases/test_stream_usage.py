"""Cache counts in a run's `result`, and the limits on a run's steps, tokens and money."""

import pytest

from jan_conformance.api import Child, Json, Lab, Model, Run, Step, call, dispatch, reader, requirement, usage

from .common import APIS
from .transports import assert_accepted, assert_refused

LOOK = reader("look")


async def total(jan: Lab, api: str, *reports: Step) -> Json:
    """The `usage` of a run that takes one step for each of these reports."""
    await jan.configure(APIS[api])
    for n, report in enumerate(reports[:-1]):
        jan.model.reply(call("look", {"n": n}), report)
    jan.model.reply("done", reports[-1])
    run = await Run.start(jan, model=APIS[api].model, tools=[LOOK] if reports[1:] else None)
    await run.serve()
    summed: Json = (await run.succeeded())["usage"]
    return summed


@requirement("SJ-RESULT-015", needs="SJ-CALL-002")
@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
async def test_cache_reads_are_summed(jan: Lab, api: str) -> None:
    summed = await total(jan, api, usage(100, 1, cache_read=30), usage(400, 2, cache_read=200), usage(500, 3))

    assert summed.get("cached_tokens") == 230


@requirement("SJ-RESULT-017", needs="SJ-CALL-002")
async def test_cache_writes_are_summed(jan: Lab) -> None:
    reports = [usage(100, 1, cache_write=40), usage(400, 2, cache_read=40, cache_write=300), usage(500, 3)]

    assert (await total(jan, "messages", *reports)).get("cache_write_tokens") == 340


@requirement("SJ-RESULT-015", "SJ-RESULT-017", needs="SJ-RESULT-002")
@pytest.mark.parametrize("api", ["chat", "messages"])
async def test_no_cache_report_is_not_a_zero(jan: Lab, api: str) -> None:
    summed = await total(jan, api, usage(100, 1))

    with jan.checking("SJ-RESULT-015"):
        assert summed.get("cached_tokens") is None
    if api == "messages":
        with jan.checking("SJ-RESULT-017"):
            assert summed.get("cache_write_tokens") is None


@requirement("SJ-RESULT-016", needs="SJ-RESULT-002")
async def test_a_zero_from_chat_stays_zero(jan: Lab) -> None:
    assert (await total(jan, "chat", usage(100, 1, cache_read=0))).get("cached_tokens") == 0


@requirement("SJ-RESULT-019", needs="SJ-RESULT-002")
@pytest.mark.parametrize("api", ["messages", "responses"])
async def test_a_zero_from_a_native_api_stays_zero(jan: Lab, api: str) -> None:
    assert (await total(jan, api, usage(100, 1, cache_read=0))).get("cached_tokens") == 0


@requirement("SJ-RESULT-012", needs="SJ-CALL-002")
async def test_a_run_at_its_turn_limit_says_so_and_keeps_its_last_text(jan: Lab, model: Model) -> None:
    for n in range(1, 5):
        model.reply(f"This is step {n}.", call("look", {"n": n}))

    result = await (await Run.start(jan, "--max-turns", "3", tools=[LOOK])).serve()

    assert result["is_error"] is True, "is_error"
    assert "3-turn limit" in result["error"]["message"]
    assert result["result"] == "This is step 3."


@requirement("SJ-RESULT-013", needs=["RPC-SUBAGENT-001", "SJ-CALL-002"])
async def test_a_childs_steps_are_outside_the_turn_limit(jan: Lab, model: Model) -> None:
    model.reply(dispatch(child := Child(model)))
    for n in range(6):
        child.reply(call("look", {"n": n}))
    run = await Run.start(jan, "--max-turns", "5", tools=[LOOK])
    await child.asks(run)

    await run.serve()

    await run.succeeded()
    assert len(child.requests) == 7, "the child's steps"


@requirement("SJ-RESULT-014", needs="SJ-CALL-002")
async def test_a_turn_limit_of_zero_is_no_limit(jan: Lab, model: Model) -> None:
    for n in range(30):
        model.reply(call("look", {"n": n}))
    run = await Run.start(jan, "--max-turns", "0", tools=[LOOK])

    await run.serve()

    await run.succeeded()
    assert len(model.requests) == 31, "the steps"


@requirement("SJ-BUDGET-001", needs="SJ-CALL-002")
async def test_passing_the_token_ceiling_stops_nothing(jan: Lab, model: Model) -> None:
    for n in range(3):
        model.reply(call("look", {"n": n}), usage(100, 10))
    run = await Run.start(jan, "--max-session-tokens", "1", tools=[LOOK])

    await run.serve()

    assert [request.args for request in run.requests] == [{"n": n} for n in range(3)], "the calls that reach the host"
    assert await run.exit_status() == 0, "the exit status"


@requirement("SJ-BUDGET-002", needs="SJ-RESULT-002")
async def test_a_money_ceiling_needs_a_price(jan: Lab) -> None:
    await assert_accepted(jan)

    refused = await assert_refused(jan, "--max-budget-usd", "1")

    if refused.status == 2:  # A build without the flag exits with this status too, and no stub has a price to try.
        described = await jan.command("cli", "agent", "run", "--help")
        assert b"--max-budget-usd" in described.stdout, "--max-budget-usd among the flags in `run --help`"
