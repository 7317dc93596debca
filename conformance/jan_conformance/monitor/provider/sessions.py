"""Judges the requests of each turn against the history of its session."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from jan_conformance.monitor.base import Findings
from jan_conformance.monitor.provider.conversation import Conversation
from jan_conformance.monitor.provider.history import (
    NEVER,
    ONCE_UNCHANGED,
    Breach,
    History,
    Said,
    dropped,
    misplaced,
    missing,
    surplus,
)
from jan_conformance.monitor.provider.stops import EndedTurn, OpenReply, check_closed
from jan_conformance.monitor.provider.turns import FollowedTurn, ModelCall, Outcome
from jan_conformance.spec.events import DISPATCH_TOOL
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.framing import MIB

_MOST_WAITING, _MOST_WAITING_BYTES, _MOST_CUT_OFF = 1000, 32 * MIB, 8
_NO_BEARING = ("PROV-", "SCHEMA-", "RPC-SCHEMA-", "RPC-HANDSHAKE-", "RPC-ERROR-007", "SJ-INIT-", "SJ-RESULT-003")
"""Once any other rule is broken, stdout may not say what happened, and a further finding could have the same cause."""
_PAIRED = "a result for every call and a call for every result"


class FollowedSession:
    def __init__(self, findings: Findings, history: History, said_elsewhere: set[int]) -> None:
        """`said_elsewhere` is shared: the keys of what was said in any session."""
        self.history = history
        self.turn: FollowedTurn | None = None
        self.starting = 0
        """The `turn/start` lines for it that have had no response."""
        self.delegates = False
        """Its main run is offered the tool that starts subagents."""
        self.foreign_rule: str | None = None
        self.may_have_stragglers = False
        self.ended: EndedTurn | None = None
        self._findings, self._said_elsewhere = findings, said_elsewhere
        self._waiting: list[ModelCall] = []
        self._waiting_bytes = 0
        self._cut_off: list[OpenReply] = []
        self._overflowed = False

    def asked(self, entry: Entry, conversation: Conversation) -> ModelCall:
        first = next(iter(conversation.texts("user")), "").strip()
        is_child = self.delegates and DISPATCH_TOOL not in conversation.tools
        call = ModelCall(entry, conversation, "" if entry.value.side else first if is_child else None)
        if not (self.turn or self.starting):
            self._check_late(call)
        elif len(self._waiting) < _MOST_WAITING and self._waiting_bytes < _MOST_WAITING_BYTES:
            self._waiting.append(call)
            self._waiting_bytes += len(entry.raw)
        else:
            self._overflowed = True
        return call

    def end_turn(self, outcome: Outcome, end: Entry, next_start: float = NEVER) -> None:
        """`next_start` is the index of a `turn/start` that is already on its way."""
        if (turn := self.turn) is None:
            return
        calls = [call for call in self._waiting if turn.start.index < call.entry.index < next_start]
        self._waiting = [call for call in self._waiting if call.entry.index > next_start]
        self._waiting_bytes = sum(len(call.entry.raw) for call in self._waiting)
        calls = self._without_late(turn, calls, outcome)
        main = [call for call in calls if call.run is None]
        unsettled = self.may_have_stragglers or outcome == "stopped"
        # A request that no event announced may be a summary, which the model's side did not recognise as one.
        unannounced = len(main) > turn.announced or any(_is_task(call, turn) for call in main)
        stray = any(call.run == "" or (call.run and not _is_task(call, turn)) for call in calls)
        summarised = (turn.compacted or stray) and not _stopped_before_a_summary(turn, calls, outcome)
        followed = not (turn.unclear or self._overflowed) and self._trusts_stdout()
        unclear = summarised or (unannounced and not unsettled) or not followed
        judged = not (unclear or unannounced or (self.may_have_stragglers and outcome != "completed"))
        self.history.compacted |= turn.compacted
        self._check_pairs(main)
        if summarised and followed and main and not unsettled:
            self._check_not_doubled(turn, main)
        if (judged and not self._holds(turn, main, calls, outcome)) or unclear:
            self.history.forget()
        else:
            self._keep(turn, outcome, main[-1].conversation if judged and main and not self._waiting else None)
        self.close(end)
        if outcome == "completed" and main:
            self._cut_off = check_closed(self._findings, self._cut_off, main[-1])
        self.ended = None if turn.unclear or self._overflowed else EndedTurn(self._findings, turn, calls, outcome, end)
        self.turn, self._overflowed = None, False
        self.may_have_stragglers = outcome == "stopped" or bool(self._waiting)

    def close(self, entry: Entry) -> None:
        """Nothing more can come of the turn that ended last."""
        if self.ended and self._trusts_stdout():
            self.ended.count(entry)
            self._cut_off = [*self._cut_off, *self.ended.cut_off][-_MOST_CUT_OFF:]

    def _trusts_stdout(self) -> bool:
        return all(rule.startswith(_NO_BEARING) for rule in self._findings.violations)

    def _check_late(self, call: ModelCall) -> None:
        if self.ended and self._trusts_stdout():
            self.ended.judge(call)

    def _without_late(self, turn: FollowedTurn, calls: list[ModelCall], outcome: Outcome) -> list[ModelCall]:
        """Take out the requests that belong to the turn before. Only a turn that ran to its end has told of all."""
        if not self.ended or outcome == "stopped":
            return calls
        # After a compaction a request is repeated, and may no longer hold the turn's input.
        extra = not turn.compacted and sum(call.run is None for call in calls) > turn.announced
        suspects = [call for call in calls if call.run is None] if extra and self.ended.outcome == "stopped" else []
        late = [call for call in suspects if missing(turn.said[:1], call.conversation, NEVER, blame_latest=True)]
        late += (call for call in calls if call.run and self.ended.had_run(call) and not _is_task(call, turn))
        for call in late:
            self._check_late(call)
        return [call for call in calls if call not in late]

    def _check_pairs(self, main: Sequence[ModelCall]) -> None:
        """Every request is held to this as it arrives. Two rules promise it for particular histories."""
        stopped = self.ended is not None and self.ended.outcome == "stopped"
        if main and (self.history.compacted or stopped):
            rule, last = "PROV-COMPACT-006" if self.history.compacted else "PROV-HISTORY-002", main[-1]
            unpaired = last.conversation.unpaired
            self._findings.partial(rule, not unpaired, last.entry, _PAIRED, unpaired)

    def _check_not_doubled(self, turn: FollowedTurn, main: Sequence[ModelCall]) -> None:
        """Whatever a compaction keeps, it leaves no more copies of the user's messages than there were."""
        own = {each.key: ONCE_UNCHANGED for each in turn.said if each.kind == "user"}
        first = [Said("user", (text,)) for text in main[0].conversation.texts("user")]
        # A first request that does not end in the prompt may be a summary's, and then does not show the history.
        for call in main[1:] if first and first[-1].key == turn.said[0].key else ():
            if breach := surplus([*first[:-1], *turn.said], call.conversation, own.get):
                self._findings.partial(breach.rule, False, call.entry, breach.expected, breach.got)

    def _holds(self, turn: FollowedTurn, main: list[ModelCall], calls: list[ModelCall], outcome: Outcome) -> bool:
        if any(call.conversation.ids_collide or call.conversation.malformed for call in calls):
            return False
        children = [call for call in calls if call.run] if outcome == "completed" else []
        for call, breach in (*self._in_main(turn, main), *self._in_children(turn, children)):
            if breach:
                return self._findings.partial(breach.rule, False, call.entry, breach.expected, breach.got)
        for call in main:
            self._findings.whole(ONCE_UNCHANGED, True, call.entry, "what was said, once and unchanged")
        return True

    def _in_main(self, turn: FollowedTurn, main: list[ModelCall]) -> Iterator[tuple[ModelCall, Breach | None]]:
        history = self.history
        said = [*history.earlier(), *turn.said]
        possible = [*said, *(replace(each, due=NEVER) for each in turn.replies(last_too=False))]
        own = {each.key for each in possible} | {each.key for each in turn.to_children}
        foreign_rule = self.foreign_rule or turn.rules.foreign

        def rule_against(key: int) -> str | None:
            elsewhere = foreign_rule if key in self._said_elsewhere else None
            return history.discarded.get(key, ONCE_UNCHANGED if key in own else elsewhere)

        before = None
        for call in main:
            conversation, index = call.conversation, call.entry.index
            compared = history.sent is not None and history.sent.api == conversation.api
            if history.sent and not before:
                yield call, dropped(said, history.sent, conversation, history.rule)
            yield call, missing(said, conversation, index, blame_latest=compared or before is not None)
            if history.complete:
                yield call, surplus(possible, conversation, rule_against)
            if not conversation.unpaired:
                yield call, misplaced(turn.said, conversation, index)
            if before:
                yield call, dropped(said, before, conversation, ONCE_UNCHANGED)
            before = conversation

    def _in_children(self, turn: FollowedTurn, calls: list[ModelCall]) -> Iterator[tuple[ModelCall, Breach | None]]:
        runs: defaultdict[str | None, list[ModelCall]] = defaultdict(list)
        for call in filter(lambda call: _is_task(call, turn), calls):
            runs[call.run].append(call)
        rules = {each.key: "PROV-SUB-004" for each in (*self.history.said, *turn.said) if each.kind != "assistant"}
        rules |= {each.key: ONCE_UNCHANGED for each in turn.to_children}
        for run in runs.values():
            yield from ((call, surplus(turn.to_children, call.conversation, rules.get)) for call in run)
            if len(set(turn.tasks)) == len(turn.tasks) and not self.may_have_stragglers:
                for before, call in pairwise(run):
                    yield call, dropped(turn.to_children, before.conversation, call.conversation, ONCE_UNCHANGED)
        for answer in turn.to_children if calls and not turn.child_stopped else ():
            later = [call for call in calls if call.entry.index > answer.due]
            breaches = [missing([answer], call.conversation, NEVER, blame_latest=True) for call in later]
            if later and all(breaches):
                yield later[-1], breaches[-1]

    def _keep(self, turn: FollowedTurn, outcome: Outcome, last: Conversation | None) -> None:
        """A turn that did not complete may leave any part of itself in the history, or none."""
        history, completed = self.history, outcome == "completed"
        said = [*turn.said, *turn.replies(last_too=True), *([Said("assistant")] if outcome == "stopped" else [])]
        history.add(*(replace(each, rule="", due=-1 if completed and each.due < NEVER else NEVER) for each in said))
        history.discard(ONCE_UNCHANGED, *turn.to_children)
        if len(self._said_elsewhere) > 10 * _MOST_WAITING:
            self._said_elsewhere.clear()
        self._said_elsewhere.update(each.key for each in said if each.pieces)
        if completed and last and history.said:
            history.sent, history.rule = last, History.rule
            history.said = [replace(each, rule="") if each.rule else each for each in history.said]


def _stopped_before_a_summary(turn: FollowedTurn, calls: Sequence[ModelCall], outcome: Outcome) -> bool:
    """The model had finished no summary, so nothing can have replaced the history."""
    asides = [call.reply for call in calls if call.run is not None]
    return outcome == "stopped" and not turn.compaction_ended and bool(asides) and "sent" not in asides


def _is_task(call: ModelCall, turn: FollowedTurn) -> bool:
    """Whether its first message holds the task of one of this turn's subagents."""
    first = next(iter(call.conversation.texts("user")), "")
    if call.run is None:
        return first.strip() in turn.tasks and not any(
            item.call[0] == DISPATCH_TOOL for item in call.conversation.items
        )
    return any(task in first for task in turn.tasks)
