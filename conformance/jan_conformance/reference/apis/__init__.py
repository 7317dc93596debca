"""The provider APIs. Each rewrites the built body for the wire and reads its own stream into a `Reply`."""

from __future__ import annotations

from .. import jsonio, parts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ..jsonio import Json, Object

_MODULES = {"anthropic": "anthropic", "openai-responses": "responses", "google": "gemini"}


class StreamError(Exception):
    """The provider reported an error inside a 200 stream, or the stream is broken."""


class Call:
    def __init__(self, call_id: str, name: str) -> None:
        self.id = call_id
        self.name = name
        self.text = ""

    def parsed(self) -> Object | None:
        return jsonio.loads_object(self.text)

    def given(self) -> Json:
        """Whatever JSON the model sent as arguments, or None."""
        try:
            return jsonio.loads(self.text)
        except ValueError:
            return None

    def usable(self) -> bool:
        """A call needs an id. Blank arguments mean none; anything else must be an object."""
        return bool(self.id) and (not jsonio.trim(self.text) or self.parsed() is not None)

    def arguments(self) -> Object:
        return self.parsed() or {}

    def recorded(self) -> Object:
        function = {"name": self.name, "arguments": jsonio.dumps(self.arguments())}
        return {"id": self.id, "type": "function", "function": function}


class Reply:
    """A model's reply, reported as events while it streams in."""

    def __init__(self, emit: Callable[[Object], None]) -> None:
        self.emit = emit
        self.text = self.reasoning = ""
        self.calls: dict[Json, Call] = {}
        self.finish_reason: str | None = None
        self.usage: Object | None = None
        self.ended = False

    def started(self) -> bool:
        return bool(self.text or self.reasoning or self.calls)

    def add_text(self, text: str) -> None:
        if text:
            self.text += text
            self.emit({"type": "token", "text": text})

    def add_reasoning(self, text: str) -> None:
        if text:
            self.reasoning += text
            self.emit({"type": "reasoning", "text": text})

    def start_call(self, key: Json, call_id: str, name: str) -> None:
        self.calls[key] = Call(call_id, name)
        self.emit({"type": "tool_call_started", "id": call_id, "name": name})

    def add_arguments(self, key: Json, fragment: str) -> None:
        if fragment and (call := self.calls.get(key)):
            call.text += fragment
            self.emit({"type": "tool_call_args_delta", "id": call.id, "delta": fragment})

    def count(
        self, prompt: int | None, completion: int | None, cached: int | None = None, written: int | None = None
    ) -> None:
        total = (prompt or 0) + (completion or 0)
        self.usage = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total}
        self.usage |= {"cached_tokens": cached, "cache_write_tokens": written}

    def end(self, reason: str) -> None:
        self.finish_reason = "tool_calls" if self.calls else reason
        self.ended = True

    def message(self) -> Object:
        calls = [call.recorded() for call in self.calls.values() if call.usable()]
        extras = jsonio.present(tool_calls=calls or None, reasoning_content=self.reasoning or None)
        return {"role": "assistant", "content": self.text or (None if calls else ""), **extras}


class Api:
    """The behaviour of Jan's native adapters. Chat Completions goes through a library and differs."""

    retries = False
    # Whether a stream is over at its end marker, or only when the body ends.
    heeds_marker = False
    # Whether one JSON body is taken in place of a stream.
    reads_whole_replies = True
    error_lead = ": "

    def path(self, model: str) -> str:
        raise NotImplementedError

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def rewrite(self, body: Object) -> Object:
        raise NotImplementedError

    def read(self, event: Object, reply: Reply) -> None:
        raise NotImplementedError

    def as_events(self, whole: Object) -> list[Object]:
        """The events that a reply sent as one JSON body would have been streamed as."""
        raise NotImplementedError

    def ordered(self, content: Json) -> Json:
        """All the text of a message goes first, and then its images."""
        return sorted(content, key=lambda part: part["type"] != "text") if isinstance(content, list) else content

    def conversation(self, body: Object) -> tuple[str, list[Object]]:
        """The system prompt, which takes in every system message wherever it stands, and the other messages."""
        system = [parts.text_of(message["content"]) for message in body["messages"] if message["role"] == "system"]
        others = [message for message in body["messages"] if message["role"] != "system"]
        return "\n\n".join(system), [{**message, "content": self.ordered(message["content"])} for message in others]

    def pieces(self, body: Iterator[bytes]) -> Iterator[bytes]:
        return map(self.decode, body)

    def decode(self, piece: bytes) -> bytes:
        """Each network chunk is decoded alone, so a character that is split between two is lost."""
        return piece.decode(errors="replace").encode()

    def feed(self, data: str, reply: Reply) -> None:
        """Skips what is not JSON, and whatever follows the reply's end."""
        if not reply.ended and (event := jsonio.loads_object(data)):
            self.read(event, reply)


def api_for(api_type: str | None) -> Api:
    """Any unknown type, a typo included, means Chat Completions."""
    api: Api = __import__(_MODULES.get(api_type or "", "chat"), globals(), level=1).API
    return api


def functions(body: Object) -> list[Object]:
    return [spec["function"] for spec in body.get("tools", [])]


def calls_of(message: Object) -> list[tuple[str, str, str]]:
    """The id, name and argument text of each call in an assistant message."""
    calls = message.get("tool_calls", [])
    return [(call["id"], call["function"]["name"], call["function"]["arguments"]) for call in calls]


def merge_roles(entries: list[tuple[str, list[Object]]], key: str) -> list[Object]:
    """Joins neighbours of one role into one message, whose blocks go under `key`."""
    merged: list[Object] = []
    for role, blocks in entries:
        if merged and merged[-1]["role"] == role:
            merged[-1][key] += blocks
        elif blocks:
            merged.append({"role": role, key: list(blocks)})
    return merged
