"""The public Python names: everything that a case needs. All other modules are private."""

from jan_conformance.clients.fake import FakeJan
from jan_conformance.generate.explorer import Explorer
from jan_conformance.harness.lab import Lab, Output
from jan_conformance.harness.outcomes import Mismatch, NotSeen
from jan_conformance.plugin.marker import requirement
from jan_conformance.protocol.delegation import Child, dispatch
from jan_conformance.protocol.reply import ACCEPTED, Reply
from jan_conformance.protocol.rpc import Rpc
from jan_conformance.protocol.session import Session
from jan_conformance.protocol.stream import Line, Run, user, user_parts
from jan_conformance.protocol.stream_pending import RunCall, RunPrompt
from jan_conformance.protocol.turn import Prompt, ToolRequest, Turn
from jan_conformance.protocol.values import Image, Json, holds, image, reader, text_part, tool
from jan_conformance.provider import (
    CHAT,
    GEMINI,
    MESSAGES,
    RESPONSES,
    SECOND,
    Call,
    Hold,
    Model,
    Provider,
    Request,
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
from jan_conformance.spec.catalogue import Requirement
from jan_conformance.spec.errors import (
    BUSY,
    INVALID_PARAMS,
    INVALID_REQUEST,
    INVALID_TOOLS,
    METHOD_NOT_FOUND,
    NOT_INITIALIZED,
    NOT_PENDING,
    PARSE_ERROR,
    PLAIN_INVALID_PARAMS,
    TURN_ACTIVE,
    Refusal,
)
from jan_conformance.spec.schemas import Schema
from jan_conformance.transcript.received import received

__all__ = [
    "ACCEPTED",
    "BUSY",
    "CHAT",
    "GEMINI",
    "INVALID_PARAMS",
    "INVALID_REQUEST",
    "INVALID_TOOLS",
    "MESSAGES",
    "METHOD_NOT_FOUND",
    "NOT_INITIALIZED",
    "NOT_PENDING",
    "PARSE_ERROR",
    "PLAIN_INVALID_PARAMS",
    "RESPONSES",
    "SECOND",
    "TURN_ACTIVE",
    "Call",
    "Child",
    "Explorer",
    "FakeJan",
    "Hold",
    "Image",
    "Json",
    "Lab",
    "Line",
    "Mismatch",
    "Model",
    "NotSeen",
    "Output",
    "Prompt",
    "Provider",
    "Refusal",
    "Reply",
    "Request",
    "Requirement",
    "Rpc",
    "Run",
    "RunCall",
    "RunPrompt",
    "Schema",
    "Session",
    "Step",
    "ToolRequest",
    "Turn",
    "call",
    "cut",
    "dispatch",
    "finish",
    "fragmented",
    "hold",
    "holds",
    "http_error",
    "image",
    "interleaved",
    "json_body",
    "raw_call",
    "reader",
    "reasoning",
    "received",
    "requirement",
    "split_text",
    "stream_error",
    "text_part",
    "tool",
    "usage",
    "user",
    "user_parts",
]
