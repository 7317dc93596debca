"""Follows the model steps of the main run, within one RPC turn or one stream-json run."""

from __future__ import annotations

from typing import Any

from jan_conformance.monitor.base import Findings, brief
from jan_conformance.transcript.entries import Entry


class Steps:
    """Takes top-level events. An interrupt or an overload drops only the last ones, which leaves no gap."""

    def __init__(self, findings: Findings, limit: int | None, *, over_rpc: bool) -> None:
        """`limit` is the `step.max` to expect, if it is known."""
        self._findings, self._limit, self._over_rpc = findings, limit, over_rpc
        self._index: int | None = 0
        """None after a step that went unannounced."""
        self._due = True

    def event(self, entry: Entry, event: Any) -> None:
        tag = event.get("type")
        if tag == "step":
            self._step(entry, event.get("index"), event.get("max"))
        elif tag == "tool_call":
            self._due = True
        elif tag == "request_provenance" and event.get("run_id") is None:
            if self._over_rpc:
                self._findings.whole("RPC-TURN-018", not self._due, entry, "item/step before the request", "none")
            self._index, self._due = None if self._due else self._index, False

    def _step(self, entry: Entry, index: Any, limit: Any) -> None:
        self._due = False
        if self._index is None:
            return
        self._index += 1
        if type(index) is not int or type(limit) is not int:
            return  # The rule on the event's schema speaks of that.
        check = self._findings.partial if self._limit is None else self._findings.whole
        check(
            "RPC-TURN-023",
            index == self._index and self._limit in (None, limit),
            entry,
            f"step {self._index}" + ("" if self._limit is None else f", with max {self._limit}"),
            lambda: f"step {brief(index)}, with max {brief(limit)}",
        )
