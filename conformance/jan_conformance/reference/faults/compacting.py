"""Faults in compaction, and in what keeps a prompt cacheable."""

from __future__ import annotations

import os

from .. import Failure
from ..agent import Run
from ..compaction import Compaction
from ..exchange import OVERFLOW_MARK, Exchange, estimate_tokens
from ..session import Session
from .registry import fault
from .seams import after, around, before, instead, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from .seams import Hook


@fault("PROV-COMPACT-001", around(Run, "compact"), also="PROV-COMPACT-00[4-7] PROV-CACHE-003")
def threshold_is_whole_window(proceed: Hook, run: Run, exchange: Exchange, reason: str, threshold: int) -> Json:
    """Does not compact ahead of a request that is past the threshold but within the window."""
    size = estimate_tokens(run.body(exchange.model))
    return (reason != "preflight" or size > run.session.setup.context_window) and proceed()


@fault("PROV-COMPACT-001", skipping(Compaction, "announce"))
def preflight_start_not_announced(compaction: Compaction, phase: str, **fields: object) -> bool:
    """Announces only the end of a compaction that comes ahead of a request."""
    return (compaction.reason, phase) == ("preflight", "started")


@fault("PROV-COMPACT-002", before(Compaction, "announce"))
def overflow_reported_as_preflight(compaction: Compaction, phase: str, **fields: object) -> None:
    """Gives the reason `preflight` for a compaction that an overflow caused."""
    compaction.reason = "preflight"


@fault("PROV-COMPACT-002", after(Run, "shrink"))
def no_retry_after_compaction(shrunk: bool, *_: object) -> bool:
    """Compacts after an overflow, but fails the run instead of asking again."""
    return False


@fault("PROV-COMPACT-003", after(Run, "shrink"), also="SJ-RESULT-018")
def overflow_retried_without_end(shrunk: bool, run: Run, exchange: Exchange, overflows: int) -> bool:
    """Once it has compacted, asks again after every overflow, though nothing is left to drop."""
    return shrunk or overflows > 0


@fault("PROV-COMPACT-003", around(Run, "fail"))
def endless_overflow_completes(proceed: Hook, run: Run, message: str) -> None:
    """Reports success when it gives up on a conversation that compaction did not make fit."""
    if message.startswith(OVERFLOW_MARK) and run.steps > 1:
        run.turn.finish(None)
    else:
        proceed()


@fault("PROV-COMPACT-004", after(Compaction, "summarise"))
def failed_summary_fails_run(summary: str, compaction: Compaction, old: list[Object]) -> None:
    """Fails the run when no summary can be had."""
    if not summary:
        raise Failure("the conversation could not be summarised")


@fault("PROV-COMPACT-005", instead(Compaction, "quote"))
def compaction_forgets_task(compaction: Compaction, old: list[Object]) -> str:
    """Keeps only the model's summary of the older messages, the task among them."""
    return ""


@fault("PROV-COMPACT-006", after(Compaction, "tail_start"), also="PROV-HISTORY-005")
def compaction_parts_call_from_result(cut: int, compaction: Compaction, messages: list[Object]) -> int:
    """Summarises a call and keeps its result."""
    return cut + 1 if 0 < cut < len(messages) and "tool_calls" in messages[cut] else cut


@fault("PROV-COMPACT-007", instead(Exchange, "ask_silently"), also="RPC-TURN-008")
def summary_has_no_provenance(exchange: Exchange, body: Object) -> Json:
    """Sends no `request_provenance` for a summary request."""
    return exchange.persist(body, lambda event: None)


@fault("PROV-CACHE-001", after(Run, "transcript"))
def step_number_in_system_prompt(messages: list[Object], run: Run) -> None:
    """Adds the step's number to its own system prompt."""
    if run.session.system_prompt is None:
        messages[0]["content"] += f"\nStep: {run.steps}"


@fault("PROV-CACHE-001", before(Run, "record"), also="RPC-SESSION-034")
def used_tools_move_first(run: Run, reply: Json) -> None:
    """Moves the tools that the model has just called to the front of the list."""
    called = {call.name for call in reply.calls.values()}
    run.tools.sort(key=lambda spec: spec["function"]["name"] not in called)


@fault("PROV-CACHE-002", after(Session, "builtin_specs"))
def tools_in_hash_order(specs: list[Object], session: Session) -> None:
    """Lists its own tools in an order that differs from one process to the next."""
    specs.sort(key=lambda spec: hash((spec["function"]["name"], os.getpid())))


@fault("PROV-CACHE-003", after(Compaction, "replacement"))
def summary_in_system_prompt(messages: list[Object], *_: object) -> None:
    """Makes the summary a system message, and so a part of the system prompt."""
    messages[0]["role"] = "system"
