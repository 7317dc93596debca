"""How a client starts `jan cli agent run`, and what it writes to it."""

from __future__ import annotations

from typing import Any

from jan_conformance.monitor.base import Findings, Monitor, brief, describe_unreadable
from jan_conformance.monitor.client import content
from jan_conformance.monitor.client.issued import Issued, innermost
from jan_conformance.spec.command_line import CommandLine
from jan_conformance.spec.events import DECISIONS
from jan_conformance.spec.schemas import BinarySchemas, dig
from jan_conformance.transcript.entries import LINES, Entry

_ANSWERS = {"tool_request": "tool_result", "permission_request": "permission"}
_A_RECORD = "a record that fits the schema's input, of a kind in init.input_kinds"
_UNANSWERED = -1


class StreamClientMonitor(Monitor):
    def __init__(self, findings: Findings, command: CommandLine, schemas: BinarySchemas) -> None:
        super().__init__(findings, command, schemas)
        self._kinds: Any = None
        self._limits: Any = None
        self._refusals = 0
        self._asks: Issued[int] = Issued()
        """By the answer's type and id: how many lines had been refused when it was last answered."""

    @staticmethod
    def watches(command: CommandLine) -> bool:
        return command.command == "run"

    def feed(self, entry: Entry) -> None:
        if entry.kind == "launch":
            self._launch(entry)
        elif entry.sender == "binary" and entry.kind == "frame":
            self._output(entry.value)
        elif entry.sender == "client" and entry.kind in LINES and (entry.kind == "frame" or entry.raw.strip()):
            self._line(entry)
        elif entry.sender == "client" and entry.kind == "fragment":
            self._fits(entry)

    def _launch(self, entry: Entry) -> None:
        command = self.command
        pairs = (
            ("--input-format stream-json", command.reads_records, "stream-json output", command.prints_records),
            ("--host-tools", command.has("--host-tools"), "stream-json input", command.reads_records),
            ("--host-gate", command.has("--host-gate"), "--host-tools", command.has("--host-tools")),
        )
        lacking = [f"{flag} without {needed}" for flag, given, needed, there in pairs if given and not there]
        self.findings.whole("CLIENT-STREAM-001", not lacking, entry, "flags that fit together", "; ".join(lacking))

    def _output(self, record: Any) -> None:
        event = innermost(record)
        tag, id_ = dig(event, "type"), dig(event, "request_id")
        if tag == "init":
            self._kinds, self._limits = event.get("input_kinds"), event.get("input_content_parts")
        elif tag == "input_error":
            self._refusals += 1
        elif isinstance(tag, str) and tag in _ANSWERS:
            self._asks.add(f"{_ANSWERS[tag]} {id_}", _UNANSWERED)

    def _fits(self, entry: Entry) -> bool:
        limit = content.max_line_bytes(self._limits)
        got = f"a longer line: {entry.size} bytes"
        return self.findings.whole("CLIENT-STREAM-004", entry.size <= limit, entry, f"at most {limit} bytes", got)

    def _line(self, entry: Entry) -> None:
        check, record = self.findings, entry.value
        if not self._fits(entry):
            return
        if entry.kind == "unreadable":
            check.whole("CLIENT-STREAM-002", False, entry, _A_RECORD, describe_unreadable(entry))
            return
        if not self._has_content(entry):
            return
        problem = self._problem(record)
        judge = check.whole if self.schemas.input.tags else check.partial
        if not judge("CLIENT-STREAM-002", not problem, entry, _A_RECORD, problem):
            return
        if urls := content.image_urls(record.get("content")):
            problem = content.image_problem(urls, self._limits)
            check.partial("CLIENT-STREAM-004", not problem, entry, "images within input_content_parts", problem)
        if record["type"] in _ANSWERS.values():
            self._answer(entry, f"{record['type']} {record.get('request_id')}")

    def _has_content(self, entry: Entry) -> bool:
        kind, given = dig(entry.value, "type"), dig(entry.value, "content") is not None
        if kind == "user":
            either = given != (entry.value.get("text") is not None)
            return self.findings.whole("CLIENT-STREAM-003", either, entry, "text or content, and not both")
        return kind != "tool_result" or self.findings.whole("CLIENT-STREAM-003", given, entry, "content")

    def _problem(self, record: Any) -> str | None:
        kind = dig(record, "type")
        if not isinstance(kind, str):
            return f"no type: {brief(record)}"
        if isinstance(self._kinds, list) and kind not in self._kinds:
            return f"another kind: {brief(kind, 80)}"
        if kind == "permission" and record.get("decision") not in DECISIONS:
            return f"another decision: {brief(record.get('decision'), 80)}"
        if record.get("content") is not None and not content.is_content(record["content"]):
            return f"content that is neither a string nor parts: {brief(record['content'])}"
        return self.schemas.input.problem(record) if self.schemas.input.tags else None

    def _answer(self, entry: Entry, key: str) -> None:
        """A refusal does not say which line it is of, so any since the last answer allows another."""
        check, expected = self.findings, "one answer to each request, or another after a refusal"
        if check.partial(
            "CLIENT-STREAM-005", self._asks.may_hold(key), entry, expected, f"an unknown id: {brief(key)}"
        ):
            allowed = self._asks.get(key) != self._refusals
            check.whole("CLIENT-STREAM-005", allowed, entry, expected, f"a second answer: {brief(key)}")
            self._asks.add(key, self._refusals)
