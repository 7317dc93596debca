"""Unpacking a `.tar.gz` or a `.zip`.

Only files and folders are written, so no link can lead outside. That is stricter than tarfile's `data` filter, which
Debian 12's Python lacks, and it serves both formats.
"""

from __future__ import annotations

import functools
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from jan_conformance.errors import NoVerdict
from jan_conformance.release.download import MIB
from jan_conformance.text import line

MAX_UNPACKED, MAX_MEMBERS = 1024 * MIB, 1000
_UNREADABLE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


@dataclass(frozen=True)
class _Member:
    name: str
    file_type: int
    executable: bool
    size: int
    open: Callable[[], Any]


def _of_tar(path: Path) -> Iterator[_Member]:
    with tarfile.open(path) as archive:
        for each in archive:
            kind = stat.S_IFREG if each.isfile() else stat.S_IFDIR if each.isdir() else stat.S_IFLNK
            opener = functools.partial(archive.extractfile, each)
            yield _Member(each.name, kind, bool(each.mode & stat.S_IXUSR), each.size, opener)


def _of_zip(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        for each in archive.infolist():
            mode = each.external_attr >> 16
            kind = stat.S_IFDIR if each.is_dir() else stat.S_IFMT(mode) or stat.S_IFREG
            opener = functools.partial(archive.open, each)
            yield _Member(each.filename, kind, bool(mode & stat.S_IXUSR), each.file_size, opener)


def unpack(path: Path, folder: Path) -> None:
    """Each member is judged by its header, before any of it is written."""
    size = 0
    try:
        for count, member in enumerate(_of_tar(path) if tarfile.is_tarfile(path) else _of_zip(path), 1):
            if (size := size + member.size) > MAX_UNPACKED:
                raise NoVerdict(f"The archive is too large: it unpacks to over {MAX_UNPACKED // MIB} MiB.")
            if count > MAX_MEMBERS:
                raise NoVerdict(f"The archive is too large: it has over {MAX_MEMBERS} members.")
            _write(member, folder)
    except _UNREADABLE as error:
        raise NoVerdict(f"The archive is not a readable .tar.gz or .zip: {line(str(error))}.") from None


def _write(member: _Member, folder: Path) -> None:
    name = PureWindowsPath(member.name)  # It knows both separators, and drives.
    if name.anchor or ".." in name.parts:
        raise NoVerdict(f"The archive is refused: its member {line(member.name, 200)} lies outside the folder.")
    if member.file_type == stat.S_IFDIR:
        return
    if member.file_type != stat.S_IFREG:
        raise NoVerdict(
            f"The archive is refused: its member {line(member.name, 200)} is a link or a device, "
            "and so could lead outside the folder."
        )
    target = folder.joinpath(*name.parts)
    target.parent.mkdir(parents=True, exist_ok=True)
    with member.open() as source, target.open("wb") as file:
        shutil.copyfileobj(source, file)
    target.chmod(0o755 if member.executable else 0o644)
