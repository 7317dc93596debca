"""An RPC client's answers to host calls and permission prompts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from jan_conformance.monitor.base import Findings, brief
from jan_conformance.monitor.client.issued import Issued, innermost
from jan_conformance.spec.errors import error_data
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry

ANSWERED_BY = {"tool_request": "tool/respond", "permission_request": "permission/respond"}
_ONE_ANSWER = {"tool/respond": "CLIENT-CALL-003", "permission/respond": "CLIENT-PERMISSION-002"}
_NOT_AGAIN = "no further answer to a request whose answer was accepted"


@dataclass(slots=True)
class _Answerable:
    method: str
    """The one that answers it."""
    issued_at: int
    offers_always: bool
    cancelled_at: int | None = None
    accepted: bool = False
    not_pending: bool = False
    latest_answer: Entry | None = None
    """Until it has had its reply."""


class Answers:
    """An answer may cross a cancellation, and may follow one that was refused. Neither is a fault."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._asks: Issued[_Answerable] = Issued()
        self._read_up_to = -1

    def client_has_read(self, index: int) -> None:
        """The client used an id from the entry at `index`, so it has read all output up to there."""
        self._read_up_to = max(self._read_up_to, index)

    def event(self, entry: Entry, event: Any) -> None:
        event = innermost(event)
        tag, id_ = dig(event, "type"), dig(event, "request_id")
        if not isinstance(id_, str) or not isinstance(tag, str):
            return
        if tag in ANSWERED_BY:
            self._asks.add(id_, _Answerable(ANSWERED_BY[tag], entry.index, event.get("offers_always") is not False))
        elif tag == "tool_request_cancelled" and (ask := self._asks.get(id_)):
            ask.cancelled_at = entry.index

    def answer(self, entry: Entry, method: str, id_: str) -> None:
        check, ask = self._findings, self._asks.get(id_)
        if method == "tool/respond" and not self._asks.may_hold(id_):
            check.whole("CLIENT-CALL-003", False, entry, "the request_id of a call", f"an unknown id: {brief(id_)}")
        elif not self._asks.may_hold(id_) or (ask and ask.method != method):
            rule = "CLIENT-CALL-001" if ask and ask.method == "tool/respond" else "CLIENT-PERMISSION-001"
            check.partial(rule, False, entry, "an answer of the request's own kind and id", f"{method}: {brief(id_)}")
        elif ask:
            if check.whole(_ONE_ANSWER[method], not ask.accepted, entry, _NOT_AGAIN, f"a second one: {brief(id_)}"):
                self._first_or_repeated(entry, ask, id_)
            ask.latest_answer = entry
            self.client_has_read(ask.issued_at)

    def _first_or_repeated(self, entry: Entry, ask: _Answerable, id_: str) -> None:
        check, got = self._findings, f"an answer to: {brief(id_)}"
        if ask.method == "permission/respond":
            offered = ask.offers_always or entry.value["params"].get("decision") != "allow_always"
            check.partial("CLIENT-PERMISSION-002", offered, entry, "a decision that the prompt offers", "allow_always")
        elif check.partial("CLIENT-CALL-011", not ask.not_pending, entry, "no further answer after not_pending", got):
            late = ask.cancelled_at is not None and ask.cancelled_at < self._read_up_to
            check.partial("CLIENT-CALL-009", not late, entry, "no answer to a call known to be withdrawn", got)

    def reply(self, answer_index: int, id_: str, error: Any) -> None:
        if not (ask := self._asks.get(id_)) or not (latest := ask.latest_answer):
            return
        if latest.index == answer_index:
            ask.latest_answer = None
        if error is not None:
            ask.not_pending |= error_data(error, "kind") == "not_pending"
            return
        ask.accepted = True
        once = latest.index == answer_index
        self._findings.partial(_ONE_ANSWER[ask.method], once, latest, _NOT_AGAIN, f"a second one: {brief(id_)}")
