"""What is kept of a process's stderr, and the part of it that a failure shows."""

from __future__ import annotations

from jan_conformance import text

KEPT_STDERR = 64 * 1024
"""Bytes kept of its start, and again of its end."""
SHOWN_LINES = 30
_FIRST_LINES, _PANIC_LINES, _LAST_LINES = 10, 4, 14
_LINE_LENGTH = 400


class Stderr:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self._start, self.end = bytearray(), bytearray()
        self._size = 0

    def add(self, chunk: bytes) -> None:
        self._start += chunk[: KEPT_STDERR - len(self._start)]
        self.end += chunk
        del self.end[:-KEPT_STDERR]
        self._size += len(chunk)

    def __str__(self) -> str:
        before_end = self._size - len(self.end)
        gap = before_end - len(self._start)
        mark = f"\n... [{text.count(gap, 'more byte')}]\n".encode() if gap > 0 else b""
        return (self._start[:before_end] + mark + self.end).decode("utf-8", "backslashreplace")


def excerpt(stderr: str) -> str:
    """The first and last lines. A Rust panic between a long log and a long backtrace is shown too."""
    lines = stderr.removesuffix("\n").split("\n")
    if len(lines) > SHOWN_LINES:
        middle = lines[_FIRST_LINES:-_LAST_LINES]
        panic = next((number for number, line in enumerate(middle) if "panicked at" in line), len(middle))
        after = panic + _PANIC_LINES
        shown = [*_left_out(middle[:panic]), *middle[panic:after], *_left_out(middle[after:])]
        lines[_FIRST_LINES:-_LAST_LINES] = shown
    return "\n".join(line if len(line) <= _LINE_LENGTH else f"{line[:_LINE_LENGTH]}..." for line in lines)


def _left_out(lines: list[str]) -> list[str]:
    return [f"... [{text.count(len(lines), 'more line')}]"] if lines else []
