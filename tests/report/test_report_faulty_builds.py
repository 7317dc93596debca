"""`baseline`, `compare` and `merge` on real runs of the reference runtime, with one fault and then another."""

import sys

import pytest
from report_samples import command
from support import run_suite

from jan_conformance.errors import BadInput

pytestmark = pytest.mark.on_demand

REFUSES_EVERY_HANDSHAKE = f"""#!{sys.executable}
import json, os, sys
if sys.argv[-1] != "rpc":
    os.execv(sys.executable, [sys.executable, "-m", "jan_conformance.reference", *sys.argv[1:]])
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(json.dumps(dict(jsonrpc="2.0", id=request["id"], error=dict(code=-32602, message="no"))), flush=True)
"""


@pytest.fixture
def run(tmp_path):
    def run_(name, fault, only, *more):
        faults = ["--fault", fault] if fault else []
        return run_suite(tmp_path / name, "--reference", *faults, "--only", only, "-n", 0, "--timeout", 2, *more)

    return run_


@pytest.mark.parametrize(
    ("old", "new", "only", "words"),
    [
        ("no-terminal-after-tool", "deny-runs-tool", "RPC-TURN-006,RPC-PERMISSION-008", ["blocked to fail"]),
        ("third-call-not-cancelled", "interrupt-keeps-pending", "RPC-INTERRUPT-003", ["Broke", "pass to fail"]),
        (None, "stdout-noise-at-exit", "RPC-HANDSHAKE-011", ["RPC-FRAMING-001 (documented, pass to fail)"]),
    ],
)
def test_compare_finds_the_worse_build(run, capsys, old, new, only, words):
    reports = [run(name, fault, only, "--", "-k", "not generated").out for name, fault in (("old", old), ("new", new))]
    assert command("compare", *reports) == 1
    shown = capsys.readouterr().out
    assert all(each in shown for each in words), shown


@pytest.mark.parametrize(
    ("reviewed", "other", "only"),
    [
        ("stdout-noise-at-exit", "cancellation-lacks-jsonrpc", "RPC-INTERRUPT-005"),
        ("third-call-not-cancelled", "interrupt-keeps-pending", "RPC-INTERRUPT-003"),
        ("capabilities-as-list", "no-terminal-after-tool", "RPC-TURN-006,RPC-PERMISSION-008"),
    ],
)
def test_a_baseline_excuses_its_own_fault_with_any_seed_and_no_other(run, tmp_path, reviewed, other, only):
    path, scripted = tmp_path / "known.toml", ["--", "-k", "not generated"]
    first = run("first", reviewed, only, *scripted)
    assert (first.status, command("baseline", first.out, "--out", path)) == (1, 0)
    again = run("again", reviewed, only, "--baseline", path, "--strict-baseline", "--seed", 5, *scripted)
    assert again.status == 0, again.output
    assert run("other", other, only, "--baseline", path, *scripted).status == 1


def test_a_known_flaw_of_the_handshake_does_not_excuse_a_refused_one(run, tmp_path):
    path, only = tmp_path / "known.toml", "RPC-HANDSHAKE-001,RPC-TURN-007"
    assert command("baseline", run("first", "capabilities-as-list", only).out, "--out", path) == 0
    (binary := tmp_path / "jan").write_text(REFUSES_EVERY_HANDSHAKE)
    binary.chmod(0o755)
    outcome = run_suite(tmp_path / "second", "--binary", binary, "--only", only, "--baseline", path, "-n", 0)
    assert (outcome.status, outcome.requirements["RPC-TURN-007"]["cause"]) == (1, "blocked"), outcome.output


def test_the_file_the_command_and_the_gate_name_the_blocked_rules_that_are_excused(run, tmp_path, capsys):
    path, options = tmp_path / "known.toml", ("no-terminal-after-tool", "RPC-TURN-006,RPC-PERMISSION-009")
    assert command("baseline", run("first", *options).out, "--out", path) == 0
    again = run("again", *options, "--baseline", path)
    (gate,) = (row for row in again.output.splitlines() if row.startswith("gate     passed"))
    assert all("RPC-PERMISSION-009" in each for each in (path.read_text(), capsys.readouterr().out, gate))


def test_merge_refuses_a_shard_that_left_cases_out(run, tmp_path):
    first = run("1", None, "RPC-SUBAGENT-001,RPC-HANDSHAKE-011", "--shard", "1/2")
    second = run("2", None, "RPC-SUBAGENT-001,RPC-HANDSHAKE-011", "--shard", "2/2", "--", "-k", "not subagent")
    with pytest.raises(BadInput, match="selection"):
        command("merge", first.out, second.out, "--out", tmp_path / "all")
