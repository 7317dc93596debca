"""The response to one JSON-RPC request."""

from __future__ import annotations

import functools
from typing import Any

from jan_conformance.monitor.base import brief
from jan_conformance.spec.errors import Refusal, error_data
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.received import READS, received


class _Accepted:
    def __repr__(self) -> str:
        return "a result"


ACCEPTED = _Accepted()


class Reply:
    """Compare it with what you expect: `assert reply == NOT_PENDING`, or `assert reply == ACCEPTED`."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.id: Any = entry.value.get("id")

    @functools.cached_property
    def _frame(self) -> Any:
        return received(self.entry.value, self.entry)

    @property
    def result(self) -> Any:
        return self._frame.get("result")

    @property
    def error(self) -> Any:
        return self._frame.get("error")

    @property
    def accepted(self) -> bool:
        return self.entry.value.get("error") is None

    @property
    def code(self) -> Any:
        return dig(self.error, "code")

    @property
    def kind(self) -> Any:
        return error_data(self.error, "kind")

    @property
    def message(self) -> str:
        return str(dig(self.error, "message") or "")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Refusal):
            return other.matches(self.error)
        return READS.add(self.accepted, self.entry) if other is ACCEPTED else self is other

    def __repr__(self) -> str:
        if self.accepted:
            return f"a result: {brief(self.result, 120)}"
        data = dig(self.error, "data")
        return f"error {brief(self.code)}{f' {brief(data, 80)}' if data else ''}: {brief(self.message, 160)}"
