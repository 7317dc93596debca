"""The reference runtime's faults, and a quick way to run the suite against one."""

import fnmatch
import json
import subprocess
import sys
from pathlib import Path

from support import DISPUTED, Outcome

from jan_conformance.reference.faults import everything

FAULTS = [fault for fault in everything() if fault.kind == "fault"]
VARIANTS = [fault for fault in everything() if fault.kind == "variant"]


def name_of(fault):
    return fault.name


def unexplained(failed, *faults):
    """The failed rules that neither these faults nor the clean runtime account for."""
    patterns = [pattern for fault in faults for pattern in (fault.requirement or "", *fault.also)]
    return {rule for rule in failed - DISPUTED if not any(fnmatch.fnmatchcase(rule, each) for each in patterns)}


class WarmSuite:
    def __init__(self, folder):
        server = Path(__file__).with_name("fault_server.py")
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([sys.executable, server], stdin=pipe, stdout=pipe, text=True, cwd=folder)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.communicate()

    def run_own_rule(self, folder, fault):
        """The scripted cases of the one rule that a fault is aimed at, or that a variant settles, or those it names."""
        out, log = folder / "report", folder / "output.txt"
        arguments = ["--fault", fault.name, "--out", str(out), *(["--timeout", "1.5"] if fault.hangs else [])]
        print(
            json.dumps([fault.cases or fault.requirement or fault.settles, arguments, str(log)]),
            file=self.process.stdin,
            flush=True,
        )
        status = int(self.process.stdout.readline())
        return Outcome(status, log.read_text(encoding="utf-8", errors="replace"), out)
