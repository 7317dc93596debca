"""Anthropic Messages. Output is a series of numbered blocks, each opened, filled by deltas and closed."""

from jan_conformance.provider.apis import base
from jan_conformance.provider.apis.base import Json, ToolCall, ToolResult, named_event, objects, string
from jan_conformance.provider.steps import Usage


class MessagesReader(base.RequestReader):
    """Reads `system`, `messages` and `tools`."""

    def key(self) -> str | None:
        return self.headers.get("x-api-key")

    def system(self) -> list[str]:
        return base.texts(self.body.get("system"))

    def tools(self) -> list[Json]:
        return [base.tool(tool, "input_schema") for tool in objects(self.body.get("tools"))]

    def tool_calls(self) -> list[ToolCall]:
        return [
            ToolCall(string(block.get("id")), string(block.get("name")), base.as_json(block.get("input")))
            for block in self._blocks("tool_use")
        ]

    def tool_results(self) -> list[ToolResult]:
        return [base.result(block.get("tool_use_id"), block.get("content")) for block in self._blocks("tool_result")]

    def _blocks(self, kind: str) -> list[Json]:
        messages = objects(self.body.get("messages"))
        return [block for message in messages for block in objects(message.get("content"), type=kind)]


class MessagesWriter(base.Writer):
    """Writes the events from `message_start` to `message_stop`."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._index = -1
        self._open: str | None = None
        self._stop_reason = "end_turn"

    @staticmethod
    def error_body(message: str, status: int) -> Json:
        kind = "invalid_request_error" if status < 500 else "api_error"
        return {"type": "error", "error": {"type": kind, "message": message}}

    def start(self, usage: Usage) -> bytes:
        cache = {"cache_read_input_tokens": usage.cache_read, "cache_creation_input_tokens": usage.cache_write}
        reported = {key: count for key, count in cache.items() if count is not None}
        message: Json = {
            "id": "msg_stub",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {"input_tokens": usage.prompt, "output_tokens": 0, **reported},
        }
        return named_event("message_start", message=message)

    def text(self, text: str) -> bytes:
        return self._enter(type="text", text="") + self._delta(type="text_delta", text=text)

    def reasoning(self, text: str) -> bytes:
        opening = self._enter(type="thinking", thinking="", signature="")
        return opening + self._delta(type="thinking_delta", thinking=text)

    def call(self, call: ToolCall) -> bytes:
        self._stop_reason = "tool_use"
        opening = self._enter(type="tool_use", id=call.id, name=call.name, input={})
        return opening + self._delta(type="input_json_delta", partial_json=call.arguments) + self._close()

    def end(self, usage: Usage) -> bytes:
        delta = {"stop_reason": self._stop_reason, "stop_sequence": None}
        last = named_event("message_delta", delta=delta, usage={"output_tokens": usage.completion})
        return self._close() + last + named_event("message_stop")

    def error(self, message: str) -> bytes:
        return named_event("error", **self.error_body(message, 500))

    def _enter(self, type: str, **fields: object) -> bytes:
        if self._open == type:
            return b""
        closing = self._close()
        self._index += 1
        self._open = type
        return closing + named_event("content_block_start", index=self._index, content_block={"type": type, **fields})

    def _delta(self, **delta: str) -> bytes:
        return named_event("content_block_delta", index=self._index, delta=delta)

    def _close(self) -> bytes:
        closed, self._open = self._open, None
        if closed is None:
            return b""
        signature = self._delta(type="signature_delta", signature="c3R1Yg==") if closed == "thinking" else b""
        return signature + named_event("content_block_stop", index=self._index)
