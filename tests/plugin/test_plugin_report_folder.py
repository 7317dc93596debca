"""No report is lost, mixed with another, or left to pass for that of a later run."""

import os
import subprocess
import sys

import pytest
from harness_tools import wait_for
from plugin_tools import (
    TOKENS,
    failing,
    old_report,
    passing,
    paste_rerun,
    plain_pytest,
    statuses,
    with_reference,
    write,
)
from support import COMMAND, Outcome

on_demand = pytest.mark.on_demand


@pytest.mark.parametrize(
    "args", [[], pytest.param(["-n", "1"], marks=on_demand), pytest.param(["--jan-reference"], marks=on_demand)]
)
def test_a_pytest_run_that_selects_no_case_leaves_the_report(place, args):
    write(place, "test_own.py", failing("case"), "def test_other(): pass\n")
    old = old_report(place, place.root / "reports/latest")
    before = old.read_text()

    outcome = plain_pytest(place, ".", "-k", "test_other", *args, plugins=["xdist.plugin"])

    assert (outcome.status, "verdict" in outcome.output) == (0, False), outcome.output
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], before)


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=on_demand)])
def test_a_run_with_no_verdict_leaves_no_old_report(place, workers):
    old = old_report(place)

    outcome = place.run("--binary", place.fake("segfaults"), "--only", TOKENS, "-n", workers)

    assert (outcome.status, old.exists()) == (2, False)


def test_a_second_run_into_one_folder_is_refused(place):
    first = place.start_run("--binary", place.fake("stalls"), "--only", TOKENS, "--timeout", "1000", "--label", "first")
    wait_for((place.root / "stalled").exists)

    second = place.run("--reference", "--only", TOKENS)
    first.terminate()

    assert place.finish(first).report["run"]["label"] == "first"
    assert (second.status, "another run is writing" in second.output) == (2, True), second.output


@pytest.mark.parametrize(
    ("sink", "workers"),
    [
        ("a closed pipe", 0),
        pytest.param("/dev/full", 0, marks=pytest.mark.skipif(not os.path.exists("/dev/full"), reason="Linux only")),
        pytest.param("a closed pipe", 1, marks=on_demand),
    ],
)
def test_the_report_is_written_when_stdout_cannot_be(place, sink, workers):
    reader, descriptor = (
        os.pipe() if sink == "a closed pipe" else (os.open(sink, os.O_RDONLY), os.open(sink, os.O_WRONLY))
    )
    os.close(reader)
    words = ["run", "--reference", "--only", TOKENS, "-n", str(workers), "--out", place.out]

    done = subprocess.run([*COMMAND, *words], stdout=descriptor, stderr=subprocess.PIPE, env=place.env, text=True)
    os.close(descriptor)

    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    assert Outcome(0, "", place.out).with_status("pass") == {"RPC-TURN-005"}


def test_plain_pytest_writes_the_report_when_stdout_is_a_closed_pipe(place):
    write(place, "test_own.py", passing("first"))
    reader, descriptor = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "pytest", "-p", "no:asyncio", "--jan-reference", f"--jan-out={place.out}"]

    done = subprocess.run(command, stdout=descriptor, stderr=subprocess.PIPE, env=place.env, cwd=place.root, text=True)
    os.close(descriptor)

    assert (done.returncode, done.stderr) == (0, "")
    assert Outcome(0, "", place.out).with_status("pass") >= {"RPC-TURN-005"}


NEEDS_ITS_VARIABLE = """
@requirement("RPC-TURN-005")
async def test_sees_the_variable(jan, rpc):
    assert rpc.hello["protocolVersion"] != int(jan.env["A"])
"""


def test_a_rerun_line_repeats_the_failure_and_writes_elsewhere(place):
    write(place, "my cases/test_own.py", NEEDS_ITS_VARIABLE)
    options = ["--env", "A=1", "--label=-rc 1", "--wrap", "env 'B=two words'", "-n", "0", "--only", "test_own.py"]
    first = place.run("--reference", *options, "--", "my cases", "-k", "sees")
    before = first.report

    again = paste_rerun(place, first)

    assert (again.status, statuses(again)) == (1, {"sees_the_variable": "fail"}), again.output
    assert (again.report["run"]["rerun"], again.report["run"]["label"]) == (before["run"]["rerun"], "-rc 1")
    assert first.report == before


@on_demand
def test_a_rerun_line_of_plain_pytest_repeats_the_failure(place):
    write(place, "mine/test_own.py", NEEDS_ITS_VARIABLE)
    first = with_reference(place, "mine", "--jan-env", "A=1")
    place.env.pop("PYTEST_DISABLE_PLUGIN_AUTOLOAD")

    again = paste_rerun(place, first)

    assert (again.status, statuses(again)) == (1, {"sees_the_variable": "fail"}), again.output


def test_failed_runs_only_what_failed_and_leaves_that_report_alone(place):
    write(place, "test_own.py", passing("good"), failing("bad"))
    first = plain_pytest(place, "--jan-reference", "--jan-seed=7")
    first.out = place.root / "reports/latest"
    before = first.report

    again = plain_pytest(place, "--jan-reference", "--jan-failed=reports/latest/report.json")

    again.out = first.out / "rerun"
    assert (again.status, statuses(again), again.report["run"]["seed"]) == (1, {"bad": "fail"}, 7), again.output
    assert first.report == before
