"""Once a turn is over, nothing more is asked of the model for it.

Jan reports the end of a stopped turn before its runs have wound down, so each run may still have one request in flight.
A request is late only if its run was known to be waiting when the turn ended, or has already had that one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jan_conformance.monitor.base import Findings
from jan_conformance.monitor.provider.turns import FollowedTurn, ModelCall, Outcome
from jan_conformance.transcript.entries import Entry

NOTHING_ASKED, NOTHING_READ = "PROV-STOP-001", "PROV-STOP-002"
_NOTHING_LATE = "no request to the model for a turn that is over"
_LEFT_OPEN = ("the connection of a reply to be closed once its turn is over", "it is still open after the next turn")
_MOST_KEPT = 100


class OpenReply(NamedTuple):
    """A reply that had not ended when its turn did, and the finding if its connection stays open."""

    call: ModelCall
    rule: str
    expected: str
    got: str


def _awaited(call: ModelCall, reason: str) -> OpenReply:
    """Jan withdraws a subagent's call a moment before it drops the subagent, so this request may be cut off yet."""
    got = f"one from a subagent, though {reason}, and it still awaits the reply"
    return OpenReply(call, NOTHING_ASKED, _NOTHING_LATE, got)


@dataclass
class _StoppedRun:
    asked_at: int
    """The index of its latest request."""
    length: int
    """The number of items in that request."""
    idle_because: str | None


class EndedTurn:
    def __init__(
        self, findings: Findings, turn: FollowedTurn, calls: Sequence[ModelCall], outcome: Outcome, end: Entry
    ) -> None:
        self._findings, self.outcome, self._end = findings, outcome, end
        self.cut_off: list[OpenReply] = []
        self._unanswered = {asked.call[0] for id_, asked in turn.open.items() if id_ not in turn.settled}
        self._answered = turn.answered
        self._twins = len(set(turn.tasks)) < len(turn.tasks)
        self._retry_is_owed = sum(call.run is None for call in calls) == turn.announced - 1
        self._runs: dict[str | None, _StoppedRun] = {}
        for call in calls:
            if call.reply != "sent":
                self.cut_off.append(self._open_reply(call))
            if call.run != "":
                length = len(call.conversation.items)
                self._runs[call.run] = _StoppedRun(call.entry.index, length, self._why_idle(turn, call))

    def _open_reply(self, call: ModelCall) -> OpenReply:
        """A subagent's request that follows the stop comes by another route than the turn's end, and may come first."""
        run = self._runs.get(call.run) if call.run and self.outcome == "stopped" and not self._twins else None
        if run and (went_on := self._went_on(call, run)):
            return _awaited(call, went_on)
        return OpenReply(call, NOTHING_READ, *_LEFT_OPEN)

    def _went_on(self, call: ModelCall, run: _StoppedRun) -> str | None:
        """Says so if the request adds a result that the client never gave."""
        answered = {name for index, name in self._answered if index > run.asked_at}
        results = {item.call[0] for item in call.conversation.items[run.length :] if item.kind == "result"}
        names = results & (self._unanswered - answered)
        return f"the client never answered its call of {min(names)}" if names else None

    def _why_idle(self, turn: FollowedTurn, call: ModelCall) -> str | None:
        if call.reply != "sent":
            return "its last reply had not ended by then"
        if call.run is not None:
            return "the turn had completed" if self.outcome == "completed" and not turn.child_stopped else None
        if self.outcome != "stopped":
            return f"the turn had {self.outcome}"
        # A timer never fires early, however slow the machine.
        delay = turn.retry_delay_ms
        waiting = type(delay) is int and (self._end.time - call.entry.time) * 1000 < delay
        return "it was waiting to retry" if waiting and self._retry_is_owed else None

    def had_run(self, call: ModelCall) -> bool:
        return call.run in self._runs

    def judge(self, call: ModelCall) -> None:
        """Take a request of this turn that came after its end."""
        items, run = call.conversation.items, self._runs.get(call.run)
        if call.run == "" or (call.run is not None and self._twins):
            return
        if run or len(self._runs) < _MOST_KEPT:
            self._runs[call.run] = _StoppedRun(call.entry.index, len(items), "it had already made one since")
        # A request that adds nothing to a subagent's may be the first of another with the same task.
        if run is None or (call.run is not None and len(items) <= run.length):
            return
        went_on = self._went_on(call, run)
        reason = run.idle_because or went_on
        got = f"one from {'the main run' if call.run is None else 'a subagent'}, though {reason}"
        if run.idle_because or call.run is None:
            self._findings.partial(NOTHING_ASKED, not reason, call.entry, _NOTHING_LATE, got)
        elif went_on:
            self.cut_off.append(_awaited(call, went_on))

    def count(self, entry: Entry) -> None:
        """Call this once the next turn or the process has ended."""
        if self.outcome == "stopped" and self._runs:
            self._findings.whole(NOTHING_ASKED, True, entry, _NOTHING_LATE)


def check_closed(findings: Findings, replies: Sequence[OpenReply], fence: ModelCall) -> list[OpenReply]:
    """`fence` is the last request of a completed turn, which stands in for a deadline. Gives the replies after it."""
    for call, rule, expected, got in replies:
        if call.reply != "sent" and call.entry.index < fence.entry.index:
            findings.whole(rule, call.reply == "closed", call.entry, expected, got)
    return [reply for reply in replies if reply.call.entry.index > fence.entry.index]
