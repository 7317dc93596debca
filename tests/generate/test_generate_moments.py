"""Disturbances at any moment: blame, replay, wrappers and the profiles."""

import re
import shlex

import pytest
from support import run_suite

MOMENTS = "test_generated_moments.py::test_"
MEMORY = "test_stress_wear.py::test_thousands_of_turns_leave_nothing_behind"


@pytest.mark.parametrize("profile", ["quick", "default"])
def test_each_profile_leaves_out_what_is_too_long_for_it(profile, tmp_path):
    outcome = run_suite(tmp_path, "--reference", "-n0", "--profile", profile, "--shard", "1/1000")

    stress = [case for case in outcome.report["cases"] if case["id"].startswith((MOMENTS, "test_stress_"))]
    left_out = {case["id"] for case in stress if not case["in_profile"]}
    assert left_out == ({MEMORY} if profile == "default" else {case["id"] for case in stress}) != set()


@pytest.mark.on_demand
def test_the_rerun_command_repeats_the_one_moment(tmp_path):
    only = f"{MOMENTS}a_turn_is_interrupted_*"
    first = run_suite(
        tmp_path / "first", "--reference", "-n0", "--fault", "interrupt-before-first-event", "--only", only
    )
    rerun = re.search(r"rerun +jan-conformance run (.*) --out ", first.output)[1]

    again = run_suite(tmp_path / "again", *shlex.split(rerun), "-n0")

    assert "together with the start of the turn" in again.output
    assert "RPC-INTERRUPT-001" in again.with_status("fail")
    assert sum(case["examples"] for case in again.report["cases"]) == 1


@pytest.mark.on_demand
def test_a_story_that_fails_by_itself_is_not_blamed_on_the_disturbance(tmp_path):
    only = f"{MOMENTS}a_turn_is_steered_*"
    outcome = run_suite(tmp_path, "--reference", "-n0", "--fault", "no-retry-after-compaction", "--only", only)

    assert outcome.with_status("fail") == set()
    assert "compaction (" in next(case["reason"] for case in outcome.report["cases"] if case["status"] == "not-seen")


@pytest.mark.on_demand
def test_a_wrapper_that_stays_the_parent_hides_no_signal_and_no_leak(tmp_path):
    wrap = ["--wrap", """sh -c '"$@"; exit' sh"""]
    cases = ["--only", f"{MOMENTS}a_signal_*", "--only", "PROCESS-003", "--only", "WEAR-001"]

    outcome = run_suite(tmp_path, "--reference", "-n0", "--fault", "descriptor-leak-per-turn", *wrap, *cases)

    assert outcome.with_status("fail") == {"WEAR-001"}
    assert {"PROCESS-001", "PROCESS-003"} <= outcome.with_status("pass")
