"""Real client libraries behind one interface. Each parses and assembles the reply with its own code."""

import base64
import json
import ssl
from dataclasses import dataclass, field

import anthropic
import httpx2
import openai
import pytest
from google import genai as google

from jan_conformance.provider import CHAT, GEMINI, MESSAGES, RESPONSES

SYSTEM = "Be brief."
SCHEMA = {"type": "object", "properties": {"at": {"type": "string"}}}
TOOL = {"name": "host__look", "description": "Look around"}
PIXELS = base64.b64encode(b"not really a picture").decode()
IMAGE_URL = f"data:image/png;base64,{PIXELS}"
TIMEOUT = 30


@dataclass
class Heard:
    """What a client made of a reply. It fills as the stream arrives, so it outlives a failure."""

    texts: list = field(default_factory=list)
    reasoning: str = ""
    calls: list = field(default_factory=list)
    usage: tuple | None = None
    finish: str | None = None


def parsed(arguments):
    return json.loads(arguments or "{}")


def http_client():
    # Loading the certificate store would take longer than the test, and nothing here speaks TLS.
    return httpx2.AsyncClient(trust_env=False, timeout=TIMEOUT, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


class Client:
    """`ask` sends one prompt. With `answered`, the history also has that call and a result with an image."""

    def __init__(self, model):
        self.url = model.listen(self.provider)
        self.heard = Heard()

    def sdk(self, kind, **options):
        options.setdefault("base_url", self.url)
        return kind(api_key=self.provider.key, max_retries=0, http_client=http_client(), **options)


class Crate(Client):
    """The Rust crate that Jan itself uses for Chat Completions."""

    provider, finishes = CHAT, ("stop", "tool_calls")

    def __init__(self, model):
        super().__init__(model)
        self.crate = pytest.importorskip("genai_pyo3", reason="genai-pyo3 has no wheel for this Python")
        self.error = self.crate.GenaiError

    async def ask(self, prompt, answered=None):
        crate = self.crate
        messages = [crate.ChatMessage("user", prompt)]
        if answered:
            made = crate.ToolCall(answered.id, TOOL["name"], json.dumps(answered.args))
            messages += [
                crate.ChatMessage("assistant", "Looking."),
                crate.ChatMessage("assistant", "", tool_calls=[made]),
                crate.ChatMessage("tool", "a cat", tool_response_call_id=answered.id),
                crate.ChatMessage("user", content_parts=[crate.Binary.from_base64("image/png", PIXELS)]),
            ]
        request = crate.ChatRequest(messages, SYSTEM, [crate.Tool(**TOOL, schema_json=SCHEMA)])
        model = crate.ModelIden("openai", CHAT.model)
        target = crate.ServiceTarget(self.url + "/", crate.AuthData.key(CHAT.key), model)
        options = crate.ChatOptions(capture_usage=True, capture_content=True, capture_tool_calls=True)
        client = crate.Client.builder().timeouts(total_seconds=TIMEOUT).build()
        async for event in await client.astream_chat(target, request, options):
            if event.kind == "chunk":
                self.heard.texts.append(event.content)
            elif event.kind == "reasoning_chunk":
                self.heard.reasoning += event.content
            elif event.kind == "end":
                end, usage = event.end, event.end.captured_usage
                self.heard.calls = [(c.call_id, c.fn_name, c.fn_arguments or {}) for c in end.captured_tool_calls]
                self.heard.usage = (usage.prompt_tokens, usage.completion_tokens)
                self.heard.finish = end.captured_stop_reason_raw


class Chat(Client):
    provider, error, finishes = CHAT, openai.APIError, ("stop", "tool_calls")

    async def ask(self, prompt, answered=None):
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
        if answered:
            function = {"name": TOOL["name"], "arguments": json.dumps(answered.args)}
            made = {"id": answered.id, "type": "function", "function": function}
            messages += [
                {"role": "assistant", "content": "Looking.", "tool_calls": [made]},
                {"role": "tool", "tool_call_id": answered.id, "content": "a cat"},
                {"role": "user", "content": [{"type": "image_url", "image_url": {"url": IMAGE_URL}}]},
            ]
        tools = [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}]
        async with (
            self.sdk(openai.AsyncOpenAI) as sdk,
            sdk.chat.completions.stream(model=CHAT.model, messages=messages, tools=tools) as stream,
        ):
            async for event in stream:
                if event.type == "content.delta":
                    self.heard.texts.append(event.delta)
            whole = stream.current_completion_snapshot
        message = whole.choices[0].message
        self.heard.reasoning = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", "")
        self.heard.calls = [(c.id, c.function.name, parsed(c.function.arguments)) for c in message.tool_calls or []]
        self.heard.usage = whole.usage and (whole.usage.prompt_tokens, whole.usage.completion_tokens)
        self.heard.finish = whole.choices[0].finish_reason


