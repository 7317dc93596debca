"""What each format says of the build, the scope, the baseline, and of whose verdict it is."""

import dataclasses
import html
import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from report_samples import (
    CALL,
    CATALOGUE,
    DISPUTED,
    IDS,
    JAN,
    OPTIONAL,
    REFERENCE,
    RUN,
    SOURCE,
    TESTED,
    TURN,
    case,
    failure,
    known,
    report,
)

from jan_conformance.report import formats
from jan_conformance.report.baseline import Baseline
from jan_conformance.report.build import build
from jan_conformance.report.formats import badge, markdown, terminal
from jan_conformance.report.formats import html as report_page
from jan_conformance.report.summary import Summary
from jan_conformance.results import CaseResult, Evidence, Release, Target, TraceLine
from jan_conformance.spec.catalogue import Catalogue, Requirement

READABLE = ("terminal", "report.html", "report.md", "summary.md", "junit.xml", "allure")


def outputs(result):
    """Each format's text, as its reader sees it."""
    files = dict(formats.files(Summary(result)))
    for name in ("report.md", "summary.md"):
        files[name] = MarkdownIt("commonmark").enable("table").render(files[name])
    for name in ("report.md", "summary.md", "report.html"):
        files[name] = html.unescape(re.sub(r"(?s)<(style|script)>.*?</\1>|<[^>]*>", "", files[name]))
    files["allure"] = "\n".join(content for name, content in files.items() if name.startswith("allure"))
    files["badge"] = ElementTree.fromstring(files["badge.svg"]).get("aria-label")
    return {**files, "terminal": terminal.render(result, "out", color=False)}


def lacking(shown, *parts, among=READABLE):
    return [(name, part) for name in among for part in parts if part not in shown[name]]


def built(cases, catalogue=CATALOGUE, target=JAN, **run):
    options = {"schemas": {}, "gate": "documented", "baseline": Baseline(), "strict_baseline": False}
    return build(catalogue=catalogue, run=dataclasses.replace(RUN, **run), target=target, cases=cases, **options)


def test_every_format_says_what_the_build_has_lacks_and_adds():
    run = {
        "features": {"host-tools": True, "agent-messages": False},
        "new_in_build": {"events": ["dream"], "error kinds": ["unknown_method"]},
        "event_types": ["token", "retry"],
    }
    shown = outputs(report(case(TURN, events_seen=["token"]), **run))
    parts = ("host-tools", "agent-messages", "dream", "unknown_method", "retry")
    assert lacking(shown, *parts, among=(*READABLE, "annotations.txt")) == []
    for line in ("Features present: host-tools", "Features missing: agent-messages", "never seen: retry"):
        assert line + "\n" in shown["terminal"]
    assert "New in this build (events): dream\n" in shown["terminal"]
    assert lacking(outputs(report(only=[TURN], **run)), "retry") == [("terminal", "retry")]


def test_every_format_names_the_label_and_the_release():
    release = Release("0.9.1-nightly", "cd" * 32, "https://example.org/jan.tar", "https://example.org/manifest.json")
    shown = outputs(report(target=dataclasses.replace(JAN, release=release), label="tuesday"))
    assert lacking(shown, "tuesday", release.version, release.sha256, release.manifest) == []
    assert shown["badge"].startswith("jan 0.8.4 (tuesday): conformant")


def test_an_expected_failure_stands_apart_with_both_sides():
    shown = outputs(report(case(DISPUTED, "fail")))
    assert lacking(shown, "xpected of Jan today", "The docs", "Locked.", "The source", "Open.") == []
    assert "FAIL" not in shown["terminal"]
    assert re.search(r"pass  fail  expected  untested\n(.*\n)*total +4 +0 +1 +1\n", shown["terminal"])


def test_an_expected_failure_is_red_nowhere():
    files = dict(formats.files(Summary(report(case(DISPUTED, "fail")))))
    results = [json.loads(content) for name, content in files.items() if name.endswith("-result.json")]
    (skipped,) = (each for each in results if each["status"] != "passed")
    assert skipped["status"] == "skipped"
    assert skipped["statusDetails"]["message"].startswith(f"Failed, as expected of Jan today\n{DISPUTED}: expected")
    assert "<failure" not in files["junit.xml"]
    assert "::error" not in files["annotations.txt"]


