"""The summary that ends a run. The verdict comes last, so that it stays on the screen."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from jan_conformance import text
from jan_conformance.report import failure_text
from jan_conformance.report.counts import Counts
from jan_conformance.report.model import Report
from jan_conformance.report.summary import EXPECTED_TEXT, FailedRule, Summary, UntestedGroup
from jan_conformance.results import OFFENDING

_STYLES = {"red": "1;31", "green": "1;32", "yellow": "33", "bold": "1", "dim": "2"}
_GATE_STYLES = {"passed": "green", "failed": "red", "undecided": "yellow"}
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
        _expected(summary, paint),
        *(_in_full(failed, paint, "red") for failed in summary.failed_as("fails the gate")),
        *(
            _in_full(failed, paint, "yellow") if report.run.only else _in_brief(failed, paint)
            for failed in summary.failed_as("known", "below the gate")
        ),
        _untested(summary, paint),
        _build(summary),
        _problems(summary, paint),
        _ending(summary, Path(out), paint),
    ]
    return "\n\n".join(filter(None, ("\n".join(block) for block in blocks)))


def _areas(summary: Summary, paint: Paint) -> Iterator[str]:
    shown = summary.touched_areas
    width = max(len(text.line(name)) for name in (*shown, "total"))
    columns = [("pass", "passed", "green"), ("fail", "failed", "red"), ("untested", "untested", "yellow")]
    if summary.total.expected:
        columns.insert(2, ("expected", "expected", ""))

    def row(name: str, counts: Counts) -> str:
        cells = ((getattr(counts, field), len(title) + 2, style) for title, field, style in columns)
        numbers = (paint(style if number else "dim", f"{number:>{pad}}") for number, pad, style in cells)
        return f"{text.line(name):<{width}}{''.join(numbers)}"

    yield paint("bold", "  ".join([f"{'area':<{width}}", *(title for title, _, _ in columns)]))
    yield from (row(area, summary.counts[area]) for area in shown)
    yield row("total", summary.total)


def _expected(summary: Summary, paint: Paint) -> Iterator[str]:
    shown = [rule for rule in summary.expected if summary.status(rule) != "pass"]
    if shown:
        yield f"{paint('bold', 'Expected of Jan today.')} {EXPECTED_TEXT}"
    for rule in shown:
        assert rule.dispute
        (claimant, claim), (basis, source) = failure_text.sides(rule.dispute)
        name = paint("green", f"{rule.id} (fixed in this build)") if rule.status == "pass" else rule.id
        yield f"  {name}  {claimant}: {text.line(claim)}"
        yield paint("dim", f"  {'':<{len(rule.id)}}  {basis}: {text.line(source)}")


def _in_full(failed: FailedRule, paint: Paint, style: str) -> Iterator[str]:
    yield paint(style, failure_text.headline(failed))
    for row in failure_text.details(failure_text.shortened(failed)):
        yield paint(style if row.endswith(OFFENDING) else "", row)


def _in_brief(failed: FailedRule, paint: Paint) -> Iterator[str]:
    yield paint("yellow", failure_text.headline(failed))
    yield from failure_text.field("expected", failed.failure.expected, 2)
    yield from failure_text.field("got", failed.failure.got, 2)
    yield from failure_text.field("input", failed.failure.example_text)
    yield from failure_text.baseline(failed)
    yield from failure_text.rerun(failed)


def _untested(summary: Summary, paint: Paint) -> Iterator[str]:
    for group in summary.untested:
        if not _was_asked_for(group, summary):
            continue
        unnamed = group.cause == "deselected" or (summary.recorded and group.cause == "not-seen")
        names = text.count(len(group.ids), "requirement") if unnamed else text.some(group.ids, 8)
        title = f"UNTESTED ({text.line(group.title)}{', excused' if group.excused else ''})"
        yield f"{paint('red' if group.fails_gate else 'yellow', title)}  {names}"
        yield from (f"  {row}" for row in (*text.lines(group.reason, 4), *text.lines(group.baseline_advice)))


def _was_asked_for(group: UntestedGroup, summary: Summary) -> bool:
    """A rule with no case is of no interest to a run of other rules. Naming a retired one selects its successor."""
    if group.cause == "retired":
        successor = summary.rules.get(summary.rules[group.ids[0]].replaced_by or "")
        return not summary.recorded and (successor is None or successor.cause != "deselected")
    return group.cause != "untestable" or not (summary.report.run.only or summary.recorded)


def _build(summary: Summary) -> Iterator[str]:
    """A few chosen cases are not meant to provoke every event."""
    facts = (fact for fact in summary.build(12) if not (fact.key == "events_never_seen" and summary.report.run.only))
    yield from (f"{fact.label}: {fact.value}" for fact in facts)
    if summary.generated:
        yield f"Generated input: {summary.generated_text}"


def _problems(summary: Summary, paint: Paint) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for case in summary.errors:
        by_reason.setdefault(case.reason, []).append(case.id)
    for reason, names in by_reason.items():
        yield paint("red", f"ERROR  a case or the suite broke, which fails no rule: {text.some(names, 3)}")
        yield from (f"  {row}" for row in text.lines(reason, 40, tail=True))
    for label, message in summary.other_problems:
        yield f"{paint('red', label.upper())}  {text.line(message)}"
    for entry in summary.baseline_notes:
        label = paint("red", "BASELINE") if summary.is_fatal(entry) else paint("yellow", "WARNING")
        yield f"{label}  {text.line(entry.message)}"


def _ending(summary: Summary, out: Path, paint: Paint) -> Iterator[str]:
    report, target = summary.report, summary.report.target
    digest = f", sha256 {text.line(target.sha256[:12])}" if target.sha256 and not summary.notice else ""
    profile = f"; profile {text.line(report.run.profile)}, seed {report.run.seed}" if report.run.kind == "run" else ""
    yield f"target   {paint('bold', summary.subject)}{digest}{profile}"
    if release := [fact.value for fact in summary.identity if fact.key in ("release", "manifest")]:
        yield f"release  {', from '.join(release)}"
    yield f"verdict  {paint(_VERDICT_STYLES[report.verdict], report.verdict)} ({summary.verdict_text})"
    yield from (f"{fact.key:<8} {fact.value}" for fact in summary.other_results)
    yield f"gate     {paint(_GATE_STYLES[summary.gate_outcome], summary.gate_outcome)} ({summary.gate_text})"
    if failing := [failed.rule.id for failed in summary.failed_as("fails the gate")]:
        yield f"failing  {text.some(failing, 8)}"
    yield f"report   {text.line(str(out / 'report.html'))}"
