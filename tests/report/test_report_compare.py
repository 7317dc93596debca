"""Release against release."""

import dataclasses
import functools
import json

import pytest
from markdown_it import MarkdownIt
from report_samples import (
    CALL,
    DISPUTED,
    FORBIDDEN,
    HOSTILE,
    IDS,
    OPTIONAL,
    TESTED,
    TURN,
    case,
    case_id,
    command,
    eventful,
    failure,
    known,
    report,
    written,
)

from jan_conformance.errors import BadInput
from jan_conformance.report.compare.runs import compare
from jan_conformance.report.formats import comparison


@pytest.mark.parametrize(
    ("rule", "before", "after", "outcome", "regression"),
    [
        (TURN, "pass", "fail", "broke", True),
        (TURN, "blocked", "fail", "broke", True),
        (TURN, "deselected", "fail", "broke", True),
        (TURN, "pass", "blocked", "no longer tested", True),
        (TURN, "pass", "not-seen", "no longer tested", True),
        (TURN, "pass", "optional", "no longer tested", False),
        (TURN, "pass", "deselected", "not compared", False),
        (TURN, "fail", "blocked", "not compared", False),
        (TURN, "fail", "deselected", "not compared", False),
        (TURN, "blocked", "blocked", "not compared", False),
        (TURN, "fail", "fail", "still fails", False),
        (TURN, "fail", "pass", "fixed", False),
        (TURN, "blocked", "pass", "newly tested", False),
        (OPTIONAL, "pass", "not-seen", "no longer tested", False),
        (TESTED, "pass", "fail", "broke", False),
    ],
)
def test_a_change_of_status(rule, before, after, outcome, regression):
    result = compare(report(case(rule, before)), report(case(rule, after)))
    assert [change.rule.id for change in result.having(outcome)] == [rule]
    assert result.exit_status == regression
    for render in (functools.partial(comparison.terminal, color=False), comparison.markdown, comparison.as_json):
        assert rule in render(result)


def outcomes(result):
    return {(change.outcome, name) for change in result.changes if change.outcome != "same" for name in change.cases}


def test_a_failing_rule_that_fails_in_more_cases_is_worse():
    old = report(case(TURN, "fail", name="a"), case(TURN, name="b"))
    result = compare(old, report(case(TURN, "fail", name="a"), case(TURN, "fail", name="b")))
    assert outcomes(result) == {("still fails", case_id(TURN, "a")), ("broke", case_id(TURN, "b"))}
    assert result.regressions == [TURN]
    assert f"Broke (1)\n  {TURN}" in (shown := comparison.terminal(result, color=False))
    assert case_id(TURN, "b") in shown.partition("Still fails")[0]


def test_a_failing_case_that_was_left_out_is_not_fixed():
    old = report(case(TURN, "fail", name="a"), case(TURN, name="b"))
    result = compare(old, report(case(TURN, "deselected", name="a"), case(TURN, name="b")))
    shown = comparison.terminal(result, color=False)
    assert "Fixed" not in shown
    assert shown.endswith("No regressions at level documented; 1 case not compared")


def test_a_monitor_that_fails_a_rule_outside_the_selection_is_a_regression():
    old = report(case(TURN, "deselected"), only=[CALL])
    new = report(case(TURN, "deselected"), case(CALL, failures=[failure(TURN, "monitor")]), only=[CALL])
    assert compare(old, new).regressions == [TURN]
    assert ("fixed", case_id(CALL)) in outcomes(compare(new, old))


def test_a_case_that_is_now_blocked_is_a_regression_though_its_rule_still_passes():
    old, new = (report(case(TURN), case(TURN, status, name="b")) for status in ("pass", "blocked"))
    assert compare(old, new).regressions == [TURN]


def failing(got, name="main", **fields):
    return case(TURN, "fail", name=name, failures=[failure(TURN, got=got, **fields)])


def test_another_failure_in_the_same_case_is_a_regression_and_another_id_is_not():
    old = report(failing("only host-1 after 10 s"))
    assert compare(old, report(failing("only host-7 after 2.5 s"))).regressions == []
    result = compare(old, report(failing("an exit with status 139")))
    assert (result.regressions, outcomes(result)) == ([TURN], {("fails differently", case_id(TURN))})


def test_a_partial_fix_is_no_regression():
    old = report(failing("none"), failing("none", "b"))
    assert compare(old, report(failing("two"), case(TURN, name="b"))).regressions == []
    assert compare(old, report(failing("two", expected="a reply"), case(TURN, name="b"))).regressions == [TURN]


def test_a_known_failure_in_a_case_that_the_old_run_left_out_is_not_compared():
    old = report(failing("none"), case(TURN, "deselected", name="b"))
    assert compare(old, report(failing("none"), failing("none", "b"))).regressions == []


