"""Faults in subagents."""

from __future__ import annotations

from .. import builtin, hosttools, subagents
from ..agent import Run
from ..exchange import Exchange
from ..methods import Methods
from ..session import Session
from ..subagents import Child
from ..turn import Turn
from .registry import fault
from .seams import after, around, before, instead, rpc_event, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from ..methods import RpcTurn
    from .seams import Hook


def _builtin(name: str) -> list[Object]:
    return [spec for spec in builtin.specs() if spec["function"]["name"] == name]


@fault("RPC-SUBAGENT-001", after(Session, "delegation_specs"))
def delegation_brings_monitor(specs: list[Object], session: Session) -> list[Object]:
    """Offers `monitor` along with the delegation tools, despite `builtins: false`."""
    return specs + _builtin("monitor") if specs and not session.builtins else specs


@fault("RPC-SUBAGENT-002", before(Methods, "session_start"))
def subagents_false_ignored_with_builtins(methods: Methods, request: Object) -> None:
    """Ignores `subagents: false` while the built-in tools are on."""
    request["subagents"] = request["subagents"] or None


@fault("RPC-SUBAGENT-003", rpc_event("tool_request"))
def child_call_has_first_childs_id(event: Object, turn: RpcTurn) -> None:
    """Gives the calls of every subagent the `run_id` of the oldest one that is running."""
    if "run_id" in event:
        event["run_id"] = next(iter(turn.main.children))


@fault("RPC-SUBAGENT-003", rpc_event("tool_request"))
def child_call_lacks_run_id(event: Object, turn: RpcTurn) -> None:
    """Leaves `run_id` out of a subagent's call."""
    event.pop("run_id", None)


@fault("RPC-SUBAGENT-004", rpc_event("subagent"), also="PROV-REC-004 RPC-TURN-008")
def child_provenance_also_unwrapped(event: Object, turn: RpcTurn) -> list[Object]:
    """Sends a subagent's provenance as `item/request_provenance` too."""
    return [event, event["event"]] if event["event"]["type"] == "request_provenance" else [event]


@fault("RPC-SUBAGENT-005", after(Child, "specs"))
def child_gets_web_fetch(specs: list[Object], child: Child) -> list[Object]:
    """Offers a subagent `web_fetch`, despite `builtins: false`."""
    return specs if child.session.builtins else specs + _builtin("web_fetch")


@fault("RPC-SUBAGENT-006", after(Child, "system_prompt"))
def child_runs_on_session_prompt(prompt: str, child: Child) -> str:
    """Runs a subagent on the session's `systemPrompt`."""
    return child.session.system_prompt or prompt


@fault("RPC-SUBAGENT-008", after(Session, "delegation_specs"), also="RPC-SUBAGENT-01[38]")
def messaging_needs_builtins(specs: list[Object], session: Session) -> list[Object]:
    """Leaves out `message_subagent` under `builtins: false`."""
    return [spec for spec in specs if session.builtins or spec["function"]["name"] != "message_subagent"]


@fault("RPC-SUBAGENT-009", after(Child, "inherits"), also="RPC-SUBAGENT-010")
def allowed_tools_spare_host_tools(inherits: bool, child: Child, tool: str) -> bool:
    """Offers a subagent every host tool, whatever its `allowed_tools`."""
    return inherits or tool.startswith(hosttools.PREFIX)


@fault("RPC-SUBAGENT-010", instead(Child, "resolve_names"))
def allowed_tools_need_prefix(child: Child, listed: list[str]) -> list[str]:
    """Does not know a host tool by its declared name in `allowed_tools`."""
    return listed


@fault("RPC-SUBAGENT-011", after(Child, "specs"), also="RPC-SUBAGENT-010")
def host_only_child_can_message(specs: list[Object], child: Child) -> list[Object]:
    """Offers a subagent `message_main_agent`, despite `builtins: false`."""
    return specs if child.session.builtins else builtin.child_specs() + specs


@fault("RPC-SUBAGENT-012", after(Child, "specs"), also="RPC-SUBAGENT-005")
def allowed_tools_widen_child(specs: list[Object], child: Child) -> list[Object]:
    """Offers a subagent any built-in that its `allowed_tools` lists, despite `builtins: false`."""
    listed = [spec for name in child.allowed or [] for spec in _builtin(name)]
    return specs if child.session.builtins else listed + specs


@fault("RPC-SUBAGENT-013", skipping(Child, "post"), also="RPC-SUBAGENT-018")
def message_to_waiting_child_lost(child: Child, text: str) -> bool:
    """Drops a message for a subagent that waits on a host call."""
    return any(pending.asker is child.worker for pending in child.turn.requests.values())


