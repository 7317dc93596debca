"""The error codes and kinds that Jan documents."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


def error_data(error: Any, key: str) -> Any:
    """`error.data[key]`. Null and absent are alike, at every step."""
    data = error.get("data") if isinstance(error, dict) else None
    return data.get(key) if isinstance(data, dict) else None


@dataclass(frozen=True, repr=False)
class Refusal:
    """An error that a case expects. What it leaves out may be anything."""

    code: int
    kind: str | None = None
    retryable: bool = False
    plain: bool = False
    """The error must have no `kind`."""

    def matches(self, error: Any) -> bool:
        if not isinstance(error, dict) or error.get("code") != self.code:
            return False
        if self.retryable and error_data(error, "retryable") is not True:
            return False
        return bool(error_data(error, "kind") == self.kind) if self.kind or self.plain else True

    def __repr__(self) -> str:
        notes = (self.retryable and "retryable", self.kind and f"kind {self.kind}", self.plain and "no kind")
        return ", ".join(filter(None, (f"error {self.code}", *(note or "" for note in notes))))


PARSE_ERROR = Refusal(-32700)
INVALID_REQUEST = Refusal(-32600)
METHOD_NOT_FOUND = Refusal(-32601)
INVALID_PARAMS = Refusal(-32602)
PLAIN_INVALID_PARAMS = Refusal(-32602, plain=True)
INVALID_TOOLS = Refusal(-32602, "invalid_tools")
NOT_PENDING = Refusal(-32602, "not_pending")
BUSY = Refusal(-32001, retryable=True, plain=True)
TURN_ACTIVE = Refusal(-32001, "turn_active", retryable=True)
NOT_INITIALIZED = Refusal(-32002)

ERRORS = (
    PARSE_ERROR,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    INVALID_PARAMS,
    INVALID_TOOLS,
    NOT_PENDING,
    BUSY,
    TURN_ACTIVE,
    NOT_INITIALIZED,
)
"""Every documented error. A new code or kind is a line above and a line here."""

CODES = frozenset(error.code for error in ERRORS)
CODE_OF_KIND = {error.kind: error.code for error in ERRORS if error.kind}
