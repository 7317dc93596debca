"""A runtime that dies, or does not."""

from __future__ import annotations

from jan_conformance.clients.observation import Observation, Unmet
from jan_conformance.clients.scenario import ScenarioSetup, probe, scenario
from jan_conformance.clients.scenarios.calls import echo
from jan_conformance.clients.scenarios.reading import stderr_flood

_COMPLAINT = "cannot continue after a fatal error"


def _expect_failure(seen: Observation) -> None:
    seen.expect_one_turn()
    seen.expect_outcome("failed", "error")


@scenario(rpc="PROCESS-001 PROCESS-008", breaks="RPC-ERROR-006")
async def exit_on_turn_start(setup: ScenarioSetup) -> None:
    _expect_failure(await setup.run("exit_on_turn_start"))


@scenario(rpc="PROCESS-002 PROCESS-008", breaks="RPC-TURN-006")
async def exit_in_turn(setup: ScenarioSetup) -> None:
    _expect_failure(await setup.run("exit_in_turn"))


_DEATHS = (exit_on_turn_start, exit_in_turn)


@scenario(rpc="PROCESS-002 PROCESS-008", breaks="RPC-TURN-006 RPC-FRAMING-001")
async def exit_in_line(setup: ScenarioSetup) -> None:
    _expect_failure(await setup.run("exit_in_line"))


@scenario(rpc="PROCESS-003 PROCESS-008", needs=(*_DEATHS, echo), breaks="RPC-TURN-006")
async def write_to_closed_stdin(setup: ScenarioSetup) -> None:
    setup.model.reply(probe("echo", "nobody reads this"))

    _expect_failure(await setup.run("exit_after_closing_stdin"))


@scenario(rpc="PROCESS-004", needs=(*_DEATHS, stderr_flood), breaks="RPC-TURN-006")
async def exit_with_stderr(setup: ScenarioSetup) -> None:
    seen = await setup.run("exit_with_stderr")

    if _COMPLAINT not in seen.end.error + seen.end.stderr:
        raise Unmet(f"the error or the driver's stderr to hold: {_COMPLAINT}", seen.end)


@scenario(rpc="PROCESS-007", needs=_DEATHS, controls="plain_turn", breaks="RPC-TURN-006")
async def exit_leaving_a_child(setup: ScenarioSetup) -> None:
    seen = await setup.run("exit_leaving_a_child")

    _expect_failure(seen)
    if seen.end.status is None and (await setup.end_of("plain_turn")).status is not None:
        raise Unmet("the driver to exit", "its outcome, and it was still running at the deadline")


@scenario(rpc="PROCESS-006", needs=("PROCESS-005",), ignores="PROCESS-005")
async def runtime_ignores_eof(setup: ScenarioSetup) -> None:
    seen = await setup.run("ignore_eof")

    if seen.end.left_running:
        raise Unmet("the client to kill the runtime", f"a runtime that was still running, and {seen.end}")
