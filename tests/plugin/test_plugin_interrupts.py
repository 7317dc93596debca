"""However a run is stopped, its children end and its report says that it is incomplete."""

import contextlib
import os
import signal

import pytest
from harness_tools import wait_for

TURNS = ["--timeout", "1000", "--only", "RPC-HANDSHAKE-001,RPC-TURN-00[567]"]


def assert_interrupted(outcome):
    assert outcome.status == 130, outcome.output
    assert (outcome.report["verdict"], outcome.report["gate"]["passed"]) == ("incomplete", False)
    assert outcome.report["run"]["interrupted"]
    assert outcome.with_status("fail") == set()


@pytest.mark.parametrize(
    ("workers", "send", "number"),
    [
        (0, os.killpg, signal.SIGINT),
        (2, os.killpg, signal.SIGINT),
        (2, os.kill, signal.SIGTERM),
        pytest.param(2, os.kill, signal.SIGINT, marks=pytest.mark.on_demand),
        pytest.param(0, os.kill, signal.SIGHUP, marks=pytest.mark.on_demand),
    ],
)
def test_an_interrupt_in_mid_turn_ends_all_children_and_keeps_the_results(place, workers, send, number):
    run = place.start_run("--binary", place.fake("stalls"), "-n", workers, *TURNS, start_new_session=True)
    run.stdout.readline()
    progress = ""
    while not progress.startswith(".") and "\n." not in progress:  # It is live: the run cannot end by itself.
        progress += run.stdout.read(1) or pytest.fail(f"the run ended: {progress}")
    wait_for((place.root / "stalled").exists)

    send(run.pid, number)
    send(run.pid, number)
    outcome = place.finish(run, timeout=60)

    assert_interrupted(outcome)
    assert "Traceback" not in outcome.output
    assert "pass" in {case["status"] for case in outcome.report["cases"]}
    assert outcome.requirements["RPC-TURN-006"]["status"] == "untested"


def test_an_interrupt_in_the_preflight_leaves_a_report(place):
    run = place.start_run("--binary", place.fake("silent"), *TURNS)
    wait_for(lambda: place.pids)

    run.send_signal(signal.SIGINT)

    assert_interrupted(place.finish(run, timeout=60))


def test_an_interrupt_while_the_workers_start_leaves_a_report(place):
    run = place.start_run("--binary", place.fake("stalls"), "-n", 2, *TURNS, start_new_session=True)
    run.stdout.readline()

    os.killpg(run.pid, signal.SIGINT)

    assert_interrupted(place.finish(run, timeout=60))


def test_a_signal_that_lands_in_a_finalizer_still_ends_the_run(place):
    (place.root / "test_own.py").write_text(
        "import signal, threading\n"
        "from jan_conformance.api import requirement\n"
        "class Finalized:\n"
        "    def __del__(self):\n"
        "        signal.raise_signal(signal.SIGTERM)\n"
        "@requirement('RPC-TURN-005')\n"
        "def test_waits(rpc):\n"
        "    Finalized()\n"
        "    threading.Event().wait()\n"
    )

    assert_interrupted(place.run("--reference", "--only", "test_waits", "--", "test_own.py"))


@pytest.mark.on_demand
@pytest.mark.parametrize("workers", [0, 1])
def test_a_signal_ends_a_run_that_cannot_handle_it(place, workers):
    (place.root / "test_own.py").write_text(
        "import pathlib, re\n"
        "from jan_conformance.api import requirement\n"
        "@requirement('RPC-TURN-005')\n"
        "async def test_spins(rpc):\n"
        "    pathlib.Path('spinning').touch()\n"
        "    re.match('(a*)*!', 'a' * 99)\n"
    )
    run = place.start_run("--binary", place.fake("healthy"), "-n", workers, "--only", "test_spins", "--", "test_own.py")
    wait_for((place.root / "spinning").exists)

    run.terminate()

    assert place.finish(run, timeout=60).status in (130, -signal.SIGKILL)
    for pid in place.pids:
        # After a test that opened a lab in this process, the children of a killed run are handed to it.
        with contextlib.suppress(ChildProcessError):
            os.waitpid(int(pid), 0)


def test_a_worker_that_is_killed_gives_no_verdict(place):
    (place.root / "test_own.py").write_text(
        "import os\n"
        "from jan_conformance.api import requirement\n"
        "@requirement('RPC-TURN-005')\n"
        "async def test_dies(rpc):\n"
        "    os.kill(os.getpid(), 9)\n"
    )

    outcome = place.run("--binary", place.fake("leaves_grandchild"), "-n", "1", "--", "test_own.py", "-k", "test_dies")

    assert (outcome.status, "worker gw0 stopped" in outcome.output) == (2, True), outcome.output
    assert not (place.out / "report.json").exists()
