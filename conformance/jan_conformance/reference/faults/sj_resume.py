"""Faults in how a run picks up a saved session."""

from __future__ import annotations

import os

from .. import Failure, config, jsonio, parts, threads
from ..calls import Batch
from ..headless import HeadlessTurn
from ..session import Session
from .registry import fault
from .seams import after, around, before, instead

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apis import Call
    from ..jsonio import Json, Object
    from ..turn import Answer
    from .seams import Hook


@fault("SJ-RESUME-001", after(threads, "load"), also="SJ-RESUME-00[2-79] SJ-RESUME-010")
def resume_drops_first_message(result: None, session: Session, folder: str) -> None:
    """Skips the first message of a saved session, as if it were the system prompt."""
    del session.history[0]


@fault("SJ-RESUME-002", around(threads, "find"))
def resume_needs_whole_id(proceed: Hook, session: Session, prefix: str) -> Json:
    """Starts a new session when `--resume` is given only the beginning of an id."""
    folder = proceed()
    return folder if folder and prefix in ("", os.path.basename(folder)) else None


@fault("SJ-RESUME-003", before(HeadlessTurn, "finish"))
def failed_resume_reports_no_session(turn: HeadlessTurn, error: str | None) -> None:
    """Gives a null `session_id` for a resumed run that fails."""
    turn.resumed = False


@fault("SJ-RESUME-004")
def details_saved_with_result() -> None:
    """Saves a host tool's `details` in its message, so that a resumed session sends them to the model."""
    details: dict[str, Json] = {}

    @before(Batch, "report")
    def keep(batch: Batch, call: Call, answer: Answer) -> None:
        if answer.details:
            details[call.id] = answer.details

    def with_details(message: Object) -> Object:
        extra = details.get(message.get("tool_call_id", ""))
        return {**message, "content": parts.text_of(message["content"]) + jsonio.dumps(extra)} if extra else message

    before(Session, "save")(lambda session: setattr(session, "history", [*map(with_details, session.history)]))


@fault("SJ-RESUME-004", after(threads, "load"), also="SJ-RESUME-00[169] SJ-RESUME-010")
def resume_drops_tool_messages(result: None, session: Session, folder: str) -> None:
    """Leaves tool calls and their results out of a resumed session."""
    session.history = [message for message in session.history if not message.keys() & {"tool_calls", "tool_call_id"}]


@fault("SJ-RESUME-005", after(threads, "saved"))
def continue_takes_oldest(folders: list[str], session: Session) -> None:
    """Has `--continue` resume the project's oldest session."""
    folders.reverse()


@fault("SJ-RESUME-006", instead(threads, "branch"))
def fork_session_keeps_id(session: Session) -> None:
    """Has `--fork-session` continue the original."""


def _saved_in_any_project() -> list[str]:
    from glob import escape, glob

    return sorted(glob(os.path.join(escape(config.home()), "projects", "*", "threads", "*")), key=os.path.getmtime)


@fault("SJ-RESUME-007", instead(threads, "saved"))
def continue_crosses_projects(session: Session) -> list[str]:
    """Has `--continue` resume the latest session of any project."""
    return _saved_in_any_project()


@fault("SJ-RESUME-007", after(threads, "saved"))
def continue_falls_back_on_other_project(folders: list[str], session: Session) -> list[str]:
    """Has `--continue` resume a session of another project when this one has none."""
    return folders or _saved_in_any_project()


@fault("SJ-RESUME-008", after(threads, "find"))
def unknown_session_is_an_error(folder: str | None, session: Session, prefix: str) -> None:
    """Refuses to run when `--resume` names no saved session."""
    if prefix and folder is None:
        raise Failure(f"there is no saved session '{prefix}'")
