"""Unpacked builds in the user's cache folder, each under its archive's digest: a version can be published again."""

from __future__ import annotations

import contextlib
import hashlib
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock
import platformdirs

from jan_conformance.errors import NoVerdict
from jan_conformance.release.archive import unpack
from jan_conformance.release.download import MIB, chunks
from jan_conformance.release.manifest import check_digest
from jan_conformance.results import Release
from jan_conformance.text import line, some

MAX_ARCHIVE = 512 * MIB
_BINARY, _CHECKSUM = "jan", "jan.sha256"


def binary_of(release: Release, timeout: float) -> Path:
    """The release's binary, which is downloaded unless the cache holds it intact."""
    cache = platformdirs.user_cache_path("jan-conformance").absolute() / "releases"
    folder = cache / release.sha256
    try:
        if not _is_intact(folder):
            with _locked(folder.with_suffix(".lock")):
                if not _is_intact(folder):
                    _install(release, folder, timeout)
    except OSError as error:
        raise NoVerdict(
            f"Cannot unpack the release into {cache}: {line(str(error))}.\nSet XDG_CACHE_HOME to use another folder."
        ) from None
    return folder / _BINARY


def _sha256(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def _is_intact(folder: Path) -> bool:
    """`jan update` replaces a binary in place, and a crash of the machine can leave one cut short."""
    try:
        return _sha256(folder / _BINARY) == (folder / _CHECKSUM).read_bytes()
    except OSError:
        return False


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path)
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        _say("waiting for another run, which is downloading the same release")
        held = lock.acquire()
    with held:
        yield


def _install(release: Release, folder: Path, timeout: float) -> None:
    """The folder appears whole, by one rename. What a killed run left behind goes first."""
    partial = folder.with_suffix(".partial")
    archive, unpacked = partial / "archive", partial / "unpacked"
    shutil.rmtree(partial, ignore_errors=True)
    try:
        unpacked.mkdir(parents=True)
        _say(f"downloading jan {release.version} from {release.url}")
        with archive.open("wb") as file:
            file.writelines(chunks(release.url, "archive", MAX_ARCHIVE, timeout, progress=True))
        check_digest(release.url, _sha256(archive).decode(), release.sha256)
        unpack(archive, unpacked)
        if not (unpacked / _BINARY).is_file():
            found = some(sorted(each.name for each in unpacked.iterdir()), 5) or "nothing"
            raise NoVerdict(f"The archive has no file {_BINARY} at its root. It has: {found}.")
        (unpacked / _BINARY).chmod(0o755)
        (unpacked / _CHECKSUM).write_bytes(_sha256(unpacked / _BINARY))
        shutil.rmtree(folder, ignore_errors=True)
        unpacked.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _say(text: str) -> None:
    print(line(f"jan-conformance: {text}"), file=sys.stderr, flush=True)
