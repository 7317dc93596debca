"""Reading and writing single files with care."""

from __future__ import annotations

import os
import shutil
import uuid
from pathlib import Path

from jan_conformance.errors import BadInput


def read_limited(path: Path, what: str, limit: int) -> bytes:
    """The whole file, which may be a pipe. `what` names it in messages."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"cannot read the {what} {path}: {error.strerror}") from error
    if len(data) > limit:
        raise BadInput(f"{path} is over {limit // 2**20} MiB, the limit for a {what}")
    return data


def write_atomically(path: Path, data: bytes, *, in_place: bool = False) -> None:
    """A reader sees the old file or the whole new one.

    `in_place` is for a file of the user's: a link stays a link, the file keeps its mode, and the disk is synced.
    """
    path = Path(os.path.realpath(path)) if in_place else path
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".jan-conformance-{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            if in_place and path.exists():
                shutil.copymode(path, temporary)
            file.write(data)
            if in_place:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
