"""The terminal, Markdown, JUnit, the badge, annotations and Allure."""

import json
import re
import sys
import types
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from report_samples import (
    CALL,
    DISPUTED,
    FORBIDDEN,
    HOSTILE,
    OPTIONAL,
    REFERENCE,
    SOURCE,
    TESTED,
    TRACE,
    TURN,
    case,
    case_id,
    eventful,
    failure,
    known,
    report,
    written,
)

from jan_conformance.report.formats import FORMATS, junit, terminal
from jan_conformance.report.summary import Summary
from jan_conformance.results import TraceLine, outline
from jan_conformance.text import line

RED_RUNS = {
    "failure": report(case(TURN, "fail")),
    "monitor": report(case(CALL, failures=[failure(TURN, "monitor")])),
    "not seen": report(case(TURN, checks={})),
    "blocked": report(case(TURN, "blocked", reason="no handshake")),
    "one case blocked": report(case(TURN), case(TURN, "blocked", name="b", reason="no handshake")),
    "stale": report(baseline=known(TURN), strict=True),
    "suite broke": report(case(TESTED, "error", reason="Traceback")),
    "interrupted": report(interrupted=True),
}


def shown(result, color=False):
    return terminal.render(result, "out dir", color=color)


def read(folder, name):
    return (folder / name).read_bytes().decode()


def allure_results(folder):
    return [json.loads(path.read_text()) for path in (folder / "allure-results").glob("*-result.json")]


def in_every_format(result, folder):
    written(result, folder)
    return {
        "terminal": terminal.render(result, folder, color=False),
        "allure": "".join(path.read_text(encoding="utf-8") for path in (folder / "allure-results").iterdir()),
        **{name: read(folder, name) for name in ("report.html", "report.md", "junit.xml")},
    }


def test_a_failure_reads_without_the_suites_code():
    assert f"""\
FAIL {CALL} (documented)  An interrupt withdraws each pending call.
  source    {SOURCE}
  case      {case_id(CALL)}
  expected  three cancellations
  got       only one
          ... [4 steps left out]
    0.011  > turn/start                   id=3
    0.020 m< POST /chat/completions       2 messages
    0.021 m> reply                        3 tool calls
    0.084  > turn/interrupt               id=5
    0.085  < item/tool_request_cancelled  host-1 interrupted
    0.086  < turn/completed               interrupted  <- here
             {{"method":"turn/co... [90 more bytes]
    0.090  * exit                         status 0
  rerun     jan-conformance run --binary jan --only {CALL} --out 'out dir/rerun'

""" in shown(report(case(CALL, "fail")))


def test_the_verdict_the_gate_and_the_report_come_last():
    assert shown(report(case(CALL, "fail"), case(TURN, "fail"), baseline=known(TURN))).splitlines()[-4:] == [
        "verdict  not-conformant (documented requirements: 1 passed, 2 failed, 1 untested)",
        "gate     failed (level documented; 1 failure, 1 known failure excused)",
        f"failing  {CALL}",
        "report   out dir/report.html",
    ]


def test_a_monitors_failure_is_shown_once_with_a_command_that_reaches_it():
    cases = [case(CALL, name=str(n), failures=[failure(TURN, "monitor", trace=[])]) for n in range(300)]
    text = shown(report(*cases, case(TESTED, failures=[failure(TURN, "monitor")])))
    assert text.count(f"FAIL {TURN}") == text.count("<- here") == 1
    assert "300 more cases" in text
    assert f"--only {TURN} --only {case_id(TESTED)}" in text


def test_failures_that_do_not_gate_are_compact():
    text = shown(report(case(TURN, "fail"), case(TESTED, "fail"), case(DISPUTED, "fail"), baseline=known(TURN)))
    assert re.findall(r"FAIL (\S+)", text) == [TURN, TESTED]
    assert "Old build" in text
    assert "<- here" not in text


def test_a_failure_that_does_not_gate_is_shown_in_full_by_its_rerun():
    assert "<- here" in shown(report(case(TESTED, "fail"), only=[TESTED]))


def test_blocked_rules_are_grouped_by_blocker():
    blocked = (case(rule, "blocked", blocked_by=TURN, reason="no turn") for rule in (CALL, OPTIONAL))
    assert f"UNTESTED (blocked by {TURN})  {CALL}, {OPTIONAL}" in shown(report(case(TURN, "fail"), *blocked))


@pytest.mark.parametrize("rule", [CALL, TESTED], ids=["gating", "below the gate"])
def test_every_format_shows_a_shrunk_input_and_the_command_that_replays_it(tmp_path, rule):
    shrunk = failure(rule, example={"case": case_id(rule), "input": [1]}, example_text="one tool named a.b")
    outputs = in_every_format(report(case(rule, "fail", failures=[shrunk])), tmp_path)
    (example,) = (tmp_path / "examples").iterdir()
    assert [name for name, content in outputs.items() if "one tool named a.b" not in content] == []
    assert [name for name, content in outputs.items() if f"--replay {example}" not in content] == []


