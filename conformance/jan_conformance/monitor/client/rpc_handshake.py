"""The order of an RPC client's first lines."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from jan_conformance.monitor.base import Findings, brief
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry

_State = Literal["new", "asked", "agreed", "other version", "refused", "over"]
_NO_SESSION: Mapping[_State, str] = {"other version": "CLIENT-HANDSHAKE-004", "refused": "CLIENT-HANDSHAKE-005"}


class Handshake:
    """After the first fault the state is `over`, since what follows from a fault is not another."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._state: _State = "new"
        self._initialized = False

    def give_up(self) -> None:
        """A line could not be read, and may have been any step."""
        self._state = "over"

    def request(self, entry: Entry) -> bool:
        """Whether the line keeps the rules."""
        holds = self._state == "over" or self._judge(entry, entry.value["method"])
        if not holds:
            self._state = "over"
        return holds

    def reply(self, response: dict[str, Any]) -> None:
        """The response to `initialize`."""
        if self._state != "asked":
            return
        if response.get("error") is not None:
            self._state = "refused"
        else:
            self._state = "agreed" if dig(response, "result", "protocolVersion") == 1 else "other version"

    def _judge(self, entry: Entry, method: str) -> bool:
        check, got = self._findings, f"a call of: {brief(method, 80)}"
        if self._state == "new":
            self._state = "asked"
            expected = "initialize, with protocolVersion 1 and a name and version in clientInfo"
            return check.whole("CLIENT-HANDSHAKE-001", _is_initialize(entry.value), entry, expected)
        if self._state == "asked":
            return check.partial("CLIENT-HANDSHAKE-002", False, entry, "nothing before the reply to initialize", got)
        if method == "initialize":
            self._state, self._initialized = "asked", False
            return True
        if rule := _NO_SESSION.get(self._state):
            return check.partial(rule, method != "session/start", entry, "no session after a failed handshake", got)
        if method == "initialized":
            self._initialized = "id" not in entry.value
            return check.whole("CLIENT-HANDSHAKE-003", self._initialized, entry, "initialized, without an id")
        return check.partial("CLIENT-HANDSHAKE-003", self._initialized, entry, "initialized before other methods", got)


def _is_initialize(frame: dict[str, Any]) -> bool:
    version = dig(frame, "params", "protocolVersion")
    names = [dig(frame, "params", "clientInfo", key) for key in ("name", "version")]
    named = all(isinstance(name, str) and name for name in names)
    return frame["method"] == "initialize" and type(version) is int and version == 1 and named
