"""Tells the sessions of an RPC process what the client said, in the order in which the runtime took it."""

from __future__ import annotations

from typing import Any

from jan_conformance.monitor.base import Findings, cuts_off
from jan_conformance.monitor.provider.history import NEVER, ONCE_UNCHANGED, History, Said, text_parts
from jan_conformance.monitor.provider.index import SessionIndex, keep_latest
from jan_conformance.monitor.provider.sessions import FollowedSession
from jan_conformance.monitor.provider.turns import FollowedTurn, Outcome, TransportRules
from jan_conformance.monitor.rpc_requests import Requests, SentLine, method_of
from jan_conformance.spec.errors import NOT_PENDING
from jan_conformance.spec.events import DISPATCH_TOOL
from jan_conformance.spec.methods import METHODS
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import LINES, Entry

_RULES = TransportRules(
    string_answer="RPC-CALL-004",
    parts_answer="RPC-CALL-024",
    error_answer="RPC-CALL-018",
    childs_answer="RPC-SUBAGENT-003",
    steer_during_call="RPC-TURN-015",
    steer="RPC-TURN-020",
    foreign="RPC-SESSION-010",
)
_FORK_RULE = "RPC-SESSION-023"


class RpcFollower:
    def __init__(self, index: SessionIndex) -> None:
        self._index = index
        self._requests = Requests(Findings())
        self._sessions: dict[str, FollowedSession] = {}
        self._saved: dict[str, History] = {}
        self._running: tuple[str, FollowedSession, Any] | None = None
        """The session's id, the session, and the id of its turn."""
        self._lost = False

    def feed(self, entry: Entry) -> None:
        if entry.kind == "exit" and not self._lost:
            for session in self._sessions.values():
                session.close(entry)
        if entry.kind in ("exit", "fragment") or cuts_off(entry):
            self._lose_track()
        elif self._lost:
            return
        elif entry.sender == "client" and entry.kind in LINES:
            self._sent(entry)
        elif entry.sender == "binary" and isinstance(frame := entry.value, dict):
            if "method" in frame:
                self._notified(entry, frame["method"], frame.get("params"))
            elif request := self._requests.answered(entry):
                self._answered(request, frame)

    def _lose_track(self) -> None:
        if self._running and not self._lost:
            self._index.save(self._running[0], History(complete=False), None)
        for id_, session in self._sessions.items():
            if self._index.live.get(id_) is session:
                del self._index.live[id_]
        self._lost, self._sessions = True, {}

    def _sent(self, entry: Entry) -> None:
        request, method = self._requests.sent(entry), method_of(entry.value)
        if method in METHODS and METHODS[method].mutating and not (request and request.form == "request"):
            self._lose_track()  # It may take effect, and no response will say so.
        elif method == "turn/start" and (session := self._sessions.get(id_ := _session_id(entry.value.get("params")))):
            session.starting += 1
            self._index.claim(id_, session)

    def _answered(self, request: SentLine, response: dict[str, Any]) -> None:
        method, params, result = request.method, request.params, response.get("result")
        session, accepted = self._sessions.get(id_ := _session_id(params)), response.get("error") is None
        turn = self._running[1].turn if self._running else None
        if method == "turn/start" and session:
            session.starting = max(0, session.starting - 1)
        if not accepted:
            self._refused(method, params, session)
            if (
                turn
                and NOT_PENDING.matches(response["error"])
                and (asked := str(dig(params, "requestId"))) in turn.open
            ):
                turn.settled.add(asked)
        elif not isinstance(params, dict):
            if method in METHODS and METHODS[method].mutating:
                self._lose_track()  # Jan may take params by position.
        elif method == "session/start":
            self._open(result, History()).delegates = _delegates(result)
        elif method == "tool/respond" and turn:
            is_error = params.get("isError") is True
            turn.answer_accepted(request.entry, params.get("requestId"), params.get("content"), is_error=is_error)
        elif method == "permission/respond" and turn:
            turn.decided(request.entry, params.get("requestId"))
        elif session:
            self._changed(id_, session, request, result)

    def _refused(self, method: str, params: Any, session: FollowedSession | None) -> None:
        if method in ("turn/start", "turn/steer") and session:
            session.history.discard(ONCE_UNCHANGED, Said("user", text_parts(params.get("input"))))
        elif method == "tool/respond" and self._running:
            self._running[1].history.discard(ONCE_UNCHANGED, Said("result", text_parts(dig(params, "content"))))

    def _changed(self, id_: str, session: FollowedSession, request: SentLine, result: Any) -> None:
        method, history, pieces = request.method, session.history, text_parts(request.params.get("input"))
        if method == "turn/start":
            if self._running:
                return self._lose_track()
            session.turn = FollowedTurn(request.entry, Said("user", pieces, due=request.entry.index), _RULES)
            self._running = (id_, session, dig(result, "turnId"))
        elif method == "turn/steer" and session.turn:
            session.turn.steered(pieces)
        elif method == "session/fork":
            fork = self._open(result, history.copy(_FORK_RULE))
            fork.delegates, fork.foreign_rule, session.foreign_rule = session.delegates, _FORK_RULE, _FORK_RULE
        elif method == "session/reset":
            session.history = History(discarded=history.discarded)
            session.history.discard("RPC-SESSION-021", *history.said)
            self._save(id_, History(complete=False))
        elif method == "session/model/set":
            history.rule = "RPC-SESSION-016"
        elif method == "session/archive":
            del self._sessions[id_]
        elif method not in METHODS:
            history.forget()
        return None

    def _open(self, result: Any, history: History) -> FollowedSession:
        keep_latest(self._sessions, _session_id(result), session := self._index.new(history))
        return session

    def _notified(self, entry: Entry, method: Any, params: Any) -> None:
        if not self._running or dig(params, "turnId") != self._running[2] or not (turn := self._running[1].turn):
            return
        if isinstance(event := dig(params, "event"), dict):
            turn.event(event)
        elif method == "turn/completed":
            reason = params.get("stopReason")
            failed = reason == "error" and turn.failed
            self._end_turn(entry, "completed" if reason == "completed" else "failed" if failed else "stopped")

    def _end_turn(self, entry: Entry, outcome: Outcome) -> None:
        assert self._running
        (id_, session, _), self._running = self._running, None
        starts = (each.entry.index for each in self._requests.awaiting("turn/start") if _session_id(each.params) == id_)
        session.end_turn(outcome, entry, next(starts, NEVER))
        self._save(id_, session.history)

    def _save(self, id_: str, history: History) -> None:
        keep_latest(self._saved, id_, self._index.save(id_, history, self._saved.get(id_)))


def _session_id(value: Any) -> str:
    return str(dig(value, "sessionId"))


def _delegates(result: Any) -> bool:
    return isinstance(tools := dig(result, "tools"), list) and DISPATCH_TOOL in tools
