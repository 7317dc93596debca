"""Turn the steps of a reply into the writes that carry it. No I/O."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from jan_conformance.provider.apis import api_of
from jan_conformance.provider.apis.base import ToolCall
from jan_conformance.provider.apis.chat import ChatWriter
from jan_conformance.provider.connection import STREAM_HEAD, json_response, response
from jan_conformance.provider.request import Request
from jan_conformance.provider.spellings import chosen
from jan_conformance.provider.spellings.wire import Wire
from jan_conformance.provider.steps import (
    Call,
    Cut,
    Ending,
    Finish,
    Hold,
    HttpError,
    Interleaved,
    JsonBody,
    Reasoning,
    Spelled,
    SplitText,
    Step,
    StreamError,
    Usage,
)
from jan_conformance.provider.tool_names import ToolNames

DEFAULT_USAGE = Usage(11, 7)


@dataclass(frozen=True, slots=True)
class Write:
    """Bytes that go out together, and the hold that follows them."""

    data: bytes
    label: str
    hold: Hold | None = None


def render(steps: tuple[Step, ...], request: Request, names: ToolNames) -> list[Write]:
    """The whole HTTP response to `request`, divided at its holds."""
    if steps and isinstance(error := steps[-1], HttpError):
        # The status line is the error, so nothing can go out before the holds.
        holds = [Write(b"", "", step) for step in steps if isinstance(step, Hold)]
        body = api_of(request.provider).writer.error_body(error.message, error.status)
        text = response(error.status, "text/plain", error.message.encode())
        data = text if error.plain else json_response(error.status, body)
        if error.retry_after is not None:
            data = data.replace(b"\r\n", b"\r\nRetry-After: %d\r\n" % error.retry_after, 1)
        return [*holds, Write(data, f"HTTP {error.status}")]
    if steps and isinstance(whole := steps[-1], JsonBody):
        if len(steps) > 1:
            raise ValueError("json_body is a whole reply, so no other step can come with it")
        return [Write(json_response(200, whole.value), "JSON body")]
    if spelled := [name for step in steps if isinstance(step, Spelled) for name in step.names]:
        return [_respelled(steps, spelled, request, names)]
    return _StreamedReply(request, names).render(steps)


def _respelled(steps: Sequence[Step], spelled: list[str], request: Request, names: ToolNames) -> Write:
    if any(isinstance(step, Hold | SplitText | Interleaved | Ending) for step in steps):
        raise ValueError("a reply with a spelling is made of text, reasoning, calls and usage alone")
    spellings = chosen(request.provider, spelled)
    for spelling in spellings:
        steps = spelling.rewrite(steps)
    [plain] = _StreamedReply(request, names).render(tuple(steps))
    wire = Wire.parse(plain.data.removeprefix(STREAM_HEAD))
    for spelling in spellings:
        spelling.edit(wire)
    return replace(plain, data=wire.http_response(), label=f"{plain.label}; spelled with {', '.join(spelled)}")


class _StreamedReply:
    def __init__(self, request: Request, names: ToolNames) -> None:
        self._request, self._names = request, names
        self._writer = api_of(request.provider).writer(request.model or request.provider.model)
        self._writes: list[Write] = []
        self._pending = bytearray(STREAM_HEAD)
        self._contents: Counter[str] = Counter()
        self._calls = 0

    def render(self, steps: tuple[Step, ...]) -> list[Write]:
        usage = next((step for step in reversed(steps) if isinstance(step, Usage)), DEFAULT_USAGE)
        self._pending += self._writer.start(usage)
        for step in steps:
            self._play(step, usage)
        if not (steps and isinstance(steps[-1], Ending)):
            self._add("end", self._writer.end(usage))
        self._flush(None)
        return self._writes

    def _play(self, step: Step, usage: Usage) -> None:
        match step:
            case str():
                self._add("text", self._writer.text(step))
            case Reasoning():
                self._add("reasoning", self._writer.reasoning(step.text))
            case Call():
                writer = self._chat("raw_call") if isinstance(step.args, str) else self._writer
                self._add("call", writer.call(self._resolve(step)))
            case Interleaved():
                calls = [self._resolve(call) for call in step.calls]
                self._add("interleaved calls", self._chat("interleaved").interleaved(calls))
            case SplitText():
                before, after = self._writer.split_text(step.text)
                self._add("start of split text", before)
                self._flush(step.hold)
                self._add("rest of split text", after)
            case Hold():
                self._flush(step)
            case StreamError():
                self._add("stream error", self._writer.error(step.message))
            case Finish():
                self._add(f"end ({step.reason})", self._chat("finish").end(usage, step.reason))
            case Cut():
                self._add("cut", b"")

    def _chat(self, step: str) -> ChatWriter:
        """Refuse rather than send something tamer, which would let a case pass without its subject."""
        if not isinstance(self._writer, ChatWriter):
            raise ValueError(f"{step} needs Chat Completions, and {self._request.provider.id} speaks another API")
        return self._writer

    def _resolve(self, call: Call) -> ToolCall:
        args = call.args(self._request) if callable(call.args) else call.args
        call.position = len(self._request.tool_calls) + self._calls
        self._calls += 1
        name = call.name if call.exact else self._names.offered_as(call.name, self._request)
        return ToolCall(call.id, name, args if isinstance(args, str) else json.dumps(args))

    def _add(self, what: str, data: bytes) -> None:
        self._contents[what] += 1
        self._pending += data

    def _flush(self, hold: Hold | None) -> None:
        label = ", ".join(what if count == 1 else f"{what} x{count}" for what, count in self._contents.items())
        self._writes.append(Write(bytes(self._pending), label or "start of stream", hold))
        self._pending.clear()
        self._contents.clear()
