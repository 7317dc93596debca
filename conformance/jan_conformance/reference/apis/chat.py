"""Chat Completions, with the habits of the `genai` crate that Jan speaks it through."""

from __future__ import annotations

from .. import jsonio, parts, web
from . import Api, Reply, StreamError, functions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..jsonio import Json, Object

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_REASONS = ("tool_calls", "length", "content_filter")


class Chat(Api):
    retries = heeds_marker = True
    reads_whole_replies = False
    error_lead = ": the chat stream could not be opened.\nResponse body:\n"

    def path(self, model: str) -> str:
        return "/chat/completions"

    def model_fields(self, model: str) -> Object:
        """The library reads a namespace and a reasoning effort out of the model's name."""
        name = model.split("::", 1)[-1]
        stem, _, effort = name.rpartition("-")
        return {"model": stem, "reasoning_effort": effort} if stem and effort in _EFFORTS else {"model": name}

    def rewrite(self, body: Object) -> Object:
        system, history = self.conversation(body)
        tools = [{"type": "function", "function": {**function, "strict": False}} for function in functions(body)]
        return jsonio.present(
            **self.model_fields(body["model"]),
            messages=[{"role": "system", "content": system}, *self.messages(history)],
            max_tokens=body.get("max_tokens"),
            tools=tools or None,
            stream=True,
            stream_options={"include_usage": True},
        )

    def messages(self, built: list[Object]) -> list[Object]:
        """A tool message cannot hold an image, so images ride in the user message after the last one."""
        sent: list[Object] = []
        carried: list[Object] = []
        for message in built:
            if message["role"] == "tool":
                sent.append(self.tool_message(message))
                carried += self.carried_images(message)
                continue
            content = message["content"]
            if carried and message["role"] == "user":
                content = carried + parts.as_parts(content)
            elif carried:
                sent.append({"role": "user", "content": self.content(carried)})
            sent.append({**message, "content": self.content(content)})
            carried = []
        return [*sent, {"role": "user", "content": self.content(carried)}] if carried else sent

    def tool_message(self, message: Object) -> Object:
        return {**message, "content": parts.text_of(message["content"], "")}

    def carried_images(self, message: Object) -> list[Object]:
        images = parts.images_of(message["content"])
        return [parts.text_part(f"[image output of tool call {message['tool_call_id']}]"), *images] if images else []

    def content(self, content: Json) -> Json:
        if not parts.images_of(content):
            return parts.text_of(content, "")
        return [
            parts.text_part(part["text"])
            if part["type"] == "text"
            else {"type": "image_url", "image_url": {"url": part["image_url"]["url"]}}
            for part in content
        ]

    def ordered(self, content: Json) -> Json:
        return content

    def pieces(self, body: Iterator[bytes]) -> Iterator[bytes]:
        return web.unify_line_ends(super().pieces(body))

    def decode(self, piece: bytes) -> bytes:
        return piece

    def feed(self, data: str, reply: Reply) -> None:
        if data == "[DONE]":
            reply.ended = True
            return
        event = jsonio.loads_object(data)
        # Even `"error": null` counts.
        if event is None or "error" in event:
            raise StreamError(data)
        self.read(event, reply)

    def read(self, event: Object, reply: Reply) -> None:
        choices = event.get("choices") or []
        reason = choices[0].get("finish_reason") if choices else None
        if choices:
            self.read_delta(choices[0].get("delta") or {}, bool(reason), reply)
        if reason:
            reply.finish_reason = reason if reason in _REASONS else "stop"
        if (reason or not choices) and (usage := event.get("usage")):
            reply.count(usage.get("prompt_tokens"), usage.get("completion_tokens"), self.cache_read(usage))

    def cache_read(self, usage: Object) -> int | None:
        """The library takes a count of zero for none."""
        return (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or None

    def read_delta(self, delta: Object, final: bool, reply: Reply) -> None:
        """Before the last chunk, only one thing is read from a delta, and only one call."""
        calls = delta.get("tool_calls")
        for call in (calls or [])[: None if final else 1]:
            self.read_call(call, reply)
        if calls is not None and not final:
            return
        if delta.get("content"):
            reply.add_text(delta["content"])
        else:
            reply.add_reasoning(delta.get("reasoning_content") or delta.get("reasoning") or "")

    def read_call(self, call: Object, reply: Reply) -> None:
        index, function = call.get("index"), call.get("function") or {}
        if index is not None and index not in reply.calls:
            call_id = f"call_{index}" if call.get("id") is None else call["id"]
            reply.start_call(index, call_id, function.get("name") or "")
        reply.add_arguments(index, function.get("arguments") or "")


API = Chat()
