"""OpenAI Responses. Output is a series of items, each announced, filled by deltas and then repeated whole."""

import itertools
from typing import NamedTuple

from jan_conformance.provider.apis import base
from jan_conformance.provider.apis.base import Json, ToolCall, ToolResult, objects, string
from jan_conformance.provider.steps import Usage


class ResponsesReader(base.RequestReader):
    """Reads `instructions`, `input` and `tools`."""

    def system(self) -> list[str]:
        return base.texts(self.body.get("instructions")) + base.texts_by(self.body.get("input"), "system", "developer")

    def tools(self) -> list[Json]:
        return [base.tool(tool) for tool in objects(self.body.get("tools"))]

    def user_texts(self) -> list[str]:
        items = self.body.get("input")
        return [items] if isinstance(items, str) else base.texts_by(items, "user")

    def assistant_texts(self) -> list[str]:
        return base.texts_by(self.body.get("input"), "assistant")

    def tool_calls(self) -> list[ToolCall]:
        return [
            ToolCall(string(item.get("call_id")), string(item.get("name")), string(item.get("arguments")))
            for item in objects(self.body.get("input"), type="function_call")
        ]

    def tool_results(self) -> list[ToolResult]:
        items = objects(self.body.get("input"), type="function_call_output")
        return [base.result(item.get("call_id"), item.get("output")) for item in items]


class _Prose(NamedTuple):
    """Text and reasoning go through the same sequence of events, under these different names."""

    item: Json
    parts_key: str
    part: Json
    part_event: str
    text_event: str
    text_fields: Json


_TEXT = _Prose(
    item={"type": "message", "role": "assistant"},
    parts_key="content",
    part={"type": "output_text", "annotations": []},
    part_event="response.content_part",
    text_event="response.output_text",
    text_fields={"logprobs": []},
)
_REASONING = _Prose(
    item={"type": "reasoning"},
    parts_key="summary",
    part={"type": "summary_text"},
    part_event="response.reasoning_summary_part",
    text_event="response.reasoning_summary_text",
    text_fields={},
)


class ResponsesWriter(base.Writer):
    """Writes the events from `response.created` to `response.completed`."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._sequence = itertools.count()
        self._output: list[Json] = []
        self._open: _Prose | None = None
        self._deltas: list[str] = []

    def start(self, usage: Usage) -> bytes:
        return self._status("created", "in_progress") + self._status("in_progress", "in_progress")

    def text(self, text: str) -> bytes:
        return self._delta(_TEXT, text)

    def reasoning(self, text: str) -> bytes:
        return self._delta(_REASONING, text)

    def call(self, call: ToolCall) -> bytes:
        item = {"type": "function_call", "call_id": call.id, "name": call.name}
        return (
            self._close()
            + self._add_item({**item, "arguments": ""})
            + self._in_item("response.function_call_arguments.delta", delta=call.arguments)
            + self._in_item("response.function_call_arguments.done", name=call.name, arguments=call.arguments)
            + self._finish_item({**item, "arguments": call.arguments})
        )

    def end(self, usage: Usage) -> bytes:
        counts = {
            "input_tokens": usage.prompt,
            "input_tokens_details": {"cached_tokens": usage.cache_read or 0},
            "output_tokens": usage.completion,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.total,
        }
        return self._close() + self._status("completed", "completed", usage=counts)

    def error(self, message: str) -> bytes:
        # Clients differ on where they look for the message: in the event, in its `error`, or in the failed response.
        error = {"code": "server_error", "message": message}
        return self._event("error", **error, param=None, error=error) + self._status("failed", "failed", error=error)

    def _delta(self, prose: _Prose, text: str) -> bytes:
        opening = b""
        if self._open is not prose:
            opening = self._close() + self._add_item({**prose.item, prose.parts_key: []})
            opening += self._in_part(prose, f"{prose.part_event}.added", part={**prose.part, "text": ""})
            self._open, self._deltas = prose, []
        self._deltas.append(text)
        return opening + self._in_part(prose, f"{prose.text_event}.delta", delta=text, **prose.text_fields)

    def _close(self) -> bytes:
        prose, self._open = self._open, None
        if prose is None:
            return b""
        part = {**prose.part, "text": "".join(self._deltas)}
        return (
            self._in_part(prose, f"{prose.text_event}.done", text=part["text"], **prose.text_fields)
            + self._in_part(prose, f"{prose.part_event}.done", part=part)
            + self._finish_item({**prose.item, prose.parts_key: [part]})
        )

    @property
    def _item_id(self) -> str:
        return f"item_stub_{len(self._output)}"

    def _add_item(self, item: Json) -> bytes:
        item = {"id": self._item_id, "status": "in_progress", **item}
        return self._event("response.output_item.added", output_index=len(self._output), item=item)

    def _finish_item(self, item: Json) -> bytes:
        self._output.append({"id": self._item_id, "status": "completed", **item})
        return self._event("response.output_item.done", output_index=len(self._output) - 1, item=self._output[-1])

    def _in_part(self, prose: _Prose, name: str, /, **fields: object) -> bytes:
        return self._in_item(name, **{f"{prose.parts_key}_index": 0}, **fields)

    def _in_item(self, name: str, /, **fields: object) -> bytes:
        return self._event(name, item_id=self._item_id, output_index=len(self._output), **fields)

    def _status(self, name: str, status: str, **fields: object) -> bytes:
        response = {
            "id": "resp_stub",
            "object": "response",
            "created_at": base.CREATED,
            "model": self.model,
            "status": status,
            "output": self._output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }
        return self._event(f"response.{name}", response={**response, **fields})

    def _event(self, name: str, /, **fields: object) -> bytes:
        return base.named_event(name, sequence_number=next(self._sequence), **fields)
