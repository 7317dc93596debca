"""Running the suite on a fake binary, and seeing what it leaves behind."""

import os
import subprocess
import sys
import time
from pathlib import Path

from support import COMMAND, ROOT, Outcome

from jan_conformance.process.supervisor import Launcher

HERE = Path(__file__).parent
CACHING = {"PYTHONDONTWRITEBYTECODE": ""}
"""Without cached bytecode, each run spends most of its time compiling."""

ONE_CASE = ["--only", "RPC-HANDSHAKE-001", "--", "-k", "test_basic"]
"""The end of a command line, for the shortest run that there is."""


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


class Place:
    """A folder with a fake binary, a temporary folder and an output folder of its own."""

    def __init__(self, root):
        self.root, self.out, self.tmp = root, root / "out", root / "tmp"
        self.tmp.mkdir()
        self.env = {**os.environ, **CACHING, "TMPDIR": str(self.tmp)}
        self.env.pop("JAN_BIN", None)

    def fake(self, behaviour, name="jan"):
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(
            f"#!/bin/sh\n'''exec' '{sys.executable}' -I -S \"$0\" \"$@\"\n'''\n"
            f"import sys; sys.path += {[str(HERE), str(ROOT / 'conformance')]}\n"
            f"import fake_jan; fake_jan.main({behaviour!r}, {str(self.root)!r})\n"
        )
        path.chmod(0o755)
        return path

    def launcher(self, behaviour):
        return Launcher((str(self.fake(behaviour)),), {}, self.tmp)

    def start(self, *command, **options):
        return subprocess.Popen(
            list(map(str, command)),
            **{"env": self.env, "cwd": self.root, **options},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )

    def finish(self, process, timeout=300):
        try:
            output, _ = process.communicate(timeout=timeout)
        finally:
            process.kill()
        return Outcome(process.returncode, output, self.out)

    def start_run(self, *args, **options):
        return self.start(*COMMAND, "run", "--out", self.out, *args, **options)

    def run(self, *args, **options):
        return self.finish(self.start_run(*args, **options))

    def pytest(self, *args, **options):
        return self.finish(self.start(sys.executable, "-m", "pytest", *args, **options))

    @property
    def pids(self):
        """Of every fake process so far."""
        return (self.root / "pids").read_text().split() if (self.root / "pids").exists() else []

    def assert_nothing_is_left(self):
        wait_for(lambda: not any(is_running(int(pid)) for pid in self.pids), 5)
        assert list(self.tmp.iterdir()) == []


def failures(outcome):
    """For each failed requirement, what its cases got and the binary's stderr, as one text."""
    found = {}
    for case in outcome.report["cases"]:
        for failure in case["failures"]:
            found[failure["requirement"]] = (
                found.get(failure["requirement"], "") + f"{failure['got']}\n{failure['stderr']}\n"
            )
    return found
