"""Gemini. Calls have no ids, the model is named in the path, and the stream has no end marker but its finish reason."""

import json
import re
from urllib.parse import unquote

from jan_conformance.provider.apis import base
from jan_conformance.provider.apis.base import Json, ToolCall, ToolResult, mapping, objects, string
from jan_conformance.provider.steps import Usage

_MODEL = re.compile(r"/models/([^?]+):")


class GeminiReader(base.RequestReader):
    """Reads `systemInstruction`, `contents` and `tools`.

    Calls get the ids that Jan invents, `call_<n>` from 0 in each reply, and results pair with calls in order.
    """

    has_call_ids = False

    def model(self) -> str | None:
        found = _MODEL.search(self.path)
        return unquote(found[1]) if found else None

    def key(self) -> str | None:
        return self.headers.get("x-goog-api-key")

    def system(self) -> list[str]:
        return base.texts(mapping(self.body.get("systemInstruction")).get("parts"))

    def tools(self) -> list[Json]:
        groups = objects(self.body.get("tools"))
        return [base.tool(tool) for group in groups for tool in objects(group.get("functionDeclarations"))]

    def user_texts(self) -> list[str]:
        return base.texts(self._parts(role="user"))

    def assistant_texts(self) -> list[str]:
        return base.texts([part for part in self._parts(role="model") if not part.get("thought")])

    def tool_calls(self) -> list[ToolCall]:
        return [
            ToolCall(f"call_{number}", string(call.get("name")), base.as_json(call.get("args", {})))
            for content in objects(self.body.get("contents"))
            for number, call in enumerate(_pick(objects(content.get("parts")), "functionCall"))
        ]

    def tool_results(self) -> list[ToolResult]:
        ids = (call.id for call in self.tool_calls())
        results = _pick(self._parts(), "functionResponse")
        return [ToolResult(next(ids, ""), _result_text(result.get("response"))) for result in results]

    def _parts(self, **having: str) -> list[Json]:
        return [part for turn in objects(self.body.get("contents"), **having) for part in objects(turn.get("parts"))]


def _pick(parts: list[Json], key: str) -> list[Json]:
    return [mapping(part[key]) for part in parts if key in part]


def _result_text(response: object) -> str:
    """Jan sends a result that is a JSON object as that object, and wraps any other text."""
    match response:
        case {"result": str(text), **others} if not others:
            return text
    return base.as_json(response)


class GeminiWriter(base.Writer):
    """Writes one candidate, a part at a time."""

    @staticmethod
    def error_body(message: str, status: int) -> Json:
        name = "INVALID_ARGUMENT" if status < 500 else "INTERNAL"
        return {"error": {"code": status, "message": message, "status": name}}

    def text(self, text: str) -> bytes:
        return base.event(self._response([{"text": text}]))

    def reasoning(self, text: str) -> bytes:
        return base.event(self._response([{"text": text, "thought": True}]))

    def call(self, call: ToolCall) -> bytes:
        return base.event(self._response([{"functionCall": {"name": call.name, "args": json.loads(call.arguments)}}]))

    def end(self, usage: Usage) -> bytes:
        counts = {
            "promptTokenCount": usage.prompt,
            "candidatesTokenCount": usage.completion,
            "totalTokenCount": usage.total,
        }
        return base.event({**self._response([], finishReason="STOP"), "usageMetadata": counts})

    def _response(self, parts: list[Json], **fields: str) -> Json:
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}, **fields}
        return {"candidates": [candidate], "modelVersion": self.model, "responseId": "stub"}
