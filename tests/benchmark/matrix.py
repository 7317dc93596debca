"""Time and peak memory of `matrix` on fifty reports of a default run, and the size of a report's page.

`python tests/benchmark/matrix.py [REPORT]`. With no report's folder, it makes one with the reference runtime.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILDS = 50


def measure(*args):
    """The seconds and peak megabytes of one command."""
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "jan_conformance.cli", *args], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"`{args[0]}` exited with status {process.returncode}")
    return time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main():
    with tempfile.TemporaryDirectory() as folder:
        source = Path(sys.argv[1] if sys.argv[1:] else folder)
        if not sys.argv[1:]:
            measure("run", "--reference", "--out", folder)
        report = json.loads((source / "report.json").read_bytes())
        paths = [Path(folder, f"{number}.json") for number in range(BUILDS)]
        for path in paths:
            report["run"]["label"] = f"build {path.stem}"
            path.write_text(json.dumps(report))
        size = paths[0].stat().st_size / 1e6
        for format in ("terminal", "html"):
            seconds, megabytes = measure("matrix", *paths, "--format", format)
            figure = f"`matrix --format {format}`, {BUILDS} reports of {size:.1f} MB"
            print(f"| {figure} | {seconds:.1f} s, {megabytes:.0f} MB |", flush=True)
        print(f"| `report.html` of a default run | {(source / 'report.html').stat().st_size / 1e6:.1f} MB |")


if __name__ == "__main__":
    main()
