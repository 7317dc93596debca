"""The Gemini API."""

from __future__ import annotations

from .. import jsonio, parts
from . import Api, Reply, calls_of, functions, merge_roles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Object

_REASONS = {"MAX_TOKENS": "length", "SAFETY": "content_filter", "RECITATION": "content_filter"}


class Gemini(Api):
    def path(self, model: str) -> str:
        """Jan picks the path before it asks for a stream, so it calls the endpoint that does not stream."""
        return f"/models/{model}:generateContent"

    def headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def nests_images(self, model: str) -> bool:
        major = model.partition("gemini-")[2].replace(".", "-").partition("-")[0]
        return major.isdecimal() and int(major) >= 3

    def rewrite(self, body: Object) -> Object:
        system, history = self.conversation(body)
        declarations = functions(body)
        return jsonio.present(
            systemInstruction={"parts": [{"text": system}]},
            contents=self.contents(history, self.nests_images(body["model"])),
            tools=[{"functionDeclarations": declarations}] if declarations else None,
            toolConfig={"functionCallingConfig": {"mode": "AUTO"}} if "tool_choice" in body else None,
            generationConfig={"maxOutputTokens": body["max_tokens"]} if "max_tokens" in body else None,
        )

    def contents(self, history: list[Object], nested: bool) -> list[Object]:
        entries = []
        # Call ids start again in every reply, so an earlier result takes the name of the latest call with its id.
        names = {call_id: name for message in history for call_id, name, _ in calls_of(message)}
        for message in history:
            if message["role"] == "tool":
                entries.append(("user", self.tool_result(message, names.get(message["tool_call_id"], ""), nested)))
                continue
            sent = [self.part(part) for part in parts.as_parts(message["content"])]
            for _, name, arguments in calls_of(message):
                sent.append({"functionCall": {"name": name, "args": jsonio.loads_object(arguments) or {}}})
            entries.append(("model" if message["role"] == "assistant" else "user", sent))
        return merge_roles(entries, "parts")

    def tool_result(self, message: Object, name: str, nested: bool) -> list[Object]:
        text = parts.text_of(message["content"])
        parsed = jsonio.loads_object(text)
        result = {"name": name, "response": {"result": text} if parsed is None else parsed}
        images = [self.part(image) for image in parts.images_of(message["content"])]
        if images and nested:
            return [{"functionResponse": {**result, "parts": images}}]
        return [{"functionResponse": result}, *images]

    def part(self, part: Object) -> Object:
        if part["type"] == "text":
            return {"text": part["text"]}
        mime, payload = parts.split_image(part)
        return {"inlineData": {"mimeType": mime, "data": payload}}

    def read(self, event: Object, reply: Reply) -> None:
        for candidate in (event.get("candidates") or [])[:1]:
            for part in candidate.get("content", {}).get("parts", []):
                self.read_part(part, reply)
            if reason := candidate.get("finishReason"):
                if usage := event.get("usageMetadata"):
                    written = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
                    reply.count(usage.get("promptTokenCount"), written)
                reply.end(_REASONS.get(reason, "stop"))

    def as_events(self, whole: Object) -> list[Object]:
        return [whole]

    def call_id(self, index: int) -> str:
        return f"call_{index}"

    def read_part(self, part: Object, reply: Reply) -> None:
        if call := part.get("functionCall"):
            index = len(reply.calls)
            reply.start_call(index, self.call_id(index), call["name"])
            reply.add_arguments(index, jsonio.dumps(call.get("args", {})))
        elif part.get("thought"):
            reply.add_reasoning(part.get("text", ""))
        else:
            reply.add_text(part.get("text", ""))


API = Gemini()
