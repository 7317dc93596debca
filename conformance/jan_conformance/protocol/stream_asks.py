"""What a stream-json run asks of its client. An answer is not acknowledged, so sending one does not wait."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jan_conformance.monitor.base import brief
from jan_conformance.protocol.values import Json


class Ask:
    """A record that waits for the client's answer."""

    def __init__(self, record: Json, send: Callable[[Json], object]) -> None:
        self._send = send
        self.record = record
        self.id: Any = record.get("request_id")
        self.tool_name: Any = record.get("tool_name")

    def __repr__(self) -> str:
        return f"{self.record['type']} {brief(self.id)} for {brief(self.tool_name)}"


class RunCall(Ask):
    """A call that the host is to run."""

    @property
    def args(self) -> Any:
        return self.record.get("args")

    def answer(self, content: Any = "done", **fields: Any) -> Json:
        """A `tool_result` record for it, not yet sent."""
        return {"type": "tool_result", "request_id": self.id, "content": content, **fields}

    def respond(self, content: Any = "done", **fields: Any) -> None:
        self._send(self.answer(content, **fields))


class RunPrompt(Ask):
    """A permission prompt, the main run's or a child's."""

    def answer(self, decision: Any) -> Json:
        """A `permission` record for it, not yet sent."""
        return {"type": "permission", "request_id": self.id, "decision": decision}

    def decide(self, decision: str) -> None:
        self._send(self.answer(decision))
