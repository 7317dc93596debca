"""The saved sessions that `--resume`, `--continue` and `--fork-session` pick up."""

from __future__ import annotations

import os
import sys

from . import jsonio
from .session import new_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .options import Options
    from .session import Session


def read_metadata(path: str) -> str:
    with open(path, "rb") as file:
        return file.read().decode()


def saved(session: Session) -> list[str]:
    """The folders of the saved sessions of a session's project, oldest first.

    As in Jan, a thread that is not JSON is passed over, and one that is not UTF-8 hides them all.
    """
    root = os.path.dirname(session.thread_folder())
    files = [os.path.join(root, name, "thread.json") for name in (os.listdir(root) if os.path.isdir(root) else [])]
    try:
        sound = [path for path in files if os.path.exists(path) and jsonio.loads_object(read_metadata(path))]
    except UnicodeDecodeError:
        return []
    return [os.path.dirname(path) for path in sorted(sound, key=os.path.getmtime)]


def find(session: Session, prefix: str) -> str | None:
    """The folder of the only session whose id starts with the prefix, or with no prefix that of the latest."""
    folders = [folder for folder in saved(session) if os.path.basename(folder).startswith(prefix)]
    if len(folders) == 1 or (folders and not prefix):
        return folders[-1]
    print(f"warning: {len(folders)} saved sessions match '{prefix}', so a new one starts", file=sys.stderr)
    return None


def load(session: Session, folder: str) -> None:
    session.id = os.path.basename(folder)
    with open(os.path.join(folder, session.history_file), "rb") as file:
        session.history = [message for line in file if (message := jsonio.loads_object(line.decode()))]


def branch(session: Session) -> None:
    """The copy is saved before it runs, so a fork that fails still has an id to report."""
    session.id = new_id()
    session.save()


def resume(session: Session, options: Options) -> None:
    if folder := find(session, options.get("resume")):
        load(session, folder)
        if "fork-session" in options:
            branch(session)
