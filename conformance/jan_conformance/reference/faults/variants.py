"""Runtimes that differ from the clean one only where Jan's docs leave a choice. None may fail a documented rule."""

from __future__ import annotations

import os

from .. import Failure, builtin, hosttools, memory, params, schemas, session, subagents
from ..calls import Batch
from ..exchange import Exchange
from ..headless import Report
from ..methods import Methods, RpcTurn
from ..subagents import Child
from .registry import variant
from .seams import after, around, instead, record, rpc_event, rpc_frame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apis import Call, Reply
    from ..jsonio import Json, Object
    from ..web import Connection
    from .seams import Hook

_SYNONYMS = {
    "unknown": "unrecognised",
    "is reserved": "belongs to a built-in",
    "is declared twice": "is listed more than once",
    "not pending": "no longer open",
    "running turn": "reply under way",
    "byte cap": "size limit",
    "is not JSON": "cannot be parsed",
    "missing": "absent",
    "denied by": "turned down by the",
    "do not match its schema": "are unfit",
}


def _reworded(message: str) -> str:
    for old, new in _SYNONYMS.items():
        message = message.replace(old, new)
    return f"Désolé — {message}."


@variant(also="RPC-PERMISSION-009")
def reworded_messages() -> None:
    """Words every error in another way: refusals, failed tool calls and provider failures."""

    @rpc_frame()
    def refusals(frame: Object, server: object) -> None:
        if "error" in frame:
            frame["error"] = {**frame["error"], "message": _reworded(frame["error"]["message"])}
        elif frame.get("params", {}).get("error"):
            frame["params"] = {**frame["params"], "error": provider_failure(frame["params"]["error"])}

    def provider_failure(message: str) -> str:
        return message.replace("Upstream returned HTTP", "The model's server said").replace("Upstream", "Model")

    def failures(event: Object, sender: object) -> None:
        event["message"] = (provider_failure if event["type"] == "error" else _reworded)(event["message"])

    rpc_event("error")(failures)
    record("error", "input_error")(failures)

    @after(Batch, "begin")
    def failed_calls(outcome: Json, batch: Batch, call: Call) -> None:
        if getattr(outcome, "content", "").startswith("ERROR: "):
            outcome.content = f"ERROR: {_reworded(outcome.content.removeprefix('ERROR: '))}"


def _extended(value: Object) -> Object:
    return {**value, "x_trace": {"span": 7, "tags": ["a", None]}}


@variant(also="PROV-REC-010")
def extra_fields() -> None:
    """Adds a field to every result, error, notification, event, record and list entry."""

    @rpc_frame()
    def frames(frame: Object, server: object) -> None:
        for key in frame.keys() & {"result", "params"}:
            frame[key] = _extended(frame[key])
        if "error" in frame:
            frame["error"] = {**frame["error"], "data": _extended(frame["error"].get("data") or {})}

    for seam in (rpc_event(), record()):
        seam(lambda event, sender: [_extended(event)])
    after(Report, "result")(lambda result, *_: _extended(result))
    after(Methods, "listing")(lambda entry, *_: _extended(entry))
    after(session.Session, "tools_view")(lambda view, _: {**view, "toolSpecs": [*map(_extended, view["toolSpecs"])]})


@variant()
def nulls_the_other_way() -> None:
    """Leaves out the `data` and `error` that Jan sends as null, and sends as null the fields that it leaves out."""

    @rpc_frame()
    def frames(frame: Object, server: object) -> None:
        for key in frame.keys() & {"error", "params"}:
            frame[key] = {name: value for name, value in frame[key].items() if value is not None}

    unreported = dict.fromkeys(("cached_tokens", "cache_write_tokens"))
    after(Report, "result")(lambda result, *_: {**result, "usage": unreported | result["usage"]})
    rpc_event("tool_request")(lambda event, turn: [{"run_id": None, **event}])


@variant()
def new_event_type() -> None:
    """Sends `heartbeat` events, which both of its schemas list, around steps, calls and the turn's end."""
    after(schemas, "events")(lambda events, *_, **named: [*events, schemas.tagged("heartbeat", load=schemas.U32)])
    beat = {"type": "heartbeat", "load": 1}
    for seam in (rpc_event, record):
        seam("step", "tool_call", "tool_request", "messages_updated")(lambda event, sender: [beat, event, beat])


