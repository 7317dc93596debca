"""Declarations of host tools: what is refused, and the name that the model sees."""

from __future__ import annotations

from . import Failure, jsonio

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jsonio import Json, Object

MAX_TOOLS = 128
PREFIX = "host__"
KEYS = ("name", "description", "parameters", "capability")
RESERVED = {
    *("read", "ls", "find", "grep", "write", "edit", "shell", "web_search", "web_fetch", "monitor", "ask", "todo"),
    *("memory", "skill_list", "skill_read", "skill_write"),
    *("dispatch_subagent", "await_subagent", "create_subagent", "list_subagents", "message_subagent", "stop_subagent"),
}
_KEPT = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-")


class InvalidTools(Failure):
    """A declaration is refused, and with it the whole list."""


def function_spec(name: str, description: str, parameters: Object) -> Object:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def is_simple(name: str) -> bool:
    return len(name) <= 58 and "__" not in name and _KEPT.issuperset(name.replace("_", ""))


def mapped_name(name: str) -> str:
    from hashlib import sha256

    words = "".join(character if character in _KEPT else " " for character in name).split()
    stem = ("_".join(words) or "tool")[:49].rstrip("_")
    return f"{stem}_{sha256(name.encode()).hexdigest()[:8]}"


def advertised_name(name: str) -> str:
    return PREFIX + (name if is_simple(name) else mapped_name(name))


class HostTool:
    def __init__(self, entry: Object) -> None:
        self.name = jsonio.trim(entry["name"])
        self.advertised = advertised_name(self.name)
        self.description = jsonio.trim(entry.get("description", ""))
        self.capability: str | None = entry.get("capability")
        given = entry.get("parameters")
        self.parameters: Json = {"type": "object", "properties": {}} if given is None else given

    def spec(self) -> Object:
        return function_spec(self.advertised, self.description, self.parameters)


def check_types(index: int, entry: Json) -> None:
    if not isinstance(entry, dict):
        raise InvalidTools(f"tools[{index}]: expected an object")
    if not isinstance(entry.get("name"), str):
        raise InvalidTools(f"tools[{index}]: name must be a string")
    if not isinstance(entry.get("description", ""), str):
        raise InvalidTools(f"tools[{index}]: description must be a string")
    if entry.get("capability") not in (None, "read", "actuator"):
        raise InvalidTools(f"tools[{index}]: capability must be read or actuator")


def check_keys(tool: HostTool, entry: Object) -> None:
    for key in entry:
        if key not in KEYS:
            raise InvalidTools(f"host tool '{tool.name}' has the unknown key '{key}'")


def check_name(name: str) -> None:
    if any(character < " " or "\x7f" <= character <= "\x9f" for character in name):
        raise InvalidTools(f"the host tool name {name!r} has a control character")
    if name in RESERVED:
        raise InvalidTools(f"the host tool name '{name}' is reserved")


def check_unique(tool: HostTool, earlier: list[HostTool]) -> None:
    if any(other.advertised == tool.advertised for other in earlier):
        raise InvalidTools(f"host tool '{tool.name}' is declared twice")


def check_parameters(tool: HostTool) -> None:
    if not isinstance(tool.parameters, dict):
        raise InvalidTools(f"the parameters of host tool '{tool.name}' are not an object")


def admit(entry: Object, earlier: list[HostTool]) -> HostTool:
    tool = HostTool(entry)
    if not tool.name:
        raise InvalidTools("a host tool has an empty name")
    check_keys(tool, entry)
    check_name(tool.name)
    check_unique(tool, earlier)
    check_parameters(tool)
    return tool


def declare(entries: list[Json]) -> list[HostTool]:
    for index, entry in enumerate(entries):
        check_types(index, entry)
    if len(entries) > MAX_TOOLS:
        raise InvalidTools(f"{len(entries)} host tools are more than the {MAX_TOOLS} allowed")
    tools: list[HostTool] = []
    for entry in entries:
        tools.append(admit(entry, tools))
    return tools
