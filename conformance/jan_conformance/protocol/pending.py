"""What a binary asks of its client, on either transport: a host call to run, or a prompt to decide."""

from __future__ import annotations

from typing import Any

from jan_conformance.monitor.base import brief
from jan_conformance.protocol.values import Json
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.received import received


class Pending:
    """An event that waits for the client's answer."""

    def __init__(self, event: Json, entry: Entry) -> None:
        self.event, self.entry = received(event, entry), entry

    @property
    def id(self) -> Any:
        return self.event.get("request_id")

    @property
    def tool_name(self) -> Any:
        return self.event.get("tool_name")

    @property
    def args(self) -> Any:
        """Of a host call."""
        return self.event.get("args")

    def __repr__(self) -> str:
        return f"{self.event['type']} {brief(self.id)} for {brief(self.tool_name)}"


def reasons_by_id(cancellations: list[Json], ending: Entry | None) -> dict[Any, Any]:
    """The reason for each withdrawn call. `ending` is the frame by which any others were due."""
    ids = (event.get("request_id") for event in cancellations)
    hashable = (brief(id_) if isinstance(id_, dict | list) else id_ for id_ in ids)
    return received({id_: event.get("reason") for id_, event in zip(hashable, cancellations, strict=True)}, ending)
