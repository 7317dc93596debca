"""Running the suite from a test, as a user would."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from jan_conformance.spec.catalogue import catalogue

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "jan_conformance.cli"]
# The rules that the clean runtime fails, as Jan's latest source does.
DISPUTED = {rule.id for rule in catalogue() if rule.dispute and not rule.dispute.latest_passes}


@dataclass
class Outcome:
    status: int
    output: str
    out: Path

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text(encoding="utf-8"))

    @property
    def requirements(self):
        return {rule["id"]: rule for rule in self.report["requirements"]}

    def with_status(self, status):
        return {id_ for id_, rule in self.requirements.items() if rule["status"] == status}


def run_suite(out, *args, env=None, cwd=None, timeout=600):
    """`jan-conformance run ARGS --out OUT`. `env` adds to this process's environment."""
    done = subprocess.run(
        [*COMMAND, "run", "--out", str(out), *map(str, args)],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        check=False,
    )
    return Outcome(done.returncode, done.stdout, Path(out))


def manual_driver(heading, folder):
    page = (ROOT / "docs" / "clients.md").read_text(encoding="utf-8")
    path = folder / "driver.py"
    path.write_text(re.search(rf"## {heading}\n.*?```python\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8")
    return [sys.executable, path]


def upstream_file(name):
    """A file of upstream's that is kept beside the checkout and not in it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"upstream's {name} is not beside this checkout")
    return path
