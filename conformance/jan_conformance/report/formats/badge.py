"""`badge.svg`: the verdict, or the result of a scope. No baseline can improve it."""

from __future__ import annotations

from html import escape

from jan_conformance import text
from jan_conformance.report.summary import SIGNATURE, Summary
from jan_conformance.report.verdict import NO_GAP

_COLORS = {"conformant": "#1a7f37", "not-conformant": "#cf222e", "incomplete": "#9a6700"}
_PADDING = 7


def render(summary: Summary) -> str:
    label, (message, about, color) = _label(summary), _message(summary)
    left, right = _width(label), _width(message)
    title = escape(f"{label}: {message} {about}")
    return f"""<!-- {SIGNATURE} -->
<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img" aria-label="{title}">
  <title>{title}</title>
  <clipPath id="round"><rect width="{left + right}" height="20" rx="3"/></clipPath>
  <g clip-path="url(#round)">
    <rect width="{left}" height="20" fill="#444c56"/>
    <rect x="{left}" width="{right}" height="20" fill="{color}"/>
  </g>
  <g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
    {_words(label, 0, left)}
    {_words(message, left, right)}
  </g>
</svg>
"""


def _label(summary: Summary) -> str:
    target, run = summary.report.target, summary.report.run
    label = "jan client" if run.kind == "client" else f"jan {text.line(target.version[:32])}".strip()
    if summary.notice:
        label = "reference runtime, not Jan"
    if summary.recorded:
        label = f"traffic with {label}"
    return f"{label} ({text.line(run.label[:32])})" if run.label else label


def _message(summary: Summary) -> tuple[str, str, str]:
    """The words on the right, what they count, and their colour."""
    verdict, score = summary.report.verdict, summary.documented
    if scope := summary.scope:
        words = f"{text.line((summary.report.run.scope or '')[:40])} {scope.passed}/{scope.total} passed"
        if verdict == "not-conformant" or scope.failed:
            outside = "" if scope.failed else ", another rule failed"
            return words + outside, "in this scope", _COLORS["not-conformant"]
        return words, "in this scope", _COLORS["conformant" if _scope_is_tested(summary) else "incomplete"]
    if summary.at_fault:
        words = ", ".join(f"{party} broke {number}" for party, number in summary.at_fault.items())
        return words, "of the documented requirements", _COLORS[verdict]
    if summary.recorded:
        return summary.headline, f"of {score.passed} checked", _COLORS[verdict]
    return f"{summary.headline} {score.passed}/{score.total}", "documented requirements", _COLORS[verdict]


def _scope_is_tested(summary: Summary) -> bool:
    report = summary.report
    rules = {*report.run.scope_rules} - {*report.run.own_rules}
    gaps = [rule for rule in report.requirements if rule.id in rules and rule.cause not in NO_GAP]
    lost = [case for case in report.cases if not case.own and case.status in ("error", "interrupted")]
    return bool(summary.scope and summary.scope.passed) and not (gaps or lost or report.run.interrupted)


def _width(words: str) -> int:
    """An estimate; `textLength` then fits the words to it in whatever font the viewer has."""
    return sum(4 if character in " .,:/fijlrt" else 7 for character in words) + 2 * _PADDING


def _words(words: str, x: int, width: int) -> str:
    return f'<text x="{x + _PADDING}" y="14" textLength="{width - 2 * _PADDING}">{escape(words)}</text>'
