"""Faults in host tool calls over RPC: the request, the answer, its details and stale ids."""

from __future__ import annotations

import os

from .. import Failure, argcheck, builtin, config, hosttools, jsonio, parts
from ..calls import Batch
from ..methods import Methods
from ..turn import Answer, Pending, Turn
from .journal import is_fork, issuer, past
from .registry import fault
from .seams import after, around, before, instead, refusal, rpc_event, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apis import Call
    from ..hosttools import HostTool
    from ..jsonio import Json, Object
    from ..methods import RpcTurn
    from .seams import Hook


@fault("RPC-CALL-001", rpc_event("tool_request"))
def null_arguments_dropped(event: Object, turn: RpcTurn) -> None:
    """Leaves arguments whose value is null out of `args`."""
    event["args"] = {key: value for key, value in event["args"].items() if value is not None}


@fault("RPC-CALL-002", after(Batch, "request_fields"))
def request_names_mapped_tool(fields: Object, batch: Batch, tool: HostTool, arguments: Object) -> None:
    """Finds `tool_name` by stripping the prefix, which is wrong for a mapped name."""
    fields["tool_name"] = tool.advertised.removeprefix(hosttools.PREFIX)


@fault("RPC-CALL-003", rpc_event("tool_request"))
def later_main_call_has_run_id(event: Object, turn: RpcTurn) -> None:
    """Gives the main run's calls a `run_id` from its second step on."""
    if turn.main.steps > 1:
        event.setdefault("run_id", "main")


@fault("RPC-CALL-004", before(Methods, "tool_respond"))
def answer_trimmed(methods: Methods, request: Object) -> None:
    """Trims the whitespace around a string answer."""
    if isinstance(request["content"], str):
        request["content"] = request["content"].strip()


@fault("RPC-CALL-004", before(Turn, "answer"), also="RPC-CALL-022 RPC-CALL-012")
def answer_goes_to_oldest_call(turn: Turn, request_id: str, answer: Answer) -> None:
    """Gives an answer to the oldest open call, whichever one it names."""
    if request_id in turn.requests:
        oldest = next(iter(turn.requests))
        turn.requests[oldest], turn.requests[request_id] = turn.requests[request_id], turn.requests[oldest]


@fault("RPC-CALL-005", around(Methods, "tool_respond"))
def error_answer_returns_null(proceed: Hook, methods: Methods, request: Object) -> Json:
    """Gives the result null to a `tool/respond` with `isError`."""
    result = proceed()
    return None if request["isError"] else result


@fault("RPC-CALL-006", before(Turn, "answer"))
def answer_parts_regrouped(turn: Turn, request_id: str, answer: Answer) -> None:
    """Moves the text parts of an answer ahead of its images."""
    if isinstance(answer.content, list):
        answer.content.sort(key=lambda part: part["type"] != "text")


@fault("RPC-CALL-007", instead(parts, "check_result"), also="RPC-HANDSHAKE-004 RPC-CALL-008")
def answer_total_unchecked(content: Json) -> None:
    """Checks the number and the size of an answer's images, but not their total."""
    total, parts.MAX_MESSAGE_IMAGE_BYTES = parts.MAX_MESSAGE_IMAGE_BYTES, 2**63
    try:
        if isinstance(content, list):
            parts.check_parts(content)
    finally:
        parts.MAX_MESSAGE_IMAGE_BYTES = total


@fault("RPC-CALL-007", around(parts, "check_result"), also="RPC-HANDSHAKE-004 RPC-CALL-008")
def only_first_answer_image_checked(proceed: Hook, content: Json) -> None:
    """Checks the type of only the first image in an answer."""
    try:
        proceed()
    except Failure as failure:
        if "image type" not in str(failure):
            raise
        proceed(parts.images_of(content)[:1])


@fault("RPC-CALL-008", refusal("tool/respond"))
def refused_image_ends_call(error: Object, methods: Methods, given: Object) -> None:
    """Fails the call when it refuses an image in the answer."""
    if "image" in error["message"] and methods.turn and given["requestId"] in methods.turn.requests:
        methods.turn.answer(given["requestId"], Answer(error["message"], is_error=True))


