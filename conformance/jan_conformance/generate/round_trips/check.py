"""From the model to the host and back."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from jan_conformance.generate.draw import distinct, values_of
from jan_conformance.generate.property import Property, PropertyRun, first_entry, show
from jan_conformance.generate.round_trips.oracle import delivery
from jan_conformance.generate.round_trips.strategy import round_trips
from jan_conformance.generate.tool_sets import oracle as declarations
from jan_conformance.generate.tool_sets.common import host_names
from jan_conformance.generate.values import portable
from jan_conformance.monitor.base import brief
from jan_conformance.protocol.reply import ACCEPTED
from jan_conformance.protocol.turn import Turn
from jan_conformance.protocol.values import Json, image, text_part
from jan_conformance.provider import Call, call
from jan_conformance.spec.schemas import dig
from jan_conformance.spec.tool_names import WHITE_SPACE, advertised

_DETAILS_MARKER = "for-the-host-alone"
"""A key and a value added to any `details`, to be looked for in what the model gets."""
_IMAGE_URL = re.compile(rf"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]{{{len(image().base64)}}}")
_TYPES = {"before": list, "tool": dict, "after": list, "arguments": dict, "details": dict, "isError": bool}


def _tools(example: Json) -> list[Any]:
    return [*example.get("before", ()), example["tool"], *example.get("after", ())]


def _delivery(example: Json) -> str | None:
    return delivery(example["tool"].get("parameters") or {}, example.get("arguments", {}))


def _texts(content: Any) -> list[str]:
    """Blank parts may be dropped on the way."""
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content if part.get("text", "").strip(WHITE_SPACE)]


def _has_image(content: Any) -> bool:
    return isinstance(content, list) and any("image_url" in part for part in content)


def _is_part(part: Any) -> bool:
    text, url = dig(part, "text"), dig(part, "image_url", "url")
    if isinstance(url, str):
        return bool(_IMAGE_URL.fullmatch(url)) and part == {"type": "image_url", "image_url": {"url": url}}
    return isinstance(text, str) and part == text_part(text)


def _is_content(content: Any) -> bool:
    if isinstance(content, list):
        return all(map(_is_part, content)) and bool(_texts(content) or _has_image(content))
    return isinstance(content, str)


def _shape(content: Any) -> tuple[str, str]:
    """What kind of answer it is, and the rule on those."""
    if isinstance(content, str):
        return "string", "RPC-CALL-004"
    return ("parts with an image", "RPC-CALL-006") if _has_image(content) else ("text parts", "RPC-CALL-024")


class RoundTrips(Property):
    """An example has a `tool`, and may have `arguments`, an answer, and other tools `before` and `after` it."""

    kinds = (
        *("name: plain", "name: mapped", "arguments: fit the schema", "arguments: break the schema"),
        *(f"answer: {each}" for each in ("string", "text parts", "parts with an image", "with details", "isError")),
    )

    def draw(self, count: int, seed: str) -> Iterator[Any]:
        return distinct(values_of(round_trips()), count, seed, self.admits)

    def admits(self, example: Any) -> bool:
        if not (isinstance(example, dict) and "tool" in example and portable(example)):
            return False
        if not all(isinstance(value, _TYPES.get(key, ())) for key, value in example.items() if key != "content"):
            return False
        tools = _tools(example)
        valid = declarations.predictable(tools) and not declarations.flaws(tools)
        return valid and _is_content(example.get("content", "")) and _delivery(example) is not None

    def describe(self, example: Any) -> str:
        answer = {key: example[key] for key in ("content", "isError", "details") if key in example}
        return "\n".join(
            (
                *(f"the host declares {show(tool)}" for tool in _tools(example)),
                f"the model calls {show(example['tool']['name'])} with {show(example.get('arguments', {}))}",
                *([f"the host answers {show(answer)}"] if answer else []),
            )
        )

    async def check(self, run: PropertyRun, example: Any) -> None:
        tools, name, arguments = _tools(example), example["tool"]["name"], example.get("arguments", {})
        undocumented, delivered = declarations.undocumented_rule(tools), _delivery(example) == "delivered"
        run.kinds[f"name: {'mapped' if undocumented else 'plain'}"] += 1
        run.kinds[f"arguments: {'fit' if delivered else 'break'} the schema"] += 1
        run.rule = rule = undocumented or "RPC-TOOLS-001"
        session = await (await run.rpc()).start_session(tools=tools, builtins=False, permissions="host")
        offered = sorted(advertised(each["name"]) for each in tools)
        listed = host_names(session.started.get("tools"))
        if not run.equal(rule, "the host tools in `tools`", listed, offered, first_entry([session.started])):
            return
        run.lab.model.reply(made := call(advertised(name), arguments, exact=True))
        run.rule = rule = undocumented or ("RPC-CALL-001" if delivered else "RPC-CALL-020")
        turn = await run.start_turn(session)
        if not delivered:
            await turn.serve()
            expected, entry = "no tool_request for arguments that break the schema", first_entry(turn.requests)
            run.check(rule, not turn.requests, expected, turn.requests, entry)
            return
        request = await turn.tool_request()
        # However a name is mapped, the docs promise it back. That it comes back trimmed, they do not say.
        trimmed = name.strip(WHITE_SPACE)
        name_rule = "RPC-CALL-002" if trimmed == name else declarations.MAPPING
        run.equal(name_rule, "`tool_name`", request.tool_name, trimmed, request.entry)
        run.equal(rule, "`args`", request.args, arguments, request.entry)
        answer = _answer(example)
        shape, run.rule = _shape(answer["content"])
        present = {shape: True, "with details": "details" in answer, "isError": answer.get("isError")}
        run.kinds.update(f"answer: {kind}" for kind in present if present[kind])
        run.rule = rule = undocumented or ("RPC-CALL-018" if answer.get("isError") else run.rule)
        if run.replied(rule, "the reply to a valid answer", await request.try_respond(**answer), ACCEPTED):
            await turn.completed()
            _check_content(run, rule, turn, made, answer)
            _check_details(run, undocumented, turn, answer)


def _answer(example: Json) -> Json:
    answer: Json = {"content": "done"}
    answer.update((key, example[key]) for key in ("content", "isError") if key in example)
    if "details" in example:
        answer["details"] = {**example["details"], _DETAILS_MARKER: _DETAILS_MARKER}
    return answer


def _check_content(run: PropertyRun, rule: str, turn: Turn, made: Call, answer: Json) -> None:
    request, content = run.lab.model.last, answer["content"]
    told, entry = request.tool_result(made), request.entry
    # How parts are joined, and how an error is marked, is left open.
    arrived = told is not None and re.search(".*".join(map(re.escape, _texts(content))), told, re.DOTALL)
    run.check(rule, arrived, "the answer's text in the model's tool message", show(told), entry)
    if _has_image(content) and not answer.get("isError"):
        kept = [dig(message, "content") for message in turn.messages if dig(message, "role") == "tool"]
        run.equal(rule, "the tool message in messages_updated", kept, [content], first_entry(turn.messages))


def _check_details(run: PropertyRun, undocumented: str | None, turn: Turn, answer: Json) -> None:
    if "details" in answer:
        events = turn.events("tool_details")
        echoed, entry = [event.get("details") for event in events], first_entry(events) or turn.ending
        run.equal(undocumented or "RPC-CALL-009", "item/tool_details", echoed, [answer["details"]], entry)
        request = run.lab.model.last
        hidden = not request.mentions(_DETAILS_MARKER)
        got = hidden or brief(request.parsed, 600)
        run.check(undocumented or "RPC-CALL-010", hidden, "no details at the model", got, request.entry)
