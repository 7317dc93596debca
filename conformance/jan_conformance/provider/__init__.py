"""The scripted model: an HTTP server on loopback that plays one script over any of Jan's four provider APIs."""

from jan_conformance.provider.apis.base import ToolCall, ToolResult
from jan_conformance.provider.model import Model
from jan_conformance.provider.providers import CHAT, GEMINI, MESSAGES, RESPONSES, SECOND, Provider
from jan_conformance.provider.request import Request
from jan_conformance.provider.steps import (
    Call,
    Hold,
    Step,
    call,
    cut,
    finish,
    fragmented,
    hold,
    http_error,
    interleaved,
    json_body,
    raw_call,
    reasoning,
    split_text,
    stream_error,
    usage,
)

__all__ = [
    "CHAT",
    "GEMINI",
    "MESSAGES",
    "RESPONSES",
    "SECOND",
    "Call",
    "Hold",
    "Model",
    "Provider",
    "Request",
    "Step",
    "ToolCall",
    "ToolResult",
    "call",
    "cut",
    "finish",
    "fragmented",
    "hold",
    "http_error",
    "interleaved",
    "json_body",
    "raw_call",
    "reasoning",
    "split_text",
    "stream_error",
    "usage",
]
