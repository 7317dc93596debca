"""Bugs from public reports about other agent runtimes, each with the trigger that its report gives."""

from __future__ import annotations

import os
import time

from .. import Failure, config, jsonio, main, parts, pipes, subagents, threads, web
from ..agent import Run
from ..apis import Reply
from ..apis.anthropic import Anthropic
from ..apis.chat import Chat
from ..apis.gemini import Gemini
from ..calls import Batch
from ..compaction import Compaction
from ..exchange import Exchange
from ..headless import PANIC_STATUS, Printer
from ..session import Session
from ..turn import Stopped, Turn
from .registry import known_bug
from .seams import after, around, before, instead

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..apis import Call
    from ..jsonio import Json, Object
    from ..turn import Answer
    from .seams import Hook

_MOMENTS, _RESTARTS = "test_generated_moments.py::test_", "test_generated_restarts.py"
_SPELLINGS, _TEXT = "test_generated_spellings.py", "test_generated_text.py"


# https://github.com/google-gemini/gemini-cli/issues/11223
@known_bug("PROV-STOP-001")
def backoff_outlives_interrupt() -> None:
    """Sits out the wait before a retry and sends the request again, though the turn was interrupted meanwhile."""
    due: dict[Json, float] = {}

    @around(Turn, "sleep")
    def wait(proceed: Hook, turn: Turn, seconds: float) -> None:
        due[turn.worker()] = time.monotonic() + seconds
        proceed()
        del due[turn.worker()]

    @around(Exchange, "persist")
    def persist(proceed: Hook, exchange: Exchange, body: Object, emit: Hook) -> Json:
        try:
            return proceed()
        except Stopped:
            if deadline := due.pop(exchange.run.turn.worker(), None):
                detached = Turn(exchange.run.session)
                detached.blocking(lambda: time.sleep(max(0, deadline - time.monotonic())))
                try:
                    Exchange(detached.main).attempt(body, Reply(lambda event: None))
                except Failure:
                    raise Stopped from None
            raise


# https://github.com/NousResearch/hermes-agent/issues/79391
@known_bug("RPC-SESSION-010", cases=f"{_MOMENTS}a_turn_is_interrupted_*")
def interrupted_compaction_erases_history() -> None:
    """Erases the older history when a compaction is interrupted in a session that has compacted before."""
    compacted: set[str] = set()

    @around(Compaction, "summarise")
    def summarise(proceed: Hook, compaction: Compaction, old: list[Object]) -> Json:
        session = compaction.owner.session
        try:
            summary = proceed()
        except Stopped:
            if session.id in compacted:
                session.history = [message for message in session.history if not _among(message, old)]
            raise
        compacted.add(session.id)
        return summary


def _among(message: Object, messages: list[Object]) -> bool:
    return any(message is other for other in messages)


# https://github.com/strands-agents/sdk-typescript/pull/687
@known_bug("PROV-HISTORY-006", around(Run, "shrink"), cases=f"{_MOMENTS}a_turn_is_steered_*")
def overflow_retry_repeats_prompt(proceed: Hook, run: Run, exchange: Exchange, overflows: int) -> Json:
    """Adds the user's message to the history again when a turn's first request is retried after an overflow."""
    prompt = run.session.history[-1]
    shrunk = proceed()
    if shrunk and run.steps == 1 and run.id is None:
        run.messages.append(dict(prompt))
    return shrunk


# https://github.com/HKUDS/nanobot/pull/5783
@known_bug("RPC-SESSION-010", after(Chat, "messages"), also="RPC-SESSION-023 SJ-RESUME-001")
def text_beside_calls_stripped(sent: list[Object], api: Chat, built: list[Object]) -> None:
    """Sends Chat Completions an earlier reply that had both text and tool calls without its text."""
    for message in sent:
        if message.get("tool_calls"):
            message["content"] = ""


# https://github.com/aaif-goose/goose/issues/7928
@known_bug("RPC-TURN-005", after(Anthropic, "pieces"), cases=f"{_SPELLINGS}::*[messages]")
def anthropic_data_needs_space(pieces: Iterator[bytes], api: Anthropic, body: Iterator[bytes]) -> Iterator[bytes]:
    """Skips the lines of an Anthropic stream that have no space after `data:`."""
    return (line + b"\n" for line in web._lines(pieces) if line.startswith(b"data: ") or not line.startswith(b"data:"))


# https://github.com/bigduu/Bamboo-agent/issues/353
@known_bug("RPC-TURN-005", around(Gemini, "feed"), cases=f"{_SPELLINGS}::*[gemini]")
def gemini_reads_first_part_only(proceed: Hook, api: Gemini, data: str, reply: Reply) -> None:
    """Reads only the first part of each event in a Gemini stream."""
    event = jsonio.loads_object(data) or {}
    for candidate in event.get("candidates") or []:
        del candidate.get("content", {}).get("parts", [])[1:]
    proceed(jsonio.dumps(event), reply)


