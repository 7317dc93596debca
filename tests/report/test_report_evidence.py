"""What verdict and gate rest on: whole runs, features, scopes, the user's own cases and other kinds of report."""

import dataclasses

import pytest
from report_samples import (
    CALL,
    CATALOGUE,
    IDS,
    JAN,
    OPTIONAL,
    RUN,
    SOURCE,
    TESTED,
    TURN,
    case,
    command,
    failure,
    known,
    report,
    rule_of,
    written,
)

from jan_conformance.errors import BadInput
from jan_conformance.report import document
from jan_conformance.report.baseline import Baseline, load
from jan_conformance.report.baseline.writer import accept
from jan_conformance.report.build import build
from jan_conformance.report.compare.runs import compare
from jan_conformance.report.model import Score
from jan_conformance.results import CaseResult
from jan_conformance.spec.catalogue import Requirement

OWN, RETIRED = "OWN-TOOLS-001", "RPC-CALL-009"
EXTENDED = CATALOGUE.extended(
    [
        Requirement(OWN, "My tool is offered.", "documented", SOURCE),
        Requirement(RETIRED, "An old rule.", "documented", SOURCE, replaced_by=CALL),
    ]
)


def judged(*cases, catalogue=CATALOGUE, baseline=None, strict=False, **run):
    """The report of just these cases."""
    return build(
        catalogue=catalogue,
        run=dataclasses.replace(RUN, **run),
        target=JAN,
        schemas={},
        cases=cases,
        gate="documented",
        baseline=baseline or Baseline(),
        strict_baseline=strict,
    )


def extended(*cases, **options):
    return judged(*report().cases, *cases, catalogue=EXTENDED, own_rules=[OWN], **options)


@pytest.mark.parametrize(
    "cases",
    [
        [],
        [case(TURN, "deselected")],
        [case(TURN, "platform")],
        [case(TURN, "optional")],
        [case(TURN, checks={})],
        [case(OPTIONAL, "not-seen", checks={TURN: 3})],
    ],
)
def test_a_run_that_checked_nothing_has_no_verdict(cases):
    result = judged(*cases)
    assert (result.exit_status, result.gate.passed, result.verdict) == (2, False, "incomplete")
    assert result.gate.problems[0].message.startswith("no requirement was checked")


def test_a_subject_that_did_not_occur_in_checked_traffic_fails_the_gate():
    assert judged(case(TURN, "not-seen", checks={CALL: 3})).exit_status == 1


@pytest.mark.parametrize("other", ["pass", "fail"])
def test_one_selected_case_with_no_result_leaves_no_verdict(other):
    result = report(case(TURN, other), case(TURN, "interrupted", name="b", reason="a plugin skipped it"))
    assert result.exit_status == 2
    assert "test_b: a plugin skipped it" in result.gate.problems[0].message


@pytest.mark.parametrize(
    ("extra", "run", "gap"),
    [
        ([case(TESTED, "deselected", name="b")], {}, "1 case of the profile did not run"),
        ([case(TURN, "platform", name="b")], {}, "1 case of the profile did not run"),
        ([], {"uncollected": ["test_x.py"]}, "not all cases were collected from test_x.py"),
        ([], {"shard": "1/1"}, "shard 1/1"),
        ([], {"scope": "ours.txt"}, "only the scope ours.txt"),
    ],
)
def test_conformant_needs_every_case_of_the_profile(extra, run, gap):
    result = judged(*report().cases, *extra, **run)
    assert (result.verdict, result.exit_status) == ("incomplete", 0)
    assert gap in result.incomplete_because


def test_a_case_outside_the_profile_is_no_gap():
    assert report(case(TURN), case(TURN, "deselected", name="b", in_profile=False)).verdict == "conformant"


def test_a_failed_test_with_no_requirement_fails_the_gate_by_name():
    result = report(other_failures=["mine.py::test_it"])
    assert (result.verdict, result.exit_status) == ("conformant", 1)
    assert "mine.py::test_it" in result.gate.problems[0].message


def test_a_scope_counts_its_own_rules():
    result = report(case(CALL, "fail"), scope="ours.txt", scope_rules=[TURN, CALL])
    assert (result.verdict, result.scores["scope"]) == ("not-conformant", Score(1, 1, 0))


@pytest.mark.parametrize("rule", [OWN, TURN])
def test_the_users_own_failure_gates_and_leaves_the_verdict_alone(rule):
    result = extended(case(rule, "fail", name="mine", own=True))
    assert (result.exit_status, result.verdict, rule_of(result, rule).status) == (1, "conformant", "fail")
    assert result.scores == {"documented": report().scores["documented"], "own": Score(0, 1, 0)}


def test_the_users_own_pass_does_not_complete_the_verdict():
    others = [each for each in report().cases if TURN not in each.requirements]
    assert judged(*others, case(TURN, own=True)).verdict == "incomplete"


