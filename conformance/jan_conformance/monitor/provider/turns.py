"""One RPC turn or stream-json run, as far as it bears on the model's requests.

Requests and stdout come through different pipes, so either may be seen first. A request is therefore judged when its
turn has ended: by then stdout has said which of the client's lines were accepted, and whether there was a compaction.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from jan_conformance.monitor.provider.conversation import Conversation, comparable
from jan_conformance.monitor.provider.history import NEVER, Said, text_parts
from jan_conformance.spec.events import DISPATCH_TOOL, prompt_in
from jan_conformance.spec.schemas import dig
from jan_conformance.spec.tool_names import advertised
from jan_conformance.transcript.entries import Entry

Outcome = Literal["completed", "failed", "stopped"]
"""`stopped`: it was cut off wherever it stood, so its last events may be lost and a request may be in flight."""

_MOST_KEPT, _LONGEST_REPLY = 1000, 100_000


class TransportRules(NamedTuple):
    """The rule that a request breaks by lacking each kind of thing."""

    string_answer: str
    parts_answer: str
    error_answer: str
    childs_answer: str
    steer_during_call: str
    steer: str
    foreign: str
    """By holding what was said in another session."""


@dataclass(eq=False)
class ModelCall:
    """A request to the model, and how far its reply has come."""

    entry: Entry
    conversation: Conversation
    run: str | None
    """None for the main run, its first message for a subagent, and for a request that is no step the empty string."""
    reply: Literal["sent", "held", "closed"] = "sent"


class _Asked(NamedTuple):
    call: tuple[str, str]
    run_id: Any


@dataclass
class _Step:
    tokens: list[str] = field(default_factory=list)
    length: int = 0
    streamed_call: bool = False
    call_failed: bool = False
    """A call that cannot be used leaves the history, and the text of its reply may go with it."""

    def said(self) -> Said | None:
        text = "".join(self.tokens)
        if not text.strip():
            # A reply in one JSON body has no tokens.
            return None if self.streamed_call else Said("assistant")
        sure = not (self.call_failed or "<think" in text)
        return Said("assistant", (text,) if self.length <= _LONGEST_REPLY else (), "", -1 if sure else NEVER)


class FollowedTurn:
    def __init__(self, start: Entry, prompt: Said, rules: TransportRules) -> None:
        self.start, self.rules = start, rules
        self.said = [prompt]
        """What the client has said to the main run."""
        self.to_children: list[Said] = []
        """What subagents have been told, by the main run or by the host."""
        self.tasks: list[str] = []
        self.answered: list[tuple[int, str]] = []
        """The index of each answer or decision, and the tool that it was for."""
        self.open: dict[Any, _Asked] = {}
        """The calls and prompts that have had no answer."""
        self.settled: set[str] = set()
        """Those that the runtime has shown to be over nonetheless, so that no run waits for them."""
        self.announced = 0
        """The requests that the main run has told of: one for each step and each retry."""
        self.retry_delay_ms: Any = None
        """The wait that the main run's latest event announced."""
        self.failed = self.compacted = self.compaction_ended = self.child_stopped = self.unclear = False
        self._steps: list[_Step] = []
        self._main_calls: set[tuple[str, str]] = set()
        self._running: dict[str, str] = {}
        """The tool of each call of the main run that has had no `tool_result`, by the call's id."""
        self._children: set[str] = set()
        self._steers: list[int] = []
        """Where those stand in `said` that no answer has followed yet."""

    def replies(self, *, last_too: bool) -> list[Said]:
        """No request of this turn can hold its last reply."""
        return [said for step in self._steps[: None if last_too else -1] if (said := step.said())]

    def event(self, event: dict[str, Any]) -> None:
        tag = event.get("type")
        self.unclear |= max(len(self._steps), len(self.said), len(self.open), len(self.answered)) > _MOST_KEPT
        self.unclear |= max(map(len, (self._main_calls, self._running, self._children, self.to_children))) > _MOST_KEPT
        if self.unclear:
            return
        if tag in ("step", "retry"):
            self.announced += 1
            self.retry_delay_ms = event.get("delay_ms")
        if tag == "step":
            self._steps.append(_Step())
        elif tag == "tool_request":
            call = (advertised(str(event.get("tool_name"))), comparable(event.get("args")))
            self.open[str(event.get("request_id"))] = _Asked(call, event.get("run_id"))
        elif prompt := prompt_in(event):
            self.open[str(prompt.get("request_id"))] = _Asked((str(prompt.get("tool_name")), ""), None)
        elif tag == "subagent_start":
            self._children.add(str(event.get("run_id")))
        elif "compaction" in (tag, dig(event, "event", "type")):
            self.compacted = True
            self.compaction_ended |= event.get("phase") != "started"
        elif tag == "error":
            self.failed = True
        elif self._steps:
            self._of_step(self._steps[-1], event)

    def _of_step(self, step: _Step, event: dict[str, Any]) -> None:
        tag, text = event.get("type"), event.get("text")
        if tag == "token" and isinstance(text, str) and step.length <= _LONGEST_REPLY:
            step.tokens.append(text)
            step.length += len(text) + 1
        elif tag == "tool_call_started":
            step.streamed_call = True
        elif tag == "tool_result":
            step.call_failed |= event.get("is_error") is not False
            name = self._running.pop(str(event.get("id")), None)
            if name not in self._running.values():
                self.settled |= {id_ for id_, (call, run) in self.open.items() if call[0] == name and run is None}
        elif tag == "tool_call":
            self._running[str(event.get("id"))] = str(event.get("name"))
            self._called(event.get("name"), event.get("args"))

    def _called(self, name: Any, args: Any) -> None:
        self._main_calls.add((str(name), comparable(args)))
        self.child_stopped |= name == "stop_subagent"
        if name == DISPATCH_TOOL and isinstance(entries := dig(args, "subagents"), list):
            tasks = [task for entry in entries if isinstance(task := dig(entry, "task"), str) and task.strip()]
            self.tasks += (task.strip() for task in tasks)
            self.to_children += (Said("user", text_parts(task)) for task in tasks)
        elif name == "message_subagent":
            self.to_children.append(Said("user", text_parts(dig(args, "message"))))

    def steered(self, pieces: tuple[str, ...], *, surely_accepted: bool = True) -> None:
        """It may miss any request that is in flight, and the end of the turn. It cannot miss one after an answer."""
        during_call = any(asked.call[1] and self._is_mains(asked) for asked in self.open.values())
        self._steers += [len(self.said)] if surely_accepted else []
        self.said.append(Said("user", pieces, self.rules.steer_during_call if during_call else self.rules.steer))

    def decided(self, line: Entry, id_: Any) -> None:
        if asked := self.open.pop(str(id_), None):
            self.answered.append((line.index, asked.call[0]))

    def answer_accepted(self, line: Entry, id_: Any, content: Any, *, is_error: bool) -> None:
        asked = self.open.get(str(id_))
        self.decided(line, id_)
        rules, pieces = self.rules, text_parts(content)
        exact = isinstance(content, str) and bool(pieces) and not is_error
        rule = rules.string_answer if exact else rules.error_answer if is_error else rules.parts_answer
        if asked and self._is_mains(asked):
            self.said.append(Said("result", pieces, rule, line.index, exact, asked.call))
            for position in self._steers:
                self.said[position] = replace(self.said[position], due=line.index)
            self._steers.clear()
        elif asked and str(asked.run_id) in self._children:
            self.to_children.append(Said("result", pieces, rules.childs_answer, line.index, exact, asked.call))
        else:
            self.said.append(Said("result"))
            self.to_children.append(Said("result"))

    def _is_mains(self, asked: _Asked) -> bool:
        return asked.run_id is None and (not self.tasks or asked.call in self._main_calls)
