"""Follows each RPC turn, and the host calls and prompts that it issues."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from jan_conformance.monitor.base import Findings, brief
from jan_conformance.monitor.rpc_requests import Requests, SentLine
from jan_conformance.monitor.states import CALL, PROMPT, TURN, Asks, AskState, TurnState, advance
from jan_conformance.monitor.steps import Steps
from jan_conformance.spec.errors import (
    BUSY,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    NOT_INITIALIZED,
    NOT_PENDING,
    TURN_ACTIVE,
    Refusal,
)
from jan_conformance.spec.events import prompt_in
from jan_conformance.spec.methods import METHODS
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry

_MUST_REFUSE: dict[str, dict[AskState, str]] = {
    "tool/respond": {"answered": "RPC-CALL-013", "cancelled": "RPC-CALL-014", "never issued": "RPC-CALL-015"},
    "permission/respond": {"answered": "RPC-PERMISSION-010", "never issued": "RPC-PERMISSION-010"},
}
"""By method and by the state of what it answers: the rule that calls for `not_pending`."""
_REMEMBERED_TURNS = 100


@dataclass(eq=False)
class _SeenTurn:
    session: Any
    began: int
    """The index of its first entry."""
    steps: Steps
    state: TurnState = "running"
    error: Any = None
    """The message of its `item/error`."""
    stop_reason: Any = None
    ending: Entry | None = None
    interrupt: SentLine | None = None
    """The request that stopped it."""
    abort_sent: bool = False
    """The client has sent stream-json's `abort` during it. A rule of its own says that this changes nothing."""
    answered_call_cancelled: Entry | None = None


def _says_nothing_of_state(request: SentLine, error: Any) -> bool:
    """Whether a refusal may be for the handshake, the method or the params, which are checked first."""
    code = dig(error, "code")
    if code == INVALID_PARAMS.code:
        return not request.plainly_valid
    return code in (NOT_INITIALIZED.code, METHOD_NOT_FOUND.code)


