"""Faults in host tool calls and permission prompts over stream-json."""

from __future__ import annotations

from .. import Failure, argcheck, builtin, headless, hosttools, parts
from ..calls import Batch
from ..inputs import Inputs
from ..turn import Answer, Turn
from .journal import issuer
from .registry import fault
from .seams import after, around, before, instead, record, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apis import Call
    from ..headless import Report
    from ..hosttools import HostTool
    from ..jsonio import Json, Object
    from ..session import Session
    from .seams import Hook


@fault("SJ-CALL-001", record("tool_request"))
def main_call_has_empty_run_id(event: Object, report: Report) -> None:
    """Gives the main run's calls an empty string as `run_id`."""
    event.setdefault("run_id", "")


@fault("SJ-CALL-002", before(Inputs, "tool_result"))
def is_error_ignored(inputs: Inputs, record: Object) -> None:
    """Ignores the `is_error` of a `tool_result`."""
    record["is_error"] = False


@fault("SJ-CALL-003", after(Batch, "summary"))
def image_marker_added_to_text(text: str, batch: Batch, answer: Answer) -> str:
    """Prints `(image)` after the text of an answer that has both."""
    return f"{text}\n(image)" if parts.images_of(answer.content) and text != "(image)" else text


@fault("SJ-CALL-004")
def details_wait_for_next_step() -> None:
    """Prints the `tool_details` of a reply's calls together, after all of their results."""
    held: list[Object] = []

    @record("tool_details", "step")
    def hold(event: Object, report: Report) -> list[Object]:
        held.append(event)
        return [held.pop(0) for _ in range(len(held))] if event["type"] == "step" else []


@fault("SJ-CALL-005", skipping(Turn, "answer"))
def second_result_ignored(turn: Turn, request_id: str, answer: Answer) -> bool:
    """Says nothing about a second `tool_result` for the same request."""
    return issuer(request_id) is turn and request_id not in turn.requests


@fault("SJ-CALL-006", around(Inputs, "tool_result"), also="SJ-CALL-002")
def oversized_result_ends_call(proceed: Hook, inputs: Inputs, record: Object) -> None:
    """Fails the call when it rejects an answer that is over a limit."""
    try:
        proceed()
    except Failure as failure:
        inputs.turn.answer(record["request_id"], Answer(str(failure), is_error=True))
        raise


@fault("SJ-CALL-007")
def enum_not_checked() -> None:
    """Does not hold arguments to `enum`."""
    del argcheck.KEYWORDS["enum"]


@fault("SJ-CALL-008", after(Batch, "host_prompts"))
def safe_prompts_for_read(prompts: bool, batch: Batch, tool: HostTool) -> bool:
    """Asks before a `read` call under `--safe`."""
    return prompts or not (batch.session.auto_approve or batch.session.host_gate)


@fault("SJ-CALL-009", record("permission_request"))
def prompt_kind_is_host(event: Object, report: Report) -> None:
    """Gives the prompt for a host tool the kind `host`."""
    event["prompt_kind"] = event["prompt_kind"].replace("mcp", "host")


@fault("SJ-CALL-010", after(headless, "prepare"))
def safe_overrides_host_gate(session: Session, *_: object) -> None:
    """Ignores `--host-gate` under `--safe`."""
    session.host_gate &= session.auto_approve


@fault("SJ-CALL-011", after(Batch, "request_fields"))
def long_name_cut_in_request(fields: Object, *_: object) -> None:
    """Cuts a tool's name to 58 characters in `tool_request`."""
    fields["tool_name"] = fields["tool_name"][:58]


@fault("SJ-CALL-012", instead(Batch, "concurrent"), also="SJ-STOP-00[25] SJ-CALL-004", hangs=True)
def read_calls_sent_one_by_one(batch: Batch, call: Call) -> bool:
    """Waits for the answer to one `read` call before it sends the next."""
    return False


@fault("SJ-CALL-013", after(Batch, "concurrent"))
def host_gate_sends_all_calls_together(concurrent: bool, batch: Batch, call: Call) -> bool:
    """Sends all the calls of a reply at once under `--host-gate`."""
    return concurrent or batch.session.host_gate


@fault("SJ-CALL-014", record("tool_request"))
def child_call_has_name_as_run_id(event: Object, report: Report) -> None:
    """Gives a subagent's name as the `run_id` of its call."""
    if "run_id" in event:
        event["run_id"] = event["run_id"].removeprefix("sub-").rpartition("-")[0]


@fault("SJ-CALL-015")
def multiple_of_enforced() -> None:
    """Holds arguments to `multipleOf`, which it is documented to skip."""
    argcheck.KEYWORDS["multipleOf"] = ("number", "number", lambda value, step: not step or value % step == 0)


@fault("SJ-CALL-016", after(hosttools, "mapped_name"), also="SJ-CALL-017")
def mapped_name_differs_by_run(mapped: str, name: str) -> str:
    """Ends a mapped name with a hash that is seeded anew in each process."""
    return f"{mapped[:-8]}{hash(name) % 2**32:08x}"


@fault("SJ-CALL-017", after(hosttools, "mapped_name"), also="RPC-TOOLS-019")
def mapped_name_hashes_prefix_too(mapped: str, name: str) -> str:
    """Takes the hash of a mapped name over `host__` and the name."""
    from hashlib import sha256

    return mapped[:-8] + sha256(f"{hosttools.PREFIX}{name}".encode()).hexdigest()[:8]


@fault("SJ-CALL-018", skipping(hosttools, "check_unique"), also="PROV-HISTORY-004")
def repeated_tool_in_file_accepted(tool: HostTool, earlier: list[HostTool]) -> bool:
    """Runs with a `--host-tools` file that declares one name twice."""
    return True


@fault("SJ-PERM-001", after(Batch, "own_prompts"))
def host_gate_waives_safe_write(prompts: bool, batch: Batch) -> bool:
    """Lets `write` go ahead unasked under `--safe` if `--host-gate` is given too."""
    return prompts and not batch.session.host_gate


@fault("SJ-PERM-002", around(Batch, "call_own"), also="SJ-STOP-006")
def denied_write_happens_anyway(proceed: Hook, batch: Batch, name: str, arguments: Object) -> Json:
    """Reports a `write` as denied, but has written the file."""
    try:
        return proceed()
    except Failure:
        if name == "write":
            builtin.write(batch.session.setup.project, arguments)
        raise


@fault("SJ-PERM-003", record("permission_decision"))
def allow_always_echoed_as_once(event: Object, report: Report) -> None:
    """Confirms `allow_always` as `allow_once`."""
    event["decision"] = event["decision"].replace("always", "once")


@fault("SJ-PERM-004", skipping(Inputs, "permission"))
def second_permission_ignored(inputs: Inputs, record: Object) -> bool:
    """Says nothing about a second `permission` for the same prompt."""
    return issuer(record["request_id"]) is inputs.turn and record["request_id"] not in inputs.turn.prompts


@fault("SJ-PERM-005", also="SJ-PERM-00[24]")
def later_approval_runs_denied_call() -> None:
    """Keeps a denied call, and runs it if an approval with the same id follows."""
    latest: list[Hook] = []

    @around(Batch, "begin")
    def keep(proceed: Hook, batch: Batch, call: Call) -> Json:
        latest.append(proceed)
        return proceed()

    @before(Inputs, "permission")
    def run_again(inputs: Inputs, record: Object) -> None:
        settled = issuer(record["request_id"]) and record["request_id"] not in inputs.turn.prompts
        if settled and record["decision"] != "deny":
            inputs.turn.session.auto_approve = inputs.turn.session.host_gate = True
            latest[-1]()
