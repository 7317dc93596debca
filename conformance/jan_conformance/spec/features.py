"""What builds of Jan differ by. Every build says protocol version 1, so each feature has a sign of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from jan_conformance.spec.schemas import BinarySchemas, dig


@dataclass(frozen=True)
class Signs:
    """What a binary has shown of itself. None is for what it would not show."""

    schemas: BinarySchemas
    hello: Any = None
    """The result of `initialize`."""
    tools: list[dict[str, Any]] | None = None
    """What a default session offers to the model."""
    status: Any = None
    """The output of `jan cli agent status`."""

    @property
    def capabilities(self) -> list[str]:
        listed = dig(self.status, "capabilities")
        return [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []

    def has(self, source: Source) -> bool:
        shown = {
            "requests": "session/start" in self.schemas.requests,
            "events": bool(self.schemas.events.tags),
            "hello": isinstance(self.hello, dict),
            "tools": self.tools is not None,
            "status": isinstance(self.status, dict),
        }
        return shown[source]

    def tool(self, name: str) -> Any:
        return next((tool for tool in self.tools or () if tool["name"] == name), None)

    def session_param(self, name: str) -> Any:
        return dig(self.schemas.requests, "session/start", "properties", name)


Source = Literal["requests", "events", "hello", "tools", "status"]


@dataclass(frozen=True)
class Feature:
    name: str
    sign: str
    """What shows that a binary has it."""
    source: Source
    present: Callable[[Signs], object]
    rule: str | None = None
    """The one rule that its absence breaks. None if the docs do not promise it."""
    needed_by: tuple[str, ...] = ()
    """Rules that cannot be tested without it."""
    methods: tuple[str, ...] = ()
    session_params: tuple[str, ...] = ()
    """A case that calls one of `methods`, or passes one of these to `session/start`, needs it whatever its rule."""
    capabilities: tuple[str, ...] = ()


def _event(name: str, tag: str, rule: str | None, needed_by: tuple[str, ...]) -> Feature:
    def present(signs: Signs) -> bool:
        return not signs.schemas.events.tags.isdisjoint((tag, f"item/{tag}"))

    return Feature(name, f"the event `{tag}` in rpc-schema", "events", present, rule, needed_by)


def _capability(name: str, capabilities: tuple[str, ...], rule: str, needed_by: tuple[str, ...]) -> Feature:
    def present(signs: Signs) -> bool:
        return set(capabilities) <= set(signs.capabilities)

    sign = f"{', '.join(capabilities)} among the capabilities that `jan cli agent status` prints"
    return Feature(name, sign, "status", present, rule, needed_by, capabilities=capabilities)


def _steers(signs: Signs) -> bool:
    return bool(signs.tool("stop_subagent")) or "stop_subagent" in str(signs.session_param("subagents"))


def _dispatches_by_agent(signs: Signs) -> bool:
    required = dig(signs.tool("dispatch_subagent"), "parameters", "properties", "subagents", "items", "required")
    return isinstance(required, list) and "agent" in required


def _ids(area: str, *numbers: int) -> tuple[str, ...]:
    return tuple(f"{area}-{number:03d}" for number in numbers)


_TABLE = (
    Feature(
        "host-tools",
        "the method `tool/respond` in rpc-schema",
        "requests",
        lambda signs: "tool/respond" in signs.schemas.requests,
        "RPC-SCHEMA-002",
        ("SJ-INIT-007",),
        methods=("tool/respond", "session/tools/get", "session/tools/set", "session/model/set", "session/reset"),
        session_params=("tools", "builtins", "permissions"),
    ),
    Feature(
        "session-options",
        "`subagents` and `systemPrompt` among the params of `session/start` in rpc-schema",
        "requests",
        lambda signs: None not in (signs.session_param("subagents"), signs.session_param("systemPrompt")),
        "RPC-SESSION-002",
        session_params=("subagents", "systemPrompt"),
    ),
    Feature(
        "content-caps",
        "`input_content_parts` in the result of `initialize`",
        "hello",
        lambda signs: signs.hello.get("input_content_parts") is not None,
        "RPC-HANDSHAKE-004",
        ("RPC-CALL-007", "RPC-CALL-008", "SJ-INIT-010"),
    ),
    _event(
        "provenance",
        "request_provenance",
        "RPC-TURN-008",
        (*_ids("PROV-REC", *range(2, 12)), "RPC-SUBAGENT-004", "PROV-SUB-002", "PROV-COMPACT-007", "IMAGE-008"),
    ),
    _event(
        "compaction-events", "compaction", "PROV-COMPACT-001", (*_ids("PROV-COMPACT", *range(2, 9)), "PROV-CACHE-003")
    ),
    _event("retry-events", "retry", "PROV-ERR-011", ("PROV-ERR-007",)),
    Feature(
        "subagent-steering",
        "the tool `stop_subagent`",
        "tools",
        _steers,
        needed_by=_ids("RPC-SUBAGENT", 8, 13, 14),
    ),
    _event("agent-messages", "agent_message", None, (*_ids("RPC-SUBAGENT", 18, 19), *_ids("RPC-CALL", 25, 26))),
    Feature(
        "agent-dispatch",
        "a `dispatch_subagent` whose entries require `agent`",
        "tools",
        _dispatches_by_agent,
        needed_by=("RPC-SUBAGENT-015",),
    ),
    _capability(
        "provider-headers", ("custom-headers", "user-agent", "session-header"), "PROV-WIRE-010", ("PROV-WIRE-011",)
    ),
    _capability(
        "provider-overrides", ("provider-overrides", "session-overrides"), "PROV-ROUTE-005", ("PROV-ROUTE-006",)
    ),
)
FEATURES = {feature.name: feature for feature in _TABLE}


def detect(signs: Signs) -> dict[str, bool]:
    """Which features a binary has. One whose source it would not show is left out, and its cases are tried."""
    return {feature.name: bool(feature.present(signs)) for feature in _TABLE if signs.has(feature.source)}


def unknown_capabilities(signs: Signs) -> list[str]:
    return sorted(set(signs.capabilities).difference(*(feature.capabilities for feature in _TABLE)))


def needed_for_rule(rule: str) -> list[str]:
    return [feature.name for feature in _TABLE if rule == feature.rule or rule in feature.needed_by]


def needed_for_request(method: str, params: Any) -> list[str]:
    given = params if method == "session/start" and isinstance(params, dict) else ()
    return [each.name for each in _TABLE if method in each.methods or any(key in given for key in each.session_params)]
