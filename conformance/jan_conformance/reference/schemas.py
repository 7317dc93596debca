"""The two schema documents. They have the structure of Jan's and accept the same values."""

from __future__ import annotations

from . import PROTOCOL_VERSION, builtin, jsonio
from .session import names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jsonio import Json, Object
    from .options import Options

TEXT = {"type": "string"}
FLAG = {"type": "boolean"}
U32, U64, SIZE = ({"type": "integer", "format": name, "minimum": 0} for name in ("uint32", "uint64", "uint"))
ANY = True
OPEN_OBJECT = {"type": ["object", "null"], "additionalProperties": True}


class Optional:
    """Marks a field that need not be present."""

    def __init__(self, schema: Json) -> None:
        self.schema = schema


def maybe(schema: Object) -> Optional:
    """A field that may be absent or null."""
    if "type" in schema:
        return Optional({**schema, "type": [schema["type"], "null"]})
    return Optional({"anyOf": [schema, {"type": "null"}]})


def default(field: Object | Optional, value: Json) -> Optional:
    return Optional({**(field.schema if isinstance(field, Optional) else field), "default": value})


def ref(name: str) -> Object:
    return {"$ref": f"#/$defs/{name}"}


def array(items: Json) -> Object:
    return {"type": "array", "items": items}


def const(value: str) -> Object:
    return {**TEXT, "const": value}


def enum(*values: str) -> Object:
    return {**TEXT, "enum": list(values)}


def record(**fields: Json) -> Object:
    properties = {name: field.schema if isinstance(field, Optional) else field for name, field in fields.items()}
    required = [name for name, field in fields.items() if not isinstance(field, Optional)]
    return jsonio.present(type="object", properties=properties, required=required or None)


def closed(**fields: Json) -> Object:
    return {**record(**fields), "additionalProperties": False}


def tagged(tag: str, **fields: Json) -> Object:
    return record(type=const(tag), **fields)


def root(title: str, schema: Object, **definitions: Object) -> Object:
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title}
    return {**head, **schema, **({"$defs": definitions} if definitions else {})}


NOTE = maybe(TEXT)
CONTENT = {"anyOf": [TEXT, array(ANY)]}
_TOKEN_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
_CACHE_COUNTS = dict.fromkeys(("cached_tokens", "cache_write_tokens"), maybe(U64))


def events(itself: Object) -> list[Object]:
    child = {"run_id": TEXT, "name": TEXT}
    return [
        *(tagged(tag, text=TEXT) for tag in ("token", "reasoning", "notice")),
        tagged("step", index=U32, max=U32),
        tagged("tool_call_started", id=TEXT, name=TEXT),
        *(tagged(tag, id=TEXT, delta=TEXT) for tag in ("tool_call_args_delta", "tool_output_delta")),
        tagged("tool_call", id=TEXT, name=TEXT, args=ANY),
        tagged("tool_result", id=TEXT, content=TEXT, is_error=FLAG, diff=NOTE),
        tagged("tool_details", id=TEXT, details=ANY),
        tagged("tool_request", request_id=TEXT, tool_name=TEXT, args={}, run_id=NOTE),
        tagged("tool_request_cancelled", request_id=TEXT, reason=TEXT),
        tagged(
            "permission_request",
            **dict.fromkeys(("request_id", "tool_name", "capability", "prompt_kind"), TEXT),
            **dict.fromkeys(("path", "command", "diff", "justification"), NOTE),
            offers_always=FLAG,
        ),
        tagged("subagent_start", **child, task=NOTE, workspace=NOTE, internal=Optional(FLAG)),
        tagged("subagent_queued", **child, task=NOTE, waiting=U32),
        tagged("subagent_end", **child, error=NOTE),
        tagged("subagent_plan", pending=array(ref("PendingSubagent"))),
        tagged("subagent", **child, event=itself),
        tagged("parked"),
        tagged("agent_message", **dict.fromkeys(("from", "to", "text"), TEXT)),
        tagged(
            "compaction",
            phase=ref("CompactionPhase"),
            reason=ref("CompactionReason"),
            messages=maybe(SIZE),
            report=maybe(ref("CompactionReport")),
        ),
        tagged("retry", attempt=U32, max_attempts=U32, delay_ms=U64, reason=TEXT),
        tagged("monitors", monitors=array(ref("MonitorSnapshot"))),
        tagged("messages_updated", messages=array(ANY)),
        tagged("ask_request", request_id=TEXT, request=ref("AskRequest"), timeout_secs=maybe(U64)),
        tagged("ask_resolved", request_id=TEXT),
        tagged("todo_update", list=ref("TodoList")),
        tagged("turn_usage", usage=ref("Usage"), execution_id=NOTE),
        tagged("done", stop_reason=TEXT, usage=maybe(ref("Usage"))),
        tagged("error", code=TEXT, message=TEXT),
        tagged(
            "request_provenance",
            **dict.fromkeys(("run_id", "session_id", "provider", "api_type", "tools_sha256"), NOTE),
            model=TEXT,
            request_sha256=TEXT,
            body_bytes=U64,
            images=Optional(array(ref("ProvenanceImage"))),
        ),
    ]


