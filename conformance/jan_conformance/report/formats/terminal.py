"""The summary that ends a run. The verdict comes last, where the eye lands."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from jan_conformance import text
from jan_conformance.report import failure_text
from jan_conformance.report.model import Report
from jan_conformance.report.summary import FailedRule, Summary, Tally
from jan_conformance.results import OFFENDING

_STYLES = {"red": "1;31", "green": "1;32", "yellow": "33", "bold": "1", "dim": "2"}
_VERDICT_STYLES = {"conformant": "green", "not-conformant": "red", "incomplete": "yellow"}


class Paint:
    """Colours text, or leaves it as it is."""

    def __init__(self, color: bool) -> None:
        self._color = color

    def __call__(self, style: str, words: str) -> str:
        return f"\x1b[{_STYLES[style]}m{words}\x1b[0m" if self._color and style else words


def render(report: Report, out: str | Path, *, color: bool) -> str:
    """The whole summary, without a final newline."""
    summary, paint = Summary(report, Path(out)), Paint(color)
    blocks = [
        _areas(summary, paint),
        *(_in_full(finding, paint) for finding in summary.standing("fails the gate")),
        *(_in_brief(finding, paint) for finding in summary.standing("known", "below the gate")),
        _disputed(summary, paint),
        _gaps(summary, paint),
        _errors(summary, paint),
        _notes(summary, paint),
        _ending(summary, Path(out), paint),
    ]
    return "\n\n".join(filter(None, ("\n".join(block) for block in blocks)))


def _areas(summary: Summary, paint: Paint) -> Iterator[str]:
    """Areas that the user left out wholly have no row."""
    shown = [area for area, rules in summary.areas.items() if any(_selected(rule.cause) for rule in rules)]
    width = max(map(len, [*shown, "total"]))

    def row(name: str, tally: Tally) -> str:
        cells = (("green", tally.passed, 6), ("red", tally.failed, 6), ("yellow", tally.untested, 10))
        return f"{name:<{width}}" + "".join(paint(style if n else "dim", f"{n:>{pad}}") for style, n, pad in cells)

    yield paint("bold", f"{'area':<{width}}{'pass':>6}{'fail':>6}{'untested':>10}")
    yield from (row(area, summary.tallies[area]) for area in shown)
    yield row("total", summary.total)


def _selected(cause: str | None) -> bool:
    return cause not in ("deselected", "untestable")


def _in_full(finding: FailedRule, paint: Paint) -> Iterator[str]:
    yield paint("red", failure_text.headline(finding))
    for row in failure_text.details(failure_text.shortened(finding)):
        yield paint("red" if row.endswith(OFFENDING) else "", row)


def _in_brief(finding: FailedRule, paint: Paint) -> Iterator[str]:
    yield paint("yellow", failure_text.headline(finding))
    yield from failure_text.field("expected", finding.failure.expected, 2)
    yield from failure_text.field("got", finding.failure.got, 2)
    yield from failure_text.field("input", finding.failure.example_text)
    yield from failure_text.field("known", finding.excuse, 2)
    yield from failure_text.rerun(finding)


def _disputed(summary: Summary, paint: Paint) -> Iterator[str]:
    findings = summary.standing("disputed")
    if findings:
        yield paint("bold", "Disputed rules: Jan's docs and source disagree, so these never fail the gate")
    for finding in findings:
        yield f"  {paint('yellow', f'FAIL {finding.rule.id}')}  {text.line(finding.rule.statement)}"


def _gaps(summary: Summary, paint: Paint) -> Iterator[str]:
    for gap in summary.gaps:
        if gap.cause == "untestable" and summary.report.run.only:
            continue  # the user asked about other rules
        style = "red" if summary.fails_gate(gap) else "yellow"
        names = text.count(len(gap.ids), "requirement") if gap.cause == "deselected" else text.some(gap.ids, 8)
        yield f"{paint(style, f'UNTESTED ({text.line(gap.title)})')}  {names}"
        yield from (f"  {row}" for row in text.lines(gap.reason, 4))
    for message in summary.loose_problems:
        yield f"{paint('red', 'BLOCKED')}  {text.line(message)}"


def _errors(summary: Summary, paint: Paint) -> Iterator[str]:
    """One traceback for each way in which the suite broke."""
    by_reason: dict[str, list[str]] = {}
    for case in summary.errors:
        by_reason.setdefault(case.reason, []).append(case.id)
    for reason, names in by_reason.items():
        yield paint("red", f"ERROR  the suite itself broke, which says nothing of the binary: {text.some(names, 3)}")
        yield from (f"  {row}" for row in text.lines(reason, 40, tail=True))


def _notes(summary: Summary, paint: Paint) -> Iterator[str]:
    report = summary.report
    if summary.generated:
        yield f"Generated input: {summary.generated_text}"
    if report.run.methods_without_rules:
        yield f"Methods with no rules yet: {text.some(report.run.methods_without_rules, 20)}"
    for entry in summary.baseline_notes:
        label = paint("red", "BASELINE") if summary.is_fatal(entry) else paint("yellow", "WARNING")
        yield f"{label}  {text.line(entry.message)}"


def _ending(summary: Summary, out: Path, paint: Paint) -> Iterator[str]:
    report = summary.report
    digest = "" if summary.notice else f", sha256 {text.line(report.target.sha256[:12])}"
    yield f"target   {paint('bold', summary.subject)}{digest}; profile {report.run.profile}, seed {report.run.seed}"
    yield f"verdict  {paint(_VERDICT_STYLES[report.verdict], report.verdict)} ({summary.verdict_text})"
    yield f"gate     {paint('green', 'passed') if report.gate.passed else paint('red', 'failed')} ({summary.gate_text})"
    if failing := [finding.rule.id for finding in summary.standing("fails the gate")]:
        yield f"failing  {text.some(failing, 8)}"
    yield f"report   {text.line(str(out / 'report.html'))}"
