"""Generated cases as a user runs them: profiles, determinism, and what a run leaves behind."""

import subprocess
import sys
from collections import Counter

import pytest
from support import run_suite

GENERATED = ("--", "-k", "test_generated")


def generated(outcome):
    return [case for case in outcome.report["cases"] if case["examples"]]


def counts(outcome):
    return {case["id"]: (case["status"], case["examples"], case["example_kinds"]) for case in generated(outcome)}


def kinds(outcome):
    total = Counter()
    for case in generated(outcome):
        total.update({(case["id"].partition("[")[0], kind): n for kind, n in case["example_kinds"].items()})
    return total


def tried(outcome, *words):
    return sum(case["examples"] for case in generated(outcome) if any(word in case["id"] for word in words))


def assert_thorough(outcome, scale):
    assert outcome.status == 0, outcome.output
    assert {case["status"] for case in generated(outcome)} == {"pass"}
    assert not outcome.with_status("fail")
    assert tried(outcome, "valid_set", "one_flaw") >= 1000 * scale
    assert tried(outcome, "programs") >= 50 * scale
    assert [kind for kind, number in kinds(outcome).items() if not number or kind[1].startswith("outcome")] == []


@pytest.mark.on_demand
def test_the_default_profile_reaches_every_kind_whatever_the_workers(tmp_path):
    serial, parallel = (run_suite(tmp_path / n, "--reference", "-n", n, *GENERATED) for n in "02")

    assert_thorough(serial, 1)
    assert counts(parallel) == counts(serial)


@pytest.mark.on_demand
def test_a_deep_run_on_a_fresh_seed_finds_nothing(tmp_path):
    outcome = run_suite(tmp_path, "--reference", "--profile", "deep", *GENERATED, timeout=3600)

    assert_thorough(outcome, 20)
    assert f"seed {outcome.report['run']['seed']}" in outcome.output
    print(f"seed {outcome.report['run']['seed']}: {tried(outcome, 'test')} examples")


def test_a_seed_gives_the_same_input_everywhere_and_nothing_is_left_in_the_folder(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    quick = ("--reference", "--profile", "quick", "-n", "0")
    (folder / "test_literals.py").write_text("LITERALS = [5, 17, 33, b'ab', b'x', 'look']\n")

    first = run_suite(tmp_path / "1", *quick, *GENERATED, cwd=folder, env={"PYTHONHASHSEED": "1", "CI": ""})
    elsewhere = {"PYTHONHASHSEED": "2", "CI": "true", "PYTHONPATH": str(folder)}
    second = run_suite(tmp_path / "2", *quick, *GENERATED, "-p", "test_literals", cwd=folder, env=elsewhere)
    reseeded = run_suite(tmp_path / "3", *quick, "--seed", "1", "--", "-k", "test_generated_programs")

    assert {status for status, _, _ in counts(first).values()} == {"pass"}, first.output
    assert counts(second) == counts(first)
    assert all(counts(first)[case] != seen for case, seen in counts(reseeded).items())
    assert {path.name for path in folder.iterdir()} - {"__pycache__"} == {"test_literals.py"}


def test_a_method_of_a_later_release_is_covered_and_named(tmp_path):
    arguments = ("--fault", "future-method", "--profile", "quick", "-n", "0", "--", "-k", "test_generated_params")
    outcome = run_suite(tmp_path, "--reference", *arguments)

    [method] = outcome.report["run"]["methods_without_rules"]
    [case] = generated(outcome)
    assert case["status"] == "pass"
    assert case["example_kinds"][f"method with no rules yet: {method}"] > 0


def test_hypothesis_is_not_imported_for_a_scripted_requirement(tmp_path):
    arguments = ["run", "--reference", "-n", "0", "--only", "RPC-INTERRUPT-003", "--out", str(tmp_path)]
    command = [sys.executable, "-X", "importtime", "-m", "jan_conformance.cli", *arguments]

    done = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "jan_conformance.generate.engine" in imported
    assert "hypothesis" not in imported
