"""The runtime's own tools. All are advertised as Jan's are, but only `read` and `write` do anything."""

from __future__ import annotations

import os

from . import Failure
from .hosttools import function_spec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jsonio import Object

# Name: description, required string parameters, and the kind of prompt that a call raises.
TOOLS: dict[str, tuple[str, str, str | None]] = {
    "read": ("Read a file of the project.", "path", None),
    "write": ("Create or replace a file of the project.", "path content", "write"),
    "edit": ("Replace text in a file.", "path old new", "write"),
    "shell": ("Run a command.", "command", "exec"),
    "memory": ("List, read or save notes.", "action", None),
    "skill_list": ("List skills.", "", None),
    "skill_read": ("Read a skill.", "name", None),
    "skill_write": ("Save a skill.", "name content", None),
    "web_search": ("Search the web.", "query", None),
    "web_fetch": ("Fetch a page.", "url", None),
    "monitor": ("Watch a command's output.", "script", "exec"),
}
DELEGATION_TOOLS = {
    "message_subagent": ("Send a running subagent a message.", "name message"),
    "stop_subagent": ("Stop a running subagent.", "name"),
    "list_subagents": ("List the kinds of subagent.", ""),
}
# The key that names a child in the arguments of `dispatch_subagent`. It differs between Jan builds.
CHILD_KEY = "agent"


def strings(keys: str, **optional: Object) -> Object:
    properties = {key: {"type": "string"} for key in keys.split()}
    return {"type": "object", "properties": properties | optional, "required": keys.split()}


def specs() -> list[Object]:
    return [function_spec(name, text, strings(keys)) for name, (text, keys, _) in TOOLS.items()]


def dispatch_parameters() -> Object:
    entry = strings(f"{CHILD_KEY} task", allowed_tools={"type": "array", "items": {"type": "string"}})
    entries = {"type": "array", "items": entry, "minItems": 1}
    return {"type": "object", "properties": {"subagents": entries}, "required": ["subagents"]}


def delegation_specs() -> list[Object]:
    dispatch = function_spec("dispatch_subagent", "Start subagents in the background.", dispatch_parameters())
    return [dispatch, *(function_spec(name, text, strings(keys)) for name, (text, keys) in DELEGATION_TOOLS.items())]


def child_specs() -> list[Object]:
    return [function_spec("message_main_agent", "Send the main agent a message.", strings("message"))]


def text_argument(arguments: Object, key: str) -> str:
    value = arguments.get(key)
    if not isinstance(value, str):
        raise Failure(f"the argument '{key}' must be a string")
    return value


def project_path(project: str, arguments: Object) -> str:
    path = os.path.realpath(os.path.join(project, text_argument(arguments, "path")))
    if os.path.commonpath([project, path]) != project:
        raise Failure("the reference runtime touches no file outside the project")
    return path


def read(project: str, arguments: Object) -> str:
    with open(project_path(project, arguments), "rb") as file:
        return file.read().decode(errors="replace")


def write(project: str, arguments: Object) -> str:
    path, data = project_path(project, arguments), text_argument(arguments, "content").encode()
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
    return f"Wrote {len(data)} bytes to {arguments['path']}"


def execute(name: str, project: str, arguments: Object) -> str:
    if name not in ("read", "write"):
        raise Failure(f"the reference runtime does not run '{name}'")
    try:
        return (read if name == "read" else write)(project, arguments)
    except (OSError, ValueError) as error:
        raise Failure(str(error)) from None
