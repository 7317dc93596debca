"""Finds the session that a request to the model is for, in whichever process, and what has been saved of each."""

from __future__ import annotations

from collections import deque
from typing import Any

from jan_conformance.monitor.base import Findings
from jan_conformance.monitor.provider.conversation import Conversation
from jan_conformance.monitor.provider.history import NEVER, History, Said
from jan_conformance.monitor.provider.sessions import FollowedSession
from jan_conformance.monitor.provider.turns import ModelCall
from jan_conformance.transcript.entries import HOLDS, PEER_CLOSED, Entry

_MOST_SESSIONS, _MOST_REPLIES, _MOST_UNCLAIMED = 64, 256, 8
_ID_HEADER, _ID_PREFIX = "x-client-request-id", "jan-"


def keep_latest(table: dict[Any, Any], key: Any, value: Any, most: int = _MOST_SESSIONS) -> None:
    table.pop(key, None)
    table[key] = value
    if len(table) > most:
        del table[next(iter(table))]


class SessionIndex:
    """Shared by the processes of a recording."""

    def __init__(self, findings: Findings) -> None:
        self.live: dict[str, FollowedSession] = {}
        """The one that has had a turn last, if several processes hold an id."""
        self.saved: dict[str, History] = {}
        self.unnamed_runs = 0
        """Runs that have not said which session they are. Their requests may carry the id of any saved one."""
        self._findings = findings
        self._said: set[int] = set()
        self._unclaimed: deque[tuple[str, Entry, Conversation]] = deque(maxlen=_MOST_UNCLAIMED)
        self._replying: dict[int | None, ModelCall] = {}

    def new(self, history: History) -> FollowedSession:
        return FollowedSession(self._findings, history, self._said)

    def asked(self, entry: Entry, conversation: Conversation) -> None:
        id_ = str(entry.value.headers.get(_ID_HEADER)).removeprefix(_ID_PREFIX)
        session = self.live.get(id_)
        if session and (session.turn or session.starting or not self.unnamed_runs):
            self._replying = {index: call for index, call in self._replying.items() if call.reply == "held"}
            keep_latest(self._replying, entry.index, session.asked(entry, conversation), _MOST_REPLIES)
        elif self.unnamed_runs:
            self._unclaimed.append((id_, entry, conversation))

    def claim(self, id_: str, session: FollowedSession) -> None:
        """Send it the requests with this id, those that have overtaken a run's `init` included."""
        keep_latest(self.live, id_, session)
        if session.turn and len(self._unclaimed) == _MOST_UNCLAIMED:
            session.turn.unclear = True
        for each in [each for each in self._unclaimed if each[0] == id_]:
            self._unclaimed.remove(each)
            session.asked(*each[1:])

    def replied(self, entry: Entry) -> None:
        if call := self._replying.get(entry.reply_to):
            # A runtime may also close a connection because it has read all that it needs.
            cut_off = entry.value == PEER_CLOSED and call.reply == "held"
            call.reply = "held" if entry.value == HOLDS else "closed" if cut_off else "sent"

    def save(self, id_: str, history: History, loaded: History | None) -> History:
        """`loaded` is what this process last read or wrote. If another has written since, either may have won."""
        saved = history.copy(history.rule) if self.saved.get(id_) is loaded else History(complete=False)
        keep_latest(self.saved, id_, saved)
        return saved

    def forget_saved(self) -> None:
        self.saved = {id_: History(complete=False) for id_ in self.saved}


def resumed(saved: History, *, surely: bool) -> History:
    """Only the text of each message is sure to be saved. It may be trimmed, and its parts may be joined."""

    def reloaded(said: Said) -> Said:
        rule = "SJ-RESUME-004" if said.kind == "result" else "SJ-RESUME-001"
        pieces = tuple(piece.strip() for piece in said.pieces)
        return Said(said.kind, pieces, rule, said.due if surely else NEVER)

    joined = [Said(said.kind) for said in saved.said if len(said.pieces) > 1]
    return History([*map(reloaded, saved.said), *joined], saved.complete, "SJ-RESUME-001", dict(saved.discarded))