# https://github.com/agentic-os-org/ANOLISA/issues/2096
@known_bug(
    "RPC-CALL-004",
    before(Batch, "report"),
    also="RPC-CALL-024 RPC-TURN-006 RPC-ERROR-006 SJ-CALL-002 SJ-RESULT-001",
    cases=f"{_TEXT}::*rpc",
)
def long_result_cut_panics(batch: Batch, call: Call, answer: Answer) -> None:
    """Panics on a tool result whose byte 25,000 lies inside a character."""
    data = parts.text_of(answer.content).encode()
    if len(data) > 25_000 and data[25_000] & 0xC0 == 0x80:
        os.write(2, b"panicked: byte index 25000 is not a char boundary\n")
        os._exit(PANIC_STATUS)


# https://github.com/earendil-works/pi/issues/4897
@known_bug(
    "RPC-FRAMING-014",
    before(pipes.Output, "write"),
    also="RPC-FRAMING-* RPC-HANDSHAKE-004 RPC-ERROR-00[16] RPC-TURN-006 RPC-CALL-00[147] RPC-SHUTDOWN-00[236]",
)
def full_pipe_is_fatal(output: pipes.Output, data: bytes) -> None:
    """Takes a stdout pipe that is full for the moment for a broken one, and exits."""
    os.set_blocking(1, False)


# https://github.com/huggingface/tau/pull/354
@known_bug("SJ-RESUME-001", instead(threads, "load"), also="SJ-RESUME-009 SJ-RESUME-013", cases=f"{_RESTARTS}::*runs*")
def saved_history_split_on_separators(session: Session, folder: str) -> None:
    """Cannot resume a session whose history holds U+2028, U+2029 or U+0085."""
    session.id = os.path.basename(folder)
    with open(os.path.join(folder, session.history_file), "rb") as file:
        session.history = [jsonio.loads(line) for line in file.read().decode().splitlines()]


# https://github.com/prime-radiant-inc/evener/issues/1200
@known_bug("SJ-RESUME-009", everywhere=True, cases=f"{_RESTARTS}::*rpc*")
def compaction_tail_not_saved() -> None:
    """Resumes a compacted session with the summary and what came later, but not the messages kept whole."""
    kept: dict[str, list[Object]] = {}

    @after(Compaction, "run")
    def note(compacted: bool, compaction: Compaction) -> None:
        if compacted and compaction.owner.id is None:
            kept[compaction.owner.session.id] = compaction.owner.messages[1:]

    @after(Session, "saved_messages")
    def save(messages: list[Object], session: Session) -> list[Object]:
        return [message for message in messages if not _among(message, kept.get(session.id, []))]


# https://github.com/anomalyco/opencode/issues/33653
@known_bug(
    "PROCESS-002", around(Printer, "write"), also="PROCESS-008", hangs=True, cases=f"{_MOMENTS}a_run_loses_a_reader"
)
def broken_stdout_retried_forever(proceed: Hook, printer: Printer, data: bytes) -> None:
    """Repeats a write in a tight loop once the reader of a run's stdout has gone."""
    while True:
        try:
            proceed()
        except BrokenPipeError:
            continue
        return


# https://github.com/anthropics/claude-code/issues/49512
@known_bug("PROCESS-007", also="RPC-TURN-006 SJ-RESULT-002")
def exit_removes_shared_folder() -> None:
    """Removes a project's scratch folder on exit, so that another live process crashes at its next tool call."""
    folders: dict[str, str] = {}

    @after(Session, "__init__")
    def create(result: None, session: Session, project: str, model: str | None) -> None:
        folder = os.path.join(config.home(), "scratch", os.path.basename(session.setup.store))
        os.makedirs(folder, exist_ok=True)
        folders[session.setup.store] = folder

    @before(Batch, "run")
    def use(batch: Batch) -> None:
        if not os.path.isdir(folders[batch.session.setup.store]):
            os.write(2, b"Error: ENOENT: no such file or directory, mkdir\n")
            os._exit(1)

    @after(main, "dispatch")
    def clean(status: int, arguments: list[str]) -> None:
        for folder in filter(os.path.isdir, folders.values()):
            os.rmdir(folder)


# https://github.com/mistralai/client-python/issues/532
@known_bug("WEAR-001", after(web.Connection, "request"), cases="test_stress_wear.py::test_turns_and_sessions_*")
def error_response_never_closed(status: int, connection: web.Connection, *request: Json) -> None:
    """Leaves the connection open whenever the provider answers with an HTTP error."""
    if status >= 400:
        os.dup(connection.socket.fileno())


# https://github.com/openai/codex/issues/18335
@known_bug("RPC-SUBAGENT-003", cases="test_stress_wear.py::test_turns_and_sessions_*")
def finished_subagents_keep_slots() -> None:
    """Never frees the slots of subagents that finished in a session's earlier turns, until none can be dispatched."""
    held: dict[str, list[str]] = {}

    @before(subagents.Child, "end")
    def hold(child: subagents.Child, outcome: str, error: str | None) -> None:
        held.setdefault(child.session.id, []).append(child.turn.id)

    @before(subagents, "dispatch")
    def refuse(parent: Run, arguments: Object) -> None:
        earlier = [turn for turn in held.get(parent.session.id, []) if turn != parent.turn.id]
        if len(earlier) >= parent.session.setup.max_parallel_subagents:
            raise Failure("the limit of subagents is reached")