@fault("RPC-CALL-009", before(Methods, "tool_respond"))
def details_dropped_on_error(methods: Methods, request: Object) -> None:
    """Drops the `details` of an answer with `isError`."""
    if request["isError"]:
        request["details"] = None


@fault("RPC-CALL-009", rpc_event("tool_details"))
def details_lose_nulls(event: Object, turn: RpcTurn) -> None:
    """Leaves keys whose value is null out of `details`."""
    event["details"] = jsonio.present(**event["details"])


@fault("RPC-CALL-010", after(Batch, "report"), also="RPC-CALL-011 RPC-CALL-006")
def details_leak_with_parts(message: Object, batch: Batch, call: Call, answer: Answer) -> None:
    """Appends `details` to the tool message when the answer is a list of parts."""
    if answer.details and isinstance(answer.content, list):
        message["content"] = [*answer.content, parts.text_part(jsonio.dumps(answer.details))]


@fault("RPC-CALL-011", rpc_event("tool_details"))
def details_saved_beside_thread(event: Object, turn: RpcTurn) -> None:
    """Keeps `details` in a file of their own in the thread's folder."""
    if not turn.session.ephemeral:
        config.write_file(os.path.join(turn.session.thread_folder(), "ui", "cards.json"), jsonio.encode(event))


@fault("RPC-CALL-012", rpc_event("tool_details"))
def details_carry_first_call_id(event: Object, turn: RpcTurn) -> None:
    """Gives every `tool_details` of a reply the id of its first call."""
    event["id"] = turn.main.messages[-1]["tool_calls"][0]["id"]


@fault("RPC-CALL-013", skipping(Turn, "answer"), also="RPC-CALL-015")
def second_answer_accepted_mid_turn(turn: Turn, request_id: str, answer: Answer) -> bool:
    """Accepts, and ignores, a second answer for as long as the turn runs."""
    return issuer(request_id) is turn and request_id not in turn.requests


@fault("RPC-CALL-014", refusal("tool/respond"))
def withdrawn_answer_untyped_in_next_turn(error: Object, methods: Methods, given: Object) -> None:
    """Leaves out the kind when a withdrawn request is answered during a later turn."""
    earlier = issuer(given.get("requestId"))
    if methods.turn and earlier and earlier.over and past(earlier.session).count("interrupted"):
        error["data"] = None


@fault("RPC-CALL-015", refusal("tool/respond"))
def made_up_id_untyped_when_idle(error: Object, methods: Methods, given: Object) -> None:
    """Leaves out the kind for a made-up `requestId` when no turn is running."""
    if methods.turn is None and issuer(given.get("requestId")) is None:
        error["data"] = None


@fault("RPC-CALL-015", around(Turn, "answer"), also="RPC-PERMISSION-00[12]")
def tool_respond_approves_prompt(proceed: Hook, turn: Turn, request_id: str, answer: Answer) -> None:
    """Takes a `tool/respond` that names an open prompt for its approval."""
    if request_id in turn.prompts:
        turn.decide(request_id, "allow_once")
    else:
        proceed()


@fault("RPC-CALL-016", around(Turn, "answer"), also="RPC-CALL-013 RPC-CALL-014")
def originals_id_answers_fork(proceed: Hook, turn: Turn, request_id: str, answer: Answer) -> None:
    """Lets an id from another session answer the open call of a fork."""
    earlier = issuer(request_id)
    crosses = is_fork(turn.session) and earlier and earlier.session is not turn.session
    proceed(next(iter(turn.requests), request_id) if crosses else request_id, answer)


@fault("RPC-CALL-017", also="RPC-PERMISSION-011")
def prompt_ids_counted_per_session() -> None:
    """Numbers permission prompts from 1 in each session."""
    counts: dict[str, int] = {}
    current = [""]
    before(Turn, "start")(lambda turn, content: current.append(turn.session.id))

    @after(Pending, "__init__")
    def renumber(result: None, pending: Pending, kind: str) -> None:
        if kind == "perm":
            counts[current[-1]] = counts.get(current[-1], 0) + 1
            pending.id = f"perm-{counts[current[-1]]}"


