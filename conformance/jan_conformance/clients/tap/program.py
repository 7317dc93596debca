"""Runs the user's program with `JAN_BIN` and `jan` on `PATH` leading to the recorder."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jan_conformance
from jan_conformance.clients.tap import recorder
from jan_conformance.errors import BadInput
from jan_conformance.process.foreground import Foreground, inherited_environment
from jan_conformance.transcript.framing import MIB, decode
from jan_conformance.transcript.recording import SUFFIX, Header, Recording, is_recording, save

_OWN_NAME = re.compile(rf"(rpc|run)-\d+{re.escape(SUFFIX)}")
_QUESTION_SECONDS, _ANSWER_BYTES = 10, 16 * MIB
_LAST_RECORDER_SECONDS = 5
_SHEBANG_PATH = re.compile(r"\S{1,120}")


@dataclass(frozen=True)
class Tapped:
    status: int
    """The program's; negative if a signal ended it."""
    interrupted: bool
    recordings: list[Path]
    still_running: list[Path]
    """The recordings of processes that have outlived the program."""
    problems: list[str]
    """Why something could not be recorded."""


def find_binary(given: str | None) -> str:
    name = given if given is not None else os.environ.get("JAN_BIN") or "jan"
    path = os.path.expanduser(name)
    if found := shutil.which(os.path.abspath(path) if name != "jan" and os.path.isfile(path) else path):
        return os.path.abspath(found)
    cause = "is not an executable file" if os.path.exists(path) else "was not found"
    raise BadInput(f"the binary {name!r} {cause}; pass --binary PATH or set JAN_BIN")


def check_command(command: Sequence[str]) -> None:
    if not command:
        raise BadInput("no program to run; write it after --, as in: jan-conformance tap -- python app.py")
    if command[0] != "jan" and not shutil.which(command[0]):
        raise BadInput(f"the program {command[0]!r} was not found, or is not an executable file")


def _ask(binary: str, *args: str) -> bytes:
    """What a command prints, or nothing if it fails."""
    with tempfile.TemporaryFile() as output:
        nothing = subprocess.DEVNULL
        with subprocess.Popen([binary, *args], stdin=nothing, stdout=output, stderr=nothing, process_group=0) as child:
            try:
                child.wait(_QUESTION_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(child.pid, signal.SIGKILL)
        output.seek(0)
        return output.read(_ANSWER_BYTES) if child.returncode == 0 else b""


def _document(output: bytes) -> Any:
    kind, value = decode(output)
    return value if kind == "frame" else None


def describe_binary(binary: str) -> Header:
    """The header of its recordings."""
    questions = (["--version"], ["cli", "agent", "rpc-schema"], ["cli", "agent", "schema"])
    try:
        with ThreadPoolExecutor() as pool:
            version, rpc, stream_json = pool.map(lambda args: _ask(binary, *args), questions)
    except OSError as error:
        raise BadInput(f"{binary} cannot be run: {error.strerror}") from None
    number = re.search(r"(?<![\w.])v?(\d\S{0,99})", version[:4096].decode(errors="replace"))
    return Header(
        client="program",
        binary_version=number[1] if number else None,
        rpc_schema=_document(rpc),
        stream_json_schema=_document(stream_json),
    )


def _own_files(out: Path) -> list[Path]:
    paths = (path for path in out.glob(f"*{SUFFIX}") if _OWN_NAME.fullmatch(path.name))
    return sorted(paths, key=lambda path: (path.name[:3], len(path.name), path.name))


def _remove_earlier(out: Path) -> None:
    if foreign := next((path for path in _own_files(out) if not is_recording(path)), None):
        raise BadInput(f"{foreign} is in the way, and is not a recording; move it, or choose another --out")
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in _own_files(out):
        path.unlink()


def install_recorder(folder: Path, binary: str, out: Path) -> Path:
    """Write the recorder's script. A shell in front of Python would change the environment."""
    python = os.path.realpath(sys.executable)
    if not _SHEBANG_PATH.fullmatch(python):
        (folder / "python").symlink_to(python)
        python = str(folder / "python")
    script = folder / "bin" / "jan"
    script.parent.mkdir()
    source = (
        f"import sys\nsys.path.append({str(Path(jan_conformance.__file__).parent.parent)!a})\n"
        f"from {recorder.__name__} import main\n"
        f"main({binary!a}, {str(folder)!a}, {str(out.absolute())!a}, {os.environ.get('JAN_BIN')!a})\n"
    )
    script.write_bytes(os.fsencode(f"#!{python} -IS\n{source}"))
    script.chmod(0o700)
    if not (os.access(script, os.X_OK) and _SHEBANG_PATH.fullmatch(python)):
        raise BadInput(f"the recorder cannot run from {folder.parent}; set TMPDIR to another folder")
    return script


def _ends_by(lock: Path, deadline: float) -> bool:
    with lock.open("rb") as file:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)


def tap(command: Sequence[str], binary: str, header: Header, out: Path) -> Tapped:
    """Run the program to its end. Its recordings replace those of an earlier `tap` in `out`."""
    with tempfile.TemporaryDirectory(prefix="jan-tap-", ignore_cleanup_errors=True) as name:
        folder, environment = Path(name), inherited_environment()
        signals: list[signal.Signals] = []
        try:
            save(Recording(header, ()), folder / recorder.HEADER)
            script = install_recorder(folder, binary, out)
            _remove_earlier(out)
            path = os.pathsep.join((str(script.parent), environment.get("PATH", os.defpath)))
            environment |= {"JAN_BIN": str(script), "PATH": path}
            program = Foreground(shutil.which(command[0], path=path) or command[0], command, environment, {})
        except OSError as error:
            raise BadInput(f"{error.filename or command[0]}: {error.strerror}") from None
        status = program.wait(signals.append)
        program.release()
        deadline = time.monotonic() + _LAST_RECORDER_SECONDS
        running = [lock.stem for lock in folder.glob(f"*{recorder.LOCK_SUFFIX}") if not _ends_by(lock, deadline)]
        log = folder / recorder.PROBLEMS
        problems = log.read_text(errors="replace").splitlines() if log.exists() else []
    for empty in filter(_lacks_header, _own_files(out)):
        empty.unlink()
    recordings = _own_files(out)
    return Tapped(status, signal.SIGINT in signals, recordings, [p for p in recordings if p.stem in running], problems)


def _lacks_header(path: Path) -> bool:
    """Its recorder was killed before it had started the binary."""
    with path.open("rb") as file:
        return not file.readline().endswith(b"\n")
