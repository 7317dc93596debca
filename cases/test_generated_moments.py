"""Each disturbance, at the moments of stories that take a turn through every state."""

from jan_conformance.api import Explorer, requirement
from jan_conformance.generate.moments.check import disturb

RPC = ("host-tools", "RPC-TURN-007", "RPC-CALL-004", "RPC-PERMISSION-007", "RPC-SESSION-009")
RUN = ("host-tools", "SJ-RESULT-002", "SJ-CALL-002", "SJ-PERM-002", "SJ-STOP-007")


@requirement("RPC-INTERRUPT-001", needs=[*RPC, "RPC-INTERRUPT-001"], generated=True, heavy=True)
async def test_a_turn_is_interrupted_at_any_moment(explore: Explorer) -> None:
    await disturb(explore, "rpc", "stop")


@requirement("RPC-TURN-025", needs=RPC, generated=True, heavy=True)
async def test_a_turn_is_steered_at_any_moment(explore: Explorer) -> None:
    await disturb(explore, "rpc", "steer")


@requirement("RPC-SHUTDOWN-001", needs=[*RPC, "RPC-SHUTDOWN-001"], generated=True, heavy=True)
async def test_stdin_is_closed_at_any_moment_of_a_turn(explore: Explorer) -> None:
    await disturb(explore, "rpc", "close stdin")


@requirement("PROCESS-001", needs=RPC, generated=True, heavy=True)
async def test_a_signal_ends_the_rpc_process(explore: Explorer) -> None:
    await disturb(explore, "rpc", "signal")


@requirement("PROCESS-006", "PROCESS-002", needs=[*RPC, "RPC-SHUTDOWN-001"], generated=True, heavy=True)
async def test_the_rpc_process_loses_a_reader(explore: Explorer) -> None:
    await disturb(explore, "rpc", "close a pipe")


@requirement("SJ-STOP-001", needs=[*RUN, "SJ-STOP-001"], generated=True, heavy=True)
async def test_a_run_is_aborted_at_any_moment(explore: Explorer) -> None:
    await disturb(explore, "stream-json", "stop")


@requirement("SJ-INPUT-014", needs=[*RUN, "SJ-INPUT-001"], generated=True, heavy=True)
async def test_a_run_gets_a_follow_up_at_any_moment(explore: Explorer) -> None:
    await disturb(explore, "stream-json", "steer")


@requirement("SJ-STOP-004", needs=[*RUN, "SJ-STOP-004"], generated=True, heavy=True)
async def test_stdin_is_closed_at_any_moment_of_a_run(explore: Explorer) -> None:
    await disturb(explore, "stream-json", "close stdin")


@requirement("PROCESS-001", needs=RUN, generated=True, heavy=True)
async def test_a_signal_ends_a_run(explore: Explorer) -> None:
    await disturb(explore, "stream-json", "signal")


@requirement(
    "PROCESS-006",
    "PROCESS-002",
    "PROCESS-008",
    needs=[*RUN, "SJ-INPUT-003", "SJ-STOP-004", "SJ-STOP-005", "SJ-STOP-006"],
    generated=True,
    heavy=True,
)
async def test_a_run_loses_a_reader(explore: Explorer) -> None:
    await disturb(explore, "stream-json", "close a pipe")
