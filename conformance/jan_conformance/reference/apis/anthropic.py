"""The Anthropic Messages API."""

from __future__ import annotations

from .. import jsonio, parts
from . import Api, Reply, calls_of, functions, merge_roles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object

_REASONS = {"tool_use": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}


class Anthropic(Api):
    def path(self, model: str) -> str:
        return "/messages"

    def headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def rewrite(self, body: Object) -> Object:
        system, history = self.conversation(body)
        tools = [
            {"name": function["name"], "description": function["description"], "input_schema": function["parameters"]}
            for function in functions(body)
        ]
        return jsonio.present(
            model=body["model"],
            max_tokens=body.get("max_tokens", 4096),
            stream=True,
            system=system,
            messages=merge_roles([self.entry(message) for message in history], "content"),
            tools=tools or None,
            tool_choice={"type": "auto"} if "tool_choice" in body else None,
        )

    def entry(self, message: Object) -> tuple[str, list[Object]]:
        if message["role"] == "tool":
            return "user", self.tool_result(message)
        calls = [
            {"type": "tool_use", "id": call_id, "name": name, "input": jsonio.loads_object(arguments) or {}}
            for call_id, name, arguments in calls_of(message)
        ]
        return message["role"], self.blocks(message["content"]) + calls

    def tool_result(self, message: Object) -> list[Object]:
        content = message["content"]
        sent = self.blocks(content) if parts.images_of(content) else parts.text_of(content)
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": sent}]

    def blocks(self, content: Json) -> list[Object]:
        return [self.block(part) for part in parts.as_parts(content)]

    def block(self, part: Object) -> Object:
        if part["type"] == "text":
            return parts.text_part(part["text"])
        mime, payload = parts.split_image(part)
        return {"type": "image", "source": {"type": "base64", "media_type": mime, "data": payload}}

    def read(self, event: Object, reply: Reply) -> None:
        kind, delta = event.get("type"), event.get("delta") or {}
        if kind == "message_start" and (usage := event["message"].get("usage")):
            self.read_usage(usage, reply)
        elif kind == "content_block_start" and (block := event["content_block"])["type"] == "tool_use":
            reply.start_call(event["index"], block["id"], block["name"])
        elif kind == "content_block_delta":
            reply.add_text(delta.get("text", ""))
            reply.add_reasoning(delta.get("thinking", ""))
            reply.add_arguments(event.get("index"), delta.get("partial_json", ""))
        elif kind == "message_delta":
            reply.finish_reason = _REASONS.get(delta.get("stop_reason", ""), "stop")
            if usage := event.get("usage"):
                known = reply.usage or {}
                caches = known.get("cached_tokens"), known.get("cache_write_tokens")
                reply.count(known.get("prompt_tokens"), usage.get("output_tokens"), *caches)
        elif kind == "message_stop":
            reply.end(reply.finish_reason or "stop")

    def read_usage(self, usage: Object, reply: Reply) -> None:
        """Anthropic counts the cached part of a prompt apart from the rest."""
        cached, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
        reply.count((usage.get("input_tokens") or 0) + (cached or 0) + (written or 0), None, cached, written)

    def as_events(self, whole: Object) -> list[Object]:
        events: list[Object] = [{"type": "message_start", "message": whole}]
        for index, block in enumerate(whole.get("content", [])):
            delta = {**block, "partial_json": jsonio.dumps(block.get("input", {}))}
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        return [
            *events,
            {"type": "message_delta", "delta": whole, "usage": whole.get("usage")},
            {"type": "message_stop"},
        ]


API = Anthropic()
