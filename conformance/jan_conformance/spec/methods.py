"""The RPC methods that the catalogue knows.

Upstream publishes no result schemas. These require only what the docs promise, and allow any other key.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from jan_conformance.spec.errors import BUSY, TURN_ACTIVE, Refusal
from jan_conformance.spec.events import DECISIONS

LINE_CAP = 16 * 1024 * 1024
"""The longest line that Jan reads, with its LF."""


@dataclass(frozen=True)
class Method:
    rule: str
    """The requirement that a misshapen result breaks."""
    result: dict[str, Any]
    """A schema. A key outside its `properties` is reported as new."""
    mutating: bool = True
    during_turn: Refusal | None = None
    """How it is refused while the session that it names has a turn running."""
    needs_turn: bool = False
    """It can succeed only while a turn is running."""
    valid_params: dict[str, Any] | None = None
    """A schema for params in which no runtime can find a flaw. Many other params are valid too."""


def _object(*optional: str, **required: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": {key: {} for key in optional} | required, "required": list(required)}


def _exactly(*, optional: dict[str, Any] | None = None, **required: dict[str, Any]) -> dict[str, Any]:
    return _object(**required) | {"properties": required | (optional or {}), "additionalProperties": False}


_TEXT: dict[str, Any] = {"type": "string"}
_ID: dict[str, Any] = {"type": "string", "minLength": 1}
_LIST: dict[str, Any] = {"type": "array"}
_ANYTHING: dict[str, Any] = {}
_TOOL_SET = _object(tools=_LIST, toolSpecs=_LIST)
_WORD = {"type": "string", "pattern": r"\w"}

METHODS = {
    "initialize": Method(
        "RPC-HANDSHAKE-001",
        _object("serverInfo", "input_content_parts", protocolVersion={"type": "integer"}, capabilities=_object()),
        mutating=False,
        valid_params=_exactly(protocolVersion={"const": 1}, clientInfo=_exactly(name=_WORD, version=_WORD)),
    ),
    "session/start": Method("RPC-SESSION-001", _object(sessionId=_ID, model=_TEXT, tools=_LIST, toolSpecs=_LIST)),
    "session/list": Method("RPC-SESSION-030", _object(sessions={**_LIST, "items": _object(id=_ID)}), mutating=False),
    "session/resume": Method("RPC-SESSION-007", _object("turns", sessionId=_ID, model=_TEXT), mutating=False),
    "session/fork": Method("RPC-SESSION-022", _object(sessionId=_ID), during_turn=BUSY),
    "session/archive": Method("RPC-SESSION-009", _ANYTHING, during_turn=BUSY),
    "session/tools/get": Method("RPC-SESSION-011", _TOOL_SET, mutating=False),
    "session/tools/set": Method("RPC-SESSION-012", _TOOL_SET, during_turn=TURN_ACTIVE),
    "session/model/set": Method("RPC-SESSION-015", _object(model=_TEXT), during_turn=TURN_ACTIVE),
    "session/reset": Method("RPC-SESSION-021", _TOOL_SET, during_turn=TURN_ACTIVE),
    "turn/start": Method("RPC-TURN-001", _object(turnId=_ID), during_turn=BUSY),
    "turn/steer": Method("RPC-TURN-015", _ANYTHING, needs_turn=True),
    "turn/interrupt": Method("RPC-INTERRUPT-002", _ANYTHING, needs_turn=True, valid_params=_exactly(sessionId=_ID)),
    "tool/respond": Method(
        "RPC-CALL-005",
        _object(),
        needs_turn=True,
        valid_params=_exactly(
            requestId=_ID, content=_TEXT, optional={"isError": {"type": "boolean"}, "details": _object()}
        ),
    ),
    "permission/respond": Method(
        "RPC-PERMISSION-006",
        _object(),
        needs_turn=True,
        valid_params=_exactly(requestId=_ID, decision={"enum": list(DECISIONS)}),
    ),
}