def test_a_shrunk_input_is_not_hidden_by_a_scripted_failure_of_the_same_rule(tmp_path):
    shrunk = failure(CALL, example={"case": "x", "input": [1]}, example_text="one tool named a.b")
    result = report(case(CALL, "fail"), case(CALL, "fail", name="z", failures=[shrunk]))
    for name, content in in_every_format(result, tmp_path).items():
        assert "one tool named a.b" in content, name
        assert "--replay" in content, name


def test_every_format_counts_examples_by_kind_and_names_methods_without_rules(tmp_path):
    parts = (
        case(CALL, name="sets[0]", examples=1171, example_kinds={"flaw: twice": 1171, "flaw: empty": 0, "valid": 0}),
        case(CALL, name="sets[1]", examples=29, example_kinds={"valid": 29}),
    )
    outputs = in_every_format(report(*parts, methods_without_rules=["session/compact"]), tmp_path)
    for name, content in outputs.items():
        assert "1,200 examples in 1 case, of 2 kinds; never reached: flaw: empty" in content, name
        assert "session/compact" in content, name
        assert name == "terminal" or re.search(r"1,171  flaw: twice|twice</span> <b>1,171", content), name


def test_colour_changes_nothing_else():
    colored = shown(eventful(), color=True)
    assert "\x1b[" in colored
    assert re.sub(r"\x1b\[[\d;]*m", "", colored) == shown(eventful())


def test_no_control_character_of_a_binary_reaches_any_output(tmp_path):
    folder = written(eventful(HOSTILE), tmp_path)
    outputs = {path.name: path.read_bytes().decode() for path in folder.rglob("*") if path.is_file()}
    for name, content in {**outputs, "terminal": shown(eventful(HOSTILE))}.items():
        assert not set(FORBIDDEN) & set(content), name
    assert r"\x00\x07\x1b[31m\x9b\r\u202e\u2028\ud800\uffff é日" in shown(eventful(HOSTILE))
    for result in allure_results(folder):
        assert "<" not in result.get("statusDetails", {}).get("message", "")
    # Allure would take the spelled-out escape for a real one.
    assert [name for name, content in outputs.items() if name.startswith("jan-") and "1b[" in content] == []


def test_a_binary_cannot_give_commands_to_a_ci_runner(tmp_path):
    text = shown(eventful(HOSTILE))
    annotations = read(written(eventful(HOSTILE), tmp_path), "annotations.txt")
    assert not re.search(r"(?m)^\s*::", text)
    assert "##[" not in text + annotations
    commands = [re.match(r"::(\w+)", row)[1] for row in annotations.splitlines()]
    assert commands == ["debug", "notice", "notice", "error", "error", "error"]
    assert "::error title=Baseline entry unmatched,file=known.toml,line=2::" in annotations


def test_a_binary_adds_no_element_to_markdown_or_xml(tmp_path):
    def elements(words, name):
        folder = written(eventful(words), tmp_path / name)
        page = MarkdownIt("commonmark").enable("table").render(read(folder, "report.md"))
        trees = (ElementTree.parse(folder / file) for file in ("junit.xml", "badge.svg"))
        return re.findall(r"<[/\w]+", page), [[node.tag for node in tree.iter()] for tree in trees]

    assert elements(HOSTILE, "hostile") == elements("plain", "plain")


def test_huge_text_is_cut_with_a_mark(tmp_path):
    result = eventful("x" * 500_000)
    folder = written(result, tmp_path)
    for content in (shown(result), *(read(folder, name) for name in ("report.md", "report.html", "junit.xml"))):
        assert len(content) < 120_000
        assert "more characters]" in content
        assert "more bytes]" in content


def test_the_job_summary_fits_a_comment_however_much_failed(tmp_path):
    page = read(written(report(baseline=known(*(f"NO-SUCH-{n}" for n in range(900)))), tmp_path), "summary.md")
    assert len(page) < 65_536
    assert page.endswith("has the rest.*\n")


def test_every_output_of_the_reference_runtime_says_that_it_is_not_jan(tmp_path):
    result = eventful(target=REFERENCE)
    folder = written(result, tmp_path)
    files = [path for path in folder.rglob("*") if path.is_file() and path.parent.name != "examples"]
    for content in (shown(result), *(path.read_text(encoding="utf-8") for path in files)):
        assert re.search(r"reference runtime\W+not Jan", content)
    assert "not Jan" not in shown(eventful())


@pytest.mark.parametrize("result", RED_RUNS.values(), ids=RED_RUNS)
def test_a_red_gate_is_red_in_every_format(tmp_path, result):
    folder = written(result, tmp_path)
    root = ElementTree.parse(folder / "junit.xml").getroot()
    assert int(root.get("failures")) + int(root.get("errors")) > 0
    assert {"failed", "broken"} & {each["status"] for each in allure_results(folder)}
    assert "\n::error " in read(folder, "annotations.txt")
    outcome = "failed" if result.exit_status == 1 else "undecided"
    assert f"**Gate {outcome}**" in read(folder, "report.md")
    assert f"**Gate {outcome}**" in read(folder, "summary.md")
    assert f"gate {outcome}" in read(folder, "report.html")


