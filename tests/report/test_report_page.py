"""`report.html` in a real browser."""

import base64

import pytest
from report_browser import CHROMIUM, browser
from report_samples import CALL, DISPUTED, HOSTILE, IDS, TESTED, TURN, eventful, written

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
    page.evaluate(f"new Promise(done => {{ onhashchange = () => done(); location.hash = '{CALL}' }})")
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