@fault("RPC-SUBAGENT-014", around(subagents, "steer"))
def stop_ends_every_child(proceed: Hook, parent: Run, tool: str, arguments: Object) -> Json:
    """Has `stop_subagent` end all the running subagents."""
    result = proceed()
    if tool == "stop_subagent":
        for child in list(parent.children.values()):
            child.stop("stopped by the main agent")
    return result


@fault("RPC-SUBAGENT-015", after(subagents, "free_name"))
def second_child_numbered_one(name: str, agent: str, taken: list[str]) -> str:
    """Names the second `general` subagent `general-1`."""
    return f"{agent}-{len(taken)}" if name != agent else name


@fault("RPC-SUBAGENT-015", skipping(subagents, "check_agent"))
def undefined_agent_dispatched(agent: str) -> bool:
    """Starts a subagent for an `agent` that is not defined."""
    return True


@fault("RPC-SUBAGENT-016", rpc_event("subagent"), also="PROV-SUB-008 RPC-PERMISSION-0*")
def child_prompt_id_prefixed(event: Object, turn: RpcTurn) -> None:
    """Puts a subagent's name before the `request_id` of its prompt, and then does not know that id."""
    if event["event"]["type"] == "permission_request":
        event["event"] = {**event["event"], "request_id": f"{event['name']}/{event['event']['request_id']}"}


@fault("RPC-SUBAGENT-017", rpc_event("subagent_end"))
def failed_child_ends_without_error(event: Object, turn: RpcTurn) -> None:
    """Leaves the `error` out of a failed subagent's `subagent_end`."""
    event.pop("error", None)


@fault("RPC-SUBAGENT-018", before(Child, "emit"))
def agent_message_addressed_to_run_id(child: Child, event: Object) -> None:
    """Gives a subagent's run id, not its name, as the `to` of an `agent_message`."""
    if event["type"] == "agent_message":
        event["to"] = child.id


@fault("RPC-SUBAGENT-019", around(Run, "remind"))
def child_message_shown_not_delivered(proceed: Hook, run: Run, text: str, event: Object | None = None) -> None:
    """Shows the client a subagent's message, but tells the parent only that there is one."""
    proceed("A subagent sent a message." if event and event["type"] == "agent_message" else text, event)


@fault("PROV-SUB-002", after(Exchange, "provenance"))
def later_child_provenance_lacks_run_id(event: Object, exchange: Exchange, body: Object) -> None:
    """Leaves `run_id` out of the provenance of a subagent's second request."""
    if exchange.run.steps > 1:
        event.pop("run_id", None)


@fault("PROV-SUB-004", after(Child, "opening"))
def child_sees_parents_question(messages: list[Object], child: Child) -> list[Object]:
    """Follows a subagent's task with the question that its parent was asked."""
    return messages + child.parent.messages[:1]


@fault("PROV-SUB-005", after(Child, "end"))
def child_event_after_its_end(result: None, child: Child, *_: object) -> None:
    """Sends one more wrapped event after `subagent_end`."""
    child.emit({"type": "notice", "text": "Cleaned up."})


@fault("PROV-SUB-006", before(Turn, "emit"))
def queue_counted_from_zero(turn: Turn, event: Object) -> None:
    """Counts `subagent_queued.waiting` from 0."""
    if event["type"] == "subagent_queued":
        event["waiting"] -= 1


@fault("PROV-SUB-006", after(Child, "place_in_queue"))
def queued_child_starts_at_once(place: int, child: Child) -> int:
    """Reports a subagent as queued, and starts it all the same."""
    return 0 if "worker" in vars(child) else place


@fault("PROV-SUB-008", after(Turn, "prompt"), also="RPC-PERMISSION-008 RPC-SUBAGENT-016 SJ-PERM-002")
def child_ignores_denial(decision: str, turn: Turn, run: Run, fields: Object) -> str:
    """Makes a subagent's call whatever the client decides."""
    return decision if run is turn.main else "allow_once"


@fault("PROV-SUB-009")
def child_gets_memory() -> None:
    """Offers a subagent the `memory` tool."""
    subagents.WITHHELD.clear()


@fault("PROV-SUB-010", skipping(Turn, "emit"), hangs=True)
def parked_not_announced(turn: Turn, event: Object) -> bool:
    """Waits for a subagent without a `parked` event."""
    return bool(event["type"] == "parked")