class Messages(Client):
    provider, error, finishes = MESSAGES, anthropic.APIError, ("end_turn", "tool_use")

    async def ask(self, prompt, answered=None):
        messages = [{"role": "user", "content": prompt}]
        if answered:
            made = {"type": "tool_use", "id": answered.id, "name": TOOL["name"], "input": answered.args}
            image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXELS}}
            content = [{"type": "text", "text": "a cat"}, image]
            messages += [
                {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, made]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": answered.id, "content": content}]},
            ]
        request = {"system": SYSTEM, "messages": messages, "tools": [{**TOOL, "input_schema": SCHEMA}]}
        # Left alone, the SDK sends a bearer token. `Request.key` reads only the header that Jan uses.
        options = {"base_url": self.url.removesuffix("/v1"), "default_headers": {"X-Api-Key": MESSAGES.key}}
        async with (
            self.sdk(anthropic.AsyncAnthropic, **options) as sdk,
            sdk.messages.stream(model=MESSAGES.model, max_tokens=100, **request) as stream,
        ):
            async for text in stream.text_stream:
                self.heard.texts.append(text)
            self._hear(stream.current_message_snapshot)

    async def ask_for_one_body(self):
        async with self.sdk(anthropic.AsyncAnthropic, base_url=self.url.removesuffix("/v1")) as sdk:
            whole = await sdk.messages.create(model=MESSAGES.model, max_tokens=100, messages=[], tools=[TOOL])
        self.heard.texts = [block.text for block in whole.content if block.type == "text"]
        self._hear(whole)

    def _hear(self, whole):
        self.heard.reasoning = "".join(block.thinking for block in whole.content if block.type == "thinking")
        self.heard.calls = [(block.id, block.name, block.input) for block in whole.content if block.type == "tool_use"]
        self.heard.usage = (whole.usage.input_tokens, whole.usage.output_tokens)
        self.heard.finish = whole.stop_reason


class Responses(Client):
    provider, error, finishes = RESPONSES, openai.APIError, ("completed", "completed")

    async def ask(self, prompt, answered=None):
        items = [{"role": "user", "content": [{"type": "input_text", "text": prompt}]}]
        if answered:
            made = {"call_id": answered.id, "name": TOOL["name"], "arguments": json.dumps(answered.args)}
            output = [{"type": "input_text", "text": "a cat"}, {"type": "input_image", "image_url": IMAGE_URL}]
            items += [
                {"role": "assistant", "content": "Looking."},
                {"type": "function_call", **made},
                {"type": "function_call_output", "call_id": answered.id, "output": output},
            ]
        tools = [{"type": "function", **TOOL, "parameters": SCHEMA}]
        async with (
            self.sdk(openai.AsyncOpenAI) as sdk,
            sdk.responses.stream(model=RESPONSES.model, instructions=SYSTEM, input=items, tools=tools) as stream,
        ):
            await self._listen(stream)

    async def ask_for_one_body(self):
        async with self.sdk(openai.AsyncOpenAI) as sdk:
            whole = await sdk.responses.create(model=RESPONSES.model, input="", tools=[{"type": "function", **TOOL}])
        self.heard.texts = [whole.output_text]
        self.heard.reasoning = "".join(part.text for item in whole.output for part in getattr(item, "summary", ()))
        self.heard.calls = [(c.call_id, c.name, parsed(c.arguments)) for c in whole.output if c.type == "function_call"]
        self.heard.usage = (whole.usage.input_tokens, whole.usage.output_tokens)

    async def _listen(self, stream):
        """Go by the deltas, as Jan does, and hold the final response against them."""
        begun, arguments = {}, {}
        async for event in stream:
            if event.type == "response.output_text.delta":
                self.heard.texts.append(event.delta)
            elif event.type == "response.reasoning_summary_text.delta":
                self.heard.reasoning += event.delta
            elif event.type == "response.output_item.added":
                begun[event.item.id] = event.item
            elif event.type == "response.function_call_arguments.delta":
                arguments[event.item_id] = event.snapshot
            elif event.type == "response.function_call_arguments.done":
                item = begun[event.item_id]
                assert event.arguments == arguments.get(item.id, "")
                self.heard.calls.append((item.call_id, item.name, parsed(event.arguments)))
            elif event.type == "response.completed":
                whole = event.response
                assert whole.output_text == "".join(self.heard.texts)
                assert [item.id for item in whole.output] == list(begun)
                self.heard.usage = (whole.usage.input_tokens, whole.usage.output_tokens)
                self.heard.finish = whole.status


class Gemini(Client):
    provider, error, finishes = GEMINI, google.errors.APIError, ("STOP", "STOP")

    async def ask_for_one_body(self):
        await self.ask("hello", streamed=False)

    async def ask(self, prompt, answered=None, streamed=True):
        contents = [{"role": "user", "parts": [{"text": prompt}]}]
        if answered:
            made = {"function_call": {"name": TOOL["name"], "args": answered.args}}
            image = {"inline_data": {"mime_type": "image/png", "data": base64.b64decode(PIXELS)}}
            result = {"name": TOOL["name"], "response": {"result": "a cat"}, "parts": [image]}
            contents += [
                {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "Looking."}, made]},
                {"role": "user", "parts": [{"function_response": result}]},
            ]
        config = {"system_instruction": SYSTEM, "tools": [{"function_declarations": [{**TOOL, "parameters": SCHEMA}]}]}
        async with http_client() as http:
            root, _, version = self.url.rpartition("/")
            options = {"base_url": root, "api_version": version, "httpx_async_client": http}
            models = google.Client(vertexai=False, api_key=GEMINI.key, http_options=options).aio.models
            request = {"model": GEMINI.model, "contents": contents, "config": config}
            if not streamed:
                self._hear(await models.generate_content(**request))
                return
            async for chunk in await models.generate_content_stream(**request):
                self._hear(chunk)

    def _hear(self, chunk):
        for part in chunk.candidates[0].content.parts:
            if made := part.function_call:
                self.heard.calls.append((made.id, made.name, made.args or {}))
            elif part.thought:
                self.heard.reasoning += part.text
            else:
                self.heard.texts.append(part.text)
        if reason := chunk.candidates[0].finish_reason:
            self.heard.finish = reason.value
            self.heard.usage = (chunk.usage_metadata.prompt_token_count, chunk.usage_metadata.candidates_token_count)
