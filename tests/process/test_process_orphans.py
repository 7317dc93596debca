"""The last sweep of a run ends what is left in its scratch folder, and nothing else."""

import subprocess
import sys

import pytest

from jan_conformance.process.orphans import end_descendants

PARENT = """
import subprocess, sys, threading

def keep_a_child():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], cwd=sys.argv[1])
    print("started", flush=True)
    print(child.wait())

threading.Thread(target=keep_a_child).start()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows the tree of processes")
def test_a_grandchild_that_a_second_thread_holds_is_ended(tmp_path):
    (inside := tmp_path / "scratch" / "project").mkdir(parents=True)
    command = [sys.executable, "-c", PARENT, inside]

    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as parent:
        assert parent.stdout.readline() == "started\n"
        end_descendants(inside.parent)

        assert (parent.stdout.read(), parent.wait()) == ("-9\n", 0)
