"""A pytest plugin for a run of the suite. It saves each lab's recording, and has the monitors judge the file.

What they found, live and read back, goes in a folder beside the report's.
"""

import json
import os
import weakref
from collections import Counter
from pathlib import Path

from jan_conformance.generate.engine import _ExampleRunner
from jan_conformance.harness.lab import Lab
from jan_conformance.monitor import MONITORED
from jan_conformance.monitor.check import check
from jan_conformance.transcript.recording import open_recording, save

FOLDER = "read-back"


def summary(findings):
    return {
        "broken": {rule: [each.entry.index, each.expected, each.got] for rule, each in findings.violations.items()},
        "checks": {rule: count for rule, count in findings.checks.items() if rule in MONITORED},
    }


def pytest_configure(config):
    folder, close, collect = Path(config.getoption("jan_out")).parent / FOLDER, Lab.close, _ExampleRunner._collect
    live = weakref.WeakKeyDictionary()

    def add_findings(lab):
        found, total = summary(lab.review()), live.setdefault(lab, {"broken": {}, "checks": Counter()})
        total["broken"] = found["broken"] | total["broken"]
        total["checks"].update(found["checks"])
        return total

    def add_and_collect(runner, run):
        """The findings are taken out of the lab after each generated example."""
        add_findings(run.lab)
        return collect(runner, run)

    async def close_and_read_back(lab):
        await close(lab)
        save(lab.recording(), path := folder / f"{os.getpid()}.recording")
        with open_recording(path) as recording, path.with_suffix(".jsonl").open("a", encoding="utf-8") as log:
            print(json.dumps([add_findings(lab), summary(check(recording))]), file=log)
        path.unlink()

    Lab.close, _ExampleRunner._collect = close_and_read_back, add_and_collect


def broken_in_recordings(out):
    """The rules that the monitors alone found broken in a run's recordings, each of which must agree with its case."""
    logs = (out.parent / FOLDER).glob("*.jsonl")
    pairs = [json.loads(line) for log in logs for line in log.read_text(encoding="utf-8").splitlines()]
    assert pairs, "no case was recorded"
    for live, read_back in pairs:
        assert live == read_back, (live, read_back)
    return {rule for _, read_back in pairs for rule in read_back["broken"]}
