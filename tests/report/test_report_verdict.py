"""Statuses, the verdict and the gate."""

import pytest
from report_samples import (
    CALL,
    DISPUTED,
    OPTIONAL,
    TESTED,
    TURN,
    UNTESTABLE,
    case,
    case_id,
    failure,
    known,
    report,
    rule_of,
)

from jan_conformance.errors import BadInput
from jan_conformance.results import CaseResult

TURN_BLOCKING_CALL = (TURN, f'blocks = ["{CALL}"]')


@pytest.mark.parametrize(
    ("rule", "statuses", "outcome", "verdict", "exit_status"),
    [
        (TURN, ["pass"], "pass", "conformant", 0),
        (TURN, ["pass", "fail"], "fail", "not-conformant", 1),
        (TURN, ["pass", "deselected"], "pass", "incomplete", 0),
        (TURN, ["pass", "not-seen"], "pass", "conformant", 0),
        (TURN, ["not-seen"], "not-seen", "incomplete", 1),
        (TURN, ["not-seen", "deselected"], "deselected", "incomplete", 0),
        (TURN, ["deselected"], "deselected", "incomplete", 0),
        (TURN, ["platform"], "platform", "incomplete", 0),
        (TURN, ["blocked"], "blocked", "incomplete", 1),
        (TURN, ["blocked", "deselected"], "blocked", "incomplete", 1),
        (TURN, ["pass", "blocked"], "pass", "incomplete", 1),
        (TURN, ["error"], "blocked", "incomplete", 2),
        (TURN, ["pass", "error"], "pass", "incomplete", 2),
        (OPTIONAL, ["not-seen"], "optional", "conformant", 0),
        (OPTIONAL, ["blocked"], "blocked", "incomplete", 1),
        (UNTESTABLE, [], "untestable", "conformant", 0),
        (TESTED, ["fail"], "fail", "conformant", 0),
        (TESTED, ["not-seen"], "not-seen", "conformant", 0),
        (TESTED, ["blocked"], "blocked", "conformant", 0),
    ],
)
def test_cases_decide_status_verdict_and_gate(rule, statuses, outcome, verdict, exit_status):
    result = report(*(case(rule, status, name=str(number)) for number, status in enumerate(statuses)))
    judged = rule_of(result, rule)
    assert (judged.cause or judged.status, result.verdict, result.exit_status) == (outcome, verdict, exit_status)
    assert result.gate.passed == (exit_status == 0)
    assert bool(judged.reason) == (judged.status == "untested")


def test_a_passing_case_that_checked_nothing_is_no_pass():
    assert rule_of(report(case(TURN, checks={})), TURN).cause == "not-seen"


@pytest.mark.parametrize("status", ["deselected", "blocked"])
def test_monitor_counts_do_not_pass_a_rule_whose_cases_did_not_run(status):
    result = report(case(TURN, status), case(CALL, checks={CALL: 1, TURN: 40}))
    assert rule_of(result, TURN).cause == status


def test_what_a_case_checked_before_it_was_blocked_counts():
    assert rule_of(report(case(TURN, "blocked", checks={TURN: 1})), TURN).status == "pass"


@pytest.mark.parametrize(("blocker", "verdict"), [(TESTED, "conformant"), (None, "incomplete")])
def test_a_case_that_needs_what_the_docs_do_not_promise_leaves_no_gap(blocker, verdict):
    needy = case(CALL, "blocked", "parallel", blocked_by=blocker)

    assert report(case(TESTED, "fail"), case(CALL), needy).verdict == verdict
    assert report(case(TESTED, "fail"), needy).verdict == "incomplete", "with no other case for its rule"


def test_a_monitor_fails_its_own_rule_even_unselected_and_not_the_case():
    result = report(case(TURN, "deselected"), case(CALL, failures=[failure(TURN, "monitor")]))
    assert (rule_of(result, TURN).status, rule_of(result, CALL).status, result.exit_status) == ("fail", "pass", 1)


@pytest.mark.parametrize(("gate", "passed"), [("documented", True), ("tested", False), ("observed", False)])
def test_the_gate_level_picks_the_failures_that_count(gate, passed):
    assert report(case(TESTED, "fail"), gate=gate).gate.passed == passed
    assert report(case(DISPUTED, "fail"), gate=gate).gate.passed


def test_an_interrupted_run_is_never_green():
    result = report(case(TESTED, "interrupted"), interrupted=True)
    assert (result.verdict, result.gate.passed, result.exit_status) == ("incomplete", False, 130)


