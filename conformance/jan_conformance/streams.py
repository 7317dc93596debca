"""Standard output and error that outlast their reader or their disk, so that a run still writes its report."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any


class TolerantFile(io.FileIO):
    """Drops what it cannot write, and remembers why."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.error = self.error or error
            return len(data)


@contextlib.contextmanager
def tolerant(name: str, descriptor: int) -> Iterator[TolerantFile | None]:
    """Replace `sys.stdout` or `sys.stderr`, unless a caller in this process has done so."""
    original = getattr(sys, name)
    if original is not getattr(sys, f"__{name}__"):
        yield None
        return
    if original is None:
        # It was closed, and the next file to be opened would get its number.
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    raw = TolerantFile(descriptor, "w", closefd=False)
    encoding = original.encoding if original else "utf-8"
    wrapper = io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)
    setattr(sys, name, wrapper)
    try:
        yield raw
    finally:
        wrapper.flush()
        setattr(sys, name, original)
