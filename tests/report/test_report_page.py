"""`report.html` in a real browser."""

import base64
import re

import pytest
from report_browser import CHROMIUM, browser
from report_samples import CALL, DISPUTED, HOSTILE, IDS, TESTED, TURN, case, eventful, failure, report, written
from support import run_suite

from jan_conformance.results import CaseResult

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH")

VISIBLE_RULES = "[...document.querySelectorAll('.rule')].filter(node => node.checkVisibility()).map(node => node.id)"
OPEN_ALL = "document.querySelectorAll('details').forEach(node => node.open = true);"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture
def url(tmp_path):
    return lambda *words: (written(eventful(*words), tmp_path) / "report.html").as_uri()


@pytest.fixture(scope="module")
def denied(tmp_path_factory):
    """The page of a real run, in which a denied call reaches the host."""
    rules = "RPC-PERMISSION-00[89],RPC-PERMISSION-014,RPC-BUSY-00[12],SJ-INPUT-009,PROV-REC-009"
    options = ["--reference", "--fault", "deny-runs-tool", "--only", rules, "-n", 0, "--", "-k", "not generated"]
    outcome = run_suite(tmp_path_factory.mktemp("denied"), *options)
    assert outcome.status == 1, outcome.output
    return (outcome.out / "report.html").as_uri()


def text_of(page, selector):
    """What a reader sees once it is unfolded."""
    return page.evaluate(f"{OPEN_ALL} document.querySelector({selector!r}).innerText")


def navigate(page, script):
    page.evaluate(f"new Promise(done => {{ onhashchange = () => done(); {script} }})")


def choose(page, **values):
    for name, value in values.items():
        field = f"document.getElementById('filters').elements.{name}"
        page.evaluate(f"{field}.value = {value!r}; {field}.dispatchEvent(new Event('input', {{bubbles: true}}))")
    return page.evaluate(VISIBLE_RULES)


def test_markup_from_a_binary_is_text_and_nothing_is_fetched(page, url):
    page.open(url(HOSTILE))
    assert page.evaluate("[document.scripts.length, document.images.length]") == [1, 0]
    assert page.evaluate("document.querySelector('.got').textContent").startswith(HOSTILE[:100])
    assert len(page.reported("Network.requestWillBeSent")) == 1
    assert page.reported("Runtime.exceptionThrown") == page.reported("Log.entryAdded") == []


def test_the_first_screen_holds_the_verdict_the_facts_and_the_areas(page, url):
    page.open(url())
    assert page.evaluate("document.querySelector('.overview').getBoundingClientRect().bottom < innerHeight")
    header = page.evaluate("document.querySelector('header').innerText")
    for fact in ("Not conformant", "gate failed", "ab" * 32, "Protocol\n1", "0.1.0", "seed 0", "Linux"):
        assert fact in header


def test_search_and_filters(page, url):
    page.open(url())
    assert choose(page) == list(IDS)
    assert choose(page, status="fail") == [CALL, TESTED, DISPUTED]
    assert choose(page, level="tested") == [TESTED]
    assert choose(page, status="", level="", search="sj-turn-009") == [TURN]
    assert choose(page, search="WITHDRAWS interrupt") == [CALL]


def test_a_link_opens_its_requirement_even_by_alias_or_through_a_filter(page, url):
    page.open(url() + "#sj-turn-009")
    assert page.evaluate(f"document.getElementById('{TURN}').open")
    choose(page, search="nothing has this")
    navigate(page, f"location.hash = '{CALL}'")
    assert CALL in page.evaluate(VISIBLE_RULES)


def test_every_inner_link_has_a_target(page, url):
    page.open(url())
    found = page.evaluate("[...document.querySelectorAll('a[href^=\"#\"]')].map(a => !!document.querySelector(a.hash))")
    assert set(found) == {True}


def test_a_failure_shows_its_sequence_and_marks_the_frame(page, url):
    page.open(url())
    text = page.evaluate(f"document.getElementById('failure-{CALL}').innerText")
    for part in ("client", "binary", "model", "0.084", "here turn/completed", "[90 more bytes]", "Stderr", "--replay"):
        assert part in text
    assert "long name" in page.evaluate("document.getElementById('generated').innerText")


@pytest.mark.parametrize("words", ["plain", "x" * 5_000], ids=["plain", "unbroken"])
def test_a_phone_never_scrolls_sideways(page, url, words):
    page.open(url(words), width=360, height=740)
    assert page.evaluate(OPEN_ALL + "document.documentElement.scrollWidth") == 360


def test_dark_mode_is_dark_on_screen_and_not_on_paper(page, url):
    def brightness():
        return page.evaluate("Math.max(...getComputedStyle(document.body).backgroundColor.match(/\\d+/g))")

    page.open(url(), scheme="dark")
    assert brightness() < 60
    page.call("Emulation.setEmulatedMedia", media="print", features=[{"name": "prefers-color-scheme", "value": "dark"}])
    assert brightness() == 255


def test_printing_opens_every_failure(page, url):
    closed = "document.querySelectorAll('.failure:not([open])').length"
    page.open(url())
    page.evaluate(f"addEventListener('beforeprint', () => window.closedOnPaper = {closed})")
    assert base64.b64decode(page.call("Page.printToPDF")["data"]).startswith(b"%PDF")
    assert page.evaluate(f"[closedOnPaper, {closed}]") == [0, 2]