def event_definitions() -> Object:
    return {
        "PendingSubagent": record(name=TEXT, phase=U32),
        "CompactionPhase": {"oneOf": [enum("started", "finished"), const("failed")]},
        "CompactionReason": {"oneOf": [const(name) for name in ("preflight", "context_overflow", "session_budget")]},
        "CompactionReport": record(model=NOTE, input_tokens=U64, usage=maybe(ref("Usage")), summary=TEXT),
        "MonitorSnapshot": record(monitorId=TEXT, name=TEXT, script=TEXT, polls=U64),
        "AskRequest": record(questions=array(ref("Question"))),
        "Question": record(
            id=TEXT,
            question=TEXT,
            options=array(ref("OptionItem")),
            multi=default(FLAG, False),
            recommended=default(maybe(SIZE), None),
        ),
        "OptionItem": record(label=TEXT, description=default(NOTE, None)),
        "TodoList": record(phases=array(ref("TodoPhase"))),
        "TodoPhase": record(name=TEXT, tasks=array(ref("TodoItem"))),
        "TodoItem": record(content=TEXT, status=ref("TodoStatus")),
        "TodoStatus": enum("pending", "in_progress", "completed", "abandoned"),
        "Usage": record(**dict.fromkeys(_TOKEN_COUNTS, maybe(U64)), **_CACHE_COUNTS),
        "ProvenanceImage": record(sha256=TEXT, mime_type=TEXT, bytes=U64, tool_call_id=NOTE),
    }


def requests() -> Object:
    declarations = {
        "HostToolDeclSchema": closed(
            name=TEXT,
            description=default(TEXT, ""),
            parameters=default(OPEN_OBJECT, None),
            capability=default(maybe(ref("HostCapability")), None),
        ),
        "HostCapability": {"oneOf": [const("read"), const("actuator")]},
    }
    tools = array(ref("HostToolDeclSchema"))
    delegation = f"Whether to offer {', '.join(names(builtin.delegation_specs()))}."
    start = closed(
        cwd=TEXT,
        model=NOTE,
        ephemeral=default(FLAG, False),
        tools=default(tools, []),
        builtins=default(FLAG, True),
        subagents=default(maybe({**FLAG, "description": delegation}), None),
        systemPrompt=default(NOTE, None),
        permissions=default(ref("PermissionOwner"), "jan"),
    )
    hello = closed(protocolVersion=U32, clientInfo=ref("ClientInfo"), capabilities=default({}, None))
    answer = closed(
        requestId=TEXT,
        content=ref("ToolResultContent"),
        isError=default(FLAG, False),
        details=default(OPEN_OBJECT, None),
    )
    by_session = ("session/resume", "session/fork", "session/archive", "session/tools/get", "session/reset")
    return {
        "initialize": root("InitializeParams", hello, ClientInfo=closed(name=TEXT, version=TEXT)),
        "session/list": record(),
        "session/start": root("SessionStartParams", start, **declarations, PermissionOwner=enum("jan", "host")),
        **{method: root("SessionIdParams", closed(sessionId=TEXT)) for method in (*by_session, "turn/interrupt")},
        "session/tools/set": root("SessionToolsSetParams", closed(sessionId=TEXT, tools=tools), **declarations),
        "session/model/set": root("SessionModelSetParams", closed(sessionId=TEXT, model=TEXT)),
        "turn/start": root("TurnStartParams", closed(sessionId=TEXT, input=ANY)),
        "turn/steer": root("TurnSteerParams", closed(sessionId=TEXT, input=TEXT)),
        "permission/respond": root("PermissionResponseParams", closed(requestId=TEXT, decision=TEXT)),
        "tool/respond": root("ToolRespondParams", answer, ToolResultContent=CONTENT),
    }


