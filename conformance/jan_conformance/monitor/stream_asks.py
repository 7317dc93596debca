"""The lifecycles inside a stream-json run: of each host call and each permission prompt."""

from __future__ import annotations

from typing import Any, Literal

from jan_conformance.monitor.base import Findings, brief
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry

_CallState = Literal["pending", "answered", "cancelled"]

_WITHDRAWAL_RULE = {"aborted": "SJ-STOP-002", "client_gone": "SJ-STOP-005"}


class Asks:
    """Follows what a run asks of its client, through records that are already well framed."""

    def __init__(self, findings: Findings, *, duplex: bool) -> None:
        self._findings = findings
        self._calls: dict[str, _CallState] = {}
        """An answer is not acknowledged, so a call counts as answered from the first attempt."""
        self._newest: str | None = None
        self._decisions: set[tuple[str, str]] = set()
        self._reason: str | None = None if duplex else "client_gone"
        """Why the client can no longer answer, as a cancellation must put it."""
        self._owed: set[str] = set()
        """The calls that were pending at that moment."""

    @property
    def client_gone(self) -> bool:
        return self._reason is not None

    @property
    def aborted(self) -> bool:
        return self._reason == "aborted"

    def sent(self, entry: Entry) -> None:
        if self.client_gone:
            return
        line = entry.value if entry.kind == "frame" else None
        tag, id_ = dig(line, "type"), dig(line, "request_id")
        if tag == "abort" or entry.kind == "eof":
            self._reason = "aborted" if tag == "abort" else "client_gone"
            self._owed = {call for call, state in self._calls.items() if state == "pending"}
        elif tag == "tool_result" and isinstance(id_, str) and self._calls.get(id_) == "pending":
            self._calls[id_] = "answered"
        elif tag == "permission":
            self._decisions.add((brief(id_), brief(dig(line, "decision"))))

    def received(self, entry: Entry, record: dict[str, Any]) -> None:
        tag, id_ = record["type"], record.get("request_id")
        if tag == "permission_decision":
            self._decided(entry, id_, record.get("decision"))
        elif tag == "tool_request" and isinstance(id_, str):
            if self._calls.get(id_) == "pending":
                self._findings.broke("SJ-CALL-001", entry, "a request_id for each pending call", f"{brief(id_)} twice")
            self._calls[id_] = "pending"
            self._newest = id_
        elif tag == "tool_request_cancelled" and isinstance(id_, str):
            self._cancelled(entry, id_, record)

    def run_ended(self, result: Entry) -> None:
        if self._reason and (left := sorted(id_ for id_ in self._owed if self._calls[id_] == "pending")):
            expected, got = "a cancellation of each pending call before result", f"none for {', '.join(left)[:200]}"
            self._findings.broke(_WITHDRAWAL_RULE[self._reason], result, expected, got)

    def _decided(self, entry: Entry, id_: Any, decision: Any) -> None:
        # With nobody left to ask, the run denies a prompt by itself and reports that in the same way.
        if (brief(id_), brief(decision)) not in self._decisions and not (self.client_gone and decision == "deny"):
            got = f"{brief(decision)} for {brief(id_)}"
            self._findings.broke("SJ-PERM-003", entry, "the request_id and the decision that the client sent", got)

    def _cancelled(self, entry: Entry, id_: str, record: dict[str, Any]) -> None:
        # An abort also ends the client's say, and Jan may withdraw its newest call, or a later one, on that ground.
        reasons = (self._reason, "client_gone") if id_ == self._newest else (self._reason,)
        if (
            self._reason
            and id_ in self._owed
            and (self._calls[id_] != "pending" or record.get("reason") not in reasons)
        ):
            expected = f'one cancellation of the call, with reason "{self._reason}"'
            self._findings.broke(_WITHDRAWAL_RULE[self._reason], entry, expected, brief(record))
        self._calls[id_] = "cancelled"
