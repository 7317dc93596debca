"""Compaction, ahead of a request that is too large and after the provider has refused one.

Builds differ in what they keep, and in how they ask for the summary. Six results of this size suit them all: under
`SMALL_WINDOW` only the sixth passes the threshold, and by then there is history old enough to drop.
"""

from collections.abc import Sequence

import pytest

from jan_conformance.api import (
    Lab,
    Model,
    NotSeen,
    Request,
    Rpc,
    Run,
    Turn,
    call,
    http_error,
    reader,
    requirement,
    usage,
)

from .project import write_settings

SMALL_WINDOW = "context_window = 20000\n\n[budget]\nmax_tokens = 0"
RESULTS = [f"result-{n}" + f" {word}" * 2748 for n, word in enumerate(["one", "two", "six", "ten", "red", "sky"])]
"""11,000 bytes each. A word is a token of four bytes, so a tokenizer counts as many as an estimate from the size."""
TASK, REMARK = "Count the-herons on the lake.", "Leave out the-young ones."
OVERFLOW = http_error("maximum context length exceeded")
MOST_ATTEMPTS = 20


def script_calls(model: Model, per_reply: Sequence[int] = (1,) * 6) -> None:
    for step, count in enumerate(per_reply):
        model.reply(*(call("look", {"step": step, "n": n}) for n in range(count)))


async def six_results(rpc: Rpc, remark: str | None = None) -> Turn:
    """Start a turn and answer six calls. A `remark` of the user's follows the first."""
    session = await rpc.start_session(tools=[reader("look")], builtins=False, systemPrompt="Be brief.")
    turn = await session.start_turn(TASK)
    for result in RESULTS:
        request = await turn.tool_request()
        if remark and result is RESULTS[0]:
            await session.call("turn/steer", input=remark)
        await request.respond(result)
    return turn


async def past_the_threshold(rpc: Rpc, per_reply: Sequence[int] = (1,) * 6, remark: str | None = None) -> Turn:
    """A turn that has compacted and has ended, in whatever way."""
    await write_settings(rpc.lab, SMALL_WINDOW)
    script_calls(rpc.lab.model, per_reply)
    turn = await six_results(rpc, remark)
    await turn.ended()
    if not (turn.events("compaction") or rpc.lab.model.side_requests):
        raise NotSeen("the turn did not compact")
    return turn


async def compacted_request(rpc: Rpc, per_reply: Sequence[int] = (1,) * 6, remark: str | None = None) -> Request:
    """The main request that follows a compaction."""
    await past_the_threshold(rpc, per_reply, remark)
    if len(rpc.lab.model.requests) <= len(per_reply):
        raise NotSeen("no request followed the compaction")
    return rpc.lab.model.last


def whole_results(request: Request) -> int:
    return sum(result.text in RESULTS for result in request.tool_results)


def phases(turn: Turn) -> list[tuple[str, str]]:
    return [(event["phase"], event["reason"]) for event in turn.events("compaction")]


@requirement("PROV-COMPACT-001", needs="RPC-CALL-004")
async def test_a_request_past_the_threshold_is_compacted_first(rpc: Rpc, jan: Lab, model: Model) -> None:
    await write_settings(jan, SMALL_WINDOW)
    script_calls(model)

    turn = await six_results(rpc)
    await turn.completed()

    assert phases(turn)[:2] == [("started", "preflight"), ("finished", "preflight")], "the compaction events"
    assert len(model.requests) == 7, "the main requests"
    assert max(map(whole_results, model.requests)) < 6, "the results in one request"


@requirement("PROV-COMPACT-002", needs="RPC-CALL-004")
async def test_an_overflow_is_compacted_and_asked_again(rpc: Rpc, model: Model) -> None:
    script_calls(model)
    model.reply(OVERFLOW)
    model.reply("the-answer")

    turn = await six_results(rpc)
    await turn.completed()

    assert {reason for _, reason in phases(turn)} == {"context_overflow"}, "the reasons in compaction events"
    assert "the-answer" in turn.text
    assert whole_results(model.last) < 6, "the results in the repeated request"


