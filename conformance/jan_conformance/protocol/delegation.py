"""Scripting a subagent. Its requests race its parent's, so the model tells them apart by what they hold."""

from __future__ import annotations

from jan_conformance.protocol.stream import Run
from jan_conformance.protocol.turn import Turn
from jan_conformance.protocol.values import Json
from jan_conformance.provider import Call, Model, Request, call
from jan_conformance.provider.steps import Step
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.received import ReceivedList

_TOOL = "dispatch_subagent"


class Child:
    """One subagent that the model will dispatch. `fields`, such as `allowed_tools`, go in its dispatch entry."""

    def __init__(self, model: Model, name: str = "scout", **fields: object) -> None:
        self.fields = fields
        self._model = model
        self.name = name
        self.task = f"Carry out errand-of-{name} now."

    def sent(self, request: Request) -> bool:
        """Whether this child made the request. A note to the parent may quote the task too."""
        from_parent = _TOOL in request.tool_names and any(made.name == _TOOL for made in request.tool_calls)
        return not from_parent and any(self.task in text for text in request.user_texts)

    @property
    def requests(self) -> list[Request]:
        """What it has asked of the model so far."""
        return ReceivedList(request for request in self._model.requests if self.sent(request))

    def reply(self, *steps: Step) -> None:
        """Queue a reply that only this child gets. Queue it before the parent's later replies, which take anyone."""
        self._model.reply(*steps, when=self.sent)

    async def asks(self, turn: Turn | Run) -> Request:
        """Wait for its first request to the model."""
        await turn.until(lambda: self.requests, "a subagent's request to the model", ["delegation"])
        return self.requests[0]


def dispatch(*children: Child) -> Call:
    """A call of `dispatch_subagent`, in whichever of its two argument shapes the binary advertises."""

    def arguments(request: Request) -> Json:
        declared = next((tool for tool in request.tools if tool["name"] == _TOOL), None)
        required = dig(declared, "parameters", "properties", "subagents", "items", "required")
        by_agent = isinstance(required, list) and "agent" in required
        names = [{"agent": "general"} if by_agent else {"name": child.name} for child in children]
        entries = zip(names, children, strict=True)
        return {"subagents": [{**name, "task": child.task, **child.fields} for name, child in entries]}

    return call(_TOOL, arguments)
