"""Params that break a method's schema in one way. The schema is the binary's own, so it may be anything."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jsonschema import ValidationError

from jan_conformance.generate.values import JsonPath, portable, type_of
from jan_conformance.provider import CHAT
from jan_conformance.spec.schemas import Schema

SESSION, REQUEST, PROJECT = "<session>", "<request>", "<project>"
"""In an example these stand for a live session's id, the id of a pending call or prompt, and the project's path."""

SAMPLES: dict[str, Any] = {
    "protocolVersion": 1,
    "clientInfo": {"name": "generated", "version": "1"},
    "capabilities": {},
    "cwd": PROJECT,
    "model": CHAT.model,
    "ephemeral": True,
    "tools": [{"name": "look"}],
    "builtins": False,
    "subagents": False,
    "systemPrompt": "Be brief.",
    "permissions": "host",
    "sessionId": SESSION,
    "input": "hello",
    "requestId": REQUEST,
    "decision": "deny",
    "content": "done",
    "isError": False,
    "details": {"note": 1},
}
"""A value that Jan accepts, for each param that it has today. A schema cannot say what a live session's id is."""


@dataclass(frozen=True)
class ParamFlaw:
    kind: str
    path: JsonPath
    """Of the key or value at fault."""

    @property
    def rule(self) -> str:
        return "RPC-ERROR-003" if self.kind == "unknown key" else "RPC-ERROR-002"


def _serde_may_accept(error: ValidationError) -> bool:
    """It reads a struct from an array and an enum from an object of one key, which no schema shows."""
    schema = error.schema if isinstance(error.schema, dict) else {}
    if isinstance(error.instance, list):
        return error.validator != "type" or "properties" in schema
    return isinstance(error.instance, dict) and len(error.instance) == 1 and error.validator != "type"


def _flaws(error: ValidationError) -> Iterator[ParamFlaw | None]:
    """None for what Jan's parser may let pass: it enforces types and keys, and no other keyword."""
    value: Any = error.instance
    path, schema = tuple(error.absolute_path), error.schema
    if not isinstance(schema, dict):
        yield None
    elif error.validator == "required":
        yield from (ParamFlaw("missing key", (*path, key)) for key in schema["required"] if key not in value)
    elif error.validator == "additionalProperties":
        yield from (ParamFlaw("unknown key", (*path, key)) for key in value if key not in schema.get("properties", ()))
    elif error.validator == "minimum" and schema["minimum"] == 0 and str(schema.get("format")).startswith("uint"):
        yield ParamFlaw("negative number", path)
    elif error.validator not in ("type", "enum", "const", "anyOf", "oneOf") or _serde_may_accept(error):
        yield None
    elif value is None and not path and not schema.get("required"):
        yield None  # As good as no params.
    else:
        named = isinstance(value, str) and schema.get("type", "string") == "string"
        yield ParamFlaw("string that is not listed" if named else f"{type_of(value)} of the wrong type", path)


def flaw_of(schema: Schema, params: Any) -> ParamFlaw | None:
    """What is wrong with `params`, if that is one thing and Jan must refuse it. Raises `UnusableSchema`."""
    found = [each for error in schema.errors(params) for each in _flaws(error)]
    paths = {each and each.path for each in found}
    return found[0] if len(paths) == 1 and portable(params) else None


def repaired(schema: Any, params: Any, flaw: ParamFlaw) -> Any:
    """The same params without their flaw, for a method whose params all have samples."""
    if not flaw.path:
        return {key: SAMPLES.get(key) for key in schema.get("required", ())}
    key = flaw.path[0]
    others = {name: value for name, value in params.items() if name != key}
    return {**others, key: SAMPLES[key]} if key in SAMPLES and key in schema.get("properties", ()) else others
