"""What `--keep` saves of a case: its recording, its whole stderr, its sandbox, and a script that starts the binary."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shlex
import stat
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from jan_conformance.masking import Masker
from jan_conformance.process.child import Process
from jan_conformance.process.sandbox import remove
from jan_conformance.results import CaseResult
from jan_conformance.transcript.entries import LINES, Entry
from jan_conformance.transcript.framing import MIB
from jan_conformance.transcript.recording import SUFFIX, Recording, save

if TYPE_CHECKING:
    from jan_conformance.harness.lab import Lab

RECORDING, SCRIPT = f"recording{SUFFIX}", "start.sh"
NAME_PATTERN = r"case-[\w.-]*-[0-9a-f]{8}"
MAX_FILE_BYTES = 256 * MIB
_CUT = f"\n... [cut at {MAX_FILE_BYTES // MIB} MiB]\n".encode()
_SCRIPT = """#!/bin/sh
# Starts the binary in this case's sandbox. Any arguments replace those of the case's last launch.
# The scripted model ended with the case, so a turn needs a provider: {script} config set ...
sandbox=$(cd "$(dirname "$0")/sandbox" && pwd) && cd "$sandbox/project" || exit
[ $# -gt 0 ] || set -- {args}
exec env -i \\
  {command} "$@"
"""


def folder_name(case_id: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9_.]+", "-", case_id.replace(".py::", "-")).strip("-")[:120]
    return f"case-{readable}-{hashlib.sha256(ascii(case_id).encode()).hexdigest()[:8]}"


def has_failed(result: CaseResult) -> bool:
    """Of the cases in which a monitor fails one rule again and again, only the first carries a trace."""
    return result.status in ("fail", "error") or any(failure.trace for failure in result.failures)


class _Watched:
    """A lab, with what its transcript leaves out."""

    def __init__(self, lab: Lab) -> None:
        self.lab, self.root = lab, lab.supervisor.sandbox.root
        self.stderr = self.root.with_name(f"{self.root.name}.stderr")
        self.args: Sequence[str] = ()
        self.env: dict[str, str] = {}
        self._stderr_bytes = 0
        self.stderr.touch()
        lab.supervisor.keeps_sandbox = True
        lab.supervisor.on_launch = self._launched

    def _launched(self, process: Process, args: Sequence[str]) -> None:
        self.args, self.env = args, dict(self.lab.env)
        process.on_stderr = self._add_stderr

    def _add_stderr(self, chunk: bytes) -> None:
        if self._stderr_bytes <= MAX_FILE_BYTES:
            with self.stderr.open("ab") as file:
                self._stderr_bytes += file.write(chunk)

    def discard(self) -> None:
        remove(self.root)
        self.stderr.unlink()


class Keeper:
    """Saves cases into `folder`, which the workers of a run share.

    A case that generates input has many labs. The one that is kept is the last to show a failure, or else the last.
    """

    def __init__(self, folder: Path, every_case: bool, masker: Masker, secret_variables: Collection[str]) -> None:
        self.running_case = ""
        self._folder, self._every_case = folder, every_case
        self._masker, self._secret_variables = masker, secret_variables
        self._held: dict[str, _Watched] = {}

    @contextlib.contextmanager
    def watching(self, lab: Lab, case_id: str | None) -> Iterator[None]:
        """Leave it only once the lab's processes have ended."""
        watched, case_id = _Watched(lab), case_id or self.running_case
        try:
            yield
        finally:
            held = self._held.get(case_id)
            if not lab.supervisor.processes or (held and held.lab.shows_failure and not lab.shows_failure):
                watched.discard()
            else:
                self._held[case_id] = watched
                if held:
                    held.discard()

    def save(self, results: Iterable[CaseResult]) -> None:
        """Save those of these cases that are wanted, and discard every lab that is held."""
        wanted = {result.id for result in results if self._every_case or has_failed(result)}
        held, self._held = self._held, {}
        for case_id, watched in held.items():
            if case_id in wanted:
                self._save(case_id, watched)
            watched.discard()

    def _save(self, case_id: str, watched: _Watched) -> None:
        self._folder.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self._folder.parent))
        recording = watched.lab.recording(case_id)
        header = replace(self._masker.data(recording.header), name=case_id, client="suite")
        save(Recording(header, map(self._masked, recording.entries)), folder / RECORDING)
        self._copy_file(watched.stderr, folder / "stderr.txt")
        self._copy_folder(watched.root, folder / "sandbox")
        (folder / SCRIPT).write_bytes(os.fsencode(self._script(watched)))
        (folder / SCRIPT).chmod(0o755)
        target = self._folder / folder_name(case_id)
        try:
            folder.rename(target)
        except OSError:
            # Each worker that needs a basic runs it, and one of them was first.
            if not target.is_dir():
                raise

    def _masked(self, entry: Entry) -> Entry:
        """A recording holds a line's bytes, and not its value."""
        return self._masker.data(replace(entry, value=None) if entry.kind in LINES else entry)

    def _copy_folder(self, source: Path, target: Path) -> None:
        """Links stay links. Sockets, pipes and whatever the binary has made unreadable are left out."""
        target.mkdir()
        with contextlib.suppress(PermissionError, FileNotFoundError):
            for path in source.iterdir():
                copy, mode = target / self._masker.text(path.name), path.lstat().st_mode
                if stat.S_ISLNK(mode):
                    copy.symlink_to(self._masker.text(os.readlink(path)))
                elif stat.S_ISDIR(mode):
                    self._copy_folder(path, copy)
                elif stat.S_ISREG(mode) and os.access(path, os.R_OK):
                    self._copy_file(path, copy)
                    copy.chmod(mode & 0o777)

    def _copy_file(self, source: Path, target: Path) -> None:
        with source.open("rb") as reader, target.open("wb") as writer:
            while reader.tell() < MAX_FILE_BYTES and (lines := reader.read(MIB) + reader.readline(MIB)):
                writer.write(self._masker.data(lines))
            if reader.read(1):
                writer.write(_CUT)

    def _script(self, watched: _Watched) -> str:
        def quoted(word: str) -> str:
            return '"$sandbox"'.join(map(shlex.quote, word.split(str(watched.root))))

        def variable(name: str, value: str) -> str:
            if name in self._secret_variables:
                return f'{shlex.quote(name)}="$(printenv {shlex.quote(name)})"'
            return quoted(f"{name}={value}")

        launcher = watched.lab.worker.launcher
        program = shlex.join([*self._masker.data(launcher.wrapper), *launcher.argv])
        lines = [*(variable(name, value) for name, value in watched.env.items()), program]
        return _SCRIPT.format(script=SCRIPT, args=" ".join(map(quoted, watched.args)), command=" \\\n  ".join(lines))
