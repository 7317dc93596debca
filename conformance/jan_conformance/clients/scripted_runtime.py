"""A path for `JAN_BIN` that starts the scripted runtime, and the processes that were started through it."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from jan_conformance.process.sandbox import Sandbox
from jan_conformance.spec.schemas import BinarySchemas
from jan_conformance.transcript.recording import Header

_REFERENCE = Path(__file__).parent.parent / "reference"
_PYTHON = (sys.executable, "-I", "-S", "-X", "utf8")


@functools.cache
def schemas() -> BinarySchemas:
    """What the scripted runtime prints as its schemas."""
    commands = ([*_PYTHON, str(_REFERENCE / "__main__.py"), "cli", "agent", name] for name in ("rpc-schema", "schema"))
    printed = (subprocess.run(command, env={}, capture_output=True, check=True).stdout for command in commands)
    return BinarySchemas(*map(json.loads, printed))


def header(name: str, broken_on_purpose: Sequence[str] = ()) -> Header:
    known = schemas()
    return Header(name, "program", [*broken_on_purpose], rpc_schema=known.rpc, stream_json_schema=known.stream_json)


class ScriptedRuntime:
    """All that it needs is in its path, so a client may start it with any environment, from any folder."""

    def __init__(
        self, sandbox: Sandbox, model_url: str, changes: Sequence[str] = (), driver_stdout: Path | None = None
    ) -> None:
        self.path = sandbox.root / "bin" / "jan"
        self._logs = sandbox.root / "logs"
        self._logs.mkdir()
        self.path.parent.mkdir()
        settings = {
            "model_url": model_url,
            "env": sandbox.env,
            "changes": changes,
            "driver_stdout": driver_stdout and str(driver_stdout),
        }
        (sandbox.root / "settings.json").write_text(json.dumps(settings), encoding="ascii")
        command = shlex.join([*_PYTHON, str(_REFERENCE / "scripted" / "__main__.py"), str(sandbox.root)])
        self.path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
        self.path.chmod(0o700)

    @property
    def env(self) -> dict[str, str]:
        """With `PATH`, so that a program which looks for `jan` there does not find a real one."""
        return {"JAN_BIN": str(self.path), "PATH": f"{self.path.parent}{os.pathsep}{os.getenv('PATH', os.defpath)}"}

    def logs(self) -> list[Path]:
        """One for each process, in order of launch."""
        return sorted(self._logs.iterdir())

    def logged_bytes(self) -> int:
        return sum(log.stat().st_size for log in self.logs())

    def running(self) -> list[Path]:
        """The logs of the processes that are alive."""
        return [log for log in self.logs() if _is_locked(log)]

    def kill(self) -> list[Path]:
        """End the processes that are alive, and return their logs."""
        running = self.running()
        for log in running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(log.name.partition("-")[2]), signal.SIGKILL)
        return running


def _is_locked(log: Path) -> bool:
    import fcntl  # Windows lacks it, and `api` imports this module.

    with log.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
