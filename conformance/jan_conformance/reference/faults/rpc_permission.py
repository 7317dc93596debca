"""Faults in permission prompts over RPC."""

from __future__ import annotations

from .. import Failure, builtin, hosttools, parts
from ..calls import Batch
from ..methods import Methods, RpcTurn
from ..turn import DECISIONS, Turn
from .journal import issuer
from .registry import fault, known_bug
from .seams import after, around, before, refusal, rpc_event, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..agent import Run
    from ..hosttools import HostTool
    from ..jsonio import Object
    from .seams import Hook


@fault("RPC-PERMISSION-001", after(Turn, "prompt"), also="RPC-PERMISSION-002")
def allow_once_lasts_the_turn(decision: str, *_: object) -> str:
    """Takes `allow_once` for `allow_always`, so that the next call goes ahead unasked."""
    return "allow_always" if decision == "allow_once" else decision


@fault("RPC-PERMISSION-001", after(Batch, "host_prompts"), also="RPC-PERMISSION-002 PROV-SUB-008 RPC-SUBAGENT-016")
def subagent_acts_unasked(prompts: bool, batch: Batch, tool: HostTool) -> bool:
    """Does not ask before a subagent's host calls."""
    return prompts and batch.owner.id is None


@fault("RPC-PERMISSION-001", after(Batch, "host_prompts"), also="RPC-PERMISSION-002")
def host_gate_spreads_to_all_sessions(prompts: bool, batch: Batch, tool: HostTool) -> bool:
    """Asks in no session while any has `permissions: "host"`."""
    sessions = batch.turn.methods.sessions.values() if isinstance(batch.turn, RpcTurn) else []
    return prompts and not any(session.host_gate for session in sessions)


@fault("RPC-PERMISSION-002", after(Batch, "host_prompts"))
def opaque_tool_not_prompted(prompts: bool, batch: Batch, tool: HostTool) -> bool:
    """Does not ask before a call to a tool with no `capability`."""
    return prompts and tool.capability is not None


@fault("RPC-PERMISSION-003", after(Batch, "host_prompts"))
def read_prompted_beside_actuator(prompts: bool, batch: Batch, tool: HostTool) -> bool:
    """Asks before a `read` call if the same reply has a call that needs approval."""
    return prompts or (not batch.session.host_gate and not all(map(batch.concurrent, batch.calls)))


@fault("RPC-PERMISSION-004", after(Methods, "session_tools_set"))
def tools_set_forgets_host_gate(result: Object, methods: Methods, request: Object) -> None:
    """Prompts again, despite `permissions: "host"`, after `session/tools/set`."""
    methods.session(request).host_gate = False


@fault("RPC-PERMISSION-004", after(Batch, "host_prompts"))
def subagent_asks_despite_host_gate(prompts: bool, batch: Batch, tool: HostTool) -> bool:
    """Asks before a subagent's host calls, despite `permissions: "host"`."""
    return prompts or (batch.owner.id is not None and tool.capability != "read")


@fault("RPC-PERMISSION-005", after(Batch, "own_prompts"))
def host_gate_covers_builtins(prompts: bool, batch: Batch) -> bool:
    """Lets its own tools go ahead unasked under `permissions: "host"`."""
    return prompts and not batch.session.host_gate


@fault("RPC-PERMISSION-006", rpc_event("permission_request"))
def prompt_names_declared_tool(event: Object, turn: RpcTurn) -> None:
    """Names a host tool in its prompt without the `host__` prefix."""
    event["tool_name"] = event["tool_name"].removeprefix(hosttools.PREFIX)


@fault("RPC-PERMISSION-007", after(Turn, "prompt"))
def allow_always_skips_this_call(decision: str, turn: Turn, run: Run, fields: Object) -> str:
    """Notes an `allow_always` for later calls, but does not make the one that asked."""
    if decision == "allow_always":
        turn.granted.add(fields["tool_name"])
    return "deny" if decision == "allow_always" else decision


@known_bug("RPC-PERMISSION-008", before(Methods, "permission_respond"), also="RPC-PERMISSION-009")
def deny_runs_tool(methods: Methods, request: Object) -> None:
    """Takes `deny` for `allow_once`."""
    if request["decision"] == "deny":
        request["decision"] = "allow_once"


@fault("RPC-PERMISSION-008", after(Batch, "run"))
def deny_fails_the_turn(messages: list[Object], batch: Batch) -> None:
    """Ends the turn in an error after a denied call."""
    if any("denied by user" in parts.text_of(message["content"]) for message in messages):
        raise Failure("a tool call was denied")


@fault("RPC-PERMISSION-009", rpc_event("tool_result"))
def denied_result_not_flagged(event: Object, turn: RpcTurn) -> None:
    """Reports a denied call with `is_error: false`."""
    event["is_error"] &= "denied by user" not in event["content"]


@known_bug("RPC-PERMISSION-010", refusal("permission/respond"), also="RPC-PERMISSION-011")
def permission_error_untyped(error: Object, methods: Methods, given: Object) -> None:
    """Leaves out the kind when it refuses an answer to a prompt that is not open."""
    error["data"] = None


@fault("RPC-PERMISSION-010", skipping(Turn, "decide"))
def second_decision_accepted(turn: Turn, request_id: str, decision: str) -> bool:
    """Accepts, and ignores, a second decision on a prompt of the running turn."""
    return issuer(request_id) is turn and request_id not in turn.prompts


@fault("RPC-PERMISSION-010", skipping(Turn, "decide"))
def decision_on_host_call_accepted(turn: Turn, request_id: str, decision: str) -> bool:
    """Accepts, and ignores, a decision that names an open host call."""
    return request_id in turn.requests


@fault("RPC-PERMISSION-011", refusal("permission/respond"))
def foreign_decision_closes_prompt(error: Object, methods: Methods, given: Object) -> None:
    """Refuses an id from another session, but denies the open prompt as it does so."""
    earlier = issuer(given.get("requestId"))
    if methods.turn and earlier and earlier.session is not methods.turn.session:
        methods.turn.deny_prompts()


@fault("RPC-PERMISSION-012", around(Turn, "decide"))
def unknown_decision_is_deny(proceed: Hook, turn: Turn, request_id: str, decision: str) -> None:
    """Takes any decision that it does not know for `deny`."""
    proceed(request_id, decision if decision in DECISIONS else "deny")


@fault("PROV-GATE-001", before(Batch, "call_own"))
def write_creates_file_before_asking(batch: Batch, name: str, arguments: Object) -> None:
    """Creates the file of a `write` call, empty, before it asks."""
    if name == "write" and isinstance(batch.turn, RpcTurn):
        builtin.write(batch.session.setup.project, {**arguments, "content": ""})
