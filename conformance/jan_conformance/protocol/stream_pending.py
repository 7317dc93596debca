"""What a stream-json run asks of its client. An answer is not acknowledged, so sending one does not wait."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jan_conformance.protocol.pending import Pending
from jan_conformance.protocol.values import Json
from jan_conformance.transcript.entries import Entry


class RunPending(Pending):
    def __init__(self, record: Json, entry: Entry, send: Callable[[Json], object]) -> None:
        super().__init__(record, entry)
        self._send = send
        self.record = self.event


class RunCall(RunPending):
    """A call that the host is to run."""

    def answer(self, content: Any = "done", **fields: Any) -> Json:
        """A `tool_result` record for it, not yet sent."""
        return {"type": "tool_result", "request_id": self.id, "content": content, **fields}

    def respond(self, content: Any = "done", **fields: Any) -> None:
        self._send(self.answer(content, **fields))


class RunPrompt(RunPending):
    """A permission prompt, the main run's or a child's."""

    def answer(self, decision: Any) -> Json:
        """A `permission` record for it, not yet sent."""
        return {"type": "permission", "request_id": self.id, "decision": decision}

    def decide(self, decision: str) -> None:
        self._send(self.answer(decision))