@pytest.mark.parametrize(
    ("blocker", "baseline", "problems"),
    [
        (case(TURN, "fail"), None, [TURN, CALL]),
        (case(TURN, "fail"), known(TURN), [CALL]),
        (case(TURN, "fail"), known(TURN_BLOCKING_CALL), []),
        (case(TESTED, "fail"), None, []),
        (case(TURN, "deselected"), None, [CALL]),
        (case(TURN, "deselected"), known(TURN), [CALL]),
        (case(TURN, "deselected"), known(TURN_BLOCKING_CALL), []),
    ],
)
def test_a_blocked_rule_fails_the_gate_when_its_blocker_does(blocker, baseline, problems):
    result = report(blocker, case(CALL, "blocked", blocked_by=blocker.requirements[0]), baseline=baseline)
    assert [problem.requirement for problem in result.gate.problems] == problems
    assert rule_of(result, CALL).blocked_by == blocker.requirements[0]


@pytest.mark.parametrize(("baseline", "problems"), [(None, [TURN, CALL]), (known(TURN_BLOCKING_CALL), [])])
def test_a_failure_blocks_the_rules_that_its_case_had_not_reached(baseline, problems):
    result = report(CaseResult("case", [TURN, CALL], "fail", failures=[failure(TURN)]), baseline=baseline)
    assert (rule_of(result, CALL).cause, rule_of(result, CALL).blocked_by) == ("blocked", TURN)
    assert [problem.requirement for problem in result.gate.problems] == problems


def test_a_monitors_finding_stops_no_case_and_so_blocks_nothing():
    result = report(CaseResult("case", [TURN, CALL], "fail", failures=[failure(TURN, "monitor")]))
    assert rule_of(result, CALL).cause == "not-seen"


def test_a_known_failure_passes_the_gate_and_is_still_a_failure():
    result = report(case(TURN, "fail"), baseline=known(TURN), strict=True)
    assert (result.exit_status, result.verdict, rule_of(result, TURN).status) == (0, "not-conformant", "fail")


def test_a_failure_in_another_case_of_a_known_rule_is_new():
    baseline = known((TURN, f'case = "{case_id(TURN)}"'))
    assert report(case(TURN, "fail"), case(TURN, name="other"), baseline=baseline).gate.passed
    assert not report(case(TURN, "fail"), case(TURN, "fail", name="other"), baseline=baseline).gate.passed


@pytest.mark.parametrize(
    ("entry", "status", "state", "lenient", "strict"),
    [
        (TURN, "pass", "stale", 0, 1),
        ((TURN, f'case = "{case_id(TURN)}"'), "pass", "stale", 0, 1),
        (TURN, "deselected", "undecided", 0, 0),
        ((TURN, "expires = 2999-01-01"), "fail", "used", 0, 0),
        ((TURN, "expires = 2001-01-01"), "fail", "expired", 1, 1),
        ((TURN, "expires = 2001-01-01"), "pass", "expired", 1, 1),
        ("RPC-TRUN-001", "pass", "unmatched", 1, 1),
        ((TURN, 'case = "renamed"'), "pass", "unmatched", 1, 1),
    ],
)
def test_the_state_of_a_baseline_entry(entry, status, state, lenient, strict):
    results = [report(case(TURN, status), baseline=known(entry), strict=mode) for mode in (False, True)]
    assert [result.exit_status for result in results] == [lenient, strict]
    assert results[0].baseline[0].state == state


def test_an_unknown_id_is_named_with_its_line_and_the_nearest_id():
    (problem,) = report(baseline=known(CALL, "RPC-TRUN-001")).gate.problems
    assert problem.message == f"known.toml, line 6: no requirement is named 'RPC-TRUN-001'; the nearest is {TURN}"


def test_an_entry_is_not_stale_until_all_its_cases_have_run():
    assert report(case(TURN), case(TURN, "deselected", name="b"), baseline=known(TURN), strict=True).gate.passed
    assert report(baseline=known(TURN), strict=True, shard="1/2").gate.passed


def test_an_entry_is_not_stale_if_its_case_stopped_at_another_rule():
    stopped = CaseResult("case", [TURN, CALL], "fail", checks={CALL: 1}, failures=[failure(TURN)])
    assert report(stopped, baseline=known(CALL)).baseline[0].state == "undecided"


def test_the_order_of_results_does_not_matter():
    cases = [case(TURN, "fail", name="a"), case(TURN, "fail", name="b")]
    assert report(*cases) == report(*reversed(cases))


def test_a_failure_under_an_unknown_id_cannot_vanish():
    with pytest.raises(BadInput, match="RPC-NONE-001"):
        report(CaseResult("case", [TURN], "pass", failures=[failure("RPC-NONE-001")]))
