"""Faults in how a stream-json run takes input, and in how it stops."""

from __future__ import annotations

import os

from .. import Failure, headless, parts
from ..agent import Run
from ..calls import Batch
from ..headless import HeadlessTurn
from ..inputs import Inputs
from .registry import fault, known_bug
from .seams import after, around, before, instead, record, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..headless import Report
    from ..jsonio import Json, Object
    from ..options import Options
    from .seams import Hook


@fault("SJ-INPUT-001", before(HeadlessTurn, "steer"), also="SJ-INPUT-002 SJ-INPUT-014")
def second_user_record_replaces_first(turn: HeadlessTurn, content: Json) -> None:
    """Keeps only the latest of several queued `user` records."""
    turn.main.inbox.clear()


@fault("SJ-INPUT-002", before(Run, "has_more"), also="SJ-INPUT-014")
def user_record_misses_final_answer(run: Run) -> None:
    """Drops a `user` record that comes during the final answer."""
    run.inbox.clear()


@fault("SJ-INPUT-003", skipping(Inputs, "refuse"))
def untyped_record_ignored(inputs: Inputs, message: str, line: bytes) -> bool:
    """Says nothing about an object that has no `type`."""
    return "'type'" in message and line.startswith(b"{")


@fault("SJ-INPUT-004", before(Inputs, "user"))
def text_wins_over_content(inputs: Inputs, record: Object) -> None:
    """Takes the `text` of a `user` record that has `content` too."""
    if record["text"] is not None:
        record["content"] = None


@fault("SJ-INPUT-005", around(parts, "measure_image"))
def any_image_type_accepted(proceed: Hook, part: Object) -> Json:
    """Accepts every MIME type that begins with `image/`."""
    mime, payload = parts.split_image(part)
    return len(parts.decode(payload)) if mime.startswith("image/") else proceed()


@fault("SJ-INPUT-006", around(parts, "check_sizes"), also="SJ-CALL-006")
def only_first_image_size_checked(proceed: Hook, sizes: list[int]) -> None:
    """Holds only a message's first image to `max_image_bytes`."""
    proceed(sizes[:1] + [min(size, parts.MAX_IMAGE_BYTES) for size in sizes[1:]])


@fault("SJ-INPUT-006", before(Inputs, "user"))
def rejected_message_text_delivered(inputs: Inputs, record: Object) -> None:
    """Rejects a message with too many images, yet passes on its text."""
    content = [part for part in record["content"] or [] if isinstance(part, dict) and "type" in part]
    if len(parts.images_of(content)) > parts.MAX_IMAGES:
        inputs.turn.steer(parts.text_of(content) or "(images)")


@fault("SJ-INPUT-007", before(parts, "check_sizes"))
def total_cap_exclusive(sizes: list[int]) -> None:
    """Refuses images that together just reach `max_message_image_bytes`."""
    if sum(sizes) == parts.MAX_MESSAGE_IMAGE_BYTES:
        raise Failure("the images together are too large")


@fault("SJ-INPUT-008", instead(Inputs, "refuse_long"))
def long_line_echo_too_long(inputs: Inputs, line: bytes) -> None:
    """Quotes 4,096 bytes of an over-long line and then adds an ellipsis."""
    echo = f"{line[: parts.MAX_ECHO_BYTES].decode(errors='ignore')}..."
    inputs.turn.report.send({"type": "input_error", "message": "too long", "line": echo, "line_truncated": False})


@fault("SJ-INPUT-010", record("input_error"))
def full_echo_marked_truncated(error: Object, report: Report) -> None:
    """Sets `line_truncated` for a rejected line of exactly 4,096 bytes."""
    if "the line is over" not in error["message"]:
        error["line_truncated"] |= len(error["line"].encode()) == parts.MAX_ECHO_BYTES


@fault("SJ-INPUT-011", before(Inputs, "handle_line"))
def empty_line_reported(inputs: Inputs, line: bytes) -> None:
    """Reports an empty input line as an error."""
    if not line.strip():
        inputs.refuse("the line is not JSON", b"")


@fault("SJ-INPUT-012", before(HeadlessTurn, "abort"))
def unread_message_dropped_silently(turn: HeadlessTurn) -> None:
    """Says nothing about a queued `user` record that `abort` discards."""
    turn.main.inbox.clear()


@fault("SJ-STOP-001", skipping(HeadlessTurn, "abort"), also="SJ-STOP-003 SJ-INPUT-*", hangs=True)
def abort_needs_pending_call(turn: HeadlessTurn) -> bool:
    """Ignores `abort` while it waits for the provider."""
    return not (turn.requests or turn.prompts)


@fault("SJ-STOP-002", before(HeadlessTurn, "abort"))
def abort_cancels_first_call_only(turn: HeadlessTurn) -> None:
    """Withdraws only the first of several host calls on `abort`."""
    turn.requests = dict(list(turn.requests.items())[:1])


@fault("SJ-STOP-003", around(HeadlessTurn, "close"))
def abort_exits_130(proceed: Hook, turn: HeadlessTurn, saved: bool, error: Json, status: int) -> None:
    """Exits with status 130 after `abort`."""
    proceed(saved, error, 130 if turn.report.stop_reason == "aborted" else status)


@fault("SJ-STOP-004", around(HeadlessTurn, "lose_client"), also="SJ-RESULT-003 SJ-STOP-008")
def eof_aborts_waiting_run(proceed: Hook, turn: HeadlessTurn) -> None:
    """Aborts the run if stdin is closed while a host call is open."""
    waiting = bool(turn.requests)
    proceed()
    if waiting:
        turn.abort()


@fault("SJ-STOP-005", record("tool_request_cancelled"))
def eof_cancels_as_aborted(event: Object, report: Report) -> None:
    """Gives `aborted` as the reason for calls withdrawn at the end of stdin."""
    event["reason"] = "aborted"


@fault("SJ-STOP-006", skipping(Batch, "seek_permission"))
def unasked_once_client_is_gone(batch: Batch, *_: object) -> bool:
    """Denies an open prompt at the end of stdin, but lets later calls go ahead unasked."""
    return batch.turn.client_gone


@known_bug("SJ-STOP-007", after(headless, "run"), hangs=True)
def linger_after_result(status: int, options: Options) -> None:
    """Keeps running after `result` for as long as stdin is open."""
    while options.get("input-format") == "stream-json" and os.read(0, 1 << 16):
        pass


@fault("SJ-STOP-008", after(Batch, "run"), also="PROV-HISTORY-005")
def withdrawn_call_has_no_result(messages: list[Object], batch: Batch) -> list[Object]:
    """Gives the model no result for a call that was withdrawn at the end of stdin."""
    return [message for message in messages if "(client_gone)" not in parts.text_of(message["content"])]
