"""From the name in a scripted call to the name under which a request offers that tool."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from jan_conformance.provider.apis.base import Json, mapping, objects, string
from jan_conformance.provider.request import Request
from jan_conformance.spec.tool_names import (
    BUILTIN_TOOLS,
    DELEGATION_TOOLS,
    HOST_PREFIX,
    WHITE_SPACE,
    advertised,
    is_simple,
)
from jan_conformance.transcript.entries import Entry, Transcript
from jan_conformance.transcript.received import ShapeError

_RPC_BASICS, _STREAM_BASICS = ("offered tools", "host call"), ("run offers tools", "run host call")


class ToolNotOffered(ShapeError):
    """A request lacks a tool that the case declared, or one of Jan's own that the case left on."""

    def __init__(self, name: str, request: Request, basics: tuple[str, ...] = ()) -> None:
        offered = json.dumps(request.tool_names)[:600]
        super().__init__(f"the tool {json.dumps(name)} to be offered to the model", offered, request.entry)
        self.basics = basics


class _Declared(NamedTuple):
    tools: dict[str, Json]
    """The declarations of one request or file, by their trimmed names."""
    basics: tuple[str, ...]


class ToolNames:
    """Reads what the client has declared from the transcript, so it does not matter how a case sent it."""

    def __init__(self, transcript: Transcript) -> None:
        self._entries, self._read = transcript.entries, 0
        self._declared: dict[str, _Declared] = {}
        """The latest set that had each name."""
        self._jans_names: dict[str, str] = {}
        """The declared name behind each name that Jan's mapping gives."""
        self._own_tools: set[str] = set()
        """Those of Jan's own that some session or run should have."""

    def offered_as(self, name: str, request: Request) -> str:
        """`name` is a host tool's declared name, or any name that the request offers."""
        self._catch_up()
        offered, trimmed = request.tool_names, name.strip(WHITE_SPACE)
        if trimmed not in self._declared and name in offered:
            return name
        trimmed = trimmed if trimmed in self._declared else self._jans_names.get(name, trimmed)
        if advertised(trimmed) in offered:
            return advertised(trimmed)
        if name in self._own_tools and name in offered:  # Jan refuses to let a host declare one of these.
            return name
        if declared := self._declared.get(trimmed):
            if found := self._under_another_name(trimmed, declared, request):
                return found
            raise ToolNotOffered(name, request, declared.basics)
        if name in self._own_tools:
            raise ToolNotOffered(name, request)
        raise ValueError(
            f"the script calls {name!r}, which the case has not declared and the request does not offer "
            f"(it offers {', '.join(offered)[:400] or 'nothing'}); to do that on purpose, pass exact=True"
        )

    def _under_another_name(self, name: str, declared: _Declared, request: Request) -> str | None:
        """The docs do not promise Jan's mapping, so take the tool that is most like this declaration and no other."""
        free = [tool for tool in request.tools if string(tool["name"]) not in self._jans_names]
        rivals = [other for other in declared.tools if advertised(other) not in request.tool_names]
        scores = {
            (other, string(tool["name"])): _likeness(declared.tools[other], tool) for other in rivals for tool in free
        }
        own = {tool: score for (other, tool), score in scores.items() if other == name and score}
        best = [tool for tool, score in own.items() if score == max(scores[other, tool] for other in rivals)]
        best = [tool for tool in best if own[tool] == max(map(own.__getitem__, best))]
        if best[1:]:
            raise ValueError(f"{name!r} could be offered as any of {', '.join(best)}: give it a description of its own")
        return best[0] if best else None

    def _catch_up(self) -> None:
        for entry in self._entries[self._read :]:
            if entry.sender == "client":
                self._note(entry)
        self._read = len(self._entries)

    def _note(self, entry: Entry) -> None:
        if entry.kind == "launch" and "run" in entry.value:
            self._own_tools |= BUILTIN_TOOLS | DELEGATION_TOOLS
            with suppress(OSError, ValueError, IndexError, RecursionError):  # No file, or one that is bad on purpose.
                file = Path(entry.value[entry.value.index("--host-tools") + 1])
                self._declare(json.loads(file.read_bytes()), _STREAM_BASICS)
        elif (method := mapping(entry.value).get("method")) in ("session/start", "session/tools/set"):
            params = mapping(entry.value.get("params"))
            self._declare(params.get("tools"), _RPC_BASICS)
            if method == "session/start" and params.get("builtins") is not False:
                self._own_tools |= BUILTIN_TOOLS | DELEGATION_TOOLS
            elif params.get("subagents"):
                self._own_tools |= DELEGATION_TOOLS

    def _declare(self, tools: Any, basics: tuple[str, ...]) -> None:
        declared = _Declared({string(tool.get("name")).strip(WHITE_SPACE): tool for tool in objects(tools)}, basics)
        for name in declared.tools:
            self._declared[name], self._jans_names[advertised(name)] = declared, name


def _likeness(declaration: Json, tool: Json) -> int:
    """0 for a tool that cannot be the declared one. A simple name has to be in the offered name."""
    name, offered = declaration["name"].strip(WHITE_SPACE), string(tool["name"])
    described: bool = string(declaration.get("description")).strip(WHITE_SPACE) == string(tool["description"]).strip(
        WHITE_SPACE
    )
    if not (described or offered.startswith(HOST_PREFIX)) or (is_simple(name) and not offered.endswith(name)):
        return 0
    same_schema: bool = declaration.get("parameters") == tool["parameters"]
    return 1 + 4 * described + 2 * same_schema + (_letters(name) in _letters(offered))


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