def test_the_parts_of_a_generated_case_are_one_case_and_another_seed_fixes_nothing():
    def found_in(part, **run):
        parts = (case(TURN, "fail" if n == part else "pass", name=f"programs[{n}]", examples=9) for n in range(2))
        return report(*parts, **run)

    assert outcomes(compare(found_in(0), found_in(1, seed=1))) == {("still fails", case_id(TURN, "programs"))}
    assert outcomes(compare(found_in(0), found_in(None, seed=1))) == {("not compared", case_id(TURN, "programs"))}
    assert outcomes(compare(found_in(0), found_in(None))) == {("fixed", case_id(TURN, "programs"))}


@pytest.mark.parametrize(
    "unfinished", [report(interrupted=True), report(case(TURN, "error")), report(case(TURN, "interrupted"))]
)
def test_a_run_with_no_verdict_is_not_compared(tmp_path, unfinished):
    paths = [written(report(), tmp_path / "whole"), written(unfinished, tmp_path / "part")]
    for order in (paths, paths[::-1]):
        with pytest.raises(BadInput, match="part has no verdict"):
            command("compare", *order)


def test_an_expected_failure_has_one_line_until_it_changes():
    failing = report(case(DISPUTED, "fail"))
    same, fixed, back = (
        comparison.terminal(compare(*pair), color=False)
        for pair in ((failing, failing), (failing, report()), (report(), failing))
    )
    assert f"Failed, as expected of Jan today: {DISPUTED}." in same
    assert "Still fails" not in same
    assert f"Fixed (1)\n  {DISPUTED}" in fixed
    assert f"Broke (1)\n  {DISPUTED} (advisory, pass to fail, expected of Jan today)" in back


def test_runs_that_share_no_case_are_not_compared():
    old, new = (report(*(case(rule, "deselected") for rule in IDS[:-1] if rule != kept)) for kept in (TURN, CALL))
    with pytest.raises(BadInput, match="nothing to compare"):
        compare(old, new)


def test_a_feature_that_came_or_went_is_shown():
    old = report(features={"came": False, "went": True, "stayed": True})
    result = compare(old, report(features={"came": True, "went": False, "stayed": True, "undetected before": True}))
    assert "Features lost (1)\n  went\n\nFeatures gained (1)\n  came\n" in comparison.terminal(result, color=False)
    assert json.loads(comparison.as_json(result))["features"] == {"gained": ["came"], "lost": ["went"]}


def test_a_breaking_change_of_schema_gates_on_request(tmp_path, capsys):
    old, new = (written(report(schemas={"rpc": {"requests": {name: {}}}}), tmp_path / name) for name in ("a", "b"))
    assert [command("compare", old, new), command("compare", new, new, "--fail-on-breaking")] == [0, 0]
    capsys.readouterr()
    assert command("compare", old, new, "--fail-on-breaking", "--format", "json") == 1
    document = json.loads(capsys.readouterr().out)
    assert (document["passed"], document["regressions"]) == (False, [])
    assert document["schema_changes"][0] == {"subject": "method a", "what": "removed", "breaking": True}
    with pytest.raises(BadInput, match="holds no schema"):
        compare(report(), report(), fail_on_breaking=True)


def test_the_command_exits_by_regressions_at_the_gate(tmp_path, capsys):
    old = written(report(), tmp_path / "old")
    new = written(report(case(TESTED, "fail"), baseline=known(TESTED)), tmp_path / "new")
    assert [command("compare", new, new), command("compare", old, new)] == [0, 0]
    assert command("compare", old, new, "--gate", "tested", "--format", "markdown") == 1
    assert "1 regression at level tested" in capsys.readouterr().out


def test_the_conclusion_counts_breaking_schema_changes():
    old, new = (report(schemas={"rpc": {"requests": {name: {}}}}) for name in ("old", "new"))
    conclusion = comparison.terminal(compare(old, new), color=False).splitlines()[-1]
    assert conclusion == "No regressions at level documented; 1 breaking schema change"


def test_a_rule_is_followed_through_its_alias():
    old = report()
    renamed = [dataclasses.replace(rule, id="SJ-TURN-009", aliases=()) for rule in old.requirements if rule.id == TURN]
    result = compare(dataclasses.replace(old, requirements=renamed), report(case(TURN, "fail")))
    assert result.regressions == [TURN]


@pytest.mark.parametrize(
    ("new", "word"),
    [
        (report(seed=5), "seed"),
        (report(suite_version="9"), "suite version"),
        (report(only=["RPC-*"]), "selection"),
        (report(case(CALL, "deselected")), "selection"),
    ],
)
def test_unlike_runs_get_a_warning(new, word):
    assert word in compare(report(), new).warnings[0]


def test_a_binarys_text_stays_text():
    result = compare(report(schemas={"rpc": {"requests": {}}}), eventful(HOSTILE))
    page = MarkdownIt().render(comparison.markdown(result))
    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script", "<img", "<a ", "<h1"))
    assert not set(FORBIDDEN) & set(page + comparison.terminal(result, color=False))
