"""The matrix of builds, for the terminal, as Markdown, as one HTML page or as JSON."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jan_conformance import text
from jan_conformance.report.compare.matrix import Build, Matrix, Row
from jan_conformance.report.formats.comparison import printable_json
from jan_conformance.report.formats.html import render_page
from jan_conformance.report.formats.terminal import Paint

_PAGE = Path(__file__).with_name("matrix_page") / "matrix"
_EXPECTED = "Rules that fail, as expected of Jan today"


class _Mark(NamedTuple):
    letter: str
    symbol: str
    color: str
    meaning: str


_UNTESTED = _Mark("-", "–", "dim", "not tried")
_MARKS = {
    "pass": _Mark(".", "✓", "green", "pass"),
    "fail": _Mark("F", "✗", "red", "fail"),
    "blocked": _Mark("b", "b", "yellow", "blocked"),
    "not-seen": _Mark("n", "n", "yellow", "not seen"),
    "optional": _Mark("o", "o", "dim", "optional"),
    "present": _Mark("+", "●", "green", "feature present"),
    "missing": _Mark("M", "○", "red", "feature missing"),
}


class _Section(NamedTuple):
    title: str
    rows: list[Row]
    first: str = "first failed in"
    brief: bool = False
    """Only the page and the JSON list its rows."""


def _sections(matrix: Matrix) -> list[_Section]:
    features, rules = ([row for row in rows if not row.differs] for rows in (matrix.features, matrix.rules))
    failing = [row for row in rules if row.first_failed is not None]
    sections = [
        _Section("Features that differ", [row for row in matrix.features if row.differs], "first missing in"),
        _Section("Rules that differ", [row for row in matrix.rules if row.differs]),
        _Section(
            "Features that every build lacks",
            [row for row in features if row.first_failed is not None],
            "first missing in",
        ),
        _Section("Rules that fail wherever they were tried", [row for row in failing if not row.expected]),
        _Section(_EXPECTED, [row for row in failing if row.expected], brief=True),
        _Section("Other features", [row for row in features if row.first_failed is None], brief=True),
        _Section("Other rules", [row for row in rules if row.first_failed is None], brief=True),
    ]
    return [section for section in sections if section.rows]


def _mark(state: str) -> _Mark:
    return _MARKS.get(state, _UNTESTED)


def _legend(sections: list[_Section]) -> list[_Mark]:
    used = {_mark(state) for section in sections for row in section.rows for state in row.states}
    return [mark for mark in (*_MARKS.values(), _UNTESTED) if mark in used]


def _first_failed(matrix: Matrix, row: Row) -> str:
    return "" if row.first_failed is None else matrix.builds[row.first_failed].name


def _conclusion(matrix: Matrix) -> str:
    counts = [f"{sum(row.differs for row in matrix.rules)} of {text.count(len(matrix.rules), 'rule')}"]
    if matrix.features:
        counts.append(f"{sum(row.differs for row in matrix.features)} of {text.count(len(matrix.features), 'feature')}")
    return f"{' and '.join(counts)} differ across {text.count(len(matrix.builds), 'build')}"


def _expected(matrix: Matrix) -> list[str]:
    """That section in one line, or none."""
    ids = [row.id for section in _sections(matrix) if section.title == _EXPECTED for row in section.rows]
    return [f"{_EXPECTED} ({len(ids)}): {text.some(ids, 5)}"] if ids else []


def _identity(build: Build) -> str:
    digest = f", sha256 {text.line(build.sha256[:12])}" if build.sha256 else ""
    return f"{build.subject}{digest}, {text.line(build.started[:10])}"


def terminal(matrix: Matrix, *, color: bool) -> str:
    paint = Paint(color)
    listed = [section for section in _sections(matrix) if not section.brief]
    cell = len(str(len(matrix.builds))) + 1
    names = [text.line(build.name, 40) for build in matrix.builds]
    rows = [
        f"{number:>{cell}}  {name:<{max(map(len, names))}}  {build.verdict:<14}  {_identity(build)}"
        for number, (name, build) in enumerate(zip(names, matrix.builds, strict=True), 1)
    ]
    rows += [f"{paint('yellow', 'WARNING')}  {text.line(warning)}" for warning in matrix.warnings]
    width = max((len(text.line(row.id, 40)) for section in listed for row in section.rows), default=0)
    numbers = "".join(f"{number:>{cell}}" for number in range(1, len(names) + 1))
    for section in listed:
        rows += ["", paint("bold", f"{section.title} ({len(section.rows)})")]
        rows.append(paint("dim", f"  {'':<{width + 12}}{numbers}  {section.first}"))
        for row in section.rows:
            cells = "".join(paint(mark.color, f"{mark.letter:>{cell}}") for mark in map(_mark, row.states))
            first = text.line(_first_failed(matrix, row), 40)
            rows.append(f"  {text.line(row.id, 40):<{width}}  {row.level:<10}{cells}  {first}".rstrip())
    if listed:
        rows += ["", paint("dim", "   ".join(f"{mark.letter} {mark.meaning}" for mark in _legend(listed)))]
    return "\n".join([*rows, "", *_expected(matrix), _conclusion(matrix)])


def markdown(matrix: Matrix) -> str:
    listed = [section for section in _sections(matrix) if not section.brief]
    builds = [[_code(each.name), each.verdict, str(each.documented), _code(_identity(each))] for each in matrix.builds]
    blocks = [f"## {_conclusion(matrix)}", text.table(["Build", "Verdict", "Documented rules", "Tested"], builds)]
    blocks += [f"> **Warning:** {text.markdown(warning)}" for warning in matrix.warnings]
    for section in listed:
        header = ["Id", *(_code(build.name) for build in matrix.builds), section.first.capitalize(), "About"]
        blocks += [f"### {section.title} ({len(section.rows)})", text.table(header, _cells(matrix, section))]
    if listed:
        blocks.append(" · ".join(f"{mark.symbol} {mark.meaning}" for mark in _legend(listed)))
    return "\n\n".join([*blocks, *map(text.markdown, _expected(matrix))])


def _cells(matrix: Matrix, section: _Section) -> Iterator[list[str]]:
    for row in section.rows:
        first = _first_failed(matrix, row)
        about = f"{text.prose(row.statement)} ({row.level})" if row.level else ""
        yield [_code(row.id), *(_mark(state).symbol for state in row.states), first and _code(first), about]


def _code(words: str) -> str:
    return text.code(words, 200)


def html(matrix: Matrix) -> str:
    sections, filters = _sections(matrix), {"mark": _mark, "identity": _identity}
    page = render_page(
        _PAGE, filters, matrix=matrix, sections=sections, legend=_legend(sections), conclusion=_conclusion(matrix)
    )
    # The page goes to stdout, which may be a CI log and may have any encoding.
    return page.replace("##[", "##&#91;").encode("ascii", "xmlcharrefreplace").decode()


def as_json(matrix: Matrix) -> str:
    def as_object(row: Row) -> dict[str, Any]:
        described = {"level": row.level, "statement": row.statement, "expected": row.expected} if row.level else {}
        first = _first_failed(matrix, row) or None
        return {"id": row.id, **described, "differs": row.differs, "first_failed": first, "states": row.states}

    document = {
        "format": 1,
        "builds": list(map(dataclasses.asdict, matrix.builds)),
        "features": list(map(as_object, matrix.features)),
        "requirements": list(map(as_object, matrix.rules)),
        "warnings": matrix.warnings,
    }
    return printable_json(document)
