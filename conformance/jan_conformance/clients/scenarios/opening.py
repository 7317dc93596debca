"""From the launch to the start of a turn."""

from __future__ import annotations

from jan_conformance import text
from jan_conformance.clients.driver import DriverError
from jan_conformance.clients.observation import Observation, Unmet
from jan_conformance.clients.scenario import ScenarioSetup, scenario
from jan_conformance.monitor.base import brief
from jan_conformance.spec.command_line import CommandLine

A_TURN = "the start of a turn"
_OUTCOME_LINE = '{"outcome": "completed", "text": "Hello, world", "error": null}'


@scenario(
    rpc="TURN-001 HANDSHAKE-001 HANDSHAKE-002 HANDSHAKE-003 FRAMING-001 FRAMING-002 FRAMING-003 FRAMING-004 "
    "REQUEST-001 REQUEST-002 REQUEST-004 REQUEST-005 REQUEST-006 TURN-005 PROCESS-005",
    stream="STREAM-011 STREAM-001",
)
async def plain_turn(setup: ScenarioSetup) -> None:
    """It runs first and alone: it shows the transport, and whether the driver keeps its contract."""
    setup.model.reply("Hello, ", "world")
    seen = await setup.run("slow_handshake")

    if not seen.events("step"):
        raise Unmet(A_TURN, seen.end)
    if flaw := _driver_flaw(seen, setup):
        raise DriverError(flaw, seen.end.stderr)
    seen.expect_outcome("completed")


def _driver_flaw(seen: Observation, setup: ScenarioSetup) -> str | None:
    if not seen.end.outcome:
        last = f"its last line is {text.line(seen.end.last_line, 200)}" if seen.end.last_line else "it printed nothing"
        return f"a plain turn gave {seen.end}, and {last}; expected {_OUTCOME_LINE}"
    if seen.end.outcome == "completed" and seen.end.text != seen.text:
        return f"the driver printed the text {brief(seen.end.text)} for a plain turn; expected {_OUTCOME_LINE}"
    launches = [CommandLine(entry.value) for entry in seen.entries if entry.kind == "launch"]
    can_answer = any(command.is_rpc or command.reads_records for command in launches)
    if can_answer and any("host__probe" not in request.tool_names for request in setup.model.requests):
        return "the driver declared no host tool named probe"
    return None


@scenario(rpc="REQUEST-007")
async def refused_session(setup: ScenarioSetup) -> None:
    seen = await setup.run("refused_session")

    seen.expect_outcome("failed", "error")


@scenario(rpc="REQUEST-007")
async def busy_once(setup: ScenarioSetup) -> None:
    seen = await setup.run("busy_once")

    seen.expect_outcome(*(["completed"] if seen.turn_ends() else ["failed", "error"]))


@scenario(rpc="HANDSHAKE-004", stream="STREAM-009", needs=("HANDSHAKE-002",), breaks="RPC-HANDSHAKE-005 SJ-INIT-003")
async def other_protocol_version(setup: ScenarioSetup) -> None:
    """A stream-json client may fall back in any way."""
    seen = await setup.run("protocol_version_2")

    seen.expect_outcome(*(["failed", "error"] if seen.transport == "rpc" else []))


@scenario(rpc="HANDSHAKE-005", needs=("HANDSHAKE-002", refused_session, busy_once))
async def refused_handshake(setup: ScenarioSetup) -> None:
    seen = await setup.run("refused_handshake")

    seen.expect_outcome("failed", "error")


@scenario(rpc="HANDSHAKE-006")
async def no_content_limits(setup: ScenarioSetup) -> None:
    seen = await setup.run("no_content_limits")

    seen.expect_completed()


@scenario(rpc="HANDSHAKE-007", ignores="REQUEST-004", slow=True)
async def silent_handshake(setup: ScenarioSetup) -> None:
    seen = await setup.run("no_replies")

    seen.expect_outcome("failed", "error")
