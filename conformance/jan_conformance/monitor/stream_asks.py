"""Follows the host calls and permission prompts of a stream-json run."""

from __future__ import annotations

from collections import deque
from typing import Any

from jan_conformance.monitor.base import Findings, brief
from jan_conformance.monitor.states import CALL, PROMPT, Asks
from jan_conformance.spec.events import DECISIONS
from jan_conformance.spec.methods import LINE_CAP
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.framing import beyond_jans_parser, decode

_WITHDRAWAL_RULE = {"aborted": "SJ-STOP-002", "client_gone": "SJ-STOP-005"}
_REMEMBERED_DECISIONS = 1000
_ECHO = "a permission_decision with the request_id and the decision that the client sent"


class RunAsks:
    """Takes the client's lines, and records that are already well framed."""

    def __init__(self, findings: Findings, *, duplex: bool) -> None:
        self.reason: str | None = None if duplex else "client_gone"
        """Why the client can no longer answer, as a cancellation must put it."""
        self._findings = findings
        self._calls, self._prompts = Asks(CALL), Asks(PROMPT)
        self._newest_call: str | None = None
        self._decisions: deque[tuple[Any, Any]] = deque(maxlen=_REMEMBERED_DECISIONS)
        self._owed: dict[str, list[tuple[Entry, Any]]] = {}
        """The calls that were pending when the client left, each with its cancellations and their reasons."""
        self._subagent_ended = False

    def sent(self, entry: Entry) -> None:
        if self.reason or entry.size > LINE_CAP:
            return
        # A run reads the bytes that stdin ended in as a line.
        line = decode(entry.raw)[1] if entry.kind == "fragment" else entry.value
        tag, id_ = dig(line, "type"), dig(line, "request_id")
        if entry.kind == "eof" or (tag == "abort" and not beyond_jans_parser(line)):
            self.reason = "aborted" if tag == "abort" else "client_gone"
            self._owed = {call: [] for call in self._calls.in_state("pending")}
        elif tag == "tool_result" and isinstance(id_, str):
            # An answer is not acknowledged, so a call counts as answered from the first attempt.
            self._calls.move(id_, "answer")
            self._calls.move(id_, "accept")
        elif tag == "permission" and isinstance(id_, str):
            self._decisions.append((id_, line.get("decision")))
            if line.get("decision") in DECISIONS and not beyond_jans_parser(line):
                self._prompts.move(id_, "answer")

    def received(self, entry: Entry, record: dict[str, Any]) -> None:
        tag, id_ = record["type"], record.get("request_id")
        if tag == "permission_decision":
            self._decided(entry, id_, record.get("decision"))
        elif tag == "subagent_end":
            self._subagent_ended = True
        elif tag == "input_error":
            for prompt in self._prompts.in_state("answering"):
                self._prompts.move(prompt, "refuse")
        elif not isinstance(id_, str):
            return
        elif tag == "permission_request":
            self._prompts.issue(id_)
        elif tag == "tool_request":
            fresh, expected = self._calls.state(id_) != "pending", "a request_id for each pending call"
            self._findings.partial("SJ-CALL-001", fresh, entry, expected, lambda: f"{brief(id_)} twice")
            self._calls.issue(id_)
            self._newest_call = self._newest_call if self.reason else id_
        elif tag == "tool_request_cancelled":
            self._calls.move(id_, "cancel")
            if id_ in self._owed and len(self._owed[id_]) < 2:
                self._owed[id_].append((entry, record.get("reason")))

    def run_ended(self, result: Entry, *, failed: bool, succeeded: bool) -> None:
        if succeeded and (unconfirmed := self._prompts.in_state("answering")):
            self._findings.partial("SJ-PERM-003", False, result, _ECHO, f"none for {brief(unconfirmed[0])}")
        for id_, cancellations in self._owed.items():
            # A run withdraws as `aborted` whatever is open at its end, which may come before it sees the client leave.
            # And after an abort it may count the client as gone while it is still writing its newest call.
            either = failed or self._subagent_ended if self.reason == "client_gone" else id_ == self._newest_call
            reasons = [reason for _, reason in cancellations]
            self._findings.whole(
                _WITHDRAWAL_RULE[str(self.reason)],
                reasons == [self.reason] or (either and reasons in (["aborted"], ["client_gone"])),
                cancellations[-1][0] if cancellations else result,
                f'one cancellation of each pending call before result, with reason "{self.reason}"',
                f"{brief(reasons) if reasons else 'none'} for {brief(id_)}",
            )

    def _decided(self, entry: Entry, id_: Any, decision: Any) -> None:
        self._prompts.move(str(id_), "accept")
        sent = (id_, decision) in self._decisions
        # With nobody left to ask, the run denies a prompt by itself and reports that in the same way.
        if sent or not (self.reason and decision == "deny"):
            self._findings.whole("SJ-PERM-003", sent, entry, _ECHO, f"{brief(decision)} for {brief(id_)}")