def rpc_schema() -> Object:
    return {
        "protocol_version": PROTOCOL_VERSION,
        "envelope": root("RpcEnvelope", record(jsonrpc=TEXT, id=Optional(ANY), method=TEXT, params=Optional(ANY))),
        "requests": requests(),
        "notifications": root("RpcNotification", record(jsonrpc=TEXT, method=TEXT, params=ANY)),
        "events": root("StreamEvent", {"oneOf": events({"$ref": "#"})}, **event_definitions()),
    }


def stream_records() -> Object:
    """The output records that are not events."""
    return {
        "Init": tagged(
            "init",
            protocol_version=U32,
            session_id=TEXT,
            model=TEXT,
            cwd=NOTE,
            tools=array(TEXT),
            tool_specs=Optional(array(ANY)),
            input_kinds=array(TEXT),
            input_content_parts=maybe(ref("InputContentParts")),
        ),
        "RunResult": tagged(
            "result",
            protocol_version=U32,
            is_error=FLAG,
            result=TEXT,
            stop_reason=TEXT,
            error=maybe(ref("RunError")),
            session_id=NOTE,
            model=TEXT,
            num_turns=U32,
            duration_ms=U64,
            usage=ref("ReportUsage"),
        ),
        "PermissionDecisionRecord": tagged("permission_decision", request_id=TEXT, decision=TEXT),
        "InputErrorRecord": tagged("input_error", message=TEXT, line=TEXT, line_truncated=FLAG),
    }


def input_lines() -> list[Object]:
    return [
        tagged("user", text=NOTE, content=maybe(array(ANY))),
        tagged("abort"),
        tagged("permission", request_id=TEXT, decision=ref("InputDecision")),
        tagged(
            "tool_result",
            request_id=TEXT,
            content=ref("ToolResultContent"),
            is_error=default(FLAG, False),
            details=Optional(OPEN_OBJECT),
        ),
    ]


def stream_schema() -> Object:
    records = stream_records()
    caps = ("max_image_bytes", "max_message_image_bytes", "max_images", "max_line_bytes", "max_echo_bytes")
    document = root(
        "Records of the jan-conformance reference runtime",
        record(output=ref("OutputRecord"), input=ref("InputLine")),
        OutputRecord={"anyOf": [ref(name) for name in ("StreamEvent", *records)]},
        StreamEvent={"oneOf": events(ref("StreamEvent"))},
        **event_definitions(),
        **records,
        InputContentParts=record(mime_types=array(TEXT), **dict.fromkeys(caps, SIZE)),
        RunError=record(code=TEXT, message=TEXT),
        ReportUsage=record(
            **dict.fromkeys(_TOKEN_COUNTS, U64),
            **_CACHE_COUNTS,
            estimated_cost_usd=maybe({"type": "number", "format": "double"}),
            execution_ids=maybe(array(TEXT)),
        ),
        InputLine={"oneOf": input_lines()},
        InputDecision=enum("allow_once", "allow_always", "deny"),
        ToolResultContent=CONTENT,
    )
    return {**document, "x-protocol-version": PROTOCOL_VERSION}


def publish(document: Object, options: Options) -> None:
    if "out" not in options:
        print(jsonio.pretty(document))
        return
    # Only the document is promised, so the file differs from stdout by its last newline.
    with open(options.get("out"), "w", encoding="utf-8") as file:
        file.write(jsonio.pretty(document))


def print_rpc_schema(options: Options) -> None:
    publish(rpc_schema(), options)


def print_stream_schema(options: Options) -> None:
    publish(stream_schema(), options)
