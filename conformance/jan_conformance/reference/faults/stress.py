"""Faults that need an unlucky moment, a signal, a closed pipe, a neighbour, or many turns."""

from __future__ import annotations

import contextlib
import fcntl
import io
import os
import signal
import time
from _thread import start_new_thread

from .. import Failure, config, headless, pipes
from ..agent import Run
from ..compaction import Compaction
from ..exchange import Exchange
from ..headless import HeadlessTurn
from ..methods import Methods, RpcTurn
from ..session import Session
from ..turn import LOCK, Turn
from .registry import fault, known_bug, variant
from .seams import after, around, before, instead, refusal, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from .seams import Hook

_KEPT: list[object] = []
_MOMENTS = "test_generated_moments.py::test_"
_INTERRUPTS = f"{_MOMENTS}a_turn_is_interrupted_*"


def _during(owner: type, name: str) -> list[object]:
    """A list that is not empty while this method runs."""
    running: list[object] = []

    @around(owner, name)
    def note(proceed: Hook, *args: object) -> Json:
        running.append(args)
        try:
            return proceed()
        finally:
            running.pop()

    return running


@known_bug("RPC-INTERRUPT-001", also="RPC-INTERRUPT-002", cases=_INTERRUPTS)
def interrupt_before_first_event() -> None:
    """Acknowledges an interrupt that comes before the turn's first event, and carries on."""
    unstarted: list[Hook] = []

    class Stdin(io.FileIO):
        """A turn begins when all that has been read is handled, so that no race decides which interrupts are lost."""

        def readinto(self, buffer: Json) -> Json:
            with LOCK:
                while unstarted:
                    unstarted.pop()()
            return super().readinto(buffer)

    vars(pipes)["open"] = lambda *_, buffering, closefd: io.BufferedReader(Stdin(0, closefd=closefd), buffering)
    around(RpcTurn, "start")(lambda proceed, turn, content: unstarted.append(proceed))
    skipping(RpcTurn, "interrupt")(lambda turn, reason: unstarted)


@known_bug("RPC-TURN-007", cases=_INTERRUPTS)
def idle_interrupt_remembered() -> None:
    """Keeps an interrupt that came just after a turn ended, and applies it to the session's next turn."""
    remembered: set[str] = set()

    @refusal("turn/interrupt")
    def remember(error: Object, methods: Methods, given: Object) -> None:
        session = methods.sessions.get(str(given.get("sessionId")))
        if session and session.turns and len(given) == 1:
            remembered.add(session.id)

    @before(Run, "step")
    def apply(run: Run) -> None:
        if isinstance(run.turn, RpcTurn) and run.session.id in remembered:
            remembered.remove(run.session.id)
            run.turn.interrupt("interrupted")
            run.turn.check()


@fault("RPC-INTERRUPT-001", also="RPC-SHUTDOWN-001", hangs=True, cases=_INTERRUPTS)
def interrupt_waits_for_retry() -> None:
    """Sits out the wait before a retry, and only then reads an interrupt."""
    instead(RpcTurn, "sleep")(lambda turn, seconds: time.sleep(seconds))


@fault("RPC-TURN-025", cases=f"{_MOMENTS}a_turn_is_steered_*")
def steer_refused_while_compacting() -> None:
    """Refuses `turn/steer` during a compaction."""
    compacting = _during(Compaction, "summarise")

    @before(RpcTurn, "steer")
    def refuse(turn: RpcTurn, content: Json) -> None:
        if compacting:
            raise Failure("the session has no running turn")


@fault("SJ-INPUT-014", cases=f"{_MOMENTS}a_run_gets_a_follow_up_*")
def follow_up_lost_in_subagent() -> None:
    """Drops a follow-up, and does not say so, while a subagent waits for the host."""
    skipping(HeadlessTurn, "steer")(lambda turn, content: turn.main.children and turn.requests)


@known_bug("PROCESS-001", before(headless, "run"), hangs=True, cases=f"{_MOMENTS}a_signal_ends_a_run")
def sigterm_ignored(options: object) -> None:
    """Keeps a headless run going after SIGTERM."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


@fault("PROCESS-002", instead(pipes.Output, "lose_reader"), cases=f"{_MOMENTS}the_rpc_process_loses_a_reader")
def failed_write_retried_for_ever(output: pipes.Output) -> None:
    """Repeats a write to its closed stdout in a busy loop, over RPC."""
    while True:
        with contextlib.suppress(OSError):
            os.write(1, b"\n")


@fault("PROCESS-003", hangs=True, cases="test_stress_process.py::test_a_run_leaves_no_child")
def server_outlives_runtime() -> None:
    """Lets an MCP server inherit the other end of its own stdin, so that the server never sees it close."""
    import subprocess

    from ..mcp import Server

    launch = subprocess.Popen

    def leaky(command: list[str], **options: Json) -> Json:
        read, write = os.pipe()
        process = launch(command, **{**options, "stdin": read, "pass_fds": [write]})
        os.close(read)
        process.stdin = os.fdopen(write, "wb")
        return process

    vars(subprocess)["Popen"] = leaky
    before(Server, "close")(lambda server: server.process.kill())


@fault("PROCESS-004", instead(pipes.Output, "lose_reader"))
def turn_goes_on_unread(output: pipes.Output) -> None:
    """Ignores failed writes over RPC, and goes on running tools for nobody."""


@variant(instead(headless.Printer, "lose_reader"), settles="PROCESS-005")
def unread_run_exits(output: pipes.Output) -> None:
    """Ends a run at the first write to stdout that fails."""
    os._exit(1)


@fault("PROCESS-006", before(Exchange, "ask"), cases=f"{_MOMENTS}the_rpc_process_loses_a_reader")
def log_line_fails_turn(exchange: Exchange, body: Object) -> None:
    """Logs each request to stderr, and fails the turn if it cannot."""
    os.write(2, b"asking the model\n")


@fault("PROCESS-007", before(Turn, "start"))
def home_locked_by_first_turn(turn: Turn, content: Json) -> None:
    """Locks the home from a process's first saved turn until it exits, so that no other process can save one."""
    if not (_KEPT or turn.session.ephemeral):
        _KEPT.append(lock := os.open(config.home(), os.O_RDONLY))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            skipping(Session, "save")(lambda session: True)


@fault("PROCESS-008", instead(headless.Printer, "lose_reader"), hangs=True, cases=f"{_MOMENTS}a_run_loses_a_reader")
def unread_run_never_exits(output: pipes.Output) -> None:
    """Waits for ever to flush a run's records to its closed stdout."""
    time.sleep(86_400)


@known_bug("WEAR-001", after(Session, "save"))
def descriptor_leak_per_turn(result: None, session: Session) -> None:
    """Leaks two file descriptors with each saved turn."""
    if not session.ephemeral:
        os.pipe()


@fault("WEAR-002", before(Turn, "prompt"), cases="test_stress_wear.py::test_the_steps_of_a_run_*")
def thread_leak_per_prompt(turn: Turn, run: Run, fields: Object) -> None:
    """Leaves a timer's thread waiting after each permission prompt."""
    start_new_thread(time.sleep, (86_400,))


@fault("WEAR-003", before(Methods, "session_archive"))
def archived_session_keeps_buffer(methods: Methods, request: Object) -> None:
    """Never frees two megabytes of each session that is archived."""
    _KEPT.append(b"x" * (2 << 20))
