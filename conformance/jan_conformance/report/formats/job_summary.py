"""`summary.md`: the short form of `report.md`, for a job summary or a pull request."""

from __future__ import annotations

from collections.abc import Iterator

from jan_conformance.report.formats.markdown import expected, folded, in_brief, in_full, opening, section, untested
from jan_conformance.report.summary import Summary

_LIMIT = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""
_WITH_TRANSCRIPT = 15


def render(summary: Summary) -> str:
    """Blocks in order of importance, as many as fit."""
    kept: list[str] = []
    room = _LIMIT
    for block in _blocks(summary):
        room -= len(block) + 2
        if room < 0:
            kept.append("*Cut here for length. `report.md` has the rest.*")
            break
        kept.append(block)
    return "\n\n".join(kept) + "\n"


def _blocks(summary: Summary) -> Iterator[str]:
    yield from opening(summary)
    gating = summary.failed_as("fails the gate")
    yield from section(
        "Failures", [*map(in_full, gating[:_WITH_TRANSCRIPT]), *map(in_brief, gating[_WITH_TRANSCRIPT:])]
    )
    yield from section("Known failures", map(in_brief, summary.failed_as("known")))
    yield from section("Failures below the gate", map(in_brief, summary.failed_as("below the gate")))
    yield from section("Untested", untested(summary, 8))
    if summary.expected:
        fixed = sum(summary.status(rule) == "fixed" for rule in summary.expected)
        title = f"Expected of Jan today: {summary.total.expected} failed" + (f", {fixed} fixed" if fixed else "")
        yield folded(title, "\n\n".join(expected(summary)))
