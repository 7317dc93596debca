"""Older builds of Jan, each with the schemas that it would print."""

from __future__ import annotations

from .. import builtin, commands, hosttools, inputs, main, overrides, params, parts, schemas, subagents
from ..agent import Run
from ..calls import Batch
from ..compaction import Compaction
from ..exchange import Exchange
from ..methods import Methods
from ..session import Session
from ..subagents import Child
from ..turn import Turn
from .registry import build
from .seams import after, around, before, instead, skipping
from .variants import dispatch_by_name, shell_named_bash, two_delegation_tools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from .seams import Hook

_KEPT_MESSAGES = 8


def _drop(table: Object, *keys: str) -> None:
    for key in keys:
        del table[key]


def _without_events(*tags: str) -> None:
    after(schemas, "events")(lambda events, _: [e for e in events if e["properties"]["type"]["const"] not in tags])
    skipping(Turn, "emit")(lambda turn, event: event["type"] in tags)
    skipping(Child, "emit")(lambda child, event: event["type"] in tags)


def _without_fields(tag: str, *fields: str) -> None:
    @after(schemas, "events")
    def drop(events: list[Object], itself: Object) -> None:
        _drop(next(e for e in events if e["properties"]["type"]["const"] == tag)["properties"], *fields)


def _without_definitions(*names: str) -> None:
    after(schemas, "event_definitions")(lambda definitions: _drop(definitions, *names))


def _plain_compaction() -> None:
    """Keeps the last eight messages, asks for a summary without tools, and puts it in a system message."""

    @instead(Compaction, "tail_start")
    def tail_start(compaction: Compaction, messages: list[Object]) -> int:
        kept = max(2, _KEPT_MESSAGES * compaction.threshold // compaction.owner.session.setup.compaction_threshold())
        starts = [index for index, message in enumerate(messages) if message["role"] != "tool"]
        return max((start for start in starts if start <= len(messages) - kept), default=0)

    @instead(Compaction, "replacement")
    def replacement(compaction: Compaction, old: list[Object], summary: str) -> list[Object]:
        return [{"role": "system", "content": f"Earlier in this conversation: {summary or 'messages were left out.'}"}]

    @instead(Compaction, "announce")
    def announce(compaction: Compaction, phase: str, report: Json = None, **fields: object) -> None:
        compaction.owner.emit({"type": "compaction", "phase": phase, "reason": compaction.reason, **fields})

    instead(Compaction, "summarise")(lambda compaction, old: compaction.ask(compaction.plain_request(old)))

    @before(Run, "succeed")
    def compact_at_token_ceiling(run: Run, reply: object) -> None:
        if run.over_budget:
            run.compact(Exchange(run), "session_budget", run.session.setup.compaction_threshold())


def _text_alone_saved(messages: list[Object], session: Session) -> list[Object]:
    """Without images, reasoning, system messages, and messages that have nothing else."""
    texts = [{**message, "content": parts.text_of(message["content"], "")} for message in messages]
    kept = [each for each in texts if each["role"] != "system" and (each["content"] or len(each) > 2)]
    return [{key: value for key, value in each.items() if key != "reasoning_content"} for each in kept]


@build(also="PROV-COMPACT-005 PROV-CACHE-003 SJ-RESUME-010")
def build_before_agent_messages() -> None:
    """The build that Jan's published docs describe: no `agent_message`, and the older compaction."""
    _without_events("agent_message")
    _without_fields("subagent_start", "workspace", "internal")
    _without_fields("compaction", "report")
    _without_definitions("CompactionReport")
    _plain_compaction()
    instead(builtin, "child_specs")(list)
    skipping(Batch, "check_offered")(lambda batch, call: True)
    Session.history_file = "messages.jsonl"
    after(Session, "saved_messages")(_text_alone_saved)
    memory = builtin.TOOLS.pop("memory")
    builtin.TOOLS |= dict.fromkeys(("memory_list", "memory_read", "memory_write"), memory)
    hosttools.RESERVED ^= {"memory", "memory_list", "memory_read", "memory_write"}
    subagents.WITHHELD.clear()


def _without_flags(*flags: str) -> None:
    module, function, given = main.COMMANDS["cli agent run"]
    main.COMMANDS["cli agent run"] = module, function, " ".join(flag for flag in given.split() if flag not in flags)


def _without_host_tools() -> None:
    methods = ("session/tools/get", "session/tools/set", "session/model/set", "session/reset", "tool/respond")
    options = ("tools", "builtins", "subagents", "systemPrompt", "permissions")
    defaults = {key: params.SHAPES["session/start"][key][1] for key in options}
    _drop(params.SHAPES, *methods)
    _drop(params.SHAPES["session/start"], *options)
    _drop(inputs.KINDS, "tool_result")
    _without_events("tool_request", "tool_request_cancelled", "tool_details")
    _without_flags("host-tools=", "host-gate")
    after(Methods, "listing")(lambda entry, *_: _drop(entry, "hostTools"))
    after(schemas, "input_lines")(lambda lines: [line for line in lines if "is_error" not in line["properties"]])

    @around(Methods, "session_start")
    def start(proceed: Hook, methods: Methods, request: Object) -> Object:
        result = proceed(defaults | request)
        return {key: result[key] for key in ("sessionId", "model")}

    @after(schemas, "requests")
    def describe(requests: Object) -> None:
        _drop(requests, *methods)
        _drop(requests["session/start"], "$defs")
        _drop(requests["session/start"]["properties"], *options)


def _without_provider_options() -> None:
    commands.CAPABILITIES.clear()
    _without_flags("base-url=")
    after(Exchange, "headers")(lambda headers, exchange: _drop(headers, "User-Agent", "X-Session-Id"))
    instead(Exchange, "configured_headers")(lambda exchange: {})

    @instead(overrides, "apply")
    def key_only(turn: Turn, options: Json) -> None:
        for provider in turn.session.setup.providers.values():
            if options.get("provider") in ("", provider.name):
                provider.key = options.get("api-key") or provider.key


@build()
def build_before_host_tools() -> None:
    """One of the first builds with RPC: 10 methods, 24 events, no host tools and none of the later features."""
    build_before_agent_messages()
    two_delegation_tools()
    dispatch_by_name()
    shell_named_bash()
    _without_host_tools()
    _without_provider_options()
    _without_events("request_provenance", "compaction", "retry")
    _without_fields("permission_request", "justification")
    _without_definitions("CompactionPhase", "CompactionReason", "ProvenanceImage")
    after(Methods, "initialize")(lambda result, *_: _drop(result, "input_content_parts"))
