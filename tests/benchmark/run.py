"""Print the speed and memory of a run, side by side with the released commit's. Nothing here passes or fails.

Run it in a clone, on an idle machine with two cores: `python tests/benchmark/run.py [--no-deep]`.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import floors
import frames

ROOT = Path(__file__).parents[2]
RELEASED = "4a2f5a9"
REFERENCE = [sys.executable, "-I", "-S", str(ROOT / "conformance/jan_conformance/reference/__main__.py")]
RUN = ["run", "--reference", "--out", "out"]
FRAMES = 15_000
STRESS = (
    *(f"test_generated_{name}.py" for name in ("moments", "spellings", "text", "restarts")),
    *("test_stress_", "test_saved_sessions.py", "test_provider_traffic.py"),
)
SPLIT_CPU = """
import os, sys
from jan_conformance.cli import main
status = main(sys.argv[1:])
print(*os.times()[:4])
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """Peak memory of the largest process."""
    output: str


class Version:
    """A source tree of the suite. Both run on this Python and its libraries, with their bytecode cached."""

    def __init__(self, source, folder):
        self.folder = folder
        self.env = {**os.environ, "PYTHONPATH": str(source / "conformance"), "PYTHONDONTWRITEBYTECODE": ""}
        self.measure(*RUN)
        cases = json.loads((folder / "out/report.json").read_bytes())["cases"]
        self.cases = [case["id"] for case in cases if case["status"] != "deselected"]

    def measure(self, *args, program=("-m", "jan_conformance.cli")):
        command, began = [sys.executable, *program, *args], time.perf_counter()
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, cwd=self.folder, env=self.env, **pipes) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{output[-3000:]}\n{' '.join(command)} exited with status {process.returncode}")
        megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        return Cost(time.perf_counter() - began, megabytes, output)


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def medians(commands, times=3):
    """The commands take turns, so that a change in the machine's speed falls on all of them."""
    rounds = [[version.measure(*args) for version, args in commands] for _ in range(times)]
    return [sorted(costs)[times // 2] for costs in zip(*rounds, strict=True)]


def compare(figure, ours, released):
    row(figure, f"{ours.seconds:.3g} s", f"{released.seconds:.3g} s", f"{ours.seconds / released.seconds:.2f}")


def selection(version, name, cases):
    (version.folder / name).write_text("\n".join(cases))
    return version, [*RUN, "--only", f"@{name}"]


def runs(ours, released, deep):
    row("Figure", "Now", RELEASED, "Ratio")
    row("---", "---", "---", "---")
    every, had = ours.cases, released.cases
    for figure, args, times in (
        ("`--help`", ["--help"], 21),
        ("`--only` for one rule", [*RUN, "--only", "RPC-INTERRUPT-003"], 9),
        ("`--profile quick`", [*RUN, "--profile", "quick"], 3),
    ):
        compare(figure, *medians([(ours, args), (released, args)], times))
    kept = sorted({*every} & {*had})
    unstressed = selection(ours, "plain.txt", (case for case in every if not case.startswith(STRESS)))
    plain, default, old, subset = medians([unstressed, (ours, RUN), (released, RUN), selection(ours, "kept.txt", kept)])
    compare(f"Default run, of {len(every)} cases", default, old)
    compare(f"The {len(kept)} of its {len(had)} cases that remain, by id", subset, old)
    added = default.seconds / plain.seconds - 1
    row(f"Default run without the stress cases, which add {added:.0%}", f"{plain.seconds:.3g} s", "", "")
    row("Peak memory, default run", f"{default.megabytes:.0f} MB", f"{old.megabytes:.0f} MB", "")
    if deep:
        cost = ours.measure(*RUN, "--profile", "deep")
        row(f"Peak memory, deep run of {cost.seconds:.0f} s", f"{cost.megabytes:.0f} MB", "", "")
    bare = floors.seconds_per_turn(REFERENCE, ours.folder, 100)
    row(f"A bare client for each of {len(every)} cases, on 2 cores", f"{len(every) * bare / 2:.3g} s", "", "")


def cpu_for_each_case(ours):
    """In a serial run, every child process is the binary."""
    output = ours.measure(*RUN, "-n", "0", program=("-c", SPLIT_CPU)).output
    user, system, children_user, children_system = map(float, output.splitlines()[-1].split())
    count = len(ours.cases)
    row("CPU time for each case: the suite", f"{(user + system) / count * 1000:.0f} ms", "", "")
    row("CPU time for each case: the binary", f"{(children_user + children_system) / count * 1000:.0f} ms", "", "")


def reading(folder):
    for count in (FRAMES, 10 * FRAMES):
        recording = folder / f"{count}.jsonl"
        frames.record(recording, count)
        seconds = statistics.median(frames.seconds_to_monitor(REFERENCE, folder, recording, count) for _ in range(3))
        row(f"Frames read, validated and monitored, of {count:,}", f"{count / seconds:,.0f} a second", "", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-deep", action="store_true", help="leave out the deep run, which takes minutes")
    deep = not parser.parse_args().no_deep
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    print(f"{machine}, load {os.getloadavg()[0]:.1f}; against the reference runtime, which is not Jan\n")
    with tempfile.TemporaryDirectory() as name:
        source, *folders = (Path(tempfile.mkdtemp(dir=name)) for _ in range(3))
        archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
        ours, released = map(Version, (ROOT, source), folders)
        runs(ours, released, deep)
        cpu_for_each_case(ours)
        # Last, since a child's peak memory starts at its parent's.
        reading(ours.folder)


if __name__ == "__main__":
    main()
