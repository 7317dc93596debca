"""Faults in the flags, limits and token counts of a run."""

from __future__ import annotations

from _thread import start_new_thread

from .. import Failure, config, headless, pipes
from ..agent import Run
from ..apis.anthropic import Anthropic
from ..headless import HeadlessTurn, Report
from ..options import Options
from ..subagents import Child
from ..turn import LOCK
from .registry import fault
from .seams import after, around, before, instead, record, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apis import Reply
    from ..jsonio import Json, Object
    from .seams import Hook


@fault("SJ-FRAME-003", before(Report, "observe"))
def json_output_streams_text(report: Report, event: Object) -> None:
    """Prints the model's text ahead of the result under `--output-format json`."""
    if report.format == "json" and event["type"] == "token":
        report.output.put(event["text"].encode())


@fault("SJ-FRAME-004", before(headless, "run"))
def json_output_ignores_input_format(options: Options) -> None:
    """Runs without input when `--input-format stream-json` comes with `--output-format json`."""
    if options.get("output-format") == "json":
        options.values.pop("input-format", None)


@fault("SJ-FRAME-005")
def lone_host_gate_accepted() -> None:
    """Accepts `--host-gate` without `--host-tools`."""
    del headless.FLAG_NEEDS["host-gate"]


@fault("SJ-INPUT-013", after(HeadlessTurn, "init_record"))
def abort_obeyed_without_input(init: Object, turn: HeadlessTurn, duplex: bool) -> None:
    """Obeys an `abort` on stdin though it was not told to take input."""

    def watch() -> None:
        for line in pipes.read_lines():
            with LOCK:
                if b'"abort"' in line and not turn.over:
                    turn.abort()

    if not duplex:
        start_new_thread(watch, ())


@fault("SJ-RESULT-012", record("result"))
def turn_limit_not_named(result: Object, report: Report) -> None:
    """Does not say which limit stopped a run."""
    if "-turn limit" in result.get("error", {}).get("message", ""):
        result["error"] = {**result["error"], "message": "the run was stopped early"}


@fault("SJ-RESULT-013", after(Run, "at_step_cap"))
def child_steps_count_toward_limit(reached: bool, run: Run) -> bool:
    """Counts the steps of subagents toward `--max-turns`."""
    return 0 < run.step_cap() <= run.steps + sum(child.steps for child in run.dispatched.values())


@fault("SJ-RESULT-013", instead(Child, "step_cap"), also="RPC-TURN-023")
def child_inherits_turn_limit(child: Child) -> int:
    """Holds each subagent to the `--max-turns` of the run."""
    return child.turn.max_steps


@fault("SJ-RESULT-014", after(Options, "count"), also="RPC-TURN-023")
def zero_turns_means_one(count: int, options: Options, name: str) -> int:
    """Takes `--max-turns 0` for a limit of one."""
    return max(count, 1) if name == "max-turns" and name in options else count


def _forget(report: Report, event: Object, key: str) -> None:
    if event["type"] == "turn_usage" and event["usage"][key] is not None:
        report.usage.pop(key, None)


@fault("SJ-RESULT-015", before(Report, "add_usage"))
def cache_reads_not_summed(report: Report, event: Object) -> None:
    """Reports the last cache read of a run, not the sum."""
    _forget(report, event, "cached_tokens")


@fault("SJ-RESULT-015", after(Report, "result"))
def no_cache_read_reported_as_zero(result: Object, *_: object) -> None:
    """Reports `cached_tokens: 0` when the provider reported no cache read."""
    result["usage"].setdefault("cached_tokens", 0)


@fault("SJ-RESULT-017", before(Report, "add_usage"))
def cache_writes_not_summed(report: Report, event: Object) -> None:
    """Reports the last cache write of a run, not the sum."""
    _forget(report, event, "cache_write_tokens")


@fault("SJ-RESULT-018", after(HeadlessTurn, "error_code"))
def overflow_is_upstream_error(code: str, *_: object) -> str:
    """Gives the code `upstream_error` for a conversation that does not fit."""
    return code.replace("context_overflow", "upstream_error")


@fault("SJ-RESULT-019", around(Anthropic, "read_usage"))
def anthropic_zero_cache_read_lost(proceed: Hook, api: Anthropic, usage: Object, reply: Reply) -> Json:
    """Takes Anthropic's cache read of zero for none."""
    return proceed({key: count for key, count in usage.items() if count != 0}, reply)


@fault("SJ-BUDGET-001", after(Run, "check_budget"))
def token_ceiling_stops_run(result: None, run: Run) -> None:
    """Fails a run that passes `--max-session-tokens`."""
    if run.over_budget:
        raise Failure("the token ceiling was passed")


@fault("SJ-BUDGET-002", skipping(headless, "check_price"))
def unpriced_model_runs_uncapped(session: object) -> bool:
    """Ignores `--max-budget-usd` for a model that has no price."""
    return True


@fault("HOOK-005", after(config.Setup, "__init__"))
def unknown_hook_dropped_silently(result: None, setup: config.Setup, project: str) -> None:
    """Says nothing about a hook whose event it does not know."""
    setup.unknown_hook_events.clear()