@variant()
def future_method() -> None:
    """Has a `session/rename` method, which its `rpc-schema` lists and no rule mentions."""
    shape = schemas.root("SessionRenameParams", schemas.closed(sessionId=schemas.TEXT, title=schemas.TEXT))
    after(schemas, "requests")(lambda requests: {**requests, "session/rename": shape})
    params.SHAPES["session/rename"] = {"sessionId": params.TEXT, "title": params.TEXT}

    def rename(methods: Methods, request: Object) -> Object:
        return {"sessionId": methods.session(request).id, "title": request["title"]}

    Methods.session_rename = rename  # type: ignore[attr-defined]


@variant(after(Batch, "concurrent"), also="RPC-CALL-021")
def serial_host_calls(concurrent: bool, batch: Batch, call: Call) -> bool:
    """Sends host calls one at a time over RPC, `read` ones too."""
    return concurrent and not isinstance(batch.turn, RpcTurn)


@variant(rpc_event("tool_request_cancelled"))
def no_client_gone_records(event: Object, turn: RpcTurn) -> list[Object]:
    """Sends no cancellations when an RPC client closes stdin: they are best effort."""
    return [] if event["reason"] == "client_gone" else [event]


@variant()
def other_id_formats() -> None:
    """Uses upper-case ids with no dashes for sessions and turns, and unordered digit strings for requests."""
    instead(session, "new_id")(lambda: f"J{os.urandom(12).hex().upper()}")
    instead(session, "next_id")(lambda kind: str(int.from_bytes(os.urandom(7))))


@variant(around(Exchange, "consume"))
def rechunked_tokens(proceed: Hook, exchange: Exchange, connection: Connection, reply: Reply) -> None:
    """Joins the text of each read from the provider, and cuts it up again in other places."""
    emit, receive, held = reply.emit, connection.receive, list[str]()

    def flush() -> None:
        text = "".join(held)
        held.clear()
        size = max(3, len(text) // 20)
        for start in range(0, len(text), size):
            emit({"type": "token", "text": text[start : start + size]})

    def hold(event: Object) -> None:
        if event["type"] == "token":
            held.append(event["text"])
        else:
            flush()
            emit(event)

    def flush_and_receive() -> bytes:
        flush()
        return receive()

    reply.emit, vars(connection)["receive"] = hold, flush_and_receive
    try:
        proceed()
    finally:
        if not exchange.run.turn.over:
            flush()


@variant()
def dispatch_by_name() -> None:
    """Takes any `name` for a child in place of an `agent` that is defined, as older builds of Jan do."""
    builtin.CHILD_KEY = "name"
    instead(subagents, "check_agent")(lambda agent: None)


@variant()
def two_delegation_tools() -> None:
    """Has neither `message_subagent` nor `stop_subagent`, as older builds of Jan do not."""
    del builtin.DELEGATION_TOOLS["message_subagent"], builtin.DELEGATION_TOOLS["stop_subagent"]


@variant(around(Child, "stop"))
def stopped_child_has_no_error(proceed: Hook, child: Child, error: str | None) -> None:
    """Does not count being stopped as a subagent's failure."""
    proceed(None)


@variant(after(Child, "resolve_names"))
def unavailable_allowed_tool_refused(listed: list[str], child: Child, given: list[str]) -> None:
    """Refuses a dispatch whose `allowed_tools` names any tool that the parent lacks."""
    if missing := set(listed) - set(session.names(child.parent.tools)):
        raise Failure(f"allowed_tools names {', '.join(sorted(missing))}, which this session does not have")


@variant()
def mcp_tools_prefixed() -> None:
    """Advertises an MCP tool as `mcp__<name>`, as Jan's docs say."""

    @after(session.Session, "mcp_specs")
    def prefixed(specs: list[Object], asker: session.Session) -> list[Object]:
        return [{**s, "function": {**s["function"], "name": f"mcp__{s['function']['name']}"}} for s in specs]

    around(Batch, "call_mcp")(lambda proceed, batch, name, arguments: proceed(name.removeprefix("mcp__"), arguments))


@variant()
def shell_named_bash() -> None:
    """Calls its shell tool `bash` and reserves that name alone, as older builds of Jan do."""
    builtin.TOOLS["bash"] = builtin.TOOLS.pop("shell")
    hosttools.RESERVED.symmetric_difference_update({"shell", "bash"})


@variant(instead(memory, "recall"), also="RPC-SESSION-036")
def no_memory_recall(asker: session.Session, question: str) -> list[str]:
    """Never finds an earlier answer worth recalling."""
    return []
