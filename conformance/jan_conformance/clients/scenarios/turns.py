"""The ways in which a turn or a run ends."""

from __future__ import annotations

from jan_conformance.clients.observation import Avoided, Observation, Unmet
from jan_conformance.clients.scenario import ScenarioSetup, probe, scenario
from jan_conformance.clients.scenarios.calls import answer_crosses_cancellation, echo
from jan_conformance.clients.scenarios.reading import small_writes, stderr_flood, token_flood
from jan_conformance.provider import stream_error

_COMPLAINT = "the provider is out of capacity"


def _expect_failure(seen: Observation, message: str) -> None:
    """A client's API may raise for a failed turn. The driver then prints `failed`, and the text is left open.

    An error that quotes the whole record holds the message too, but shows that the client did not understand it.
    """
    seen.expect_one_turn()
    if seen.end.outcome != "failed" or message not in seen.end.error or "is_error" in seen.end.error:
        seen.expect_outcome("error")


@scenario(rpc="TURN-002 PROCESS-008")
async def provider_failure(setup: ScenarioSetup) -> None:
    setup.model.reply("So far", stream_error(_COMPLAINT))
    seen = await setup.run()

    _expect_failure(seen, _COMPLAINT)
    if _COMPLAINT not in seen.end.error:
        raise Unmet(f"an error that holds the turn's message: {_COMPLAINT}", seen.end)
    if seen.end.outcome == "error":
        seen.expect_text()


@scenario(rpc="TURN-001")
async def failed_save(setup: ScenarioSetup) -> None:
    """`item/done` comes, and then the turn ends in error."""
    seen = await setup.run("failed_save")

    seen.expect_one_turn()
    seen.expect_outcome("error", "failed")


@scenario(rpc="TURN-001")
async def overload(setup: ScenarioSetup) -> None:
    """The turn ends in error, with neither `item/done` nor `item/error`."""
    seen = await setup.run("overload")

    seen.expect_one_turn()
    seen.expect_outcome("error", "failed")


@scenario(rpc="TURN-001", breaks="RPC-SHUTDOWN-002")
async def exit_status_after_turn(setup: ScenarioSetup) -> None:
    seen = await setup.run("exit_status_1")

    seen.expect_completed()


@scenario(rpc="TURN-003")
async def whole_turn_in_one_read(setup: ScenarioSetup) -> None:
    seen = await setup.run("whole_turn_in_one_write")

    seen.expect_completed()


@scenario(rpc="READ-005", needs=(echo, small_writes, token_flood, failed_save), breaks="RPC-INTERRUPT-002")
async def output_while_handler_waits(setup: ScenarioSetup) -> None:
    """Only `stop` can hold a handler. Its reply comes first, so that the order of an interrupt has no part in this."""
    setup.model.reply(probe("stop", "wait"))
    seen = await setup.run("flood_before_interrupt_reply")

    call = seen.expect_call("wait")
    if not seen.end.outcome and seen.end.status is None and not (seen.answers(call) and seen.turn_ends()):
        raise Unmet("output to be read while a handler waits for a reply", seen.end, call)


@scenario(
    rpc="TURN-004",
    needs=(echo, provider_failure, failed_save, answer_crosses_cancellation, output_while_handler_waits),
)
async def interrupt(setup: ScenarioSetup) -> None:
    setup.model.reply("Some text", probe("stop", "now"))
    seen = await setup.run("token_before_interrupt")

    if not seen.sent("turn/interrupt"):
        raise Unmet("turn/interrupt", f"none, and {seen.end}", seen.expect_call("now"))
    seen.expect_outcome("interrupted")
    seen.expect_text()


@scenario(rpc="CALL-009", needs=(echo, output_while_handler_waits), breaks="RPC-INTERRUPT-002")
async def withdrawn_call(setup: ScenarioSetup) -> None:
    setup.model.reply(probe("stop", "wait"))
    seen = await setup.run("slow_interrupt")

    answers, cancellations = seen.answers(seen.expect_call("wait")), seen.events("tool_request_cancelled")
    if not cancellations or (answers and answers[0].entry.index < cancellations[0].index):
        raise Avoided("the handler of stop returns before its call is withdrawn")
    if answers:
        raise Unmet("no answer once the call is withdrawn", answers[0], answers[0].entry)


@scenario(stream="STREAM-011", needs=(stderr_flood,))
async def failed_run(setup: ScenarioSetup) -> None:
    setup.model.reply("So far", stream_error(_COMPLAINT))
    seen = await setup.run()

    _expect_failure(seen, _COMPLAINT)


@scenario(stream="STREAM-011", breaks="SJ-RESULT-001")
async def no_result(setup: ScenarioSetup) -> None:
    seen = await setup.run("exit_before_result")

    seen.expect_outcome("failed", "error")


@scenario(stream="STREAM-011", needs=(echo, answer_crosses_cancellation))
async def abort(setup: ScenarioSetup) -> None:
    setup.model.reply(probe("stop", "now"))
    seen = await setup.run()

    seen.expect_call("now")
    seen.expect_outcome("interrupted")


@scenario(stream="STREAM-010", needs=(stderr_flood,))
async def failed_setup(setup: ScenarioSetup) -> None:
    seen = await setup.run("failed_setup")

    _expect_failure(seen, "no model is configured")