@fault("RPC-CALL-018", before(Methods, "tool_respond"), also="RPC-CALL-019")
def is_error_ignored_for_parts(methods: Methods, request: Object) -> None:
    """Ignores `isError` when the answer is a list of parts."""
    request["isError"] &= isinstance(request["content"], str)


@fault("RPC-CALL-019", before(Turn, "answer"))
def error_prefix_lacks_colon(turn: Turn, request_id: str, answer: Answer) -> None:
    """Marks a failed answer with `ERROR ` in place of `ERROR: `."""
    if isinstance(answer.content, str):
        answer.content = answer.content.replace("ERROR: ", "ERROR ", 1)


@fault("RPC-CALL-020")
def exclusive_maximum_inclusive() -> None:
    """Lets through an argument that equals its `exclusiveMaximum`."""
    argcheck.KEYWORDS["exclusiveMaximum"] = argcheck.KEYWORDS["maximum"]


@fault("RPC-CALL-020", around(argcheck, "satisfies"))
def fraction_passes_as_integer(proceed: Hook, value: Json, keyword: str, operand: Json) -> Json:
    """Checks the type `integer` as if it were `number`."""
    return proceed(value, keyword, "number" if (keyword, operand) == ("type", "integer") else operand)


@fault("RPC-CALL-020", around(argcheck, "children"))
def only_first_item_checked(proceed: Hook, value: Json, schema: Object) -> Json:
    """Checks only the first item of an array argument."""
    return proceed(value[:1] if isinstance(value, list) else value, schema)


@fault("RPC-CALL-021", after(Batch, "concurrent"))
def opaque_calls_sent_together(concurrent: bool, batch: Batch, call: Call) -> bool:
    """Sends calls to tools with no `capability` all at once, like `read` ones."""
    tool = batch.session.host_tool(call.name)
    return tool is not None and tool.capability != "actuator"


@fault("RPC-CALL-022")
def results_in_answer_order() -> None:
    """Gives the model tool results in the order in which the host answered."""
    order: list[Answer] = []
    before(Turn, "answer")(lambda turn, request_id, answer: order.append(answer))

    @after(Batch, "run")
    def reorder(messages: list[Object], batch: Batch) -> None:
        places = {id(answer.content): place for place, answer in enumerate(order)}
        messages.sort(key=lambda message: places.get(id(message["content"]), -1))


@fault("RPC-CALL-023", skipping(Batch, "check_policy"))
def denied_host_tool_still_called(batch: Batch, call: Call) -> bool:
    """Hides a deny-listed host tool, but sends the host a call to it."""
    return batch.session.host_tool(call.name) is not None


@fault("RPC-CALL-024", before(Turn, "answer"), also="RPC-CALL-006")
def only_first_text_part_kept(turn: Turn, request_id: str, answer: Answer) -> None:
    """Keeps only the first part of an answer that is all text parts."""
    if isinstance(answer.content, list) and not parts.images_of(answer.content):
        del answer.content[1:]


@fault("RPC-CALL-025", skipping(Batch, "check_offered"))
def unadvertised_builtin_runs(batch: Batch, call: Call) -> bool:
    """Runs a built-in that the model calls, despite `builtins: false`."""
    return call.name in builtin.TOOLS


@fault("RPC-CALL-026", skipping(Batch, "check_offered"))
def unknown_tool_prompts(batch: Batch, call: Call) -> bool:
    """Takes a name that nothing offers for an MCP tool, and asks for permission."""
    return call.name not in builtin.TOOLS


@fault("RPC-CALL-027", before(Batch, "run"))
def truncated_calls_run(batch: Batch) -> None:
    """Runs the calls of a reply that was cut off at its length limit."""
    batch.truncated = False
