"""The OpenAI Responses API."""

from __future__ import annotations

from .. import jsonio, parts
from . import Api, Reply, StreamError, calls_of, functions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object


class Responses(Api):
    def path(self, model: str) -> str:
        return "/responses"

    def rewrite(self, body: Object) -> Object:
        system, history = self.conversation(body)
        tools = [{"type": "function", **function} for function in functions(body)]
        return jsonio.present(
            model=body["model"],
            stream=True,
            instructions=system,
            input=[item for message in history for item in self.items(message)],
            tools=tools or None,
            tool_choice=body.get("tool_choice"),
            max_output_tokens=body.get("max_tokens"),
        )

    def items(self, message: Object) -> list[Object]:
        if message["role"] == "tool":
            return self.tool_output(message)
        said = [{"role": message["role"], "content": self.content(message["content"])}] if message["content"] else []
        return said + [
            {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
            for call_id, name, arguments in calls_of(message)
        ]

    def tool_output(self, message: Object) -> list[Object]:
        output = self.content(message["content"])
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": output}]

    def content(self, content: Json) -> Json:
        if not parts.images_of(content):
            return parts.text_of(content)
        return [
            {"type": "input_text", "text": part["text"]}
            if part["type"] == "text"
            else {"type": "input_image", "image_url": part["image_url"]["url"]}
            for part in content
        ]

    def read(self, event: Object, reply: Reply) -> None:
        kind = str(event.get("type")).removeprefix("response.")
        if kind == "output_text.delta":
            reply.add_text(event["delta"])
        elif kind == "reasoning_summary_text.delta":
            reply.add_reasoning(event["delta"])
        elif kind == "output_item.added" and (item := event["item"])["type"] == "function_call":
            reply.start_call(item.get("id"), item["call_id"], item["name"])
        elif kind == "function_call_arguments.delta":
            reply.add_arguments(event.get("item_id"), event["delta"])
        elif kind in ("error", "failed"):
            raise StreamError(jsonio.dumps(event))
        elif kind in ("completed", "incomplete"):
            if usage := event.get("response", {}).get("usage"):
                cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
                reply.count(usage.get("input_tokens"), usage.get("output_tokens"), cached)
            reply.end("stop")

    def as_events(self, whole: Object) -> list[Object]:
        events: list[Object] = []
        for item in whole.get("output", []):
            arguments = {"item_id": item.get("id"), "delta": item.get("arguments", "")}
            events.append({"type": "response.output_item.added", "item": item})
            events.append({"type": "response.function_call_arguments.delta", **arguments})
            for part in item.get("content") or []:
                events.append({"type": f"response.{part['type']}.delta", "delta": part.get("text", "")})
        return [*events, {"type": "response.completed", "response": whole}]


API = Responses()