@requirement("PROV-COMPACT-003", needs="RPC-CALL-004")
async def test_endless_overflow_fails_the_turn(rpc: Rpc, model: Model) -> None:
    script_calls(model)
    model.reply(OVERFLOW, times=MOST_ATTEMPTS)

    turn = await six_results(rpc)
    await turn.ended()

    assert 1 <= len(model.requests) - len(RESULTS) <= MOST_ATTEMPTS, "the attempts at the seventh request"
    assert turn.stop_reason == "error"


@requirement("PROV-COMPACT-004", needs="RPC-CALL-004")
async def test_a_failed_summary_does_not_fail_the_turn(rpc: Rpc, model: Model) -> None:
    model.side_reply = (http_error("the-complaint"),)

    turn = await past_the_threshold(rpc)

    if not model.side_requests:
        raise NotSeen("the turn asked for no summary")
    await turn.completed()
    assert len(model.requests) == 7, "the main requests"


@requirement("PROV-COMPACT-005", needs="RPC-CALL-004")
async def test_the_users_words_survive_a_compaction(rpc: Rpc) -> None:
    request = await compacted_request(rpc, remark=REMARK)

    assert [text for text in (TASK, REMARK) if not request.mentions(text)] == [], "what the next request lacks"


@requirement("PROV-COMPACT-006", needs="RPC-CALL-004")
@pytest.mark.parametrize("per_reply", [(1, 1, 1, 1, 1, 1), (1, 1, 1, 2, 1)], ids=["single-calls", "a-double-call"])
async def test_a_compaction_keeps_calls_and_results_together(rpc: Rpc, per_reply: list[int]) -> None:
    request = await compacted_request(rpc, per_reply)

    answered = sorted(result.call_id for result in request.tool_results)

    assert answered == sorted(made.id for made in request.tool_calls), "the calls that have results"


@requirement("PROV-COMPACT-007", needs=["RPC-CALL-004", "RPC-TURN-008"])
async def test_a_summary_request_has_its_provenance(rpc: Rpc, model: Model) -> None:
    turn = await past_the_threshold(rpc)

    if not model.side_requests:
        raise NotSeen("the turn asked for no summary")
    sent = len(model.requests) + len(model.side_requests)
    assert len(turn.events("request_provenance")) == sent, "the records, one for each main or summary request"


@requirement("PROV-CACHE-003", needs="RPC-CALL-004")
async def test_a_compaction_keeps_the_system_prompt_and_the_tools(rpc: Rpc, model: Model) -> None:
    request = await compacted_request(rpc)

    assert request.system == model.requests[0].system
    assert request.tools == model.requests[0].tools


@requirement("PROV-COMPACT-008", needs="SJ-CALL-002")
async def test_a_summarys_tokens_are_in_the_result(jan: Lab, model: Model) -> None:
    for n in range(6):
        model.reply(call("look", {"n": n}), usage(10, 1))
    model.reply(OVERFLOW)
    model.reply("done", usage(10, 1))
    model.side_reply = ("A summary.", usage(5000, 300))
    run = await Run.start(jan, tools=[reader("look")])

    result = await run.serve(lambda request: request.respond(RESULTS[request.args["n"]]))

    if not (summaries := len(model.side_requests)):
        raise NotSeen("the run asked for no summary")
    totals = {"prompt_tokens": 70 + 5000 * summaries, "completion_tokens": 7 + 300 * summaries}
    assert {key: result["usage"][key] for key in totals} == totals


@requirement("SJ-RESULT-018", needs="SJ-RESULT-002")
async def test_a_run_that_cannot_fit_says_so(jan: Lab, model: Model) -> None:
    model.reply(OVERFLOW, times=None)
    model.side_reply = (OVERFLOW,)
    run = await Run.start(jan)

    result = await run.ended()

    assert result["error"]["code"] == "context_overflow"
    assert await run.exit_status() == 1, "the exit status"
