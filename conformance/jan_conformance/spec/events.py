"""The events and stream-json records that the catalogue knows. Their shapes are in the binary's own schemas."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Event:
    fields: frozenset[str]
    """Its top-level keys. Any other is reported as new."""
    first_release: bool = True
    """The first schema of protocol version 1 lists it, so every later one must."""


def _event(fields: str, *, first_release: bool = True) -> Event:
    return Event(frozenset({"type", *fields.split()}), first_release)


EVENTS = {
    "step": _event("index max"),
    "request_provenance": _event(
        "run_id session_id provider model api_type request_sha256 body_bytes tools_sha256 images", first_release=False
    ),
    "token": _event("text"),
    "reasoning": _event("text"),
    "notice": _event("text"),
    "retry": _event("attempt max_attempts delay_ms reason", first_release=False),
    "compaction": _event("phase reason messages report", first_release=False),
    "tool_call_started": _event("id name"),
    "tool_call_args_delta": _event("id delta"),
    "tool_call": _event("id name args"),
    "permission_request": _event(
        "request_id tool_name capability path command diff prompt_kind offers_always justification"
    ),
    "tool_request": _event("request_id tool_name args run_id", first_release=False),
    "tool_request_cancelled": _event("request_id reason", first_release=False),
    "tool_output_delta": _event("id delta"),
    "tool_result": _event("id content is_error diff"),
    "tool_details": _event("id details", first_release=False),
    "subagent_plan": _event("pending"),
    "subagent_queued": _event("run_id name task waiting"),
    "subagent_start": _event("run_id name task workspace internal"),
    "subagent": _event("run_id name event"),
    "subagent_end": _event("run_id name error"),
    "agent_message": _event("from to text", first_release=False),
    "parked": _event(""),
    "monitors": _event("monitors"),
    "ask_request": _event("request_id request timeout_secs"),
    "ask_resolved": _event("request_id"),
    "todo_update": _event("list"),
    "turn_usage": _event("usage execution_id"),
    "messages_updated": _event("messages"),
    "done": _event("stop_reason usage"),
    "error": _event("code message"),
}
"""What both transports carry, by `type`."""

OUTPUT_RECORDS = {
    **EVENTS,
    "init": _event("protocol_version session_id model cwd tools tool_specs input_kinds input_content_parts"),
    "result": _event("protocol_version is_error result stop_reason error session_id model num_turns duration_ms usage"),
    "permission_decision": _event("request_id decision"),
    "input_error": _event("message line line_truncated"),
}
"""What a stream-json run prints."""

INPUT_KINDS = ("user", "abort", "permission", "tool_result")
"""The types of the records that a stream-json run reads."""

DECISIONS = ("allow_once", "allow_always", "deny")
"""The answers to a permission prompt."""

DISPATCH_TOOL = "dispatch_subagent"
"""The tool that starts subagents. Only a main run is offered it."""

EVENT_PARAMS = frozenset({"sessionId", "turnId", "event"})
TURN_COMPLETED_PARAMS = frozenset({"sessionId", "turnId", "stopReason", "error"})


def prompt_in(event: dict[str, Any]) -> dict[str, Any] | None:
    """The permission prompt that an event is, or that it wraps for a subagent."""
    inner = event.get("event") if event.get("type") == "subagent" else event
    return inner if isinstance(inner, dict) and inner.get("type") == "permission_request" else None
