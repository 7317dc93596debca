"""`badge.svg`: the verdict, which no baseline can improve."""

from __future__ import annotations

from html import escape

from jan_conformance import text
from jan_conformance.report.summary import SIGNATURE, Summary

_COLORS = {"conformant": "#1a7f37", "not-conformant": "#cf222e", "incomplete": "#9a6700"}
_PADDING = 7


def render(summary: Summary) -> str:
    report = summary.report
    label = "reference runtime, not Jan" if summary.notice else f"jan {text.line(report.target.version[:32])}"
    message = f"{report.verdict.replace('-', ' ')} {summary.documented.passed}/{summary.documented.total}"
    left, right = _width(label), _width(message)
    title = escape(f"{label}: {message} documented requirements")
    return f"""<!-- {SIGNATURE} -->
<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img" aria-label="{title}">
  <title>{title}</title>
  <clipPath id="round"><rect width="{left + right}" height="20" rx="3"/></clipPath>
  <g clip-path="url(#round)">
    <rect width="{left}" height="20" fill="#444c56"/>
    <rect x="{left}" width="{right}" height="20" fill="{_COLORS[report.verdict]}"/>
  </g>
  <g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
    {_words(label, 0, left)}
    {_words(message, left, right)}
  </g>
</svg>
"""


def _width(words: str) -> int:
    """An estimate; `textLength` then fits the words to it in whatever font the viewer has."""
    return sum(4 if character in " .,:/fijlrt" else 7 for character in words) + 2 * _PADDING


def _words(words: str, x: int, width: int) -> str:
    return f'<text x="{x + _PADDING}" y="14" textLength="{width - 2 * _PADDING}">{escape(words)}</text>'
