"""`jan-conformance client`, as a client's author runs it."""

import dataclasses
import json
import re
import shlex
import signal
import sys

import pytest
from client_tools import run_client, sample, start_client
from harness_tools import Place, is_running, wait_for
from support import COMMAND, Outcome, manual_driver

from jan_conformance.cli import main
from jan_conformance.clients import scripted_runtime
from jan_conformance.clients.scenarios import SCENARIOS
from jan_conformance.monitor.check import Checker
from jan_conformance.spec.catalogue import catalogue, client_catalogue
from jan_conformance.transcript.recording import open_recording

EVERY_RULE = {rule.id for rule in client_catalogue()}
ONLY_STREAM = {id_ for id_ in EVERY_RULE if "STREAM" in id_}
APPLIES = {
    "rpc": EVERY_RULE - ONLY_STREAM - {"CLIENT-HANDSHAKE-007"},
    "stream-json": ONLY_STREAM | {f"CLIENT-READ-00{number}" for number in (1, 2, 3, 6)},
}
FREE_CHOICES = {"rpc": ["other-spelling", "scrubs-environment", "host-only"], "stream-json": ["other-flags"]}
PATIENT = ("--timeout", "60")


@pytest.fixture
def client(tmp_path, capsys):
    """Runs the command in this process."""

    def run(*options, driver, out=tmp_path / "out"):
        status = main(["client", "--out", str(out), *map(str, options), "--", *map(str, driver)])
        return Outcome(status, "".join(capsys.readouterr()), out)

    return run


@pytest.fixture(scope="module", params=["rpc", pytest.param("stream-json", marks=pytest.mark.on_demand)])
def correct(request, tmp_path_factory):
    place = Place(tmp_path_factory.mktemp("correct"))
    driver = sample(request.param, *FREE_CHOICES[request.param])
    outcome = run_client(place, "--gate", "observed", *PATIENT, driver=driver)
    place.assert_nothing_is_left()
    return request.param, outcome


def test_a_correct_client_passes_every_rule_of_its_transport(correct):
    transport, outcome = correct
    assert (outcome.status, outcome.report["verdict"]) == (0, "conformant"), outcome.output
    assert outcome.with_status("pass") == APPLIES[transport]
    assert outcome.with_status("untested") == EVERY_RULE - APPLIES[transport]


def test_each_runtime_breaks_just_the_rules_that_its_scenario_declares(correct):
    transport, outcome = correct
    found, declared = {}, {}
    for scenario in (each for each in SCENARIOS if transport in each.rules and not each.slow):
        with open_recording(outcome.out / "recordings" / f"client-{scenario.name}.jsonl") as recording:
            header = dataclasses.replace(recording.header, broken_on_purpose=[])
            checker = Checker(header, scripted_runtime.schemas())
            for entry in recording.entries:
                checker.feed(entry)
        assert any(rule in catalogue() for rule in checker.findings.checks), scenario.name
        found[scenario.name] = {rule for rule in checker.findings.violations if rule in catalogue()}
        declared[scenario.name] = {rule for rule in scenario.breaks if rule.startswith("RPC") == (transport == "rpc")}
    assert found == declared


def test_no_key_of_the_drivers_is_saved(correct):
    saved = [path for path in correct[1].out.rglob("*") if path.is_file()]
    assert saved
    assert [path.name for path in saved if b"own-secret-key" in path.read_bytes()] == []


def test_the_catalogue_of_a_run_holds_no_rule_of_the_clients():
    assert [rule.id for rule in catalogue() if rule.id.startswith("CLIENT")] == []


@pytest.mark.on_demand
def test_a_run_reports_no_rule_of_the_clients(place):
    outcome = place.run("--reference", "-n", "0", "--only", "RPC-BUSY-001")
    assert outcome.status == 0, outcome.output
    assert "RPC-BUSY-001" in outcome.requirements
    assert EVERY_RULE.isdisjoint(outcome.requirements)


def test_only_gate_baseline_and_compare_work_as_for_a_run(client, tmp_path, capsys):
    only, faulty = ("--only", "CLIENT-HANDSHAKE-006", *PATIENT), sample("rpc", "needs-limits")
    good = client(*only, driver=sample("rpc"), out=tmp_path / "good")
    bad = client(*only, "--gate", "observed", driver=faulty, out=tmp_path / "bad")
    assert (good.status, good.with_status("pass")) == (0, {"CLIENT-HANDSHAKE-006"})
    assert (bad.status, bad.with_status("fail")) == (1, {"CLIENT-HANDSHAKE-006"})

    assert main(["compare", str(good.out), str(bad.out)]) == 1
    assert "CLIENT-HANDSHAKE-006" in capsys.readouterr().out
    assert main(["compare", str(bad.out), str(good.out)]) == 0

    baseline = tmp_path / "known.toml"
    assert main(["baseline", str(bad.out), "--out", str(baseline)]) == 0
    assert client(*only, "--gate", "observed", "--baseline", baseline, driver=faulty).status == 0


def test_a_failure_prints_a_command_that_repeats_it(client):
    first = client("--only", "CLIENT-HANDSHAKE-004", *PATIENT, driver=sample("rpc", "takes-any-version"))
    assert (first.status, first.with_status("fail")) == (0, {"CLIENT-HANDSHAKE-004"}), "it is below the default gate"

    main(shlex.split(re.search(r"rerun +jan-conformance (.*)", first.output)[1]))
    assert Outcome(0, "", first.out / "rerun").with_status("fail") == {"CLIENT-HANDSHAKE-004"}


