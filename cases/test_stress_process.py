"""The process among others: its children, a reader that has gone, and neighbours in its home."""

import signal
from pathlib import Path

import anyio
import pytest

from jan_conformance.api import Lab, Mismatch, Model, NotSeen, Rpc, Run, Turn, call, hold, requirement
from jan_conformance.process.child import Process
from jan_conformance.protocol.aftermath import Departure, expect_idle
from jan_conformance.protocol.stories import HOST_TOOLS
from jan_conformance.protocol.story_player import play_short_stories

from .project import POLL_SECONDS, add_mcp_server, servers_tool

FURTHER_STEPS = 10


def call_the_server(jan: Lab) -> Path:
    """Have the model call the MCP server's tool. The server makes the returned file, and does not answer."""
    mark, names = jan.project / "called", map(str, jan.model.last.tool_names)
    if (name := next((name for name in names if name.endswith("probe")), None)) is None:
        raise NotSeen("the MCP server's tool was not offered")
    jan.model.reply(call(name, {"mark": str(mark)}, exact=True))
    return mark


async def server_is_called(jan: Lab, started: Turn | Run, mark: Path) -> None:
    """Nothing on the wire shows it, so this polls."""
    for _ in range(int(jan.worker.deadlines.seconds() / 2 / POLL_SECONDS)):
        if mark.exists():
            return
        if isinstance(started, Turn) and started.prompts and not started.prompts[0].settled:
            await (await started.prompt()).decide("allow_once")
        await anyio.sleep(POLL_SECONDS)
    raise NotSeen("the call did not reach the MCP server")


@requirement("PROCESS-003", needs=["RPC-SHUTDOWN-001", "RPC-INTERRUPT-001", "RPC-TURN-007", "host-tools"], heavy=True)
@pytest.mark.parametrize("ending", ["interrupt", "stdin", "signal"])
async def test_the_rpc_process_leaves_no_child_in_mid_call(jan: Lab, ending: str) -> None:
    add_mcp_server(jan).touch()
    rpc = await Rpc.connect(jan)
    session = await rpc.start_session()
    await servers_tool(session)
    await session.run_turn()
    mark = call_the_server(jan)
    await server_is_called(jan, turn := await session.start_turn(), mark)
    departure = Departure(jan, rpc.process)

    if ending == "signal":
        rpc.process.send_signal(signal.SIGTERM)
    elif ending == "interrupt":
        with jan.checking("RPC-INTERRUPT-001"):
            await turn.interrupt()
    rpc.process.close_stdin()

    await departure.wait("PROCESS-001" if ending == "signal" else "RPC-SHUTDOWN-001")


@requirement("PROCESS-003", needs=["SJ-STOP-001", "SJ-STOP-007", "SJ-RESULT-002"], heavy=True)
@pytest.mark.parametrize("ending", ["answer", "abort", "signal"])
async def test_a_run_leaves_no_child(jan: Lab, ending: str) -> None:
    add_mcp_server(jan).touch()
    run, held = await Run.park(jan, then=[call("read", {"path": "absent.txt"})])
    departure = Departure(jan, run.process)
    mark = call_the_server(jan)
    if ending == "answer":
        jan.model.clear()

    held.release()
    if ending != "answer":
        await server_is_called(jan, run, mark)
    if ending == "signal":
        run.process.send_signal(signal.SIGTERM)
    elif ending == "abort":
        with jan.checking("SJ-STOP-001"):
            await run.abort()

    await departure.wait("PROCESS-001" if ending == "signal" else "SJ-STOP-007")


@requirement("PROCESS-004", needs="RPC-TURN-007", heavy=True)
async def test_a_turn_that_nobody_reads_stops(rpc: Rpc, jan: Lab) -> None:
    steps = UnreadSteps(jan)
    turn = await (await rpc.start_session()).start_turn()

    assert await steps.taken_by(turn, rpc.process) < FURTHER_STEPS, "further steps, each with a tool call"


