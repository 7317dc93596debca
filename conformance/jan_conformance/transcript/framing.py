"""Bytes to JSON values, within limits that keep a broken binary from exhausting the suite."""

from __future__ import annotations

import json
import re
import sys
from typing import Any, NoReturn

from jan_conformance.spec.nesting import is_deeper, levels
from jan_conformance.transcript.entries import Kind

MIB = 1024 * 1024
MAX_LINE_BYTES = 64 * MIB
"""Four times the longest line that Jan accepts, and so could echo."""
MAX_NESTING = 256
"""Twice the depth that Jan's own parser accepts."""
MAX_KEPT_BYTES = 256 * MIB
"""Estimated memory for one process's parsed output: about 170,000 ordinary events."""

NOT_JSON = "not JSON"
"""How the reason begins for a line that is text, and not blank, and does not parse."""

NO_LINE_ENDING = "a last line with no line ending"

_BYTES_PER_ENTRY = 600
_BYTES_PER_VALUE = 80
_JANS_NESTING = 127
_SURROGATE = re.compile("[\ud800-\udfff]")


class Flood(Exception):
    """The binary wrote more than the suite keeps."""


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def beyond_jans_parser(value: Any) -> str | None:
    """What makes Jan's parser refuse this JSON value, which Python's has read."""
    for depth, level in enumerate(levels(value)):
        for item in level:
            if isinstance(item, str) and not item.isascii() and _SURROGATE.search(item):
                return "a lone surrogate"
            if isinstance(item, int | float) and abs(item) > sys.float_info.max:
                return "a number too large for a double"
            if depth >= _JANS_NESTING and isinstance(item, dict | list):
                return f"JSON nested more than {_JANS_NESTING} deep"
    return None


def decode(line: bytes) -> tuple[Kind, Any]:
    """A `frame` and its value, or `unreadable` and the reason."""
    too_deep: tuple[Kind, str] = ("unreadable", f"JSON nested more than {MAX_NESTING} deep")
    try:
        value = _DECODER.decode(line.decode("utf-8"))
    except UnicodeDecodeError as error:
        return "unreadable", f"invalid UTF-8 at byte {error.start}"
    except RecursionError:
        return too_deep
    except ValueError as error:
        return "unreadable", f"{NOT_JSON} ({error})" if line.strip() else "a blank line"
    may_be_deep = len(line) > 2 * MAX_NESTING and line.count(b"[") + line.count(b"{") > MAX_NESTING
    return too_deep if may_be_deep and is_deeper(value, MAX_NESTING) else ("frame", value)


def encode(value: Any) -> bytes:
    """One line, without its ending. Non-ASCII text goes out raw, as Jan's own clients may send it."""
    # A lone surrogate, which a case may echo from the binary, comes out as its JSON escape.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace")


class LineSplitter:
    """Cuts a stream at byte 0x0A and nowhere else; Unicode line separators are data."""

    def __init__(self, cap: int = MAX_KEPT_BYTES) -> None:
        self._cap = cap
        self._partial = bytearray()
        self.kept = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that `chunk` completes. Raises `Flood` past a limit."""
        *lines, rest = chunk.split(b"\n")
        if len(self._partial) + len(lines[0] if lines else rest) > MAX_LINE_BYTES:
            raise Flood(f"a line longer than {MAX_LINE_BYTES // MIB} MiB")
        self._charge(chunk, len(lines))
        if lines and self._partial:
            lines[0] = b"".join((self._partial, lines[0]))
            self._partial.clear()
        # One wide character, raw or escaped, makes Python store every character of a string in up to four bytes.
        self.kept += sum(3 * len(line) for line in lines if not line.isascii() or b"\\u" in line)
        # Each line is kept as bytes too, so that a recording loses nothing.
        self.kept += sum(map(len, lines))
        if self.kept > self._cap:
            raise Flood(f"more output than the {self._cap // MIB} MiB that the suite keeps for one process")
        self._partial += rest
        return lines

    def take_unfinished(self) -> bytes:
        """What has come since the last line ending."""
        rest, self._partial = bytes(self._partial), bytearray()
        return rest

    def _charge(self, chunk: bytes, lines: int) -> None:
        values = chunk.count(b",") + chunk.count(b"{") + chunk.count(b"[")
        self.kept += len(chunk) + _BYTES_PER_VALUE * values + _BYTES_PER_ENTRY * lines
