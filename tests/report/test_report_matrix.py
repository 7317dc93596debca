"""Many builds side by side."""

import dataclasses
import json

import pytest
from markdown_it import MarkdownIt
from report_browser import CHROMIUM, browser
from report_samples import (
    CALL,
    DISPUTED,
    FORBIDDEN,
    HOSTILE,
    JAN,
    OPTIONAL,
    REFERENCE,
    TESTED,
    TURN,
    case,
    command,
    report,
)

from jan_conformance.report import document

needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH")
VISIBLE = (
    "[...document.querySelectorAll('.row')].filter(row => row.checkVisibility()).map(row => row.cells[0].innerText)"
)
ALWAYS = case(TESTED, "fail")
BUILDS = [
    report(ALWAYS, label="May", features={"host-tools": True, "retry-events": False}),
    report(ALWAYS, case(CALL, "fail"), case(TURN, "deselected"), label="June", features={"host-tools": True}),
    report(ALWAYS, case(CALL, "fail"), features={"host-tools": True, "retry-events": True}),
]
HOSTILE_BUILDS = [
    report(features={HOSTILE: True}),
    report(case(TURN, "fail"), label="a|b\\|" + HOSTILE, features={HOSTILE: False}, profile=HOSTILE),
    report(target=dataclasses.replace(JAN, version=HOSTILE)),
]


@pytest.fixture
def shown(tmp_path, capsys):
    def show(reports, format):
        paths = [tmp_path / f"{number}.json" for number in range(len(reports))]
        for path, each in zip(paths, reports, strict=True):
            path.write_text(document.dumps(each))
        assert command("matrix", *paths, "--format", format) == 0
        return capsys.readouterr().out

    return show


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as page:
        yield page


@pytest.fixture
def opened(tab, shown, tmp_path):
    def open_(reports, **options):
        (path := tmp_path / "matrix.html").write_text(shown(reports, "html"))
        tab.open(path.as_uri(), **options)
        return tab

    return open_


def test_what_differs_comes_first_with_the_build_in_which_it_first_failed(shown):
    result = json.loads(shown(BUILDS, "json"))
    assert [build["name"] for build in result["builds"]] == ["May", "June", "0.8.4"]
    rows = [(row["id"], row["differs"], row["first_failed"], row["states"]) for row in result["requirements"]]
    assert rows[:3] == [
        (CALL, True, "June", ["pass", "fail", "fail"]),
        (TESTED, False, "May", ["fail"] * 3),
        (TURN, False, None, ["pass", "deselected", "pass"]),
    ]
    states = ["missing", "unknown", "present"]
    assert result["features"][0] == {"id": "retry-events", "differs": True, "first_failed": "May", "states": states}


def test_the_terminal_lists_differences_and_failures_and_counts_the_rest(shown):
    rows = [row.split() for row in shown(BUILDS, "terminal").splitlines()]
    assert rows.index([CALL, "documented", ".", "F", "F", "June"]) < rows.index([TESTED, "tested", *"FFF", "May"])
    assert not any(OPTIONAL in row for row in rows)
    assert " ".join(rows[-1]) == "1 of 6 rules and 1 of 2 features differ across 3 builds"


@pytest.mark.parametrize("format", ["terminal", "markdown", "html"])
def test_a_failure_that_is_expected_of_every_build_stands_apart(shown, format):
    output = shown([report(case(DISPUTED, "fail"))] * 2, format)
    assert "Rules that fail, as expected of Jan today (1)" in output
    assert "wherever they were tried" not in output


def test_a_build_with_no_label_or_version_is_named_by_the_end_of_its_path(shown):
    builds = json.loads(shown([report(target=REFERENCE)] * 2, "json"))["builds"]
    assert [each["name"] for each in builds] == ["0.json", "1.json"]


def test_builds_of_one_name_are_told_apart_and_one_with_no_verdict_is_marked(shown):
    builds = json.loads(shown([report(), report(interrupted=True)], "json"))["builds"]
    assert [(each["name"], each["verdict"]) for each in builds] == [
        ("0.8.4 (1)", "conformant"),
        ("0.8.4 (2)", "no-verdict"),
    ]


@pytest.mark.parametrize("format", ["terminal", "markdown", "html", "json"])
def test_a_binarys_text_stays_text(shown, format):
    output = shown(HOSTILE_BUILDS, format)
    assert not set(FORBIDDEN) & set(output)
    assert "##[" not in output


def test_markdown_keeps_its_cells_and_adds_no_element(shown):
    page = MarkdownIt().enable("table").render(shown(HOSTILE_BUILDS, "markdown"))
    assert page.count("<table>") == 3
    assert "<td>✓</td>\n<td>✗</td>\n<td>✓</td>" in page
    assert not any(tag in page for tag in ("<script", "<img", "<a ", "<h1"))


@needs_chromium
def test_the_page_leads_with_the_differences_and_can_be_searched(opened):
    page = opened(BUILDS)
    assert page.evaluate(VISIBLE)[:3] == ["retry-events", CALL, TESTED]
    assert page.evaluate(f"document.getElementById('row-{CALL}').innerText").split()[:5] == [CALL, "June", *"✓✗✗"]
    assert page.evaluate(f"document.getElementById('row-{CALL}').getBoundingClientRect().bottom < innerHeight")
    page.evaluate("document.getElementById('search').focus()")
    page.call("Input.insertText", text="INTERRUPT pending")
    assert page.evaluate(VISIBLE) == [CALL]
    assert page.evaluate("document.getElementById('found').innerText") == "1 found"


@needs_chromium
def test_the_page_runs_and_fetches_nothing_of_a_binarys(opened):
    page = opened(HOSTILE_BUILDS)
    assert page.evaluate("[document.scripts.length, document.images.length]") == [1, 0]
    assert len(page.reported("Network.requestWillBeSent")) == 1
    assert page.reported("Runtime.exceptionThrown") == page.reported("Log.entryAdded") == []


@needs_chromium
def test_many_builds_scroll_inside_a_narrow_page_with_the_ids_in_view(opened):
    page = opened(BUILDS * 7, width=390)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    box = "document.getElementById('matrix').parentElement"
    assert page.evaluate(f"{box}.scrollLeft = 300; {box}.scrollLeft") == 300
    assert 0 < page.evaluate("document.querySelector('.row th').getBoundingClientRect().left") < 40