def test_the_rerun_command_takes_focus_and_is_copied_by_keyboard(page, denied):
    page.open(denied)
    page.call("Emulation.setFocusEmulationEnabled", enabled=True)
    page.evaluate("document.querySelector('#failure-RPC-PERMISSION-008 > summary').focus()")
    stops = []
    while "copy" not in stops and len(stops) < 10:
        page.press("Tab", 9)
        stops.append(page.evaluate("document.activeElement.className"))
    assert stops[-2:] == ["command", "copy"]
    page.evaluate(
        "navigator.clipboard.writeText = async text => { window.copied = text };"
        "window.changed = new Promise(done => new MutationObserver(() => done(document.activeElement.innerText))"
        ".observe(document.activeElement, {childList: true})); null"
    )
    page.press("Enter", 13, "\r")
    assert page.evaluate("changed") == "Copied"
    assert page.evaluate("copied").startswith("jan-conformance run --reference --fault deny-runs-tool --only RPC-PERM")


def test_a_long_offending_frame_can_be_read_around_the_field_at_fault(page, denied):
    page.open(denied)
    frame = text_of(page, "#failure-SJ-INPUT-009 .offending pre")
    assert frame.index('"line_truncated":false') > 1_500


def test_here_marks_the_frame_that_was_judged(page, denied):
    page.open(denied)
    judged = {
        "SJ-INPUT-009": "input_error",
        "RPC-PERMISSION-014": "item/permission_request",
        "PROV-REC-009": "item/request_provenance",
    }
    assert {rule: text_of(page, f"#failure-{rule} .offending b") for rule in judged} == judged


def test_a_failed_rule_was_checked_and_says_what_was_compared(page, denied):
    page.open(denied)
    assert "Checked\n1 time\n" in text_of(page, "#RPC-BUSY-002")
    assert "request_sha256" in text_of(page, "#failure-PROV-REC-009 pre.expected")


def test_a_passed_rule_shows_what_was_sent_and_what_came_back(page, denied):
    page.open(denied)
    assert "client → binary" in text_of(page, "#RPC-BUSY-001 .evidence")
    assert re.search(r"binary → client.*turn_active", text_of(page, "#RPC-BUSY-001 .judged"), re.DOTALL)


def test_a_rule_links_to_the_failure_that_stopped_its_cases(page, denied, tmp_path):
    page.open(denied)
    assert "blocked by RPC-PERMISSION-008" in text_of(page, "#RPC-PERMISSION-009")
    assert text_of(page, '#RPC-PERMISSION-009 a[href="#RPC-PERMISSION-008"]') == "RPC-PERMISSION-008"
    shared = CaseResult("test_both.py::test_both", [TURN, CALL], "fail", failures=[failure(CALL)])
    page.open((written(report(case(TURN), shared), tmp_path) / "report.html").as_uri())
    assert f"blocked {shared.id}, stopped by the failure of {CALL}" in text_of(page, f"#{TURN}")
    assert text_of(page, f'#{TURN} a[href="#{CALL}"]') == CALL


def test_the_first_screen_relates_its_counts_and_says_what_documented_means(page, denied):
    page.open(denied)
    assert page.evaluate("document.getElementById('relation').getBoundingClientRect().bottom < innerHeight")
    assert re.fullmatch(
        r"1 failure: 1 of the \d+ documented requirements\. Counted apart: 4 advisory rules that Jan is expected.*",
        text_of(page, "#relation"),
    )
    assert "is documented if Jan's docs" in text_of(page, "header")
    assert text_of(page, "nav a") == "Failures 1"


def test_back_restores_the_filters_and_one_button_clears_them(page, denied):
    page.open(denied)
    everything, filtered = choose(page), choose(page, status="fail", level="documented")
    assert filtered == ["RPC-PERMISSION-008"]
    navigate(page, "document.querySelector('#untested a[href=\"#RPC-PERMISSION-009\"]').click()")
    assert page.evaluate(VISIBLE_RULES) == everything
    navigate(page, "history.back()")
    assert page.evaluate(VISIBLE_RULES) == filtered
    assert page.evaluate("[filters.status.value, filters.level.value]") == ["fail", "documented"]
    assert page.evaluate(f"filters.clear.click(); {VISIBLE_RULES}") == everything


@pytest.mark.parametrize("width", [1280, 360])
def test_an_alias_brings_its_rule_into_view_below_the_bar(page, denied, width):
    page.open(denied + "#SCHEMA-007", width=width)
    rule = "document.getElementById('SCHEMA-007').closest('.rule')"
    bar = "document.querySelector('nav').getBoundingClientRect().bottom"
    top, bar, is_open = page.evaluate(f"[{rule}.getBoundingClientRect().top, {bar}, {rule}.open]")
    assert is_open
    assert bar <= top < 400


def test_a_search_finds_the_text_of_failures(page, denied):
    page.open(denied)
    assert "RPC-PERMISSION-008" in choose(page, search="host-2")
    assert {"RPC-BUSY-002", "SJ-INPUT-009"} <= {*choose(page, search="disputed")}
    assert "RPC-PERMISSION-008" not in choose(page, search="disputed")