def test_an_expected_failure_that_does_not_come_is_fixed_only_on_a_real_binary():
    def fixed(result):
        return [name for name in READABLE if "fixed in this build" in outputs(result)[name].lower()]

    assert fixed(report()) == list(READABLE)
    assert fixed(report(target=REFERENCE)) == fixed(report(case(DISPUTED, "deselected"))) == []


def test_a_retired_rule_names_its_successor_and_is_not_counted():
    retired = Requirement("RPC-TURN-000", "A turn never ends.", "documented", SOURCE, replaced_by=TURN)
    shown = outputs(built([case(TURN)], Catalogue([retired, CATALOGUE[TURN]]), only=[retired.id]))
    assert lacking(shown, retired.retirement, among=READABLE[:-1]) == []
    assert shown["badge"].endswith("conformant 1/1 documented requirements")


@pytest.mark.parametrize(("status", "passed"), [("pass", 2), ("fail", 1)])
def test_a_scope_has_its_name_and_count_and_is_never_conformant(status, passed):
    shown = outputs(report(case(TURN, status), scope="robot.txt", scope_rules=[TURN, CALL], only=[TURN, CALL]))
    assert lacking(shown, f"robot.txt: {passed} of 2 rules passed", among=(*READABLE, "annotations.txt")) == []
    assert shown["badge"] == f"jan 0.8.4: robot.txt {passed}/2 passed in this scope"
    assert [name for name in READABLE if re.search(r"(?i)(?<!not.)conformant", shown[name])] == []


@pytest.mark.parametrize(
    ("other", "counts", "color"),
    [
        (case(DISPUTED, "fail"), "0 failed, 1 failed as expected, 0 untested", "#1a7f37"),
        (case(OPTIONAL, "optional"), "0 failed, 1 untested", "#1a7f37"),
        (case(TESTED, "platform"), "0 failed, 1 untested", "#9a6700"),
        (case(TESTED, "fail"), "1 failed, 0 untested", "#cf222e"),
    ],
)
def test_a_scopes_badge_is_green_unless_a_rule_failed_unexpectedly_or_was_missed(other, counts, color):
    shown = outputs(report(other, scope="robot.txt", scope_rules=[TURN, *other.requirements]))
    assert lacking(shown, f"robot.txt: 1 of 2 rules passed, {counts}") == []
    assert f'fill="{color}"' in shown["badge.svg"]


@pytest.mark.parametrize(("status", "exit_status"), [("fail", 1), ("not-seen", 0), ("error", 2), ("interrupted", 2)])
@pytest.mark.parametrize("run", [{}, {"scope": "robot.txt", "scope_rules": [TURN]}], ids=["whole", "scope"])
def test_no_end_of_the_users_own_case_changes_the_verdict_or_the_badge(status, exit_status, run):
    alone, joined = report(**run), report(case(TURN), case(TURN, status, name="mine", own=True), **run)
    assert (joined.verdict, joined.exit_status) == (alone.verdict, exit_status)
    assert badge.render(Summary(joined)) == badge.render(Summary(alone))


def test_the_users_own_failure_has_a_result_of_its_own():
    shown = outputs(report(case(TURN), case(TURN, "fail", name="mine", own=True)))
    assert lacking(shown, "0 passed, 1 failed, 0 untested; your own cases", "in your own cases") == []
    assert shown["badge"] == "jan 0.8.4: conformant 3/4 documented requirements"


def excused(*lines):
    blocked = (case(rule, "blocked", blocked_by=TURN, reason="no turn") for rule in (CALL, OPTIONAL))
    return report(case(TURN, "fail"), *blocked, baseline=known((TURN, *lines)))


def test_the_gates_line_names_the_blocked_rules_that_the_baseline_excuses():
    shown = outputs(excused(f'blocks = ["{CALL}", "{OPTIONAL}"]\n'))
    assert lacking(shown, f"1 known failure excused, 2 blocked rules excused: {CALL}, {OPTIONAL}") == []


def test_a_block_that_the_baseline_does_not_list_says_what_to_do():
    assert lacking(outputs(excused()), "again to accept it", among=(*READABLE, "annotations.txt")) == []


