"""Reading a user's declarations, and finding those that Jan must refuse."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from jan_conformance.errors import BadInput
from jan_conformance.generate.tool_sets.oracle import CAPABILITIES, KEYS, MAX_TOOLS, Flaw, flaws, names
from jan_conformance.generate.values import has_surrogate, leaves
from jan_conformance.protocol.values import Json
from jan_conformance.spec.schemas import dig
from jan_conformance.spec.tool_names import BUILTIN_TOOLS, WHITE_SPACE
from jan_conformance.text import line, lines

_MAX_DEPTH = 64
_RESERVED = {
    *BUILTIN_TOOLS,
    *("skill_list", "skill_read", "skill_write", "web_search", "web_fetch", "monitor", "ask", "todo"),
    *("dispatch_subagent", "await_subagent", "create_subagent", "list_subagents", "message_subagent", "stop_subagent"),
}
"""Whether or not a session is offered them. The names of the shell and memory tools depend on the build."""
_TAKEN = "a built-in tool of Jan's has that name"
_ADVICE = {
    "reserved name": _TAKEN,
    "unknown key": f"a tool has only {', '.join(KEYS)}",
    "unknown capability": f"it must be {' or '.join(CAPABILITIES)}, or absent",
    "capability is": f"it must be {' or '.join(CAPABILITIES)}, or absent",
    "parameters is": "it must be a JSON Schema object",
    "description is": "it must be a string, or absent",
    "name is": "it must be a string",
    "declaration is": "it must be an object",
    "too many tools": f"Jan takes {MAX_TOOLS}",
}


class _Object(dict[str, Any]):
    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]


def parse(data: bytes, path: str) -> list[Json]:
    """A `--host-tools` file, the params of `session/start`, or that whole request."""
    try:
        document = json.loads(data, object_pairs_hook=_Object)
    except UnicodeDecodeError:
        raise BadInput(f"--tools {path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"--tools {path} is not JSON: {line(str(error))}.") from None
    forms = (document, dig(document, "tools"), dig(document, "params", "tools"))
    tools = next((each for each in forms if isinstance(each, list)), None)
    if tools is None:
        raise BadInput(f"--tools {path} must hold an array of tools, or an object with such an array under `tools`.")
    if not tools:
        raise BadInput(f"--tools {path} declares no tool.")
    _refuse(tools, path, [*map(_explained, flaws(tools)), *_unreadable(tools)])
    _refuse(tools, path, _named(tools, _RESERVED))
    return list(json.loads(json.dumps(tools)))


def check_against_build(tools: list[Json], path: str, offered: Collection[str]) -> None:
    """`offered` names the built-in tools of the binary's default session."""
    shell = "bash" if "bash" in offered else "shell"
    _refuse(tools, path, _named(tools, {*offered, shell}))


def _named(tools: list[Json], reserved: set[str]) -> list[tuple[int, str]]:
    taken = (index for index, tool in enumerate(tools) if tool["name"].strip(WHITE_SPACE) in reserved)
    return [(index, f"reserved name ({_TAKEN})") for index in taken]


def _explained(flaw: Flaw) -> tuple[int, str]:
    reason = f"unknown key {flaw.key!r:.100}" if flaw.kind == "unknown key" else flaw.kind
    advice = next((text for start, text in _ADVICE.items() if flaw.kind.startswith(start)), None)
    return flaw.index, f"{reason} ({advice})" if advice else reason


def _unreadable(tools: list[Any]) -> Iterator[tuple[int, str]]:
    """What Python's parser takes and Jan's does not."""
    for index, tool in enumerate(tools):
        yield from ((index, f"the key {key!r:.100} is there twice") for key in getattr(tool, "repeated", ()))
        if _too_deep(tool):
            yield index, f"it is nested over {_MAX_DEPTH} levels deep, the most that this suite sends"
        for leaf, _ in leaves(tool):
            if isinstance(leaf, str) and has_surrogate(leaf):
                yield index, "it holds half of a surrogate pair, which is not text"
            elif isinstance(leaf, int | float) and not abs(leaf) <= sys.float_info.max:
                yield index, "it holds NaN or an infinite number, which JSON lacks"


def _too_deep(value: Any, room: int = _MAX_DEPTH) -> bool:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return room < 0 or any(_too_deep(child, room - 1) for child in children)


def _refuse(tools: list[Any], path: str, reasons: list[tuple[int, str]]) -> None:
    def label(index: int) -> str:
        found = names([tools[index], dig(tools[index], "function")])
        return f"tools[{index}], {found[0]!r:.100}" if found else f"tools[{index}]"

    if reasons:
        listed = "\n".join(f"  {label(index)}: {reason}" for index, reason in sorted(set(reasons)))
        raise BadInput("\n".join([f"--tools {path} has declarations that Jan must refuse:", *lines(listed, 20)]))
