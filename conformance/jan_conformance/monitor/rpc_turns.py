"""The lifecycles inside an RPC conversation: of each turn, and of each request that a turn makes of the host."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from jan_conformance.monitor.base import Findings, brief
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry

_CallState = Literal["pending", "answering", "answered", "refused", "cancelled"]
"""`refused`: the client's answer was. Whether that leaves the call open is a rule of its own."""

_NOT_PENDING_RULE = {"answered": "RPC-CALL-013", "cancelled": "RPC-CALL-014", "never issued": "RPC-CALL-015"}


@dataclass
class _Turn:
    session: Any
    interrupted: bool = False
    """The client has sent `turn/interrupt` for it."""
    aborted: bool = False
    """The client has sent stream-json's `abort` during it. A rule of its own says that this changes nothing."""
    done: bool = False
    """Its `item/done` has come."""
    error: Any = None
    """The message of its `item/error`."""
    ending: Entry | None = None
    calls: dict[str, _CallState] = field(default_factory=dict)

    @property
    def stop_reason(self) -> Any:
        return dig(self.ending and self.ending.value, "params", "stopReason")


class Turns:
    """Follows turns and host requests through requests, responses and notifications that are already well framed."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._turns: dict[str, _Turn] = {}
        self._latest: _Turn | None = None
        self._early: _Turn | None = None
        """A turn whose notifications came before the reply that names it."""
        self._starting: Entry | None = None
        """A `turn/start` that has no answer yet."""
        self._issuers: dict[tuple[str, str], _Turn] = {}
        """The turn behind each host request and each prompt, by event type and id."""
        self._interrupts: dict[Entry, Any] = {}
        """The session named by each `turn/interrupt` that has no answer yet."""
        self._stale_answers: dict[Entry, str] = {}
        self._stdin_closed = False

    def stdin_closed(self) -> None:
        self._stdin_closed = True

    def abort_sent(self) -> None:
        if self._latest:
            self._latest.aborted = True

    def requested(self, request: Entry) -> None:
        method, params = request.value["method"], request.value.get("params")
        if method == "turn/start":
            self._check_withdrawn()
            self._starting = request
        elif method == "turn/interrupt":
            self._interrupts[request] = dig(params, "sessionId")
            if turn := self._running(self._interrupts[request]):
                turn.interrupted = True
        elif method == "tool/respond" and isinstance(id_ := dig(params, "requestId"), str):
            issuer = self._issuers.get(("tool_request", id_))
            state = issuer.calls[id_] if issuer else "never issued"
            if issuer and state in ("pending", "refused"):
                issuer.calls[id_] = "answering"
            elif state in _NOT_PENDING_RULE:
                self._stale_answers[request] = state

    def answered(self, request: Entry, response: Entry) -> None:
        method, params = request.value["method"], request.value.get("params")
        accepted = response.value.get("error") is None
        self._interrupts.pop(request, None)
        if method == "turn/start":
            self._starting = None
            if accepted:
                self._started(dig(params, "sessionId"), dig(response.value, "result", "turnId"))
        elif method == "turn/interrupt" and (turn := self._running(dig(params, "sessionId"))):
            turn.interrupted = accepted
            if accepted:
                self._findings.broke(
                    "RPC-INTERRUPT-002", response, "turn/completed, then this reply", "the reply first"
                )
        elif method == "tool/respond" and isinstance(id_ := dig(params, "requestId"), str):
            self._call_answered(id_, self._stale_answers.pop(request, None), response, accepted)

    def event(self, entry: Entry, params: Any, event: Any) -> None:
        turn = self._owner(entry, params)
        if turn is None:
            return
        tag = dig(event, "type")
        if tag == "tool_request_cancelled":
            self._cancelled(self._canceller(turn, entry, event), entry, event)
        elif turn.ending:
            rule = "RPC-TURN-012" if turn.stop_reason == "error" else "RPC-TURN-006"
            self._findings.broke(rule, entry, "nothing of a turn after its turn/completed", brief(event))
        elif tag == "done":
            turn.done = True
        elif tag == "error":
            turn.error = event.get("message")
        elif tag in ("tool_request", "permission_request"):
            self._issued(turn, entry, event)
        elif tag == "subagent" and dig(event, "event", "type") == "permission_request":
            self._issued(turn, entry, event["event"])

    def completed(self, entry: Entry, params: Any) -> None:
        turn = self._owner(entry, params)
        if turn is None:
            return
        if turn.ending:
            rule = "RPC-INTERRUPT-001" if turn.interrupted else "RPC-TURN-006"
            self._findings.broke(rule, entry, "one turn/completed for the turn", "a second one")
            return
        turn.ending = entry
        reason, error = turn.stop_reason, dig(params, "error")
        stopped = turn.interrupted or turn.aborted or self._stdin_closed
        if reason == "error" and turn.error is not None and error != turn.error:
            self._findings.broke("RPC-TURN-011", entry, f"the message of item/error: {brief(turn.error)}", brief(error))
        elif reason != "error" and turn.error is not None and not stopped:
            self._findings.broke("RPC-TURN-009", entry, 'stopReason "error" after item/error', brief(reason))
        elif reason not in ("completed", "error") and not stopped:
            self._findings.broke("RPC-TURN-007", entry, 'stopReason "completed": nothing stopped it', brief(reason))

    def exited(self, entry: Entry) -> None:
        self._check_withdrawn()
        turn = self._latest
        if turn and not turn.ending:
            rule = "RPC-INTERRUPT-001" if turn.interrupted else "RPC-SHUTDOWN-003"
            got = f"none before the process exited with status {entry.value}"
            self._findings.broke(
                rule if self._stdin_closed and not turn.done else "RPC-TURN-006", entry, "turn/completed", got
            )

    def _running(self, session: Any) -> _Turn | None:
        turn = self._latest
        return turn if turn and not turn.ending and turn.session == session else None

    def _started(self, session: Any, turn_id: Any) -> None:
        self._findings.checks["RPC-TURN-002"] += 1
        known = self._turns.get(turn_id) if isinstance(turn_id, str) else None
        # Ids are opaque, so one may come again; but a turn whose events came early is already here.
        if known is None or known is not self._early:
            self._latest = _Turn(session, interrupted=session in self._interrupts.values())
            if isinstance(turn_id, str):
                self._turns[turn_id] = self._latest
        self._early = None

    def _owner(self, entry: Entry, params: Any) -> _Turn | None:
        """The turn that a notification belongs to; the latest one, if it is mislabelled."""
        turn_id, session = dig(params, "turnId"), dig(params, "sessionId")
        turn = self._turns.get(turn_id) if isinstance(turn_id, str) else None
        latest = self._latest
        if turn is None and self._starting and isinstance(turn_id, str) and (latest is None or latest.ending):
            self._findings.broke("RPC-TURN-002", entry, "the reply to turn/start first", brief(entry.value))
            turn = _Turn(dig(self._starting.value, "params", "sessionId"))
            self._turns[turn_id] = self._latest = self._early = turn
        self._findings.checks["RPC-TURN-004"] += 1
        if turn is None or turn.session != session:
            got = f"sessionId {brief(session)}, turnId {brief(turn_id)}"
            self._findings.broke("RPC-TURN-004", entry, "the ids of the turn and of its session", got)
            return latest
        return turn

    def _issued(self, turn: _Turn, entry: Entry, event: dict[str, Any]) -> None:
        tag, id_ = event["type"], event.get("request_id")
        if not isinstance(id_, str):
            return
        earlier = self._issuers.get((tag, id_))
        if earlier and earlier.session != turn.session:
            self._findings.broke("RPC-CALL-017", entry, "an id that no other session was given", f"{brief(id_)} again")
        self._issuers[tag, id_] = turn
        if tag == "tool_request":
            if turn.calls.get(id_) == "pending":
                self._findings.broke("RPC-CALL-001", entry, "a request_id for each pending call", f"{brief(id_)} twice")
            turn.calls[id_] = "pending"

    def _call_answered(self, id_: str, stale: str | None, response: Entry, accepted: bool) -> None:
        issuer = self._issuers.get(("tool_request", id_))
        if stale and accepted:
            expected = f"not_pending for {brief(id_)}, which was {stale}"
            self._findings.broke(_NOT_PENDING_RULE[stale], response, expected, "the answer was accepted")
        elif issuer and not stale and issuer.calls[id_] != "cancelled":
            issuer.calls[id_] = "answered" if accepted or issuer.calls[id_] == "answered" else "refused"

    def _canceller(self, named: _Turn, entry: Entry, event: dict[str, Any]) -> _Turn:
        """The turn that withdraws a request: the running one that issued it, even if an ended turn is named."""
        issuer = self._issuers.get(("tool_request", str(event.get("request_id"))))
        if issuer and named.ending and not issuer.ending:
            self._findings.broke("RPC-TURN-004", entry, "the id of the running turn", "the id of an earlier one")
            return issuer
        return named

    def _cancelled(self, turn: _Turn, entry: Entry, event: dict[str, Any]) -> None:
        id_, reason = event.get("request_id"), event.get("reason")
        state = turn.calls.get(id_) if isinstance(id_, str) else None
        if turn.interrupted and state == "answered":
            self._findings.broke("RPC-INTERRUPT-005", entry, "no cancellation of an answered request", brief(event))
        elif turn.interrupted:
            if turn.ending:
                self._findings.broke("RPC-INTERRUPT-004", entry, "cancellations before turn/completed", brief(event))
            if state == "cancelled" or reason != "interrupted":
                expected = 'one cancellation for the request, with reason "interrupted"'
                self._findings.broke("RPC-INTERRUPT-003", entry, expected, brief(event))
        elif self._stdin_closed:
            self._findings.checks["RPC-SHUTDOWN-004"] += 1
            if reason != "client_gone":
                self._findings.broke("RPC-SHUTDOWN-004", entry, 'reason "client_gone"', brief(reason))
        if isinstance(id_, str) and state in ("pending", "answering", "refused"):
            turn.calls[id_] = "cancelled"

    def _check_withdrawn(self) -> None:
        """Judged late, so that a cancellation which trails its turn is blamed on the order and not on its absence."""
        turn = self._latest
        # An interrupt can lose the race against a failure, and a failed turn withdraws nothing.
        if turn and turn.interrupted and turn.ending and turn.stop_reason != "error":
            left = [id_ for id_, state in turn.calls.items() if state == "pending"]
            if left:
                got = f"none for {', '.join(left)[:200]}"
                self._findings.broke("RPC-INTERRUPT-003", turn.ending, "a cancellation of each pending request", got)
