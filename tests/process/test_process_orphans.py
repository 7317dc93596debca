"""A sweep ends the processes of its own sandbox or run, and nothing else."""

import subprocess
import sys

import pytest

from jan_conformance.process.orphans import end_all, end_orphans, tagging

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows the tree of processes")

PARENT = """
import subprocess, sys, threading
from pathlib import Path
from jan_conformance.process.orphans import tagging

def keep_a_child():
    with tagging(Path(sys.argv[1])):
        child = subprocess.Popen(["/bin/sleep", "60"], cwd="/", env={}, start_new_session=True)
    print("started", flush=True)
    print(child.wait())

threading.Thread(target=keep_a_child).start()
"""


def test_a_grandchild_that_a_second_thread_holds_is_ended(tmp_path):
    command = [sys.executable, "-c", PARENT, tmp_path / "case"]

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        assert parent.stdout.readline() == "started\n"
        end_all(tmp_path)

        assert (parent.stdout.read(), parent.wait()) == ("-9\n", 0)


def test_the_processes_of_the_user_of_another_case_and_of_another_run_are_spared(tmp_path):
    with tagging(tmp_path / "run/other"):
        other_case = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    users = subprocess.Popen(["cat"], stdin=subprocess.PIPE)

    end_orphans(tmp_path / "run/case")
    end_all(tmp_path / "another run")

    for process in (other_case, users):
        assert process.poll() is None
        process.communicate()
