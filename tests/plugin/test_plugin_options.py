"""The command line and its twin in pytest."""

import re
import sys

import pytest
from harness_tools import ONE_CASE
from support import COMMAND, ROOT

INTERFACE = "binary reference out profile seed gate baseline strict-baseline only shard fault timeout env".split()  # noqa: SIM905
HEAVY = {"anyio", "hypothesis", "jinja2", "jsonschema", "tomlkit"}


def test_every_option_has_a_twin_and_is_in_the_manual(place):
    options = set(re.findall(r"(?m)^  --([a-z-]+)", place.finish(place.start(*COMMAND, "run", "--help")).output))
    twins = set(re.findall(r"(?m)^  --jan-([a-z-]+)", place.pytest("--help").output))
    manual = (ROOT / "docs/running.md").read_text()

    assert options == twins >= set(INTERFACE)
    assert [name for name in options if f"| `--{name}" not in manual] == []


def test_help_imports_nothing_heavy(place):
    outcome = place.finish(place.start(sys.executable, "-X", "importtime", *COMMAND[1:], "run", "--help"))

    imported = set(re.findall(r"(?m)\| +(\S+)$", outcome.output))
    assert "jan_conformance.plugin.options" in imported
    assert imported.isdisjoint({"pytest", *HEAVY})


def test_an_unrelated_pytest_run_is_left_alone(place):
    (place.root / "test_other.py").write_text(
        "import signal, sys\n"
        "def test_untouched(request):\n"
        "    ours = sorted(name for name in sys.modules if name.startswith('jan_conformance'))\n"
        "    assert {name.split('.')[1] for name in ours[1:]} == {'plugin', 'streams'} and len(ours) < 9\n"
        f"    assert sys.modules.keys().isdisjoint({HEAVY})\n"
        "    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL\n"
        "def test_no_fixture(model):\n"
        "    pass\n"
    )
    place.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "JAN_BIN": str(place.fake("healthy"))}

    outcome = place.pytest("-q", "-p", "jan_conformance.plugin")

    assert "1 passed, 1 error" in outcome.output, outcome.output
    assert "fixture 'model' not found" in outcome.output
    assert (place.pids, (place.root / "reports").exists()) == ([], False)


def test_pytest_with_the_twins_does_the_same_job(place):
    (place.root / "known.toml").write_text("")
    options = {
        "binary": place.fake("garbage"),
        "profile": "quick",
        "seed": 7,
        "gate": "tested",
        "baseline": "known.toml",
        "timeout": 30,
        "only": "RPC-INTERRUPT-*",
        "shard": "2/2",
        "env": "A=b",
        "strict-baseline": None,
    }

    def words(prefix):
        return [word for name, value in options.items() for word in (prefix + name, value) if word is not None]

    def essence(outcome):
        report = outcome.report
        run = {key: value for key, value in report["run"].items() if key not in ("started", "duration_s")}
        return outcome.status, run, report["gate"], [(case["id"], case["status"]) for case in report["cases"]]

    by_command = essence(place.run(*words("--")))
    by_pytest = essence(place.pytest(ROOT / "cases", "--jan-out", place.out, *words("--jan-")))

    assert by_pytest == by_command
    status, run, gate, cases = by_command
    assert (status, run["profile"], run["seed"], run["shard"]) == (1, "quick", 7, "2/2")
    assert (gate["level"], gate["baseline"], gate["strict_baseline"]) == ("tested", "known.toml", True)
    assert "--timeout 30.0 --env A=b" in run["rerun"]
    assert {"pass", "deselected"} <= {status for _, status in cases}


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("--reference --binary jan", "exclude each other"),
        ("--binary jan --fault stdout-noise", "needs --reference"),
        ("--reference --fault stdout-nois", "stdout-noise"),
        ("--reference --strict-baseline", "needs --baseline"),
        ("--reference --baseline missing.toml", "missing.toml"),
        ("--reference --replay missing.json", "cannot read missing.json"),
        ("--reference --timeout nan", "positive number"),
        ("--reference --shard 3/2", "I from 1 to N"),
        ("--reference --env HOME=/home/me", "cannot set HOME"),
        ("--reference --env NOT_SET_ANYWHERE", "is not set"),
        ("--reference --profile slow", "invalid choice"),
        ("--reference -n many", "takes a number"),
        ("--reference --only RPC-BUSY-001 --only RPC-BUZY-002", "the nearest is RPC-BUSY-002"),
        ("--reference -n 0 -- -k no_such_case", "holds no case"),
        ("--reference -n 1 -- -k no_such_case", "holds no case"),
        ("--reference -n 2 -- --tx popen", "one of the two"),
        ("--reference -- --no-such-option", "--no-such-option"),
        ("--reference --output other", "unrecognized arguments"),
        ("--reference -n 1 --only RPC-BUZY-002", "the nearest is RPC-BUSY-002"),
        ("--reference -- --collect-only", "without running a case"),
    ],
)
def test_bad_input_gets_no_verdict_and_leaves_the_last_report(place, words, phrase):
    place.out.mkdir()
    (place.out / "report.json").write_text('{"generator": "jan-conformance"}')
    (place.out / "notes.txt").write_text("mine")

    outcome = place.run(*words.split())

    assert (outcome.status, phrase in outcome.output) == (2, True), outcome.output
    assert "Traceback" not in outcome.output
    assert sorted(path.name for path in place.out.iterdir()) == ["notes.txt", "report.json"]


