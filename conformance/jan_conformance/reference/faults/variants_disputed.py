"""Variants that keep a rule which Jan is expected to fail. The clean runtime follows Jan's source and fails it."""

from __future__ import annotations

from hashlib import sha256

from .. import Failure, jsonio, pipes
from ..apis import Api, StreamError
from ..apis.chat import Chat
from ..apis.gemini import Gemini
from ..exchange import Exchange
from ..headless import HeadlessTurn
from ..inputs import Inputs
from ..methods import Methods, RpcTurn, TurnActive
from ..session import Session, next_id
from ..subagents import Child
from ..turn import DECISIONS, NotPending
from .registry import variant
from .seams import after, around, before, instead

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apis import Reply
    from ..jsonio import Json, Object
    from .seams import Hook

_GRANTS: dict[str, set[str]] = {}


@variant(before(Methods, "session_tools_get"), settles="RPC-BUSY-002")
def tools_get_waits_for_turn(methods: Methods, request: Object) -> None:
    """Refuses `session/tools/get` with `turn_active` during the session's turn."""
    methods.idle_session(request, TurnActive)


@variant(before(Methods, "permission_respond"), settles="RPC-PERMISSION-013")
def not_pending_when_idle(methods: Methods, request: Object) -> None:
    """Refuses `permission/respond` with `not_pending` between turns too."""
    if methods.turn is None and request["decision"] in DECISIONS:
        raise NotPending(request["requestId"])


@variant(before(RpcTurn, "start"), settles="RPC-PERMISSION-014")
def allow_always_lasts(turn: RpcTurn, content: object) -> None:
    """Remembers `allow_always` for the rest of the session."""
    turn.granted = _GRANTS.setdefault(turn.session.id, set())


@variant(instead(Inputs, "refuse_long"), settles="SJ-INPUT-009")
def long_line_marked_truncated(inputs: Inputs, line: bytes) -> None:
    """Sets `line_truncated` when it quotes a line that is over the cap."""
    inputs.refuse(f"the line is over the {pipes.MAX_LINE_BYTES} byte cap", line)


@variant(after(Exchange, "provenance"), settles="PROV-REC-009", also="PROV-REC-010")
def hash_of_sent_body(event: Object, exchange: Exchange, body: Object) -> None:
    """Takes `request_sha256` over the body that the provider gets, less its stream fields."""
    sent = exchange.api.rewrite(body)
    canonical = jsonio.encode({key: sent[key] for key in sent.keys() - {"stream", "stream_options"}})
    event.update(request_sha256=sha256(canonical).hexdigest(), body_bytes=len(canonical))


@variant(after(Session, "connect"), settles="RPC-TOOLS-021")
def start_waits_for_mcp(result: None, session: Session) -> None:
    """Answers `session/start` only once the MCP servers have connected."""
    session.wait_for_servers()


@variant(instead(Gemini, "call_id"), settles="RPC-CALL-028")
def gemini_call_ids_unique(api: Gemini, index: int) -> str:
    """Never gives two of Gemini's calls the same id, so each result keeps the name of its own tool."""
    return next_id("call")


@variant(around(Child, "emit"), settles="RPC-PERMISSION-015", also="RPC-SUBAGENT-016")
def child_prompts_unwrapped(proceed: Hook, child: Child, event: Object) -> None:
    """Sends a subagent's permission prompt at top level."""
    if event["type"] == "permission_request":
        child.turn.emit(event)
    else:
        proceed()


@variant(before(RpcTurn, "complete"), settles="RPC-SUBAGENT-021")
def failed_turn_withdraws_calls(turn: RpcTurn, stop_reason: str, error: str | None) -> None:
    """Withdraws the host calls that are open when an RPC turn fails."""
    if stop_reason == "error":
        turn.withdraw("interrupted")


@variant(instead(Chat, "cache_read"), settles="SJ-RESULT-016")
def zero_cache_read_kept(api: Chat, usage: Object) -> Json:
    """Reports a cache read of zero on Chat Completions as zero."""
    return (usage.get("prompt_tokens_details") or {}).get("cached_tokens")


@variant(instead(Gemini, "path"), settles="PROV-WIRE-014")
def gemini_streams(api: Gemini, model: str) -> str:
    """Calls the Gemini endpoint that streams."""
    return f"/models/{model}:streamGenerateContent?alt=sse"


@variant(instead(Api, "decode"), settles="PROV-WIRE-015")
def native_chunks_joined(api: Api, piece: bytes) -> bytes:
    """Decodes the stream of a native API by whole events, so a character may be split between network chunks."""
    return piece


@variant(settles="PROV-ERR-008")
def cut_stream_fails() -> None:
    """Fails the turn when a stream ends with no finish reason, no end marker and no error."""
    latest: dict[Reply, str] = {}
    before(Api, "feed")(lambda api, data, reply: latest.update({reply: data}))

    @before(Exchange, "cut_short")
    def fail(exchange: Exchange, reply: Reply) -> None:
        if reply.finish_reason is None and '"error"' not in latest.get(reply, ""):
            raise StreamError("the stream ended before the reply was complete")


@variant(around(Exchange, "attempt"), settles="PROV-ERR-009")
def key_redacted(proceed: Hook, exchange: Exchange, body: Object, reply: Reply) -> None:
    """Takes the key out of a provider's error before it passes the error on."""
    try:
        proceed()
    except Failure as failure:
        if exchange.provider.key:
            failure.args = (str(failure).replace(exchange.provider.key, "[redacted]"),)
        raise


@variant(before(Api, "feed"), settles="PROV-ERR-010")
def native_stream_errors_noticed(api: Api, data: str, reply: Reply) -> None:
    """Fails the turn at an error event in the stream of any native API."""
    if (jsonio.loads_object(data) or {}).get("error"):
        raise StreamError(data)


@variant(after(Exchange, "ask_silently"), settles="PROV-COMPACT-008")
def summary_usage_counted(reply: Reply, exchange: Exchange, body: Object) -> None:
    """Adds the tokens of a summary request to the `usage` of a run's `result`."""
    if reply.usage and isinstance(exchange.run.turn, HeadlessTurn):
        exchange.run.turn.report.add_usage({"type": "turn_usage", "usage": reply.usage})


@variant(instead(Api, "ordered"), settles="IMAGE-010")
def native_parts_keep_order(api: Api, content: Json) -> Json:
    """Sends the native APIs a message's text and images in the order written."""
    return content
