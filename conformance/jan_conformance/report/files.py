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


def replace_contents(path: Path, data: bytes) -> None:
    """A reader sees the old file or the whole new one. A link stays a link, and the file keeps its mode."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".jan-conformance-{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