class Turns:
    """Takes requests, responses and notifications that are already well framed.

    A runtime handles lines one by one, so a response is judged by the state that the output before it shows.
    """

    def __init__(self, findings: Findings, requests: Requests) -> None:
        self.stdin_closed = False
        self._findings, self._requests = findings, requests
        self._turns: dict[str, _SeenTurn] = {}
        self._latest: _SeenTurn | None = None
        self._early: _SeenTurn | None = None
        """A turn whose notifications came before the reply that names it."""
        self._calls, self._prompts = Asks(CALL), Asks(PROMPT)
        self._asks = {"tool/respond": self._calls, "permission/respond": self._prompts}
        self._issuing_sessions: list[Any] = []
        """The first two sessions to issue a call or a prompt."""

    def abort_sent(self) -> None:
        if self._latest:
            self._latest.abort_sent = True

    def requested(self, request: SentLine) -> None:
        if (asks := self._asks.get(request.method)) and isinstance(id_ := dig(request.params, "requestId"), str):
            request.state_when_sent = asks.state(id_)
            asks.move(id_, "answer")

    def answered(self, request: SentLine, response: Entry) -> None:
        session, error = dig(request.params, "sessionId"), response.value.get("error")
        if request.method in self._asks:
            self._ask_answered(request, response)
        elif request.method == "turn/interrupt":
            self._interrupt_answered(request, response)
        elif request.method in METHODS and (turn := self._running_throughout(request)):
            if METHODS[request.method].during_turn == TURN_ACTIVE and session == turn.session:
                self._check_refusal("RPC-BUSY-001", TURN_ACTIVE, request, response, "during the session's turn")
            elif request.method == "turn/start" and session != turn.session:
                self._check_refusal("RPC-BUSY-006", BUSY, request, response, "during another session's turn")
        if request.method == "turn/start" and error is None:
            self._started(response, session, dig(response.value, "result", "turnId"))

    def event(self, entry: Entry, params: Any, event: Any) -> None:
        if (turn := self._owner(entry, params)) is None:
            return
        tag = dig(event, "type")
        if tag == "tool_request_cancelled":
            self._cancelled(turn, entry, event)
        elif turn.state == "ended":
            rule = "RPC-TURN-012" if turn.stop_reason == "error" else "RPC-TURN-006"
            self._findings.partial(rule, False, entry, "nothing of a turn after its turn/completed", brief(event))
        elif tag in ("done", "error"):
            turn.state = advance(TURN, turn.state, f"item/{tag}")
            turn.error = event.get("message") if tag == "error" else turn.error
        elif tag == "tool_request":
            self._issued(self._calls, turn, entry, event.get("request_id"))
        elif tag and (prompt := prompt_in(event)):
            self._issued(self._prompts, turn, entry, prompt.get("request_id"))
        elif isinstance(tag, str):
            turn.steps.event(entry, event)

    def completed(self, entry: Entry, params: Any) -> None:
        if (turn := self._owner(entry, params)) is None:
            return
        findings, interrupt = self._findings, self._interrupt_of(turn)
        rule = "RPC-INTERRUPT-001" if interrupt else "RPC-TURN-006"
        if not findings.partial(rule, turn.state != "ended", entry, "one turn/completed for the turn", "a second one"):
            return
        turn.state, turn.ending = advance(TURN, turn.state, "turn/completed"), entry
        reason = turn.stop_reason = dig(params, "stopReason")
        if reason == "interrupted":
            turn.interrupt = interrupt
        if reason == "error" and turn.error is not None:
            error, expected = dig(params, "error"), f"the message of item/error: {brief(turn.error)}"
            findings.whole("RPC-TURN-011", error == turn.error, entry, expected, brief(error))
        elif reason == "error" or interrupt or turn.abort_sent or self.stdin_closed:
            return
        elif turn.error is not None:
            findings.partial("RPC-TURN-009", False, entry, 'stopReason "error" after item/error', brief(reason))
        else:
            expected = 'stopReason "completed": nothing stopped it'
            findings.partial("RPC-TURN-007", reason == "completed", entry, expected, brief(reason))

    def exited(self, entry: Entry) -> None:
        self.check_withdrawals()
        if turn := self._latest:
            rule = "RPC-TURN-006"
            if self.stdin_closed and turn.state != "done":
                rule = "RPC-INTERRUPT-001" if self._interrupt_of(turn) else "RPC-SHUTDOWN-003"
            got = f"none before the process exited with status {entry.value}"
            self._findings.partial(rule, turn.state == "ended", entry, "turn/completed", got)

    def check_withdrawals(self) -> None:
        """Judged late, so that a cancellation which trails its turn is blamed on the order and not on its absence."""
        turn = self._latest
        # An interrupt can lose the race against a failure, and a failed turn withdraws nothing.
        if not (turn and turn.interrupt and turn.ending and turn.stop_reason != "error"):
            return
        if (left := self._calls.in_state("pending", turn)) or self._calls.in_state("cancelled", turn):
            expected, got = "a cancellation of each pending request", f"none for {', '.join(left)[:200]}"
            self._findings.whole("RPC-INTERRUPT-003", not left, turn.ending, expected, got)
        if (needless := turn.answered_call_cancelled) or self._calls.in_state("answered", turn):
            expected = "no cancellation of an answered request"
            self._findings.whole("RPC-INTERRUPT-005", not needless, needless or turn.ending, expected)

    def _running_throughout(self, request: SentLine) -> _SeenTurn | None:
        """The turn that had begun when `request` was sent, and shows no sign of ending yet."""
        turn = self._latest
        running = turn and turn.state == "running" and not turn.interrupt and turn.began < request.entry.index
        return turn if running else None

    def _interrupt_of(self, turn: _SeenTurn) -> SentLine | None:
        """The request that has stopped `turn`, or may be about to."""
        asked = self._requests.awaiting("turn/interrupt")
        return turn.interrupt or next((each for each in asked if dig(each.params, "sessionId") == turn.session), None)

    def _check_refusal(self, rule: str, refusal: Refusal, request: SentLine, response: Entry, when: str) -> None:
        error = response.value.get("error")
        if (refused := refusal.matches(error)) or not _says_nothing_of_state(request, error):
            expected = f"{refusal!r} for {request.method} {when}"
            self._findings.whole(rule, refused, response, expected, "it was accepted" if error is None else None)

    def _started(self, response: Entry, session: Any, turn_id: Any) -> None:
        early = self._early is not None and self._early is self._turns.get(str(turn_id))
        self._findings.whole("RPC-TURN-002", not early, response, "the reply to turn/start before the turn's events")
        self._early = None
        if not early:
            self._begin(response, session, turn_id)

    def _begin(self, entry: Entry, session: Any, turn_id: Any) -> _SeenTurn:
        self.check_withdrawals()
        self._latest = _SeenTurn(session, entry.index, Steps(self._findings, 0, over_rpc=True))
        if isinstance(turn_id, str):
            # Ids are opaque, so one may come again.
            self._turns.pop(turn_id, None)
            self._turns[turn_id] = self._latest
        if len(self._turns) > _REMEMBERED_TURNS:
            del self._turns[next(iter(self._turns))]
        return self._latest

    def _owner(self, entry: Entry, params: Any) -> _SeenTurn | None:
        """The turn that a notification belongs to; the latest one, if it is mislabelled."""
        turn_id, session, latest = dig(params, "turnId"), dig(params, "sessionId"), self._latest
        turn = self._turns.get(turn_id) if isinstance(turn_id, str) else None
        may_be_early = turn is None and isinstance(turn_id, str) and (latest is None or latest.state == "ended")
        if may_be_early and (starts := self._requests.awaiting("turn/start")):
            self._findings.partial("RPC-TURN-002", False, entry, "the reply to turn/start first")
            turn = self._early = self._begin(entry, dig(starts[0].params, "sessionId"), turn_id)
        labelled = self._findings.whole(
            "RPC-TURN-004",
            turn and turn.session == session,
            entry,
            "the ids of the turn and of its session",
            lambda: f"sessionId {brief(session)}, turnId {brief(turn_id)}",
        )
        return turn if labelled else latest

    def _interrupt_answered(self, request: SentLine, response: Entry) -> None:
        turn, error = self._latest, response.value.get("error")
        if turn is None or turn.session != dig(request.params, "sessionId"):
            return
        if error is None and not (turn.ending and turn.ending.index < request.entry.index):
            turn.interrupt = turn.interrupt or request
            expected = "turn/completed, then this reply"
            self._findings.whole("RPC-INTERRUPT-002", turn.state == "ended", response, expected, "the reply first")
        elif turn.interrupt is request or self._running_throughout(request):
            expected = "turn/interrupt of a running turn to be accepted"
            self._findings.partial("RPC-INTERRUPT-002", _says_nothing_of_state(request, error), response, expected)

    def _issued(self, asks: Asks, turn: _SeenTurn, entry: Entry, id_: Any) -> None:
        if not isinstance(id_, str):
            return
        earlier = asks.issuer(id_)
        if len(self._issuing_sessions) < 2 and turn.session not in self._issuing_sessions:
            self._issuing_sessions.append(turn.session)
        if len(self._issuing_sessions) == 2:
            fresh = not isinstance(earlier, _SeenTurn) or earlier.session == turn.session
            expected = "an id that no other session was given"
            self._findings.whole("RPC-CALL-017", fresh, entry, expected, lambda: f"{brief(id_)} again")
        if asks is self._calls:
            twice, expected = earlier is turn and asks.state(id_) == "pending", "a request_id for each pending call"
            self._findings.partial("RPC-CALL-001", not twice, entry, expected, lambda: f"{brief(id_)} twice")
        asks.issue(id_, turn)

    def _ask_answered(self, request: SentLine, response: Entry) -> None:
        if request.state_when_sent is None:
            return
        asks, id_ = self._asks[request.method], request.params["requestId"]
        state, issuer, turn = asks.state(id_), asks.issuer(id_), self._running_throughout(request)
        # A cancellation may have crossed the answer. An earlier answer cannot have.
        rule = _MUST_REFUSE[request.method].get(state) if state in (request.state_when_sent, "answered") else None
        if asks is self._prompts and not (turn and getattr(issuer, "session", turn.session) == turn.session):
            rule = None
        if rule:
            self._check_refusal(rule, NOT_PENDING, request, response, f"to {brief(id_)}, which was {state}")
        asks.move(id_, "accept" if response.value.get("error") is None else "refuse")

    def _cancelled(self, turn: _SeenTurn, entry: Entry, event: dict[str, Any]) -> None:
        findings, id_, reason = self._findings, str(event.get("request_id")), event.get("reason")
        issuer = self._calls.issuer(id_)
        if isinstance(issuer, _SeenTurn) and turn.state == "ended" and issuer.state != "ended":
            findings.partial("RPC-TURN-004", False, entry, "the id of the running turn", "the id of an earlier one")
            turn = issuer
        # A call that an earlier turn left open is withdrawn under this turn's id.
        state = self._calls.state(id_) if issuer is turn else None
        if self._interrupt_of(turn) and state == "answered":
            turn.answered_call_cancelled = turn.answered_call_cancelled or entry
        elif self._interrupt_of(turn):
            expected = "cancellations before turn/completed"
            findings.whole("RPC-INTERRUPT-004", turn.state != "ended", entry, expected, brief(event))
            expected = 'one cancellation for the request, with reason "interrupted"'
            findings.partial("RPC-INTERRUPT-003", state != "cancelled" and reason == "interrupted", entry, expected)
        elif self.stdin_closed:
            findings.whole("RPC-SHUTDOWN-004", reason == "client_gone", entry, 'reason "client_gone"', brief(reason))
        self._calls.move(id_, "cancel")
