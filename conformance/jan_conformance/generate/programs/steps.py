"""The steps that a program is written in. Sessions and calls have names, so that any step can be left out."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from jan_conformance.provider import CHAT, SECOND
from jan_conformance.spec.events import DECISIONS
from jan_conformance.spec.schemas import dig

ProgramStep = dict[str, Any]

TOOLS = {"look": "read", "scan": "read", "move": "actuator", "poke": None}
"""The tools that a session can declare, with their capabilities."""
FLAWED_TOOL = "read"
MODELS = {
    CHAT.model: (CHAT, "RPC-SESSION-015"),
    SECOND.model: (SECOND, "RPC-SESSION-015"),
    f"{SECOND.id}/other": (SECOND, "RPC-SESSION-019"),
}
"""Each with the provider that serves it, and the rule that says so."""
UNLISTED = "unlisted-model"
ENDINGS = ("error", "broken stream")

VERBS = {
    "start": "session/start",
    "list": "session/list",
    "resume": "session/resume",
    "fork": "session/fork",
    "archive": "session/archive",
    "get tools": "session/tools/get",
    "set tools": "session/tools/set",
    "set model": "session/model/set",
    "reset": "session/reset",
    "turn": "turn/start",
    "steer": "turn/steer",
    "interrupt": "turn/interrupt",
    "answer": "tool/respond",
    "decide": "permission/respond",
    "release": "the model goes on",
    "close": "stdin closes",
}

_Test = Callable[[Any], object]


def _named(pattern: str) -> _Test:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value)


def _among(*allowed: Any) -> _Test:
    return lambda value: any(value == each and type(value) is type(each) for each in allowed)


_SESSION, _CALL = _named(r"[A-Z]\d?"), _named(r"c\d+")


def _is_tools(value: Any) -> bool:
    return isinstance(value, list) and all(map(_among(*TOOLS, FLAWED_TOOL), value)) and len(set(value)) == len(value)


def _is_reply(value: Any) -> bool:
    """A hold before the next reply, a failure, or tools to call by the name of each call."""
    if isinstance(value, dict):
        return all(_CALL(name) and _among(*TOOLS)(tool) for name, tool in value.items())
    return value in ("hold", *ENDINGS)


_REQUIRED: dict[str, dict[str, _Test]] = {
    **{verb: {"session": _SESSION} for verb in VERBS},
    **{verb: {} for verb in ("list", "release", "close")},
    **{verb: {"call": _CALL} for verb in ("answer", "decide")},
    "fork": {"session": _SESSION, "as": _SESSION},
    "set model": {"session": _SESSION, "model": _among(*MODELS, UNLISTED)},
}
_OPTIONAL: dict[str, dict[str, _Test]] = {
    "start": {
        "tools": _is_tools,
        "permissions": _among("host"),
        "builtins": _among(False),
        "subagents": _among(True, False),
        "systemPrompt": _named(r"Prompt of [A-Z]\d?\."),
    },
    "set tools": {"tools": _is_tools},
    "turn": {"model": lambda value: isinstance(value, list) and all(map(_is_reply, value))},
    "decide": {"decision": _among(*DECISIONS)},
}


def is_step(step: Any) -> bool:
    if not isinstance(verb := dig(step, "do"), str) or verb not in VERBS:
        return False
    tests = {"do": bool, **_REQUIRED[verb], **_OPTIONAL.get(verb, {})}
    return _REQUIRED[verb].keys() <= step.keys() <= tests.keys() and all(tests[key](step[key]) for key in step)
