"""Faults in what a saved session keeps, and in what a damaged one or a killed process does to the others."""

from __future__ import annotations

import os

from .. import Failure, jsonio, parts, threads
from ..headless import HeadlessTurn
from ..methods import RpcTurn
from ..session import Session
from .registry import fault, known_bug, variant
from .seams import after, around, before

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from .seams import Hook

_RESTARTS = "test_generated_restarts.py"


@fault("SJ-RESUME-009", everywhere=True, cases=f"{_RESTARTS}::*rpc*")
def interrupted_turn_not_saved() -> None:
    """Leaves the input of an interrupted RPC turn out of the saved thread, though the live session keeps it."""
    interrupted: list[Object] = []
    before(RpcTurn, "interrupt")(lambda turn, reason: interrupted.append(turn.session.history[-1]))

    @around(Session, "saved_messages")
    def without(proceed: Hook, session: Session) -> list[Object]:
        return [message for message in proceed() if message not in interrupted]


@fault("SJ-RESUME-010", after(Session, "saved_messages"), cases=f"{_RESTARTS}::*runs*")
def saved_thread_loses_images(messages: list[Object], session: Session) -> list[Object]:
    """Saves only the text of each message."""
    return [{**message, "content": parts.text_of(message["content"], "")} for message in messages]


@known_bug("SJ-RESUME-011", after(threads, "saved"))
def torn_thread_hides_others(folders: list[str], session: Session) -> None:
    """Takes every saved thread for missing when one cannot be parsed."""
    root = os.path.dirname(session.thread_folder())
    files = [os.path.join(root, name, "thread.json") for name in (os.listdir(root) if folders else [])]
    if any(jsonio.loads_object(threads.read_metadata(path)) is None for path in filter(os.path.exists, files)):
        folders.clear()


@variant(around(threads, "read_metadata"), settles="SJ-RESUME-012")
def undecodable_thread_skipped(proceed: Hook, path: str) -> Json:
    """Passes over a saved thread that is not UTF-8, like one that is not JSON."""
    try:
        return proceed()
    except UnicodeDecodeError:
        return ""


@fault("SJ-RESUME-013", before(threads, "load"))
def killed_run_leaves_lock(session: Session, folder: str) -> None:
    """Marks a resumed session as in use with a file, which stays if the process is killed."""
    if os.path.exists(lock := f"{folder}.lock"):
        raise Failure("the session is in use")
    os.close(os.open(lock, os.O_CREAT))
    before(HeadlessTurn, "close")(lambda *_, **named: os.remove(lock))


@fault("SJ-RESUME-013", before(threads, "load"))
def torn_record_fails_resume(session: Session, folder: str) -> None:
    """Refuses to resume a session whose last record was not written whole."""
    with open(os.path.join(folder, session.history_file), "rb") as file:
        if not file.read().endswith(b"\n"):
            raise Failure("the saved session is damaged")
