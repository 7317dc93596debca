"""The messages of a request to the model, in order and in one form for all four APIs."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from jan_conformance.monitor.base import brief
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.framing import decode

ItemKind = Literal["user", "assistant", "call", "result"]
NOTE_TAGS = ("<SYSTEM>", "</SYSTEM>")
_NOTE = re.compile("{}.*?(?:{}|$)".format(*NOTE_TAGS), re.DOTALL)


class WireItem(NamedTuple):
    kind: ItemKind
    text: str
    """Without the notes that Jan adds to the user's. Empty for a call."""
    call: tuple[str, str] = ("", "")
    """Of a call and of its result: the tool's name, and `comparable` arguments."""


def comparable(arguments: Any) -> str:
    """Jan encodes arguments again, which may change their order, and the last digits of a number."""

    def rounded(number: str) -> str:
        return f"{float(number):.9g}"

    text = json.dumps(arguments or {}, sort_keys=True)
    return str(json.loads(text, parse_int=rounded, parse_float=rounded, parse_constant=str))


class Conversation:
    def __init__(self, path: str, body: dict[str, Any]) -> None:
        self.items: list[WireItem] = []
        self.tools: list[Any] = []
        """Their names."""
        self.malformed: str | None = None
        self.unpaired: str | None = None
        self.bad_arguments: str | None = None
        self.ids_collide = False
        """Two calls of one reply share an id, so nothing says which result is whose."""
        self._open: list[tuple[Any, WireItem]] = []
        self._answering = False
        self.api = _api_of(path, body)
        key, read_message, tool_names = _APIS[self.api]
        messages = body.get(key)
        if self.api == "responses" and isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        for message in self._objects(messages, key):
            read_message(self, message)
        self._end_of_results()
        self.tools = [name for tool in self._objects(body.get("tools") or [], "tools") for name in tool_names(tool)]
        self._check_tools()
        if not messages:
            self._flaw(f"nothing in {key}")

    def texts(self, kind: ItemKind) -> list[str]:
        return [item.text for item in self.items if item.kind == kind]

    def _flaw(self, what: str) -> None:
        self.malformed = self.malformed or what

    def _objects(self, value: Any, name: str) -> list[dict[str, Any]]:
        if isinstance(value, list) and all(isinstance(each, dict) for each in value):
            return value
        self._flaw(f"{name} that is not a list of objects: {brief(value)}")
        return []

    def _parts(self, content: Any) -> list[dict[str, Any]]:
        return [{"text": content}] if isinstance(content, str) else self._objects(content, "content")

    def _check_tools(self) -> None:
        if not all(isinstance(name, str) and name for name in self.tools):
            self._flaw("a tool with no name")
        elif repeated := [name for name, count in Counter(self.tools).items() if count > 1]:
            self._flaw(f"the tool {brief(repeated[0])} offered twice")

    def _text(self, role: Any, text: Any) -> None:
        if not isinstance(text, str):
            return
        # Responses has the text of a reply after its calls. Gemini may have anything beside a result.
        if self.api != "gemini" if role == "user" else self._answering:
            self._end_of_results()
        if role == "user":
            text = _NOTE.sub("", text) if NOTE_TAGS[0] in text else text
        if text.strip():
            self.items.append(WireItem("user" if role == "user" else "assistant", text))

    def _call(self, id_: Any, name: Any, arguments: Any) -> None:
        if self._answering:
            self._end_of_results()
        if not (isinstance(name, str) and name and (self.api == "gemini" or (isinstance(id_, str) and id_))):
            self._flaw(f"a call with the id {brief(id_)} and the name {brief(name)}")
        if self.api in ("chat", "responses"):
            arguments = self._parsed(arguments)
        elif not isinstance(arguments, dict):
            self._flaw(f"a call whose arguments are not an object: {brief(arguments)}")
        self.ids_collide |= id_ is not None and any(id_ == other for other, _ in self._open)
        self.items.append(item := WireItem("call", "", (str(name), comparable(arguments))))
        self._open.append((id_, item))

    def _parsed(self, arguments: Any) -> Any:
        if not isinstance(arguments, str):
            self._flaw(f"a call whose arguments are not a string: {brief(arguments)}")
            return None
        # Jan passes on the empty string that a model may send for no arguments.
        kind, value = decode(arguments.strip().encode(errors="replace") or b"{}")
        if kind != "frame":
            self.bad_arguments = self.bad_arguments or brief(arguments)
        return value

    def _result(self, id_: Any, content: Any) -> None:
        self._answering = True
        text = "".join(part["text"] for part in self._parts(content) if isinstance(part.get("text"), str))
        position = next((n for n, (open_id, _) in enumerate(self._open) if open_id == id_), None)
        if position is None:
            self.unpaired = self.unpaired or f"a result that follows no open call: {brief(id_ or text)}"
        self.items.append(WireItem("result", text, ("", "") if position is None else self._open.pop(position)[1].call))

    def _end_of_results(self) -> None:
        if self._open:
            id_, item = self._open[0]
            self.unpaired = self.unpaired or f"no result right after the call {brief(id_ or item.call[0])}"
        self._open, self._answering = [], False

    def _has_role(self, message: dict[str, Any], *roles: str) -> bool:
        if not (known := message.get("role") in roles):
            self._flaw(f"a message with the role {brief(message.get('role'))}")
        return known and message["role"] not in ("system", "developer")

    def _chat(self, message: dict[str, Any]) -> None:
        role, content = message.get("role"), message.get("content")
        if role == "tool":
            self._result(message.get("tool_call_id"), content)
        elif self._has_role(message, "system", "developer", "user", "assistant"):
            self._end_of_results()
            calls = self._objects(message.get("tool_calls") or [], "tool_calls")
            if role == "assistant" and not (content or calls or message.get("reasoning_content")):
                self._flaw("an assistant message with neither content nor a call")
            for part in self._parts("" if content is None and role == "assistant" else content):
                self._text(role, part.get("text"))
            for call in calls:
                self._call(call.get("id"), dig(call, "function", "name"), dig(call, "function", "arguments"))

    def _messages(self, message: dict[str, Any]) -> None:
        for block in self._parts(message.get("content")) if self._has_role(message, "user", "assistant") else ():
            if block.get("type") == "tool_use":
                self._call(block.get("id"), block.get("name"), block.get("input"))
            elif block.get("type") == "tool_result":
                self._result(block.get("tool_use_id"), block.get("content", ""))
            else:
                self._text(message["role"], block.get("text"))

    def _responses(self, item: dict[str, Any]) -> None:
        kind = item.get("type", "message")
        if kind == "function_call":
            self._call(item.get("call_id"), item.get("name"), item.get("arguments"))
        elif kind == "function_call_output":
            self._result(item.get("call_id"), item.get("output"))
        elif kind == "message" and self._has_role(item, "system", "developer", "user", "assistant"):
            for part in self._parts(item.get("content")):
                self._text(item["role"], part.get("text"))

    def _gemini(self, content: dict[str, Any]) -> None:
        """Results pair with calls by position: calls have no ids, and Jan may give a result the wrong name."""
        for part in self._objects(content.get("parts"), "parts") if self._has_role(content, "user", "model") else ():
            if "functionCall" in part:
                self._call(None, dig(part, "functionCall", "name"), dig(part, "functionCall", "args") or {})
            elif "functionResponse" in part:
                response = dig(part, "functionResponse", "response")
                if not isinstance(response, dict):
                    self._flaw(f"a functionResponse whose response is not an object: {brief(response)}")
                wrapped = isinstance(dig(response, "result"), str) and len(response) == 1
                self._result(None, response["result"] if wrapped else json.dumps(response, sort_keys=True))
            elif not part.get("thought"):
                self._text(content["role"], part.get("text"))


def _api_of(path: str, body: dict[str, Any]) -> str:
    """By the body where it can be, since a wrong path is another rule's business."""
    if "messages" not in body:
        return "gemini" if "contents" in body else "responses"
    return "messages" if path.partition("?")[0].endswith("/messages") else "chat"


def _declared_to_gemini(group: dict[str, Any]) -> list[Any]:
    declarations = group.get("functionDeclarations")
    return [dig(each, "name") for each in declarations] if isinstance(declarations, list) else []


_APIS: dict[str, tuple[str, Callable[[Conversation, dict[str, Any]], None], Callable[[dict[str, Any]], list[Any]]]] = {
    "chat": ("messages", Conversation._chat, lambda tool: [dig(tool, "function", "name")]),
    "messages": ("messages", Conversation._messages, lambda tool: [tool.get("name")]),
    "responses": ("input", Conversation._responses, lambda tool: [tool.get("name")]),
    "gemini": ("contents", Conversation._gemini, _declared_to_gemini),
}
"""The key of the history, how to read one of its members, and the names in one member of `tools`."""
