"""Faults in the records that open and close a stream-json run."""

from __future__ import annotations

import os

from .. import headless, parts
from ..headless import HeadlessTurn, Report
from ..methods import Methods
from ..options import Options
from ..session import Session
from .registry import fault
from .seams import after, around, before, record, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from .seams import Hook


@fault("SJ-FRAME-001", record("error"), also="SJ-FRAME-003")
def error_also_printed_as_text(event: Object, report: Report) -> None:
    """Prints a failure on stdout as plain text too."""
    report.output.put(b"Error: the run failed\n")


@fault("SJ-FRAME-002", record("tool_request"), also="SJ-FRAME-001 SCHEMA-005")
def tool_request_also_wrapped(event: Object, report: Report) -> list[Object]:
    """Prints each `tool_request` in a JSON-RPC notification too."""
    return [{"jsonrpc": "2.0", "method": "item/tool_request", "params": {"event": event}}, event]


@fault("SJ-INIT-001", record("init"))
def notice_before_init(init: Object, report: Report) -> list[Object]:
    """Prints a notice ahead of `init` when it has host tools."""
    return [{"type": "notice", "text": "Host tools loaded."}, init] if "tool_specs" in init else [init]


@fault("SJ-INIT-002", before(HeadlessTurn, "steer"))
def init_repeated_for_user_record(turn: HeadlessTurn, content: Json) -> None:
    """Prints `init` again for each `user` record."""
    turn.report.send(turn.init_record(duplex=True))


@fault("SJ-INIT-003", after(HeadlessTurn, "init_record"), also="SJ-INIT-011")
def init_names_default_model(init: Object, turn: HeadlessTurn, duplex: bool) -> None:
    """Names the configured default in `init`, whatever `--model` says."""
    listed = [model for provider in turn.session.setup.providers.values() for model in provider.models]
    init["model"] = turn.session.setup.default_model() if listed else init["model"]


@fault("SJ-INIT-004", record("init"))
def init_cwd_ignores_project(init: Object, report: Report) -> None:
    """Gives its working directory as `init.cwd`, whatever `--project` says."""
    init["cwd"] = os.getcwd()


@fault("SJ-INIT-005", record("init"))
def init_tools_sorted(init: Object, report: Report) -> None:
    """Sorts `init.tools`."""
    init["tools"].sort()


@fault("SJ-INIT-006", record("init"))
def empty_init_specs_present(init: Object, report: Report) -> None:
    """Prints `tool_specs: []` when there are no host tools."""
    init.setdefault("tool_specs", [])


@fault("SJ-INIT-007", record("init"), also="SCHEMA-006")
def tool_result_kind_needs_tools(init: Object, report: Report) -> None:
    """Lists `tool_result` as an input kind only when it has host tools."""
    if "tool_specs" not in init:
        init["input_kinds"] = [kind for kind in init["input_kinds"] if kind != "tool_result"]


@fault("SJ-INIT-008", record("init"))
def caps_listed_without_input(init: Object, report: Report) -> None:
    """Reports `input_content_parts` when it takes no input."""
    init["input_content_parts"] = parts.caps()


@fault("SJ-INIT-009", everywhere=True)
def image_cap_in_decimal() -> None:
    """Reports and enforces a `max_image_bytes` of 5,000,000 on both transports."""
    parts.MAX_IMAGE_BYTES = 5_000_000


@fault("SJ-INIT-010", after(Methods, "initialize"), everywhere=True)
def rpc_reports_other_echo_cap(result: Object, *_: object) -> None:
    """Reports a `max_echo_bytes` of 0 over RPC."""
    result["input_content_parts"]["max_echo_bytes"] = 0


@fault("SJ-INIT-011", record("result"))
def result_model_loses_prefix(result: Object, report: Report) -> None:
    """Names the model without its provider in `result`, unlike in `init`."""
    result["model"] = result["model"].rpartition("/")[2]


@fault("SJ-INIT-012", after(Session, "host_specs"))
def deny_list_spares_read_tools(specs: list[Object], session: Session) -> list[Object]:
    """Offers a `read` host tool though it is on the deny list."""
    return [tool.spec() for tool in session.host_tools if tool.capability == "read" or tool.spec() in specs]


@fault("SJ-RESULT-001", record("result"))
def record_after_failed_result(result: Object, report: Report) -> list[Object]:
    """Prints a notice after the `result` of a run that the provider failed."""
    upstream = result.get("error", {}).get("code") == "upstream_error"
    return [result, {"type": "notice", "text": "The run failed."}] if upstream else [result]


@fault("SJ-RESULT-002", around(Report, "observe"), also="SJ-RESULT-006")
def result_joins_all_steps(proceed: Hook, report: Report, event: Object) -> None:
    """Puts the text of every step in `result`, not just the last answer."""
    text = report.text
    proceed()
    if event["type"] == "step":
        report.text = text


@fault("SJ-RESULT-002", before(Report, "observe"), also="SJ-RESULT-006")
def result_includes_reasoning(report: Report, event: Object) -> None:
    """Puts the model's reasoning in `result`."""
    if event["type"] == "reasoning":
        report.text += event["text"]


@fault("SJ-RESULT-003", after(Report, "result"))
def result_has_full_session_id(result: Object, report: Report, session_id: str | None, error: Json) -> None:
    """Does not shorten `result.session_id`."""
    result["session_id"] = session_id


@fault("SJ-RESULT-004", skipping(Report, "add_usage"))
def usage_counts_two_requests(report: Report, event: Object) -> bool:
    """Adds up the usage of only the first two steps."""
    return report.steps > 2


@fault("SJ-RESULT-004", before(Report, "observe"))
def child_steps_counted(report: Report, event: Object) -> None:
    """Counts a subagent's steps in `num_turns`."""
    report.steps += event["type"] == "subagent" and event["event"]["type"] == "step"


@fault("SJ-RESULT-005", before(HeadlessTurn, "finish"))
def failed_run_reports_session(turn: HeadlessTurn, error: str | None) -> None:
    """Gives a `session_id` for a failed run, which it did not save."""
    turn.resumed = True


@fault("SJ-RESULT-006", record("result"))
def partial_text_discarded(result: Object, report: Report) -> None:
    """Empties `result` when the run fails."""
    if result["is_error"]:
        result["result"] = ""


@fault("SJ-RESULT-007", record("result"))
def no_model_is_plain_error(result: Object, report: Report) -> None:
    """Gives the code `error` when no model is configured."""
    if "no model" in result.get("error", {}).get("message", ""):
        result["error"]["code"] = "error"


@fault("SJ-RESULT-008", around(headless, "read_host_tools"))
def missing_host_tools_ignored(proceed: Hook, path: str) -> Json:
    """Runs without host tools when their file does not exist."""
    return proceed() if os.path.exists(path) else []


@fault("SJ-RESULT-009")
def turn_cap_exits_1() -> None:
    """Exits with status 1 when `--max-turns` stops it."""
    headless.STEP_CAP_STATUS = 1


@fault("SJ-RESULT-010", skipping(Options, "read_flag"))
def unknown_flag_ignored(options: Options, word: str, rest: list[str]) -> bool:
    """Ignores a flag of `run` that it does not know."""
    return "TASK" in options.kinds and word.removeprefix("--").partition("=")[0] not in options.kinds


@fault("SJ-RESULT-011", record("error"))
def done_follows_error(event: Object, report: Report) -> list[Object]:
    """Prints `done` after `error`."""
    return [event, {"type": "done", "stop_reason": "error", "usage": None}]
