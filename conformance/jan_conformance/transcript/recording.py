"""A transcript as a file of JSON Lines: a header, then one entry a line. Both directions stream."""

from __future__ import annotations

import base64
import codecs
import contextlib
import dataclasses
import io
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from jan_conformance import __version__
from jan_conformance.errors import BadInput
from jan_conformance.transcript.entries import LINES, Entry, Kind, ModelRequest, Party
from jan_conformance.transcript.framing import MAX_LINE_BYTES, MIB, decode, encode

FORMAT = 1
FOLDER, SUFFIX = "recordings", ".jsonl"
_FORMAT_KEY = "jan_conformance_recording"
_MAX_ROW_BYTES = 2 * MAX_LINE_BYTES + MIB
"""Room for the longest line, since bytes that escapes would more than double are written as base64."""
_PARTIES = frozenset(get_args(Party))
_VALUE_TYPES: dict[str, type | None] = {
    **dict.fromkeys(("line", "stdout", "stderr", "eof")),
    **dict.fromkeys(("fragment", "close", "signal", "timeout", "reply", "note"), str),
    "launch": list,
    "exit": int,
    "request": dict,
}
"""The kinds of row. A `line` is parsed again when it is read, so the file holds it once."""


@dataclass(frozen=True)
class Header:
    """What the monitors need to know besides the entries."""

    name: str = ""
    """The case or scenario, if the recording is of one."""
    client: Literal["suite", "program"] = "suite"
    """Who wrote the client's lines. The suite sends bad ones on purpose, so only a program is judged."""
    broken_on_purpose: list[str] = field(default_factory=list)
    """Rules that a scripted runtime was told to break."""
    suite_version: str = __version__
    binary_version: str | None = None
    rpc_schema: Any = None
    stream_json_schema: Any = None


@dataclass
class Recording:
    """A header and its entries. Those of a file are read as they are asked for, and only once."""

    header: Header
    entries: Iterable[Entry]
    cut_short: bool = False
    """The file ends inside a row, as when its writer was killed. Known once the entries have been read."""


class RecordingWriter:
    """Writes a new file that only its owner can read. Use it as a context manager."""

    def __init__(self, path: Path, header: Header) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A file that is already there would keep its mode.
        path.unlink(missing_ok=True)
        self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
        self._file.write(encode({_FORMAT_KEY: FORMAT, **vars(header)}) + b"\n")
        self.flush()

    def write(self, entry: Entry) -> None:
        self._file.write(encode(_row(entry)))
        self._file.write(b"\n")

    def flush(self) -> None:
        self._file.flush()

    def __enter__(self) -> RecordingWriter:
        return self

    def __exit__(self, *raised: object) -> None:
        self._file.close()


def save(recording: Recording, path: Path) -> None:
    with RecordingWriter(path, recording.header) as writer:
        for entry in recording.entries:
            writer.write(entry)


def is_recording(path: Path) -> bool:
    """Whether the suite wrote this file, in any format version."""
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return _FORMAT_KEY.encode() in file.read(len(_FORMAT_KEY) + 8)


