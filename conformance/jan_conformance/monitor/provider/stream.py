"""Tells the session of a stream-json run what the client said.

No line is acknowledged, and a refusal may come at any time, so the client's lines are applied when the run has ended.
"""

from __future__ import annotations

from typing import Any

from jan_conformance.monitor.base import cuts_off
from jan_conformance.monitor.provider.history import NEVER, ONCE_UNCHANGED, History, Said, text_parts
from jan_conformance.monitor.provider.index import SessionIndex, resumed
from jan_conformance.monitor.provider.sessions import FollowedSession
from jan_conformance.monitor.provider.turns import FollowedTurn, Outcome, TransportRules
from jan_conformance.spec.command_line import CommandLine
from jan_conformance.spec.events import DISPATCH_TOOL
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import LINES, Entry
from jan_conformance.transcript.framing import MIB

_RULES = TransportRules(
    string_answer="SJ-CALL-002",
    parts_answer="SJ-CALL-002",
    error_answer="SJ-CALL-002",
    childs_answer="SJ-CALL-014",
    steer_during_call="SJ-INPUT-001",
    steer="SJ-INPUT-001",
    foreign=ONCE_UNCHANGED,
)
_MOST_LINES, _MOST_BYTES, _COMPARED = 1000, 32 * MIB, 1000


class StreamFollower:
    """Takes any `run`, since one with other output may still continue a saved session."""

    def __init__(self, index: SessionIndex, launch: Entry, command: CommandLine) -> None:
        self._index, self._command = index, command
        self._saved_at_launch = dict(index.saved)
        self._resumes = any(map(command.has, ("--resume", "--continue", "--fork-session")))
        self._turn = FollowedTurn(launch, _task(command, launch), _RULES)
        self._session: FollowedSession | None = None
        self._id: str | None = None
        self._lines: list[Entry] = []
        self._bytes = 0
        self._reading, self._over = command.reads_records, False
        index.unnamed_runs += 1

    def feed(self, entry: Entry) -> None:
        if entry.kind == "exit":
            self._exited(entry)
        elif cuts_off(entry) or entry.kind == "fragment":
            self._turn.unclear = True
        elif self._over:
            return
        elif entry.sender == "client" and entry.kind in LINES and self._reading:
            self._sent(entry)
        elif entry.sender == "binary" and isinstance(entry.value, dict) and self._command.prints_records:
            self._received(entry, entry.value)

    def _exited(self, entry: Entry) -> None:
        if self._session is None:
            self._index.unnamed_runs -= 1
            if self._resumes:
                self._index.forget_saved()
            return
        self._session.close(entry)
        if not self._over:
            self._index.save(str(self._id), History(complete=False), None)
        if self._index.live.get(str(self._id)) is self._session:
            del self._index.live[str(self._id)]

    def _sent(self, entry: Entry) -> None:
        self._bytes += len(entry.raw)
        if len(self._lines) > _MOST_LINES or self._bytes > _MOST_BYTES:
            self._turn.unclear = True
        elif entry.raw.strip():
            self._lines.append(entry)
            self._reading = dig(entry.value, "type") != "abort"

    def _received(self, entry: Entry, record: dict[str, Any]) -> None:
        tag = record.get("type")
        if self._session is None:
            if tag == "init":
                self._named(str(record.get("session_id")), record.get("tools"))
        elif tag == "input_error":
            self._refused(self._session, record.get("line"))
        elif tag == "result":
            aborted = record.get("stop_reason") == "aborted" or any(_is(line, "abort") for line in self._lines)
            completed = record.get("is_error") is False
            self._ended(self._session, entry, "stopped" if aborted else "completed" if completed else "failed")
        else:
            self._turn.event(record)

    def _named(self, id_: str, tools: Any) -> None:
        self._id, self._session = id_, self._index.new(self._history(id_))
        self._session.turn, self._session.may_have_stragglers = self._turn, self._resumes
        self._session.delegates = isinstance(tools, list) and DISPATCH_TOOL in tools
        self._index.unnamed_runs -= 1
        if (other := self._index.live.get(id_)) and other.turn:
            other.turn.unclear = self._turn.unclear = True
        self._index.claim(id_, self._session)

    def _history(self, id_: str) -> History:
        if not self._resumes:
            return History()
        forked, start = self._command.has("--fork-session"), self._command.value("--resume")
        sources = [
            each for each in self._saved_at_launch if (each.startswith(start or "\0") if forked else each == id_)
        ]
        if len(sources) != 1 or (saved := self._index.saved.get(sources[0])) is not self._saved_at_launch[sources[0]]:
            return History(complete=False)
        # A fork's new id does not show whether its source was found: that may be ephemeral, or of another project.
        return resumed(saved, surely=not forked)

    def _refused(self, session: FollowedSession, echo: Any) -> None:
        """A follow-up that the run never reached is echoed as its text, and can be in no request."""
        start = echo.strip()[:_COMPARED].encode(errors="replace") if isinstance(echo, str) else b""
        same = [line for line in self._lines if start and line.raw.strip().startswith(start)]
        if len({line.raw for line in same}) != 1:
            self._turn.unclear |= not any(_pieces(line.value) == (echo,) for line in self._lines)
            return
        # Of equal answers, the first is the one that may have been accepted.
        self._lines.remove(line := same[-1])
        refused = Said("result" if _is(line, "tool_result") else "user", _pieces(line.value))
        session.history.discard(ONCE_UNCHANGED, refused)

    def _ended(self, session: FollowedSession, entry: Entry, outcome: Outcome) -> None:
        turn, self._over = self._turn, True
        answers = [str(dig(line.value, "request_id")) for line in self._lines if _is(line, "tool_result")]
        # A line whose refusal has not come may yet have been refused.
        turn.unclear |= len(set(answers)) < len(answers)
        for line in self._lines:
            value = line.value
            if _is(line, "user"):
                plain = value.keys() == {"type", "text"} and isinstance(value["text"], str)
                turn.steered(tuple(piece.strip() for piece in _pieces(value)), surely_accepted=plain)
            elif _is(line, "tool_result"):
                is_error = value.get("is_error") is True
                turn.answer_accepted(line, value.get("request_id"), value.get("content"), is_error=is_error)
            elif _is(line, "permission"):
                turn.decided(line, value.get("request_id"))
        self._lines = []
        session.end_turn(outcome, entry)
        id_ = str(self._id)
        self._index.save(id_, session.history, self._saved_at_launch.get(id_))


def _is(line: Entry, tag: str) -> bool:
    return bool(dig(line.value, "type") == tag)


def _pieces(record: Any) -> tuple[str, ...]:
    return text_parts(dig(record, "text") or dig(record, "content"))


def _task(command: CommandLine, launch: Entry) -> Said:
    """Jan may change the spaces in a task, and puts a file in the place of a word that starts with `@`."""
    task = command.task
    if task is None or "@" in task or not text_parts(task):
        return Said("user", due=NEVER)
    words = tuple(task.split())
    return Said("user", (task.strip(),) if " ".join(words) == task.strip() else words, due=launch.index)
