"""What one scenario saw of a client, and the expectations that scenarios are written in."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from jan_conformance.clients.driver import DriverEnd, DriverError
from jan_conformance.monitor.base import brief
from jan_conformance.monitor.client.content import image_urls
from jan_conformance.monitor.client.issued import innermost
from jan_conformance.spec.command_line import CommandLine
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry

Transport = Literal["rpc", "stream-json"]


class Unmet(Exception):
    """The client did not do what was expected. `rule` is for a fault that is not the scenario's own rule's."""

    def __init__(self, expected: str, got: object, entry: Entry | None = None, rule: str | None = None) -> None:
        super().__init__(f"expected {expected}; got {got}")
        self.expected, self.got, self.entry, self.rule = expected, str(got), entry, rule


class Avoided(Exception):
    """The client made a legal choice by which the scenario's subject cannot occur."""


@dataclass(frozen=True)
class Answer:
    """The client's answer to a call, in any of its spellings."""

    entry: Entry
    content: Any
    is_error: bool

    @property
    def images(self) -> list[str]:
        return image_urls(self.content)

    def says(self, text: str) -> bool:
        if not isinstance(self.content, list):
            return bool(self.content == text)
        texts = [found for part in self.content if isinstance(found := dig(part, "text"), str)]
        return text in ("".join(texts), "\n".join(texts))

    def __str__(self) -> str:
        return f"{'an error' if self.is_error else 'a result'}: {brief(self.content)}"


def _event(entry: Entry) -> Any:
    return dig(entry.value, "params", "event") or entry.value


class Observation:
    def __init__(self, end: DriverEnd, entries: list[Entry]) -> None:
        self.end, self.entries = end, entries
        self._output = [entry for entry in entries if entry.sender == "binary" and entry.kind == "frame"]
        self._input = [entry for entry in entries if entry.sender == "client" and entry.kind == "frame"]

    @cached_property
    def transport(self) -> Transport | None:
        """That of the last process which speaks one, since a client may try another first."""
        commands = [CommandLine(entry.value).command for entry in self.entries if entry.kind == "launch"]
        spoken = [command for command in commands if command in ("rpc", "run")]
        return None if not spoken else "rpc" if spoken[-1] == "rpc" else "stream-json"

    @property
    def never_writes(self) -> bool:
        """A stream-json client need not: Jan withdraws its calls and denies its prompts."""
        if self.transport != "stream-json" or self._input:
            return False
        ends = (entry.kind for entry in self.entries if entry.kind == "eof" or dig(entry.value, "type") == "result")
        duplex = any(CommandLine(entry.value).reads_records for entry in self.entries if entry.kind == "launch")
        return not duplex or next(ends, None) == "eof"

    def events(self, tag: str) -> list[Entry]:
        """The runtime's events or records of one type, a subagent's included."""
        return [entry for entry in self._output if dig(innermost(_event(entry)), "type") == tag]

    def turn_ends(self) -> list[Entry]:
        return [entry for entry in self._output if dig(entry.value, "method") == "turn/completed"] + self.events(
            "result"
        )

    def sent(self, name: str) -> list[Entry]:
        """The client's requests with this method, or its records of this type."""
        return [entry for entry in self._input if name in (dig(entry.value, "method"), dig(entry.value, "type"))]

    def answers(self, call: Entry) -> list[Answer]:
        answers = []
        for entry in self._naming(call, "tool/respond", "tool_result"):
            fields = entry.value.get("params", entry.value)
            is_error = fields.get("isError" if self.transport == "rpc" else "is_error") is True
            answers.append(Answer(entry, fields.get("content"), is_error))
        return answers

    def _naming(self, ask: Entry, method: str, record: str) -> list[Entry]:
        id_ = innermost(_event(ask))["request_id"]
        name, path = (method, ("params", "requestId")) if self.transport == "rpc" else (record, ("request_id",))
        return [entry for entry in self.sent(name) if entry.process == ask.process and dig(entry.value, *path) == id_]

    def expect_outcome(self, *allowed: str) -> None:
        """Any outcome at all, if none is named."""
        if self.end.outcome is None or (allowed and self.end.outcome not in allowed):
            raise Unmet(f"the outcome {' or '.join(allowed)}" if allowed else "an outcome", self.end)

    @property
    def text(self) -> str:
        """The main agent's tokens, as the runtime sent them."""
        return "".join(event["text"] for event in map(_event, self._output) if dig(event, "type") == "token")

    def expect_text(self) -> None:
        if self.end.text != (sent := self.text):
            raise Unmet(f"the text of the tokens: {brief(sent, 80)}", f"another text: {brief(self.end.text, 80)}")

    def expect_completed(self) -> None:
        self.expect_outcome("completed")
        self.expect_text()

    def expect_call(self, text: str) -> Entry:
        """The call of `probe` with this text."""
        if self.never_writes:
            self.expect_outcome("completed")
            raise Avoided("the client closes the run's stdin, so nothing waits for its answer")
        for entry in self.events("tool_request"):
            if dig(_event(entry), "args", "text") == text:
                return entry
        if any(dig(_event(entry), "tool_name") == "host__probe" for entry in self.events("permission_request")):
            raise DriverError("the driver did not declare probe with the capability read", self.end.stderr)
        raise Unmet("a turn that gets as far as each call", self.end)

    def expect_answer(self, text: str) -> Answer:
        call = self.expect_call(text)
        if not (answers := self.answers(call)):
            raise Unmet("an answer to the call", f"none, and {self.end}", call)
        return answers[0]

    def expect_echo(self, text: str, rule: str | None = None) -> None:
        """`rule` is broken by a wrong answer, where that is another than by none."""
        answer = self.expect_answer(text)
        if answer.is_error or not answer.says(text):
            raise Unmet(f"the call's text as its result: {brief(text, 80)}", answer, answer.entry, rule)

    def expect_error_answer(self, text: str) -> None:
        if not (answer := self.expect_answer(text)).is_error:
            raise Unmet("an answer with isError: true", answer, answer.entry)

    def expect_decisions(self, count: int) -> None:
        if self.never_writes:
            raise Avoided("the client closes the run's stdin, so Jan denies each prompt by itself")
        prompts = self.events("permission_request")
        for prompt in prompts:
            if not self._naming(prompt, "permission/respond", "permission"):
                raise Unmet("an answer to the prompt", f"none, and {self.end}", prompt)
        if len(prompts) < count:
            raise Unmet("a turn that gets as far as each prompt", self.end)

    def expect_one_turn(self) -> None:
        """No `turn/start` once the first turn has ended or its process has. One that comes sooner is another fault."""
        starts = self.sent("turn/start")
        ended = min((entry.index for entry in self.turn_ends()), default=len(self.entries))
        for again in starts[1:]:
            if again.process != starts[0].process or again.index > ended:
                raise Unmet("no second try of a turn that failed", "another turn/start", again, "CLIENT-PROCESS-008")