def test_junit_skips_what_neither_passed_nor_gates(tmp_path):
    cases = case(TURN, "fail"), case(TESTED, "fail"), case(OPTIONAL, "not-seen"), case(DISPUTED, "deselected")
    root = ElementTree.parse(written(report(*cases, baseline=known(TURN)), tmp_path) / "junit.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["6", "0", "0"]
    assert sum(int(suite.get("skipped")) for suite in root) == 5
    assert [test.get("name").split()[0] for test in root.iter("testcase") if not len(test)] == [CALL]


JENKINS_ELEMENTS = {
    # The element: the attributes that it must have, those that it may have, and the elements that it may hold.
    "testsuites": ("", "name time tests failures errors", "testsuite"),
    "testsuite": ("name tests failures errors", "time skipped timestamp", "properties testcase"),
    "properties": ("", "", "property"),
    "property": ("name value", "", ""),
    "testcase": ("name", "time classname", "failure error skipped system-out"),
    "system-out": ("", "", ""),
    **dict.fromkeys(("failure", "error", "skipped"), ("", "message type", "")),
}


@pytest.mark.parametrize("result", [eventful(HOSTILE), *RED_RUNS.values()], ids=["eventful", *RED_RUNS])
def test_junit_is_what_jenkins_accepts_and_gitlab_shows(result):
    root = ElementTree.fromstring(junit.render(Summary(result)))
    for element in root.iter():
        required, optional, children = (set(names.split()) for names in JENKINS_ELEMENTS[element.tag])
        assert required <= set(element.attrib) <= required | optional, element.tag
        assert {child.tag for child in element} <= children, element.tag
        assert re.fullmatch(r"\d+\.\d{3}", element.get("time", "0.000"))
    problems = [*root.iter("failure"), *root.iter("error")]
    assert problems
    for problem in problems:
        assert problem.get("message")
        assert problem.get("message") in problem.text


@pytest.mark.parametrize("words", ["a ##[error]b", "##vso[task.complete]", "##teamcity[x]", "::error::b", "  ::x::"])
def test_one_line_of_a_binarys_text_is_never_a_ci_command(words):
    assert not re.search(r"##\w*\[|^\s*::", line(words))
    assert line(words).encode().decode("unicode_escape") == words


def test_a_new_format_is_one_line_of_the_table(tmp_path, monkeypatch):
    module = types.SimpleNamespace(render=lambda summary: summary.report.verdict)
    monkeypatch.setitem(sys.modules, "jan_conformance.report.formats.one_word", module)
    monkeypatch.setitem(FORMATS, "verdict.txt", "one_word")
    assert read(written(report(), tmp_path), "verdict.txt") == "conformant"


def test_a_baseline_does_not_improve_the_badge(tmp_path):
    badge = read(written(report(case(TURN, "fail"), baseline=known(TURN)), tmp_path), "badge.svg")
    assert ElementTree.fromstring(badge).get("aria-label") == "jan 0.8.4: not conformant 2/4 documented requirements"


def test_an_allure_result_has_area_severity_source_and_transcript(tmp_path):
    results = {each["fullName"]: each for each in allure_results(written(eventful(), tmp_path))}
    failed = results[case_id(CALL)]
    labels = {label["name"]: label["value"] for label in failed["labels"]}
    assert (failed["status"], labels["feature"], labels["severity"]) == ("failed", "RPC-CALL", "critical")
    assert failed["links"][0]["url"] == SOURCE
    assert "turn/interrupt" in read(tmp_path / "allure-results", failed["attachments"][0]["source"])
    assert results[case_id(OPTIONAL)]["status"] == "skipped"


def test_a_passing_case_has_its_transcript_in_allure(tmp_path):
    folder = written(report(case(CALL, transcript="\n".join(outline(TRACE)))), tmp_path)
    (passed,) = (each for each in allure_results(folder) if each["fullName"] == case_id(CALL))
    assert "0.084  > turn/interrupt" in read(folder / "allure-results", passed["attachments"][0]["source"])


def test_allure_shows_that_cases_were_left_out(tmp_path):
    results = allure_results(written(report(case(TURN, "deselected"), case(CALL, "deselected")), tmp_path))
    (skipped,) = (each for each in results if each["status"] == "skipped")
    assert "2 cases left out" in skipped["statusDetails"]["message"]


def test_a_long_transcript_is_shortened_in_the_terminal_and_whole_in_the_page(tmp_path):
    trace = [
        TraceLine(0, "binary", "client", f"step-{n}.", skipped=0 if n else 5, offending=n == 50) for n in range(52)
    ]
    result = report(case(CALL, "fail", failures=[failure(CALL, trace=trace)]))
    assert re.findall(r"step-(\d+)", shown(result)) == [str(n) for n in range(30, 52)]
    assert "[35 steps left out]" in shown(result)
    assert "step-0." in read(written(result, tmp_path), "report.html")
