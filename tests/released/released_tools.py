"""What the tests of this folder share. They hold the surface of the first release, commit 4a2f5a9.

They pass against that commit too, and are not changed to suit a later one, so they use the installed commands and
`jan_conformance.api` alone. They check that what was released is still there, never that there is no more.

In `files/`, that commit wrote the baseline, the example and the report. The report is of this run:

    jan-conformance run --reference --fault third-call-not-cancelled,late-unknown-key-ignored \\
      --only RPC-HANDSHAKE-001,RPC-INTERRUPT-003,RPC-TOOLS-013 -n 0 --shard 1/1 --baseline baseline.toml \\
      -- -k "test_basic or withdraws_every_pending or one_flaw_keeps"

It lists every requirement and case of the release. `test_robot.py.txt` is the example of that commit's manual.
"""

import json
import os
import subprocess
import sysconfig
from pathlib import Path

FILES = Path(__file__).with_name("files")
SCRIPTS = Path(sysconfig.get_path("scripts"))
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "JAN_"))}
ENVIRONMENT["PYTHONDONTWRITEBYTECODE"] = ""  # Without cached bytecode, a command spends most of its time compiling.


def output_of(folder, program, *words, status=0):
    """What an installed command printed. It must end with `status`."""
    command = [SCRIPTS / program, *map(str, words)]
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def suite(folder, *words, status=0):
    return output_of(folder, "jan-conformance", *words, status=status)


def report_in(folder):
    return json.loads((folder / "report.json").read_bytes())


def statuses(report):
    return {rule["id"]: rule["status"] for rule in report["requirements"]}


def write_jan(folder):
    """`./jan`, which runs the reference runtime."""
    path = folder / "jan"
    path.write_text(f'#!/bin/sh\nexec "{SCRIPTS / "jan-conformance-reference"}" "$@"\n')
    path.chmod(0o755)
