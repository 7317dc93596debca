"""The verdict on builds of Jan that lack features, as the reference runtime plays them."""

import tomllib

import pytest
from support import run_suite

from jan_conformance.cli import main
from jan_conformance.spec.features import FEATURES

EARLY = ("--reference", "--fault", "build-before-host-tools")
FEATURE_RULES = {feature.rule for feature in FEATURES.values() if feature.rule}


def failed_documented(outcome):
    return {name for name in outcome.with_status("fail") if outcome.requirements[name]["level"] == "documented"}


def assert_its_baseline_passes_the_gate(outcome, folder, *arguments):
    baseline = folder / "baseline.toml"
    assert main(["baseline", str(outcome.out / "report.json"), "--out", str(baseline)]) == 0
    again = run_suite(folder / "again", *arguments, "--baseline", baseline, "--strict-baseline")
    assert (again.status, again.report["verdict"]) == (0, "not-conformant"), again.output
    return tomllib.loads(baseline.read_text(encoding="utf-8"))


def test_a_missing_feature_fails_once_and_blocks_both_transports(tmp_path):
    needing = ["RPC-CALL-004", "SJ-CALL-002", "SJ-FRAME-005"]
    arguments = (*EARLY, "-n", "0", "--only", ",".join(["RPC-SCHEMA-002", *needing]))

    outcome = run_suite(tmp_path / "first", *arguments)

    assert (outcome.status, failed_documented(outcome)) == (1, {"RPC-SCHEMA-002"})
    assert {outcome.requirements[name]["blocked_by"] for name in needing} == {"RPC-SCHEMA-002"}
    baseline = assert_its_baseline_passes_the_gate(outcome, tmp_path, *arguments)
    assert [name for name in needing if name not in str(baseline)] == []


@pytest.mark.on_demand
def test_a_build_before_host_tools_fails_one_rule_for_each_feature(tmp_path):
    outcome = run_suite(tmp_path / "first", *EARLY)

    assert not any(outcome.report["run"]["features"].values())
    # Every `session/start` of that build breaks RPC-SESSION-001, as its result has no `tools`.
    assert failed_documented(outcome) == FEATURE_RULES | {"RPC-SESSION-001"}
    assert {rule["blocked_by"] for rule in outcome.requirements.values()} <= FEATURE_RULES | {None}
    assert_its_baseline_passes_the_gate(outcome, tmp_path, *EARLY)


@pytest.mark.on_demand
def test_a_build_before_agent_messages_is_conformant(tmp_path):
    outcome = run_suite(tmp_path, "--reference", "--fault", "build-before-agent-messages", "--gate", "observed")

    assert (outcome.status, outcome.report["verdict"]) == (0, "conformant"), outcome.output
    assert [name for name, present in outcome.report["run"]["features"].items() if not present] == ["agent-messages"]
    assert {outcome.requirements[name]["cause"] for name in FEATURES["agent-messages"].needed_by} == {"optional"}
    assert outcome.with_status("fail") == {name for name, rule in outcome.requirements.items() if rule["dispute"]}
