"""Reading a baseline: the TOML file of known failures that people edit."""

from __future__ import annotations

import contextlib
import datetime
import difflib
import io
import json
import re
import reprlib
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jan_conformance.errors import BadInput
from jan_conformance.report.baseline.entries import Baseline
from jan_conformance.report.files import read_limited
from jan_conformance.report.model import KnownFailure
from jan_conformance.spec.catalogue import Catalogue
from jan_conformance.text import line as printable

TABLE = "known"
MAX_BYTES = 4 * 2**20
_MAX_ENTRIES = 5000
LISTS = ("signatures", "blocks", "seen_in")
_KEYS = ("requirement", "case", "reason", "expires", "command", *LISTS)
_HEADER = re.compile(rf"""\s*\[\[\s*["']?{TABLE}["']?\s*\]\]""")
_DATE = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?:[T ]\d.*)?")


def load(path: str | Path, catalogue: Catalogue) -> Baseline:
    """Read a baseline, with every alias and spelling turned into the catalogue's id."""
    return parse(read_text(Path(path)), str(path), catalogue)


def read_text(path: Path) -> str:
    return read_with_encoding(path)[0]


def read_with_encoding(path: Path) -> tuple[str, str]:
    """The file's text, with its line ends as they are, and the encoding in which to write it back."""
    data = read_limited(path, "baseline", MAX_BYTES)
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: this is not UTF-8 text; save the baseline as UTF-8") from error


def split_lines(text: str) -> list[str]:
    """Each line with its own line end."""
    return io.StringIO(text, newline="").readlines()


def parse(text: str, path: str, catalogue: Catalogue) -> Baseline:
    """The baseline that `text` holds; `path` is for messages."""
    source = _Source(path, plain_lines(text))
    try:
        document = tomllib.loads("\n".join(source.lines) + "\n")
    except ValueError as error:
        raise BadInput(f"{path} is not valid TOML: {printable(str(error))}{source.quote(str(error))}") from error
    except RecursionError:
        raise BadInput(f"{path} is not a baseline: its brackets are nested too deep") from None
    for key, tables in document.items():
        if key != TABLE or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise source.mistake(source.find(key), f"{key!r} is out of place: each entry starts with [[{TABLE}]]")
    tables = document.get(TABLE, [])
    if len(tables) > _MAX_ENTRIES:
        raise BadInput(f"{path} has {len(tables):,} entries, and a baseline may have {_MAX_ENTRIES:,}")
    entries = (
        _entry(table, line, source, catalogue) for table, line in zip(tables, source.starts(tables), strict=True)
    )
    return Baseline(tuple(entries), path)


def plain_lines(text: str) -> list[str]:
    """The lines as TOML wants them, however an editor saved the text or a web page spaced it."""
    return [line.rstrip("\r\n").replace("\N{NO-BREAK SPACE}", " ") for line in split_lines(text)]


def header_lines(lines: list[str]) -> list[int]:
    """The numbers, from 1, of the lines that open an entry."""
    return [number for number, line in enumerate(lines, 1) if _HEADER.match(line)]


@dataclass(frozen=True)
class _Source:
    """The lines of a baseline. No TOML parser at hand keeps positions, so they are found by searching."""

    path: str
    lines: list[str]

    def find(self, key: str, start: int = 1) -> int:
        """The first line, from `start` on, that sets `key` or opens a table of that name."""
        pattern = re.compile(rf"""(?:[^#]*[{{,]\s*+|[\s\[]*+)["']?{re.escape(key)}["']?\s*[=\].]""", re.IGNORECASE)
        return next((n for n in range(start, len(self.lines) + 1) if pattern.match(self.lines[n - 1])), start)

    def starts(self, tables: list[Any]) -> list[int]:
        """The line on which each entry starts."""
        headers = header_lines(self.lines)
        if len(headers) == len(tables):
            return headers
        starts = [0]
        for _ in tables:  # an array of inline tables
            starts.append(min(self.find("requirement", starts[-1] + 1), len(self.lines)))
        return starts[1:]

    def quote(self, toml_error: str) -> str:
        found = re.search(r"at line (\d+)", toml_error)
        return f": {printable(self.lines[int(found[1]) - 1], 200)}" if found else ""

    def mistake(self, line: int, message: str) -> BadInput:
        return BadInput(f"{self.path}, line {line}: {printable(message)}")


def _entry(table: dict[str, Any], start: int, source: _Source, catalogue: Catalogue) -> KnownFailure:
    values: dict[str, Any] = {}
    for typed, value in table.items():
        try:
            key = _key(typed, values)
            values[key] = _date(value) if key == "expires" else (_strings if key in LISTS else _string)(key, value)
        except ValueError as error:
            raise source.mistake(source.find(typed, start), str(error)) from error
    for key in ("requirement", "reason"):
        if not values.get(key):
            raise source.mistake(start, f'this entry needs a {key}: add {key} = "..."')

    def id_of(name: str) -> str:
        return catalogue[name].id if name in catalogue else name

    return KnownFailure(
        requirement=id_of(values["requirement"]),
        reason=values["reason"],
        case=values.get("case") or None,
        expires=values.get("expires") or None,
        line=source.find("requirement", start),
        signatures=values.get("signatures"),
        blocks=tuple(map(id_of, values.get("blocks", ()))),
        seen_in=values.get("seen_in", ()),
        command=values.get("command") or None,
    )


def _key(typed: str, seen: dict[str, Any]) -> str:
    key = typed.lower()
    if key not in _KEYS:
        nearest = difflib.get_close_matches(key, _KEYS, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"the keys are {', '.join(_KEYS)}"
        raise ValueError(f"unknown key {typed!r}; {hint}")
    if key in seen:
        raise ValueError(f"{key} is given twice")
    return key


def _strings(key: str, value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f'{key} must be a list of quoted strings, such as ["..."], not {reprlib.repr(value)}')
    return tuple(item.strip() for item in value)


def _string(key: str, value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{key} must be one quoted string, not {reprlib.repr(value)}")
    return value.strip()


def _date(value: object) -> str:
    """The year comes first, or the month is a word: 01/02/2027 is two different days."""
    text = reprlib.repr(value) if isinstance(value, dict | list) else str(value).strip()
    if not text:
        return ""
    for spelling in ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
        with contextlib.suppress(ValueError):
            return datetime.datetime.strptime(text.replace(",", ""), spelling).date().isoformat()
    found = _DATE.fullmatch(text)
    if not found:
        raise ValueError(f"expires must be a date written as YYYY-MM-DD, not {text!r}")
    try:
        return datetime.date(int(found[1]), int(found[2]), int(found[3])).isoformat()
    except ValueError as error:
        raise ValueError(f"expires = {text!r} is not a date: {error}") from error
