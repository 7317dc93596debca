"""The agent loop: ask the model, run the tools it calls, and repeat until it answers."""

from __future__ import annotations

from . import Failure, jsonio, memory, parts
from .exchange import OVERFLOW_MARK, Exchange, estimate_tokens, rejects_reasoning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .apis import Reply
    from .jsonio import Json, Object
    from .subagents import Child
    from .turn import Turn

NOTE_MARK = "<SYSTEM>"
MAX_OVERFLOW_RETRIES = 4


def note(text: str) -> str:
    """A message from the runtime itself. It travels in the user's role."""
    return f"{NOTE_MARK}\n{text}\n</SYSTEM>"


def attach_note(messages: list[Object], text: str) -> None:
    """Adds a note to a user message that has no answer yet, or else as a message of its own."""
    last = messages[-1]
    if last["role"] != "user":
        messages.append({"role": "user", "content": note(text)})
    elif isinstance(last["content"], str):
        messages[-1] = {**last, "content": f"{last['content']}\n\n{note(text)}"}
    else:
        messages[-1] = {**last, "content": [*last["content"], parts.text_part(note(text))]}


class Run:
    """The main run of a turn. `Child` is the run of a subagent."""

    id: str | None = None

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.session = turn.session
        self.messages: list[Object] = []
        self.inbox: list[Json] = []
        # Each with the event that shows it to the client, if it has one.
        self.notes: list[tuple[str, Object | None]] = []
        # Those that have not ended by id, and all of them by name.
        self.children: dict[str, Child] = {}
        self.dispatched: dict[str, Child] = {}
        self.tools: list[Object] = []
        self.steps = 0
        self.prompt_tokens = self.completion_tokens = 0
        self.over_budget = False
        self.answer = ""

    def emit(self, event: Object) -> None:
        self.turn.emit(event)

    def post(self, content: Json) -> None:
        """Queues a user message for the next model step. It does not wake a run that is parked."""
        self.inbox.append(content)

    def remind(self, text: str, event: Object | None = None) -> None:
        """Queues a note for the next model step, and wakes a run that is parked."""
        self.notes.append((text, event))
        self.turn.wake()

    def grants(self) -> set[str]:
        return self.turn.granted

    def system_prompt(self) -> str:
        return self.session.system_prompt or self.session.default_prompt()

    def specs(self) -> list[Object]:
        return self.session.specs()

    def opening(self) -> list[Object]:
        for event in self.session.setup.unknown_hook_events:
            text = f"A hook was dropped: there is no event '{event}'."
            self.remind(text, {"type": "notice", "text": text})
        messages = list(self.session.history)
        if recalled := memory.recall(self.session, parts.text_of(messages[-1]["content"])):
            messages.append({"role": "user", "content": note("\n".join(["Earlier answers:", *recalled]))})
        return messages

    def conduct(self) -> None:
        try:
            self.tools = self.specs()
            self.messages = self.opening()
            reply = self.converse()
        except Failure as failure:
            self.fail(str(failure))
        # A defect in the runtime should end the turn in plain sight, not hang it.
        except Exception as error:
            self.fail(f"internal error: {error!r}")
        else:
            self.succeed(reply)

    def dismiss_children(self) -> None:
        for child in list(self.children.values()):
            child.stop(None)

    def publish(self) -> None:
        """The session keeps the transcript last published, however the turn ends."""
        self.emit({"type": "messages_updated", "messages": self.transcript()})
        self.session.history = self.resent()

    def fail(self, message: str) -> None:
        self.dismiss_children()
        self.emit({"type": "error", "code": "error", "message": message})
        self.turn.finish(message)

    def succeed(self, reply: Reply) -> None:
        self.answer = reply.text
        self.publish()
        memory.remember(self.session, reply.text)
        self.emit({"type": "done", "stop_reason": reply.finish_reason or "stop", "usage": reply.usage})
        if reply.text:
            self.session.history.append({"role": "assistant", "content": reply.text})
        try:
            self.session.save()
        except OSError as error:
            self.turn.finish_unsaved(f"cannot save the thread: {error}")
        else:
            self.turn.finish(None)

    def converse(self) -> Reply:
        while True:
            reply = self.step()
            if reply.calls:
                from .calls import Batch

                self.check_budget()
                self.record(reply)
                self.messages += Batch(self, list(reply.calls.values()), reply.finish_reason == "length").run()
            elif self.has_more():
                self.record(reply)
            else:
                return reply
            self.check_step_cap()

    def record(self, reply: Reply) -> None:
        message = reply.message()
        if "tool_calls" in message or jsonio.trim(reply.text):
            self.messages.append(message)

    def step_cap(self) -> int:
        return self.turn.max_steps

    def at_step_cap(self) -> bool:
        return 0 < self.step_cap() <= self.steps

    def check_step_cap(self) -> None:
        if self.at_step_cap():
            raise Failure(f"reached the {self.step_cap()}-turn limit while the model was still calling tools")

    def check_budget(self) -> None:
        """Passing the token ceiling stops nothing. The model is told once, in a system message."""
        spent = self.prompt_tokens + self.completion_tokens
        if 0 < self.session.setup.token_ceiling <= spent and not self.over_budget:
            self.over_budget = True
            self.messages.append({"role": "system", "content": f"This run is past its ceiling, at {spent} tokens."})
            self.publish()

    def has_more(self) -> bool:
        """Whether a message came in during the final answer. Waits for news while children are running."""
        if self.inbox and not self.at_step_cap():
            return True
        if self.children or self.notes:
            self.emit({"type": "parked"})
        while self.children and not self.notes:
            self.turn.pause()
        return bool(self.notes)

    def read_inbox(self) -> None:
        self.messages += [{"role": "user", "content": content} for content in self.inbox]
        self.inbox.clear()

    def read_notes(self) -> None:
        if not self.notes:
            return
        while self.notes:
            text, event = self.notes.pop(0)
            attach_note(self.messages, text)
            if event:
                self.emit(event)
        self.publish()

    def step(self) -> Reply:
        exchange = Exchange(self)
        self.read_inbox()
        self.steps += 1
        self.emit({"type": "step", "index": self.steps, "max": self.step_cap()})
        self.read_notes()
        self.preflight(exchange)
        reply = self.ask(exchange)
        if reply.usage:
            self.prompt_tokens = max(self.prompt_tokens, reply.usage["prompt_tokens"] or 0)
            self.completion_tokens += reply.usage["completion_tokens"] or 0
            self.emit({"type": "turn_usage", "usage": reply.usage})
        return reply

    def preflight(self, exchange: Exchange) -> None:
        threshold = self.session.setup.compaction_threshold()
        if estimate_tokens(self.body(exchange.model)) > threshold:
            self.compact(exchange, "preflight", threshold)

    def ask(self, exchange: Exchange) -> Reply:
        overflows = 0
        while True:
            try:
                return exchange.ask(self.body(exchange.model))
            except Failure as failure:
                if str(failure).startswith(OVERFLOW_MARK) and self.shrink(exchange, overflows):
                    overflows += 1
                elif not (rejects_reasoning(str(failure)) and self.drop_reasoning()):
                    raise

    def shrink(self, exchange: Exchange, overflows: int) -> bool:
        """Each further overflow of a step compacts for half the window."""
        setup = self.session.setup
        threshold = int((setup.context_window >> overflows) * setup.compaction_ratio)
        return overflows < MAX_OVERFLOW_RETRIES and self.compact(exchange, "context_overflow", threshold)

    def compact(self, exchange: Exchange, reason: str, threshold: int) -> bool:
        from .compaction import Compaction

        return Compaction(self, exchange, reason, threshold).run()

    def drop_reasoning(self) -> bool:
        """Stops sending this model its earlier reasoning. False if that would change nothing."""
        if not any("reasoning_content" in message for message in self.resent()):
            return False
        self.session.reject_reasoning.add(self.session.model)
        self.publish()
        return True

    def resent(self) -> list[Object]:
        if self.session.model not in self.session.reject_reasoning:
            return list(self.messages)
        return [{key: item[key] for key in item if key != "reasoning_content"} for item in self.messages]

    def transcript(self) -> list[Object]:
        return [{"role": "system", "content": self.system_prompt()}, *self.resent()]

    def body(self, model: str) -> Object:
        """The chat-shaped body that provenance describes and that each API then rewrites."""
        return jsonio.present(
            model=model,
            messages=self.transcript(),
            tool_choice="auto",
            tools=self.tools or None,
            max_tokens=self.session.setup.max_tokens or None,
        )