def test_a_line_that_spoils_the_plain_turn_fails_its_rule_alone(client):
    outcome = client(*PATIENT, driver=sample("rpc", "omits-initialized"))
    assert (outcome.status, outcome.with_status("fail")) == (1, {"CLIENT-HANDSHAKE-003"})
    assert outcome.requirements["CLIENT-CALL-001"]["blocked_by"] == "CLIENT-HANDSHAKE-003"


def test_a_hang_fails_its_own_rule_and_blocks_what_needs_it(client):
    outcome = client("--only", "CLIENT-CALL-00[14]", "--timeout", "4", driver=sample("rpc", "never-answers"))
    assert (outcome.status, outcome.with_status("fail")) == (1, {"CLIENT-CALL-001"})
    assert outcome.requirements["CLIENT-CALL-004"]["blocked_by"] == "CLIENT-CALL-001"


def shell(script):
    return ["sh", "-c", script]


OUTCOME = shlex.quote(json.dumps({"outcome": "completed", "text": "", "error": None}))
CORRECT = shlex.join(sample("rpc"))


@pytest.mark.parametrize(
    ("options", "driver", "said"),
    [
        ((), [], ["name the driver"]),
        ((), ["./no-such-driver"], ["cannot start", "no-such-driver", "No such file"]),
        ((), shell("echo no module named jan >&2; exit 3"), ["never launched", "status 3", "no module named jan"]),
        ((), shell(f"echo {OUTCOME}"), ["never launched"]),
        (("--timeout", "0.2"), shell("sleep 600"), ["never launched", "deadline"]),
        ((), shell(f'"$JAN_BIN" --version; echo {OUTCOME}'), ["not as `cli agent rpc`"]),
        ((), shell(f'"$JAN_BIN" cli agent rpc; echo {OUTCOME}'), ["ran no turn"]),
        ((), shell(f"{CORRECT}; echo bye; echo oops >&2"), ["no outcome", "bye", "oops"]),
        ((), shell(f"{CORRECT}; echo {OUTCOME}"), ['printed the text ""']),
        (("--only", "CLIENT-CAL-001"), sample("rpc"), ["nearest is CLIENT-CALL-001"]),
        (("--only", "rpc::ecko"), sample("rpc"), ["nearest is rpc::echo"]),
        (("--baseline", "no-such.toml"), sample("rpc"), ["no-such.toml"]),
    ],
)
def test_no_verdict_comes_with_its_cause(client, options, driver, said):
    outcome = client(*PATIENT, *options, driver=driver)
    assert outcome.status == 2
    assert [words for words in said if words not in outcome.output] == [], outcome.output
    assert not (outcome.out / "report.json").exists()


def test_a_driver_that_fails_before_the_launch_passes_no_rule_that_expects_a_failure(client, tmp_path):
    failed = OUTCOME.replace("completed", "failed")
    driver = shell(f"if mkdir {tmp_path}/once; then {CORRECT}; else echo {failed}; fi")
    outcome = client("--only", "CLIENT-PROCESS-001", *PATIENT, driver=driver)
    assert (outcome.status, "-n 1" in outcome.output) == (2, True), outcome.output


def test_selecting_only_the_other_transport_is_no_verdict(client):
    outcome = client("--only", "CLIENT-STREAM-008", *PATIENT, driver=sample("rpc"))
    assert (outcome.status, "the client uses rpc" in outcome.output) == (2, True)


@pytest.mark.parametrize(
    ("ending", "status"),
    [(None, 2), (signal.SIGINT, 130), pytest.param(signal.SIGKILL, -9, marks=pytest.mark.on_demand)],
)
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can find a process that left its group")
def test_nothing_is_left_running(place, ending, status):
    daemon = "setsid sleep 600 & echo $! >> pids"
    runtime = 'sleep 600 | "$JAN_BIN" cli agent rpc & echo $! >> pids'
    driver = shell(f"{daemon}; {runtime}; echo $$ >> pids; {'wait' if ending else 'exit'}")
    suite = start_client(place, *PATIENT, driver=driver)
    wait_for(lambda: len(place.pids) == 3)
    if ending:
        suite.send_signal(ending)
    assert place.finish(suite).status == status
    wait_for(lambda: not any(is_running(int(pid)) for pid in place.pids) and not list(place.tmp.iterdir()))


MANUAL = {"A driver for RPC": {"CLIENT-PROCESS-007"}, "A driver for stream-json": set()}


@pytest.mark.parametrize("heading", MANUAL)
def test_the_manuals_drivers_answer_a_call(client, tmp_path, heading):
    outcome = client("--only", "*::echo", *PATIENT, driver=manual_driver(heading, tmp_path))
    assert outcome.status == 0, outcome.output
    assert outcome.with_status("pass") & {"CLIENT-CALL-002", "CLIENT-STREAM-006"}


@pytest.mark.on_demand
@pytest.mark.parametrize("heading", MANUAL)
def test_the_manuals_drivers_fail_only_what_it_says(place, heading):
    outcome = run_client(place, driver=manual_driver(heading, place.root))
    assert (outcome.report["verdict"], outcome.with_status("fail")) == ("conformant", MANUAL[heading]), outcome.output


@pytest.mark.on_demand
@pytest.mark.parametrize("switch", ["closes-stdin-at-once", "reads-only"])
def test_a_stream_client_that_never_writes_is_conformant(place, switch):
    outcome = run_client(place, "--gate", "observed", driver=sample("stream-json", switch))
    assert (outcome.status, outcome.report["verdict"], outcome.with_status("fail")) == (0, "conformant", set())
    assert outcome.requirements["CLIENT-STREAM-006"]["status"] == "untested"


@pytest.mark.on_demand
def test_check_agrees_with_a_correct_clients_run(correct, place):
    checked = place.finish(place.start(*COMMAND, "check", correct[1].out / "recordings", "--out", place.out))
    assert (checked.status, checked.with_status("fail")) == (0, set()), checked.output
