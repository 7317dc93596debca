"""What the oracle keeps, and what it predicts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from jan_conformance.generate.programs.steps import ProgramStep
from jan_conformance.protocol.reply import ACCEPTED
from jan_conformance.provider import CHAT

REFUSED_MARKER = "unheardx"
"""The text of a step that is going to be refused. No model may be sent it."""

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
class PredictedSession:
    name: str
    root: str
    """The session that was started, and of which this is a fork at any remove."""
    tools: list[str]
    options: ProgramStep
    """The step that started its root."""
    model: str = CHAT.model
    history: list[str] = field(default_factory=list)
    """Markers that the model must be sent, in order."""
    optional_markers: set[str] = field(default_factory=set)
    """Markers that it may be sent, such as those of a turn that failed."""
    granted: set[str] = field(default_factory=set)
    blame: dict[str, str] = field(default_factory=FIRST_BLAME.copy)
    """For each part of the state, the rule of the last step that had to set or to keep it."""
    interrupted: bool = False
    refused: set[str] = field(default_factory=set)

    def kept_by(self, rule: str, *parts: str) -> None:
        """A part that only an undocumented rule has kept so far cannot fail a documented one."""
        self.blame.update({part: rule for part in parts if self.blame[part] not in _UNDOCUMENTED_KEEPING})


@dataclass
class PredictedCall:
    name: str
    session: str
    tool: str
    state: Literal["prompted", "pending", "answered", "denied", "withdrawn"]
    had_prompt: bool = False
    requested: bool = True
    """It got as far as the host."""
    result: str = ""


@dataclass
class PredictedTurn:
    session: PredictedSession
    replies: list[Any]
    """What the model has still to do, before a final answer."""
    question: str
    answer: str
    rule: str = "RPC-TURN-007"
    """To blame if it does not complete."""
    held: bool = False
    calls: list[PredictedCall] = field(default_factory=list)
    new_markers: dict[str, str] = field(default_factory=dict)
    """Markers that the next request must have, each with the rule that says so."""
    disturbed: bool = False
    """It was steered at a moment of which the docs say nothing."""


@dataclass(frozen=True)
class ModelAsked:
    """The model gets a request."""

    session: PredictedSession
    new_markers: dict[str, str]
    results: dict[str, str]
    """The answer that it carries for each call."""


@dataclass(frozen=True)
class HoldReached:
    """The model's reply reaches a hold."""


@dataclass(frozen=True)
class PromptRaised:
    call: PredictedCall
    rule: str


@dataclass(frozen=True)
class CallsRequested:
    calls: list[PredictedCall]
    rule: str
    unprompted: str | None
    """The rule that a prompt would break. None after `allow_always`, whose reach is disputed."""


@dataclass(frozen=True)
class TurnEnded:
    stop_reason: str
    rule: str


Event = ModelAsked | HoldReached | PromptRaised | CallsRequested | TurnEnded


@dataclass
class Prediction:
    situation: str
    rule: str
    reply: object = ACCEPTED
    """`ACCEPTED`, a `Refusal`, or None where the step has no reply or any will do."""
    events: list[Event] = field(default_factory=list)
    marker: str = REFUSED_MARKER
    """The step's text: a turn's input, a steer or an answer."""
    script: list[Any] = field(default_factory=list)
    """For a turn that starts: the model's replies, without the calls that cannot be made, and its final answer."""
