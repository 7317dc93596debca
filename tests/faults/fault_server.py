"""Runs `jan-conformance` on one rule for each line on stdin, and answers with the exit status.

Starting Python, collecting every case and writing every format costs more than the cases of most rules. So each run
is a fork of one warm process, collects only the files that have a case for its rule, and writes only report.json.
This module is also the pytest plugin that picks those files.
"""

import collections
import gc
import json
import os
import sys

from jan_conformance.cli import main
from jan_conformance.monitor import PARTIAL, WHOLE
from jan_conformance.plugin.marker import marked
from jan_conformance.report import formats

RULES_BY_FILE = collections.defaultdict(set)
wanted_rule = None


def pytest_itemcollected(item):
    if mark := marked(item):
        RULES_BY_FILE[item.path].update(mark.ids)


def pytest_ignore_collect(collection_path):
    if not wanted_rule or collection_path not in RULES_BY_FILE or wanted_rule.startswith(collection_path.name):
        return None
    return wanted_rule not in RULES_BY_FILE[collection_path] or None


def run_rule(rule, arguments):
    scripted = ["-p", "fault_server", *([] if ".py" in rule else ["-k", "not test_generated"])]
    if wanted_rule in WHOLE | PARTIAL:
        scripted += ["-p", "read_back"]
    return main(["run", "--reference", "-n", "0", "--only", rule, *arguments, "--", *scripted])


def serve():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))
    sys.modules["fault_server"] = sys.modules[__name__]
    formats.files = lambda summary: ()
    run_rule("RPC-CALL-001", ["--fault", "null-arguments-dropped", "--out", "warm-up"])
    gc.freeze()
    gc.disable()
    for line in sys.stdin:
        sys.stdout.flush()
        if (child := os.fork()) == 0:
            run_and_exit(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=answers, flush=True)


def run_and_exit(rule, arguments, log):
    global wanted_rule
    wanted_rule, status = rule, 99
    try:
        output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(output, 1)
        os.dup2(output, 2)
        status = run_rule(rule, arguments)
        sys.stdout.flush()
    finally:
        os._exit(status)


if __name__ == "__main__":
    serve()
