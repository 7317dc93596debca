"""Changing a baseline's text, with everything that people wrote there left as it is."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array

from jan_conformance.errors import BadInput
from jan_conformance.report.baseline.file import LISTS, TABLE, header_lines, plain_lines, split_lines
from jan_conformance.report.model import KnownFailure

Revision = tuple[KnownFailure, KnownFailure | None]
"""An entry of the file, and what is to become of it. None removes it."""


def edit(source: str, revisions: Sequence[Revision], added: Sequence[KnownFailure], path: Path) -> str:
    """Entries are cut out by line, each with the comment right above it.

    A TOML library would take the wrong comment: to it, the one above an entry belongs to the entry before.
    """
    lines, plain = split_lines(source), plain_lines(source)
    newline = (lines[0][len(plain[0]) :] if lines else "") or "\n"
    headers = [number - 1 for number in header_lines(plain)]
    if len(headers) != len(revisions) or (not headers and not all(map(_is_filler, plain))):
        raise BadInput(f"cannot update {path}: write each of its entries as a [[{TABLE}]] table")
    for header, following, (old, new) in zip(headers, [*headers[1:], len(lines)], revisions, strict=False):
        end = max(number for number in range(header, following) if not _is_filler(plain[number])) + 1
        if new is None:
            start = header
            while start and plain[start - 1].lstrip().startswith("#"):
                start -= 1
            start = start or header  # a comment that opens the file speaks of all of it
            end += end < len(lines) and not plain[end].strip()
            lines[start:end] = [""] * (end - start)
        elif new != old:
            revised = _revised("\n".join(plain[header:end]) + "\n", old, new).replace("\n", newline)
            lines[header:end] = [revised, *[""] * (end - header - 1)]
    kept = "".join(lines).rstrip()
    tables = [_as_toml(entry).replace("\n", newline) for entry in added]
    return newline.join([kept + newline, *tables] if kept else tables)


def _is_filler(line: str) -> bool:
    return line.strip()[:1] in ("", "#")


def _revised(entry_text: str, old: KnownFailure, new: KnownFailure) -> str:
    document: Any = tomlkit.parse(entry_text)
    table = document[TABLE][0]
    spelled = {key.lower(): key for key in table}
    for key in (*LISTS, "command"):
        if (value := getattr(new, key)) != getattr(old, key):
            table[spelled.get(key, key)] = _array(value) if key in LISTS else value
    return tomlkit.dumps(document)


def _as_toml(entry: KnownFailure) -> str:
    values = {
        "requirement": entry.requirement,
        "command": entry.command,
        "case": entry.case,
        "reason": entry.reason,
        "expires": entry.expires and datetime.date.fromisoformat(entry.expires),
        "signatures": None if entry.signatures is None else _array(entry.signatures),
        "seen_in": _array(entry.seen_in) if entry.seen_in else None,
        "blocks": _array(entry.blocks) if entry.blocks else None,
    }
    return tomlkit.dumps({TABLE: [{key: value for key, value in values.items() if value is not None}]})


def _array(items: Sequence[str]) -> Array:
    """One item a line, so that a change to it is easy to review."""
    array = tomlkit.array()
    array.extend(tomlkit.string(item, literal='"' in item and "'" not in item and item.isprintable()) for item in items)
    return array.multiline(len(items) > 1)
