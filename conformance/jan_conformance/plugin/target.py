"""Finding the binary to test, and making sure that it can be."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import anyio.from_thread

from jan_conformance.errors import BadInput, NoVerdict
from jan_conformance.harness.preflight import Facts, preflight
from jan_conformance.plugin.locations import PACKAGE
from jan_conformance.plugin.settings import Settings
from jan_conformance.process.supervisor import Launcher
from jan_conformance.results import Release, Target

_REFERENCE = PACKAGE / "reference"
_REFERENCE_NAME = "jan-conformance-reference"


def _binary_name(settings: Settings) -> str:
    """The binary as the user would write it."""
    if settings.binary is not None:
        return settings.binary
    return os.environ.get("JAN_BIN") or "jan"


def _find_binary(settings: Settings) -> Path:
    """An absolute path, since the binary runs in another folder and with another home."""
    name = _binary_name(settings)
    asked = settings.binary is not None or name != "jan"
    path = Path(os.path.expanduser(name))
    # `--binary jan` may mean a file in this folder, but such a file is never run unasked.
    if os.sep not in name and not (asked and path.is_file()):
        if found := shutil.which(name):
            path = Path(found)
        elif not asked:
            raise NoVerdict(
                "No jan to test: none is on PATH. Pass --binary PATH or set JAN_BIN.\n"
                "To try the suite without Jan, pass --reference."
            )
    if not name or not os.path.exists(path):
        raise NoVerdict(f"There is no binary at {name!r}. Check the path given to --binary or in JAN_BIN.")
    if not path.is_file():
        raise NoVerdict(f"{name} is not a file. Point --binary at the jan executable itself.")
    if not os.access(path, os.X_OK | os.R_OK):
        raise NoVerdict(f"{name} is not executable. Run: chmod +rx {name}")
    return path.absolute()


def check_usage(settings: Settings) -> None:
    if sys.platform == "win32":
        raise BadInput(
            "On Windows Jan reads and edits your real config.toml whatever HOME says, and the suite's process control "
            "is POSIX only.\nRun it under WSL against a Linux build."
        )
    if sys.flags.optimize:
        raise BadInput("Python is running with -O or PYTHONOPTIMIZE, which removes the checks from cases. Unset it.")
    if settings.fault is not None:
        how = launcher(settings, None, Path())
        done = subprocess.run([*how.argv, "--version"], env=how.env, capture_output=True, errors="replace", check=False)
        if done.returncode:
            raise BadInput(f"--fault was refused. {done.stderr.strip()}")


def locate(settings: Settings) -> tuple[str | None, Target]:
    """The binary's absolute path, or None for the reference runtime, and what is known of it without running it."""
    if settings.reference:
        digest = _sha256(sorted(_REFERENCE.rglob("*.py")))
        return None, Target("reference", _REFERENCE_NAME, "unknown", digest, fault=settings.fault)
    if settings.release is not None and settings.binary is None:
        path, release = _fetch(settings.release, settings.timeout)
        return str(path), Target("binary", str(path), "unknown", _sha256([path]), release=release)
    path = _find_binary(settings)
    return str(path), Target("binary", _binary_name(settings), "unknown", _sha256([path]))


def _fetch(option: str, timeout: float) -> tuple[Path, Release]:
    from jan_conformance.release import cache, manifest  # Slow to import.

    release = manifest.resolve(option, timeout)
    return cache.binary_of(release, timeout), release


def _sha256(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def launcher(settings: Settings, binary: str | None, scratch: Path) -> Launcher:
    wrapper = tuple(settings.wrap)
    if binary:
        return Launcher((binary,), settings.env, scratch, wrapper)
    fault = {} if settings.fault is None else {"JAN_REFERENCE_FAULT": settings.fault}
    argv = (sys.executable, "-I", "-S", str(_REFERENCE / "__main__.py"))
    return Launcher(argv, {**settings.env, **fault}, scratch, wrapper)


def examine(settings: Settings, how: Launcher, name: str) -> Facts:
    """Run the preflight."""
    # In a thread, as cases are: Ctrl-C then lands in this wait, and never in the middle of a launch.
    with anyio.from_thread.start_blocking_portal() as portal:
        return portal.call(
            lambda: preflight(how, name, timeout=settings.timeout, disposable=settings.disposable_account)
        )


def described(target: Target, facts: Facts) -> Target:
    return replace(
        target,
        # The reference runtime is still not Jan when it comes through --binary.
        kind="reference" if facts.version.endswith("-reference") else target.kind,
        version=facts.version,
        protocol_version=facts.protocol_version,
        server_version=facts.server_version,
    )
