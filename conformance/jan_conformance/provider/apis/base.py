"""What every wire API provides, and accessors that make any JSON value safe to read."""

import json
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from jan_conformance.provider.steps import Usage

Json = dict[str, Any]

CREATED = 1_700_000_000
"""The timestamp of every reply, fixed so that transcripts can be compared."""


class ToolCall(NamedTuple):
    """A call as it is on the wire."""

    id: str
    name: str
    arguments: str
    """Unparsed. Where the API carries a value instead of text, its JSON."""


class ToolResult(NamedTuple):
    """A result as it is on the wire."""

    call_id: str
    text: str
    """Its text parts, joined by line feeds. Images are left out."""


class RequestReader(ABC):
    """Finds things in one request. The defaults are those of Chat Completions."""

    has_call_ids = True

    def __init__(self, path: str, headers: dict[str, str], body: Json) -> None:
        self.path = path
        self.headers = headers
        self.body = body

    def model(self) -> str | None:
        """The model id."""
        return string(self.body.get("model")) or None

    def key(self) -> str | None:
        """The API key."""
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return token if scheme.lower() == "bearer" else None

    @abstractmethod
    def system(self) -> list[str]:
        """The parts of the system prompt."""

    @abstractmethod
    def tools(self) -> list[Json]:
        """The advertised tools."""

    def user_texts(self) -> list[str]:
        """The texts in the user's role."""
        return texts_by(self.body.get("messages"), "user")

    def assistant_texts(self) -> list[str]:
        """The texts in the model's role."""
        return texts_by(self.body.get("messages"), "assistant")

    @abstractmethod
    def tool_calls(self) -> list[ToolCall]:
        """The calls in the history."""

    @abstractmethod
    def tool_results(self) -> list[ToolResult]:
        """The results in the history."""


class Writer(ABC):
    """Writes the events of one streamed reply."""

    def __init__(self, model: str) -> None:
        self.model = model

    @staticmethod
    def error_body(message: str, status: int) -> Json:
        """The body that goes with an error status. The default is OpenAI's."""
        return {"error": {"message": message, "type": "invalid_request_error" if status < 500 else "server_error"}}

    def start(self, usage: Usage) -> bytes:
        """What comes before any output."""
        return b""

    @abstractmethod
    def text(self, text: str) -> bytes:
        """One delta of text."""

    def split_text(self, text: str) -> tuple[bytes, bytes]:
        """One unescaped delta, in two pieces that part after the first byte of a character."""
        data = self.text(text).replace(json.dumps(text).encode(), json.dumps(text, ensure_ascii=False).encode())
        middle = next(offset for offset, byte in enumerate(data) if byte > 0x7F) + 1
        return data[:middle], data[middle:]

    @abstractmethod
    def reasoning(self, text: str) -> bytes:
        """One delta of reasoning."""

    @abstractmethod
    def call(self, call: ToolCall) -> bytes:
        """A whole tool call."""

    @abstractmethod
    def end(self, usage: Usage) -> bytes:
        """The finish reason, the usage and the end marker."""

    def error(self, message: str) -> bytes:
        """A failure in mid-stream."""
        return event(self.error_body(message, 500))


def event(data: Json) -> bytes:
    """A server-sent event. It is ASCII because Jan's native adapters decode each network chunk by itself."""
    return f"data: {json.dumps(data, separators=(',', ':'))}\n\n".encode()


def named_event(name: str, /, **fields: object) -> bytes:
    """An event that is named twice: Jan reads the `type`, Anthropic's SDK the `event:` line."""
    return f"event: {name}\n".encode() + event({"type": name, **fields})


def string(value: object) -> str:
    """`value` if it is a string, else an empty one."""
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Json:
    """`value` if it is an object, else an empty one."""
    return value if isinstance(value, dict) else {}


def objects(value: object, **having: str) -> list[Json]:
    """The objects in a list that have the given fields; none if `value` is not a list."""
    items = value if isinstance(value, list) else []
    return [item for item in items if isinstance(item, dict) and all(item.get(k) == v for k, v in having.items())]


def texts(content: object) -> list[str]:
    """The texts of content that is a string or a list of parts."""
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in objects(content) if isinstance(part.get("text"), str)]


def texts_by(messages: object, *roles: str) -> list[str]:
    """The texts of the `{role, content}` messages in any of `roles`."""
    return [text for item in objects(messages) if item.get("role") in roles for text in texts(item.get("content"))]


def tool(declaration: Json, schema_key: str = "parameters") -> Json:
    """A tool declaration in the form that all APIs share."""
    name, description, parameters = map(declaration.get, ("name", "description", schema_key))
    return {"name": name, "description": description, "parameters": parameters}


def result(call_id: object, content: object) -> ToolResult:
    """A result whose content is a string or a list of parts."""
    return ToolResult(string(call_id), "\n".join(texts(content)))


def as_json(value: object) -> str:
    """The JSON of a parsed value; empty if it is nested so deeply that it could be read but not written."""
    try:
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    except RecursionError:
        return ""
