"""What the model of the runtime keeps, and what it predicts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from jan_conformance.generate.oracle.steps import Step
from jan_conformance.protocol.reply import ACCEPTED
from jan_conformance.provider import CHAT

UNHEARD = "unheardx"
"""What a step says if it is going to be refused. No model may be sent it."""

FIRST_BLAME = {
    "tools": "RPC-TOOLS-002",
    "model": "RPC-SESSION-002",
    "history": "RPC-SESSION-010",
    "systemPrompt": "RPC-SESSION-024",
    "builtins": "RPC-TOOLS-002",
    "permissions": "",
}
_UNDOCUMENTED_KEEPING = ("RPC-SESSION-014", "RPC-SESSION-018")


@dataclass
class SessionState:
    name: str
    root: str
    """The session that was started, and of which this is a fork at any remove."""
    tools: list[str]
    options: Step
    """The step that started its root."""
    model: str = CHAT.model
    history: list[str] = field(default_factory=list)
    """Words that the model must be sent, in order."""
    perhaps: set[str] = field(default_factory=set)
    """Words that it may be sent, such as those of a turn that failed."""
    granted: set[str] = field(default_factory=set)
    blame: dict[str, str] = field(default_factory=FIRST_BLAME.copy)
    """For each part of the state, the rule of the last step that had to set or to keep it."""
    interrupted: bool = False
    refused: set[str] = field(default_factory=set)

    def kept_by(self, rule: str, *parts: str) -> None:
        """A part that only an undocumented rule has kept so far cannot convict a documented one."""
        self.blame.update({part: rule for part in parts if self.blame[part] not in _UNDOCUMENTED_KEEPING})


@dataclass
class CallState:
    name: str
    session: str
    tool: str
    state: Literal["prompted", "pending", "answered", "denied", "withdrawn"]
    had_prompt: bool = False
    requested: bool = True
    """It got as far as the host."""
    result: str = ""


@dataclass
class TurnState:
    session: SessionState
    replies: list[Any]
    """What the model has still to do, before a final answer."""
    question: str
    answer: str
    rule: str = "RPC-TURN-007"
    """To blame if it does not complete."""
    held: bool = False
    calls: list[CallState] = field(default_factory=list)
    news: dict[str, str] = field(default_factory=dict)
    """Words that the next request must have, each with the rule that says so."""
    disturbed: bool = False
    """It was steered at a moment of which the docs say nothing."""


@dataclass(frozen=True)
class Asks:
    """The model gets a request."""

    session: SessionState
    news: dict[str, str]
    results: dict[str, str]
    """The answer that it carries for each call."""


@dataclass(frozen=True)
class Holds:
    """The model's reply reaches a hold."""


@dataclass(frozen=True)
class Prompts:
    call: CallState
    rule: str


@dataclass(frozen=True)
class Requests:
    calls: list[CallState]
    rule: str
    unprompted: str | None
    """The rule that a prompt would break. None after `allow_always`, whose reach is disputed."""


@dataclass(frozen=True)
class Ends:
    stop_reason: str
    rule: str


Event = Asks | Holds | Prompts | Requests | Ends


@dataclass
class Prediction:
    situation: str
    rule: str
    reply: object = ACCEPTED
    """`ACCEPTED`, a `Refusal`, or None where the step has no reply or any will do."""
    events: list[Event] = field(default_factory=list)
    word: str = UNHEARD
    """What the step says: a turn's input, a steer or an answer."""
    script: list[Any] = field(default_factory=list)
    """For a turn that starts: the model's replies, without the calls that cannot be made, and its final answer."""
