"""A comparison, for the terminal or as Markdown."""

from __future__ import annotations

from collections.abc import Iterator

from jan_conformance import text
from jan_conformance.report.compare.runs import Move, RunComparison
from jan_conformance.report.compare.schema_diff import Change
from jan_conformance.report.formats.terminal import Paint
from jan_conformance.report.summary import Summary


def terminal(comparison: RunComparison, *, color: bool) -> str:
    paint = Paint(color)
    rows = [f"old  {_side(comparison.old)}", f"new  {_side(comparison.new)}"]
    rows += [f"{paint('yellow', 'WARNING')}  {text.line(warning)}" for warning in comparison.warnings]
    for title, moves in _sections(comparison):
        rows += ["", paint("bold", title)]
        for move in moves:
            name = paint("red" if move.regression else "", text.line(move.rule.id))
            rows.append(f"  {name} ({_transition(move)})  {text.line(move.rule.statement)}")
            rows += [f"      {text.line(move.detail)}"] if move.detail else []
    for title, changes in _schema_sections(comparison):
        rows += ["", paint("bold", title), *(f"  {text.line(_change(change))}" for change in changes)]
    rows += ["", *(f"{title}." for title in _asides(comparison))]
    rows.append(paint("red" if comparison.regressions else "green", _conclusion(comparison)))
    return text.inert_in_ci("\n".join(rows))


def markdown(comparison: RunComparison) -> str:
    blocks = [f"## {'❌' if comparison.regressions else '✅'} {_conclusion(comparison)}"]
    blocks.append(f"- Old: {text.code(_side(comparison.old))}\n- New: {text.code(_side(comparison.new))}")
    blocks += [f"> **Warning:** {text.markdown(warning)}" for warning in comparison.warnings]
    for title, moves in _sections(comparison):
        blocks += [f"### {title}", "\n".join(map(_markdown_move, moves))]
    for title, changes in _schema_sections(comparison):
        blocks += [f"### {title}", "\n".join(f"- {text.code(_change(change))}" for change in changes)]
    return text.inert_in_ci("\n\n".join([*blocks, *(f"{title}." for title in _asides(comparison))]))


def _markdown_move(move: Move) -> str:
    row = f"- **{text.markdown(move.rule.id)}** ({_transition(move)}) {text.prose(move.rule.statement)}"
    return f"{row}\n  - {text.code(move.detail)}" if move.detail else row


def _side(summary: Summary) -> str:
    report = summary.report
    return f"{summary.subject}, sha256 {text.line(report.target.sha256[:12])}: {report.verdict}"


def _sections(comparison: RunComparison) -> Iterator[tuple[str, list[Move]]]:
    """Rules that the new run merely left out would drown the rest; `_asides` names them."""
    lost = [move for move in comparison.no_longer_tested if move.after != "deselected"]
    for title, moves in (("Broke", comparison.broke), ("Fixed", comparison.fixed), ("No longer tested", lost)):
        if moves:
            yield f"{title} ({len(moves)})", moves


def _schema_sections(comparison: RunComparison) -> Iterator[tuple[str, list[Change]]]:
    for title, breaking in (("Breaking schema changes", True), ("Additive schema changes", False)):
        if changes := [change for change in comparison.schema_changes if change.breaking == breaking]:
            yield f"{title} ({len(changes)})", changes


def _asides(comparison: RunComparison) -> Iterator[str]:
    left_out = [move for move in comparison.no_longer_tested if move.after == "deselected"]
    for title, moves in (("No longer tested, as deselected", left_out), ("Newly tested", comparison.newly_tested)):
        if moves:
            yield f"{title}: {text.some([move.rule.id for move in moves], 8)}"
    if not comparison.schema_changes:
        printed = any(comparison.new.report.schemas.values())
        yield "No schema changes" if printed else "Neither binary printed a schema"


def _transition(move: Move) -> str:
    return f"{move.rule.level}, {move.before} to {move.after}"


def _change(change: Change) -> str:
    return f"{change.subject}: {change.what}"


def _conclusion(comparison: RunComparison) -> str:
    number = len(comparison.regressions)
    words = f"{text.count(number, 'regression') if number else 'No regressions'} at level {comparison.gate}"
    breaking = sum(change.breaking for change in comparison.schema_changes)
    return words + (f"; {text.count(breaking, 'breaking schema change')}" if breaking else "")