@contextlib.contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    """Raises `BadInput`, with the file, the line and the cause, here or while the entries are read."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    with file:
        lines = _lines(file)
        try:
            recording = Recording(_header(next(lines, b"")), ())
        except ValueError as error:
            raise BadInput(f"{path}, line 1: {error}") from None
        recording.entries = _entries(lines, path, recording)
        yield recording


def _lines(file: io.BufferedReader) -> Iterator[bytes]:
    """In UTF-8, also if the file was saved again by PowerShell."""
    if not file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return iter(lambda: file.readline(_MAX_ROW_BYTES), b"")
    text = io.TextIOWrapper(file, "utf-16", "replace", "\n")
    return iter(lambda: text.readline(_MAX_ROW_BYTES).encode(), b"")


def _row(entry: Entry) -> dict[str, Any]:
    kind = "line" if entry.kind in LINES else entry.kind
    row: dict[str, Any] = {"time": entry.time, "process": entry.process, "from": entry.sender, "to": entry.receiver}
    row["kind"] = kind
    if isinstance(request := entry.value, ModelRequest):
        row["value"] = {name: getattr(request, name) for name in ("provider", "path", "headers", "side")}
    elif _VALUE_TYPES[kind]:
        row["value"] = entry.value
    if entry.reply_to is not None:
        row["reply_to"] = entry.reply_to
    return row | _bytes_field(entry.raw) if entry.raw else row


_NEED_LONG_ESCAPES = bytes(set(range(0x20)) - set(b"\b\t\n\f\r"))


def _bytes_field(raw: bytes) -> dict[str, Any]:
    with contextlib.suppress(UnicodeDecodeError):
        if len(raw) < MIB or len(raw.translate(None, _NEED_LONG_ESCAPES)) == len(raw):
            return {"text": raw.decode()}
    return {"base64": base64.b64encode(raw).decode()}


def _parse(line: bytes) -> dict[str, Any]:
    if len(line) >= _MAX_ROW_BYTES:
        raise ValueError(f"the line is longer than {_MAX_ROW_BYTES // MIB} MiB")
    try:
        row = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the line is not JSON in UTF-8 ({error})") from None
    if not isinstance(row, dict):
        raise ValueError("the line is not a JSON object")
    return row


def _field(row: dict[str, Any], key: str, *types: type, default: Any = None) -> Any:
    value = row.get(key, default)
    if type(value) not in types:
        raise ValueError(f'"{key}" is {value!a:.60}' if key in row else f'"{key}" is missing')
    return value


def _strings(row: dict[str, Any], key: str) -> list[str]:
    items: list[str] = _field(row, key, list, default=[])
    if not all(isinstance(item, str) for item in items):
        raise ValueError(f'"{key}" is {items!a:.60}, not a list of strings')
    return items


def _header(line: bytes) -> Header:
    try:
        row = _parse(line)
        version = _field(row, _FORMAT_KEY, int)
    except ValueError as error:
        raise ValueError(f"not a recording: {error if line else 'the file is empty'}") from None
    if version > FORMAT:
        raise ValueError(f"recording format {version} is newer than this release reads ({FORMAT}); upgrade it")
    if version < 1 or row.get("client") not in ("suite", "program"):
        raise ValueError(f'not a recording: format {version}, with "client" {row.get("client")!a:.60}')
    return Header(
        _field(row, "name", str, default=""),
        row["client"],
        _strings(row, "broken_on_purpose"),
        _field(row, "suite_version", str),
        _field(row, "binary_version", str, type(None)),
        row.get("rpc_schema"),
        row.get("stream_json_schema"),
    )


def _entries(lines: Iterator[bytes], path: Path, recording: Recording) -> Iterator[Entry]:
    index = 0
    for number, line in enumerate(lines, 2):
        if line.isspace():
            continue
        try:
            entry = _entry(index, _parse(line))
        except ValueError as error:
            if line.endswith(b"\n") or len(line) >= _MAX_ROW_BYTES:
                raise BadInput(f"{path}, line {number}: {error}") from None
            recording.cut_short = True
            return
        index += 1
        yield entry


def _entry(index: int, row: dict[str, Any]) -> Entry:
    for key, known in (("from", _PARTIES), ("to", _PARTIES), ("kind", _VALUE_TYPES)):
        if _field(row, key, str) not in known:
            raise ValueError(f'"{key}" is {row[key]!a:.60}, not one of {", ".join(sorted(known))}')
    if "base64" in row:
        raw = base64.b64decode(_field(row, "base64", str), validate=True)
    else:
        raw = _field(row, "text", str, default="").encode()
    kind, value = decode(raw) if row["kind"] == "line" else (row["kind"], _value(row, raw))
    process, reply_to = _field(row, "process", int, type(None)), _field(row, "reply_to", int, type(None))
    return Entry(index, _field(row, "time", float, int), row["from"], row["to"], kind, value, raw, process, reply_to)


def _value(row: dict[str, Any], raw: bytes) -> Any:
    kind: Kind = row["kind"]
    if kind == "launch":
        return _strings(row, "value")
    value = _field(row, "value", _VALUE_TYPES[kind] or type(None))
    if kind != "request":
        return value
    parsed, body = decode(raw)
    request = ModelRequest(
        _field(value, "provider", str),
        _field(value, "path", str),
        _field(value, "headers", dict),
        bool(value.get("side")),
    )
    return dataclasses.replace(request, body=body) if parsed == "frame" else request