@pytest.mark.parametrize("workers", [0, 1])
def test_without_any_option_a_missing_binary_still_gets_no_verdict(place, workers):
    place.env["JAN_BIN"] = "./missing"

    outcome = place.pytest(ROOT / "cases/test_basics.py", "-n", workers, "--basetemp", "basetemp")

    assert (outcome.status, "There is no binary at './missing'" in outcome.output) == (2, True), outcome.output
    assert "ValueError" not in outcome.output


def test_an_unknown_requirement_fails_collection(place):
    (place.root / "test_own.py").write_text(
        "from jan_conformance.api import requirement\n@requirement('RPC-BUSY-099')\nasync def test_it(rpc): pass\n"
    )

    outcome = place.run("--reference", "-n", "1", "--", "test_own.py")

    assert outcome.status == 2
    assert "no requirement is named 'RPC-BUSY-099'" in outcome.output


def test_a_fault_of_the_suites_own_is_no_verdict_on_the_binary(place):
    (place.root / "test_own.py").write_text(
        "from jan_conformance.api import requirement\n@requirement('RPC-BUSY-001')\nasync def test_it(rpc): rpc.typo\n"
    )

    outcome = place.pytest("test_own.py", "--jan-reference", "--jan-out", place.out)

    assert (outcome.status, outcome.with_status("fail")) == (2, set())
    assert "has no attribute 'typo'" in outcome.output


def test_a_deep_run_draws_a_seed_and_prints_it(place):
    outcome = place.run("--reference", "--profile", "deep", *ONE_CASE)

    seed = outcome.report["run"]["seed"]
    assert (outcome.status, seed != 0) == (0, True)
    assert f"seed {seed}" in outcome.output.splitlines()[0]
    assert f"--seed {seed}" in outcome.report["run"]["rerun"]


@pytest.mark.parametrize(
    ("pattern", "status", "phrase"),
    [("rpc-busy-001", 0, "https://"), ("RPC-BUSY", 0, "RPC-BUSY-002"), ("RPC-BUZY-001", 2, "RPC-BUSY-001")],
)
def test_requirements_are_listed_and_explained(place, pattern, status, phrase):
    outcome = place.finish(place.start(*COMMAND, "requirements", pattern))

    assert (outcome.status, phrase in outcome.output) == (status, True), outcome.output


def test_the_binary_is_examined_once_for_all_workers(place):
    (place.root / "logged").write_text(f'#!/bin/sh\necho "$*" >> "$0.log"\nexec "{place.fake("healthy")}" "$@"\n')
    (place.root / "logged").chmod(0o755)

    outcome = place.run("--binary", "./logged", "-n", "2", "--only", "RPC-BUSY-001")

    commands = (place.root / "logged.log").read_text().splitlines()
    assert [sum(name in each for each in commands) for name in ("--version", "rpc-schema", "status")] == [1, 1, 1]
    assert (outcome.status, outcome.report["run"]["features"]["host-tools"]) == (0, True)