@requirement("PROCESS-005", needs="SJ-RESULT-002", heavy=True)
async def test_a_run_that_nobody_reads_stops(jan: Lab) -> None:
    steps = UnreadSteps(jan)
    run = await Run.start(jan)

    assert await steps.taken_by(run, run.process) < FURTHER_STEPS, "further steps, each with a tool call"


class UnreadSteps:
    """A model that says a word and then reads a file again and again."""

    def __init__(self, jan: Lab) -> None:
        self._jan, self._before_word, self._after_word = jan, hold(), hold()
        (jan.project / "note.txt").write_text("a note")
        for step in range(FURTHER_STEPS + 1):
            opening = () if step else (self._before_word, "Well. ", self._after_word)
            jan.model.reply(*opening, call("read", {"path": "note.txt"}))

    async def taken_by(self, started: Turn | Run, process: Process) -> int:
        """Close stdout, and count the steps that follow. Passing the word on shows the binary that nobody reads."""
        jan, held = self._jan, self._after_word
        await started.reaches(self._before_word)
        await process.close_pipe("stdout")
        self._before_word.release()
        await jan.until(lambda: held.reached or held.dropped, "the model to go on")
        await expect_idle(jan, process)
        held.release()
        await jan.supervisor.wait(
            lambda: process.finished or held.dropped or len(jan.model.requests) > FURTHER_STEPS,
            jan.worker.deadlines.seconds() / 4,
        )
        process.end(signal.SIGKILL)
        return len(jan.model.requests) - 1


def unsaved(jan: Lab, *markers: str) -> list[str]:
    """The markers that no saved thread holds."""
    files = [path for root in (jan.home, jan.project) for path in root.glob("**/threads/**/*") if path.is_file()]
    return [marker for marker in markers if not any(marker.encode() in path.read_bytes() for path in files)]


@requirement("PROCESS-007", needs=["RPC-TURN-007", "RPC-SHUTDOWN-001", "SJ-RESULT-002", "SJ-STOP-007"], heavy=True)
async def test_processes_share_a_home(rpc: Rpc, jan: Lab, model: Model) -> None:
    await (await Run.start(jan, task="alone-run")).exit_status()
    first = await rpc.start_session(ephemeral=False)
    await first.run_turn("alone-turn")
    if unsaved(jan, "alone-run", "alone-turn"):
        raise NotSeen("a process on its own saved no thread")
    model.clear()
    model.reply(together := hold(), "ok", times=None)

    runs = [Run(jan, task=f"beside-run-{n}") for n in range(2)]
    second = await (await Rpc.connect(jan)).start_session(ephemeral=False)
    turns = [await session.start_turn(f"beside-turn-{n}") for n, session in enumerate((first, second))]
    await runs[0].until(lambda: len(model.requests) >= 4 or runs[1].ending, "a request from each of four processes")
    together.release()

    for run in runs:
        await run.succeeded()
        await run.exit_status()
    for turn in turns:
        await turn.completed()
    await rpc.close()
    await second.run_turn("left-alone")
    markers = [f"beside-{kind}-{n}" for kind in ("run", "turn") for n in range(2)]
    assert unsaved(jan, "alone-run", "alone-turn", *markers, "left-alone") == [], "inputs that no thread holds"
    assert max(sum(map(request.mentions, markers)) for request in model.requests) == 1, "processes in one request"


@requirement("PROCESS-007", needs=["RPC-CALL-004", "RPC-PERMISSION-007", "RPC-SHUTDOWN-001", "SJ-STOP-007"], heavy=True)
async def test_a_process_outlives_its_neighbours(rpc: Rpc, jan: Lab) -> None:
    session = await rpc.start_session(tools=HOST_TOOLS, ephemeral=False)
    try:
        await play_short_stories(session)
    except Mismatch as stopped:
        raise NotSeen(f"the stories could not be played with no neighbour: {stopped}") from None
    neighbour = await Rpc.connect(jan)
    await play_short_stories(await neighbour.start_session(tools=HOST_TOOLS, ephemeral=False))
    await neighbour.close()
    await (await Run.start(jan)).exit_status()

    await play_short_stories(session)
    await play_short_stories(await rpc.start_session(tools=HOST_TOOLS, ephemeral=False))
