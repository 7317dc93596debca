"""`tap` on a real program and the reference runtime, and `check` on what it saved."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND, Outcome

from jan_conformance.cli import main
from jan_conformance.monitor import PARTIAL

pytestmark = pytest.mark.timeout(120)

REFERENCE = Path(sys.executable).with_name("jan-conformance-reference")
APP = [sys.executable, "-IS", str(Path(__file__).with_name("tapped_app.py"))]


def tap(folder, *command, binary=REFERENCE, **variables):
    """Its outcome, with what went to stderr, and its stdout."""
    options = ["--binary", str(binary), "--out", "out"]
    environment = {**os.environ, "HOME": str(folder), **variables}
    done = subprocess.run(
        [*COMMAND, "tap", *options, "--", *command], cwd=folder, env=environment, capture_output=True, check=False
    )
    return Outcome(done.returncode, done.stderr.decode(), folder / "out"), done.stdout


def blamed(outcome):
    failures = (failure for case in outcome.report["cases"] for failure in case.get("failures", ()))
    return {failure["requirement"]: failure.get("party", "binary") for failure in failures}


def statuses(outcome):
    return {id_: rule["status"] for id_, rule in outcome.requirements.items()}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return tap(tmp_path_factory.mktemp("clean"), *APP, "from-path", A_SETTING="a private setting")


def test_a_correct_pair_passes_what_it_showed_and_leaves_the_rest_untested(clean):
    outcome, stdout = clean

    assert (outcome.status, stdout) == (0, b"error\n"), outcome.output
    assert outcome.with_status("pass") >= {"RPC-FRAMING-001", "RPC-TURN-011", "CLIENT-HANDSHAKE-001"}
    assert outcome.with_status("untested") >= {"RPC-CALL-013", "CLIENT-CALL-003", "SJ-FRAME-001", *PARTIAL}
    assert "The program exited with status 3." in outcome.output


def test_the_recording_is_private_and_the_command_says_what_it_holds(clean):
    outcome, _ = clean
    (recording,) = (outcome.out / "recordings").iterdir()

    assert recording.stat().st_mode & 0o777 == 0o600
    assert [each in recording.read_text() for each in ("a private prompt", "a private setting")] == [True, False]
    assert "Saved 1 recording" in outcome.output
    assert "holds prompts" in outcome.output


def test_check_gives_the_same_statuses_and_spares_its_input(clean, capsys):
    outcome, _ = clean
    live = statuses(outcome)

    assert main(["check", str(outcome.out / "recordings"), "--out", str(outcome.out)]) == 0

    assert statuses(outcome) == live
    assert (outcome.out / "recordings" / "rpc-1.jsonl").exists()
    assert "not Jan" in capsys.readouterr().out


def test_each_violation_is_blamed_on_its_own_party_and_the_printed_command_repeats_it(tmp_path, monkeypatch):
    outcome, _ = tap(tmp_path, *APP, "unknown-key", JAN_REFERENCE_FAULT="stdout-noise")
    rerun = next(line for line in outcome.output.splitlines() if line.lstrip().startswith("rerun"))
    monkeypatch.chdir(tmp_path)

    assert (outcome.status, blamed(outcome)) == (1, {"RPC-FRAMING-001": "binary", "CLIENT-REQUEST-001": "client"})
    assert main(shlex.split(rerun)[2:]) == 1
    assert blamed(Outcome(1, "", outcome.out / "rerun")) == blamed(outcome)


def test_a_recording_that_a_kill_cut_short_is_checked_as_far_as_it_goes(tmp_path):
    outcome, _ = tap(tmp_path, *APP, "kill")

    assert outcome.status == 0, outcome.output
    assert (statuses(outcome)["RPC-TURN-011"], statuses(outcome)["RPC-SHUTDOWN-001"]) == ("pass", "untested")
    assert "Checked as far as it goes" in outcome.output


def test_no_report_holds_the_value_of_a_key_flag(tmp_path):
    flags = ["--output-format", "stream-json", "--provider", "none", "--api-key", "sk-a-private-key"]

    outcome, stdout = tap(tmp_path, "jan", "cli", "agent", "run", *flags, "the task")

    assert json.loads(stdout.splitlines()[-1])["type"] == "result"
    assert statuses(outcome)["SJ-RESULT-001"] == "pass"
    files = [path for path in outcome.out.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"private-key" in path.read_bytes()] == []


def test_a_command_that_is_not_protocol_passes_through_and_nothing_recorded_is_no_verdict(tmp_path):
    outcome, stdout = tap(tmp_path, "jan", "--version")

    assert stdout == subprocess.run([REFERENCE, "--version"], capture_output=True, check=True).stdout
    assert (outcome.status, list(outcome.out.rglob("*.json*"))) == (2, [])
    assert "nothing was recorded" in outcome.output


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--binary", "missing", "--", "true"], "the binary 'missing' was not found"),
        (["--binary", str(REFERENCE), "--", "no-such-program"], "the program 'no-such-program' was not found"),
        (["--binary", str(REFERENCE)], "no program to run"),
    ],
)
def test_bad_input_is_named_and_costs_no_earlier_report(clean, capsys, words, cause):
    outcome, _ = clean

    assert main(["tap", "--out", str(outcome.out), *words]) == 2

    assert cause in capsys.readouterr().err
    assert outcome.report
