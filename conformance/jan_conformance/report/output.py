"""The output folder. The suite removes and replaces only what it can tell is its own."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from jan_conformance.errors import BadInput
from jan_conformance.report import document, examples, formats
from jan_conformance.report.files import write_atomically
from jan_conformance.report.model import Report
from jan_conformance.report.summary import Summary

_SIGNED = (document.NAME, *formats.FORMATS)
"""Names that a user's file might have too. Ours carry a signature in their first lines."""
_SIGNATURE = re.compile(rb'generator"?: ?"?jan-conformance')
_LOCK = ".jan-conformance.lock"
_TEMPORARY = r"\.jan-conformance-[0-9a-f]{32}\.tmp"
_UNMISTAKABLE = {
    ".": re.compile(_TEMPORARY),
    examples.FOLDER: re.compile(f"{_TEMPORARY}|{examples.NAME_PATTERN}"),
    formats.ALLURE_FOLDER: re.compile(f"{_TEMPORARY}|{formats.ALLURE_NAME_PATTERN}"),
}
"""By folder, the names that only the suite gives."""


@contextlib.contextmanager
def locked(out: str | Path) -> Iterator[None]:
    """Keep other runs out of the folder, from before `clear` until after `write`."""
    import filelock

    folder = Path(out)
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    with explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise BadInput(f"another run is writing to {folder}; wait for it, or choose another --out") from None
    try:
        yield
    finally:
        lock.release()


def clear(out: str | Path, *, keep: str | Path | None = None) -> None:
    """Remove an earlier run's files, and fail now if this run's could not be written.

    `keep` spares one file: the example that this run replays.
    """
    folder = Path(out)
    spared = Path(keep).resolve() if keep else None
    with explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        for path in list(_own_files(folder)):
            if path.resolve() != spared:
                path.unlink()
        _refuse_foreign_files(folder)


def write(report: Report, out: str | Path) -> None:
    """Write every format into a folder that `clear` has prepared."""
    folder = Path(out)
    with explained(folder):
        _refuse_foreign_files(folder)
        for name, content in _files(report, folder):
            write_atomically(folder / name, content.encode("utf-8", "backslashreplace"))


def _files(report: Report, folder: Path) -> Iterator[tuple[str, str]]:
    """`report.json` comes first: the results are safe even if a later format cannot be written."""
    yield document.NAME, document.dumps(report)
    yield from examples.files(report).items()
    yield from formats.files(Summary(report, folder))


def _own_files(folder: Path) -> Iterator[Path]:
    yield from (folder / name for name in _SIGNED if _is_signed(folder / name))
    for name, pattern in _UNMISTAKABLE.items():
        if (folder / name).is_dir():
            yield from (path for path in (folder / name).iterdir() if pattern.fullmatch(path.name) and path.is_file())


def _is_signed(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_SIGNATURE.search(file.read(200)))


def _refuse_foreign_files(folder: Path) -> None:
    in_the_way = [name for name in _SIGNED if os.path.lexists(folder / name) and not _is_signed(folder / name)]
    in_the_way += [name for name in _UNMISTAKABLE if os.path.lexists(folder / name) and not (folder / name).is_dir()]
    if in_the_way:
        raise BadInput(
            f"{folder / in_the_way[0]} is in the way, and jan-conformance did not write it; "
            "move it, or choose another --out"
        )


@contextlib.contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "it is not a folder" if folder.is_file() else error.strerror
        raise BadInput(f"cannot write reports to {folder}: {cause}; choose another --out") from error