def test_report_md_stands_alone():
    result = excused(f'blocks = ["{CALL}", "{OPTIONAL}"]\n', "expires = 2999-06-30\n")
    shown = outputs(dataclasses.replace(result, run=dataclasses.replace(RUN, hypothesis_version="6.1.2")))
    page = shown["report.md"]
    for part in ("jan 0.8.4", JAN.sha256, "jan-conformance 0.1.0, Hypothesis 6.1.2", "Old build (expires 2999-06-30)"):
        assert part in page
    assert f"blocks: {CALL}, {OPTIONAL}" in page
    blocked = f"untested (blocked by {TURN})"
    statuses = ["fail (known)", blocked, "pass", "pass (fixed)", blocked, "untested (untestable)"]
    for name, status in zip(IDS, statuses, strict=True):
        assert f"{name}\n{CATALOGUE[name].level}\n{status}\n" in page
    assert lacking(shown, "2026-01-02 03:04 UTC", among=READABLE[1:]) == []
    assert 'timestamp="2026-01-02T03:04:05"' in shown["junit.xml"]
    assert TESTED not in shown["summary.md"]


def test_a_pass_with_no_traffic_says_what_it_rests_on():
    def said(**fields):
        return "They read the schemas" in outputs(built([case(TURN, **fields)]))["report.html"]

    assert said()
    assert not said(transcript="0.011  > turn/start")


def test_a_clients_verdict_is_not_jans():
    cases = [case(TURN, "fail", failures=[failure(TURN, party="client")]), case(CALL)]
    shown = outputs(built(cases, target=Target("client", "node driver.js", "", ""), kind="client"))
    assert lacking(shown, "the client node driver.js", "the client is at fault") == []
    assert shown["badge"].startswith("jan client: not conformant")
    assert [name for name in READABLE if re.search("sha256|SHA-256|seed", shown[name])] == []


@pytest.mark.parametrize(("party", "name"), [("client", "the client"), ("binary", "the runtime")])
def test_recorded_traffic_names_the_party_at_fault(party, name):
    recording = CaseResult("1.jsonl", [], "fail", checks={TURN: 1}, failures=[failure(CALL, "monitor", party=party)])
    shown = outputs(built([recording], kind="tap"))
    assert lacking(shown, "the traffic between a client and jan 0.8.4", f"{name} is at fault", f"{name} broke 1") == []
    assert shown["badge"] == f"traffic with jan 0.8.4: {name} broke 1 of the documented requirements"


def test_clean_traffic_says_so_and_is_not_conformant():
    shown = outputs(built([CaseResult("1.jsonl", [], "pass", checks={TURN: 1})], kind="check"))
    assert "No documented rule broken" in shown["report.html"]
    assert shown["badge"] == "traffic with jan 0.8.4: no documented rule broken of 1 checked"
    assert [name for name in READABLE if "conformant" in shown[name].lower()] == []


@pytest.mark.parametrize("status", ["pass", "fail"])
def test_the_page_of_400_rules_and_1000_cases_is_under_3_mb_and_report_md_is_uncut(status):
    rules = [
        Requirement(f"RPC-A{n // 12}-{n:03}", "`a|b` " + "word " * 30, "documented", SOURCE * 2) for n in range(400)
    ]
    body = '{"key":"value","n":[1,2]}' * 80
    steps = [
        TraceLine(0, "binary", "client", "item/tool_request", "host-1 look", body, 9, offending=n == 50)
        for n in range(58)
    ]
    short = [dataclasses.replace(step, body=body[:280]) for step in steps[:6]]

    def result(number):
        rule = rules[number % 400].id
        seen = failure(rule, trace=steps, stderr="a line of the log\n" * 30, got=f"{number} " + body[:200])
        proof = {rule: Evidence(short, [1, 3, 5], ["assert reply == EXPECTED, 'what it is about'"] * 3)}
        return case(
            rule, status, f"{'a_long_name_' * 4}{number}", evidence=proof, failures=[seen] if status == "fail" else []
        )

    summary = Summary(built(map(result, range(1000)), Catalogue(rules)))
    page = report_page.render(summary)
    assert len(page.encode()) < 3_000_000
    assert page.count("<em>here</em>" if status == "fail" else 'class="evidence"') == 400
    assert markdown.render(summary).count(f"| documented | {status} |") == 400
