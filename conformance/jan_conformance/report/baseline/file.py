"""Reading a baseline: the TOML file of known failures that people edit."""

from __future__ import annotations

import codecs
import contextlib
import datetime
import difflib
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jan_conformance.report.errors import ReportError
from jan_conformance.report.model import KnownFailure
from jan_conformance.results import without_parameters
from jan_conformance.spec.catalogue import Catalogue
from jan_conformance.text import line as printable

TABLE = "known"
_KEYS = ("requirement", "case", "reason", "expires")
_HEADER = re.compile(rf"""\s*\[\[\s*["']?{TABLE}["']?\s*\]\]""")
_DATE = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?:[T ]\d.*)?")


def _today() -> str:
    return datetime.datetime.now(datetime.UTC).date().isoformat()


@dataclass(frozen=True)
class Baseline:
    """Known failures. An entry that names no rule of the catalogue is kept, for the gate to fail on."""

    entries: tuple[KnownFailure, ...] = ()
    path: str | None = None
    today: str = field(default_factory=_today)

    def excuses(self, requirement_id: str, case_id: str) -> bool:
        """Whether that failure is known, and its entry still holds."""
        return any(covers(entry, requirement_id, case_id) and not self.expired(entry) for entry in self.entries)

    def expired(self, entry: KnownFailure) -> bool:
        return entry.expires is not None and entry.expires < self.today


def covers(entry: KnownFailure, requirement_id: str, case_id: str) -> bool:
    """Whether the entry speaks of that requirement in that case. A name with no `[...]` stands for every parameter."""
    names = (case_id.lower(), without_parameters(case_id).lower())
    return entry.requirement == requirement_id and (entry.case is None or entry.case.lower() in names)


def load(path: str | Path, catalogue: Catalogue) -> Baseline:
    """Read a baseline, with every alias and spelling turned into the catalogue's id."""
    return parse(read_text(Path(path)), str(path), catalogue)


def read_text(path: Path) -> str:
    """The file's text with LF line ends, however an editor or PowerShell saved it, or a web page spaced it."""
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except OSError as error:
        raise ReportError(f"cannot read the baseline {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ReportError(f"{path}, line {line}: this is not UTF-8 text; save the baseline as UTF-8") from error
    return re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")


def parse(text: str, path: str, catalogue: Catalogue) -> Baseline:
    """The baseline that `text` holds; `path` is for messages."""
    source = _Source(path, text.split("\n"))
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ReportError(f"{path} is not valid TOML: {error}{source.quote(str(error))}") from error
    for key, tables in document.items():
        if key != TABLE or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise source.mistake(source.find(key), f"{key!r} is out of place: each entry starts with [[{TABLE}]]")
    tables = document.get(TABLE, [])
    entries = (
        _entry(table, line, source, catalogue) for table, line in zip(tables, source.starts(tables), strict=True)
    )
    return Baseline(tuple(entries), path)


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
        pattern = re.compile(rf"""(?:[^#]*[{{,]|[\s\[]*)\s*["']?{re.escape(key)}["']?\s*[=\].]""", re.IGNORECASE)
        return next((n for n, line in enumerate(self.lines[start - 1 :], start) if pattern.match(line)), start)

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
        return f"\n    {printable(self.lines[int(found[1]) - 1], 200)}" if found else ""

    def mistake(self, line: int, message: str) -> ReportError:
        return ReportError(f"{self.path}, line {line}: {message}")


def _entry(table: dict[str, Any], start: int, source: _Source, catalogue: Catalogue) -> KnownFailure:
    values: dict[str, str] = {}
    for typed, value in table.items():
        try:
            key = _key(typed, values)
            values[key] = _date(value) if key == "expires" else _string(key, value)
        except ValueError as error:
            raise source.mistake(source.find(typed, start), str(error)) from error
    for key in ("requirement", "reason"):
        if not values.get(key):
            raise source.mistake(start, f'this entry needs a {key}: add {key} = "..."')
    name = values["requirement"]
    return KnownFailure(
        requirement=catalogue[name].id if name in catalogue else name,
        reason=values["reason"],
        case=values.get("case") or None,
        expires=values.get("expires") or None,
        line=source.find("requirement", start),
    )


def _key(typed: str, seen: dict[str, str]) -> str:
    key = typed.lower()
    if key not in _KEYS:
        nearest = difflib.get_close_matches(key, _KEYS, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"the keys are {', '.join(_KEYS)}"
        raise ValueError(f"unknown key {typed!r}; {hint}")
    if key in seen:
        raise ValueError(f"{key} is given twice")
    return key


def _string(key: str, value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{key} must be one quoted string, not {value!r}")
    return value.strip()


def _date(value: object) -> str:
    """The year comes first, or the month is a word: 01/02/2027 is two different days."""
    text = str(value).strip()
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