def test_a_retired_rule_spoils_nothing_and_its_entry_says_so(tmp_path):
    result = extended(baseline=known(RETIRED), strict=True)
    assert (result.verdict, result.exit_status, rule_of(result, RETIRED).cause) == ("conformant", 0, "retired")
    assert f"{RETIRED} is retired, and {CALL} replaces it" in result.baseline[0].message
    (path := tmp_path / "known.toml").write_text(f'[[known]]\nrequirement = "{RETIRED}"\nreason = "Old"\n')
    update = accept(result, path)
    assert (update.kept, len(update.notes)) == (1, 1)
    assert not extended(case(CALL, "fail", name="b"), baseline=known(RETIRED)).gate.passed


def test_a_rule_that_needs_an_undocumented_feature_is_optional():
    result = report(case(CALL, "optional", reason="the build lacks agent-messages"))
    assert (result.verdict, result.exit_status) == ("conformant", 0)
    assert (rule_of(result, CALL).cause, rule_of(result, CALL).reason) == ("optional", "the build lacks agent-messages")


@pytest.mark.parametrize("feature_case", ["fail", "deselected"])
def test_a_baseline_from_a_run_with_a_missing_feature_passes_that_run(tmp_path, feature_case):
    cases = [case(TURN, feature_case), case(CALL, "blocked", blocked_by=TURN)]
    assert report(*cases).exit_status == 1
    path = tmp_path / "known.toml"
    assert accept(report(*cases), path).blocked == {TURN: (CALL,)}
    baseline = load(path, CATALOGUE)
    assert report(*cases, baseline=baseline, strict=True).exit_status == 0
    assert report(case(TURN, "fail", failures=[failure(TURN, got="a crash")]), baseline=baseline).exit_status == 1


def test_what_is_new_in_a_build_is_gathered_and_never_gates():
    seen = case(TURN, events_seen=["token"], new_in_build={"error kinds": ["odd"], "events": ["b"]})
    result = report(seen, event_types=["token", "retry"], new_in_build={"events": ["a"], "methods": ["x/y"]})
    assert result.run.new_in_build == {"error kinds": ["odd"], "events": ["a", "b"], "methods": ["x/y"]}
    assert (result.run.methods_without_rules, result.run.events_never_seen) == (["x/y"], ["retry"])
    assert (result.verdict, result.exit_status) == ("conformant", 0)


def recorded(name="a.jsonl", failures=(), kind="tap", **options):
    status = "fail" if failures else "pass"
    return judged(CaseResult(name, [], status, checks={TURN: 2}, failures=list(failures)), kind=kind, **options)


def test_traffic_passes_what_it_showed_and_the_rest_does_not_gate():
    result = recorded()
    assert (rule_of(result, TURN).status, rule_of(result, CALL).cause) == ("pass", "not-seen")
    assert (result.exit_status, result.verdict) == (0, "incomplete")
    assert judged(CaseResult("empty.jsonl", [], "pass"), kind="check").exit_status == 2


def test_a_baseline_and_a_comparison_of_traffic_hold_across_recordings(tmp_path):
    broken = [failure(CALL, "monitor", party="client")]
    first = document.load(written(recorded("a.jsonl", broken), tmp_path / "a"))
    assert (first.exit_status, first.cases[0].failures[0].party) == (1, "client")
    accept(first, path := tmp_path / "known.toml")
    assert recorded("b.jsonl", broken, "check", baseline=load(path, CATALOGUE)).exit_status == 0
    assert recorded("b.jsonl", baseline=load(path, CATALOGUE), strict=True).baseline[0].state == "undecided"
    assert compare(first, recorded("b.jsonl", broken, "check")).regressions == []
    assert compare(recorded("b.jsonl"), first).regressions == [CALL]


def test_a_client_is_conformant_without_the_rules_that_do_not_apply():
    cases = [case(rule, "optional" if rule == CALL else "pass") for rule in IDS[:-1]]
    assert judged(*cases, kind="client").verdict == "conformant"


@pytest.mark.parametrize("kind", ["client", "tap"])
def test_kinds_of_report_are_not_mixed(tmp_path, kind):
    run, other = (written(report(case(TURN, "fail"), kind=each), tmp_path / each) for each in ("run", kind))
    path = tmp_path / "known.toml"
    assert command("baseline", run, "--out", path) == 0
    before = path.read_bytes()
    for words in (("compare", run, other), ("matrix", run, other), ("baseline", other, "--out", path)):
        with pytest.raises(BadInput, match=f"`{kind}`"):
            command(*words)
    assert path.read_bytes() == before
    assert not report(case(TURN, "fail"), kind=kind, baseline=load(path, CATALOGUE)).gate.passed
