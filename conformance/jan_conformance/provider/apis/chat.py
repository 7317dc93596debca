"""Chat Completions. Jan's parser reads one thing from each chunk and hands over calls only at `[DONE]`."""

import json

from jan_conformance.provider.apis import base
from jan_conformance.provider.apis.base import Json, ToolCall, ToolResult, mapping, objects, string
from jan_conformance.provider.steps import Usage


class ChatReader(base.RequestReader):
    """Reads `messages` and `tools`."""

    def system(self) -> list[str]:
        return base.texts_by(self.body.get("messages"), "system", "developer")

    def tools(self) -> list[Json]:
        return [base.tool(mapping(tool.get("function"))) for tool in objects(self.body.get("tools"))]

    def tool_calls(self) -> list[ToolCall]:
        return [
            ToolCall(string(call.get("id")), string(function.get("name")), string(function.get("arguments")))
            for message in objects(self.body.get("messages"), role="assistant")
            for call in objects(message.get("tool_calls"))
            for function in [mapping(call.get("function"))]
        ]

    def tool_results(self) -> list[ToolResult]:
        messages = objects(self.body.get("messages"), role="tool")
        return [base.result(message.get("tool_call_id"), message.get("content")) for message in messages]


class ChatWriter(base.Writer):
    """Writes `chat.completion.chunk` events."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._calls = 0
        # Bursts run to tens of thousands of deltas, so all but the text is encoded once.
        self._before_text, _, self._after_text = base.event(self._text_chunk("")).rpartition(b'""')

    def text(self, text: str) -> bytes:
        return self._before_text + json.dumps(text).encode() + self._after_text

    def reasoning(self, text: str) -> bytes:
        return base.event(self._chunk({"reasoning_content": text}))

    def call(self, call: ToolCall) -> bytes:
        self._calls += 1
        function = {"name": call.name, "arguments": call.arguments}
        return self._fragment(index=self._calls - 1, id=call.id, type="function", function=function)

    def interleaved(self, calls: list[ToolCall]) -> bytes:
        """The first half of each call, then the second halves, which have only an index to go by."""
        starts = rests = b""
        for call in calls:
            middle = len(call.arguments) // 2
            starts += self.call(call._replace(arguments=call.arguments[:middle]))
            rests += self._fragment(index=self._calls - 1, function={"arguments": call.arguments[middle:]})
        return starts + rests

    def end(self, usage: Usage, reason: str | None = None) -> bytes:
        counts: Json = {
            "prompt_tokens": usage.prompt,
            "completion_tokens": usage.completion,
            "total_tokens": usage.total,
        }
        if usage.cache_read is not None:
            counts["prompt_tokens_details"] = {"cached_tokens": usage.cache_read}
        last = self._chunk({}, reason or ("tool_calls" if self._calls else "stop"))
        return base.event({**last, "usage": counts}) + b"data: [DONE]\n\n"

    def _fragment(self, **fragment: object) -> bytes:
        return base.event(self._chunk({"tool_calls": [fragment]}))

    def _text_chunk(self, text: str) -> Json:
        return self._chunk({"role": "assistant", "content": text})

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        return {
            "id": "chatcmpl-stub",
            "object": "chat.completion.chunk",
            "created": base.CREATED,
            "model": self.model,
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
        }
