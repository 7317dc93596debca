"""A comparison of two runs, for the terminal, as Markdown or as JSON."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator
from typing import Any

from jan_conformance import text
from jan_conformance.report.compare.cases import Outcome, RuleChange
from jan_conformance.report.compare.runs import RunComparison
from jan_conformance.report.formats.terminal import Paint
from jan_conformance.report.model import Report
from jan_conformance.report.overview import subject
from jan_conformance.report.summary import EXPECTED

_TITLES: dict[Outcome, str] = {
    "broke": "Broke",
    "fails differently": "Fails differently",
    "no longer tested": "No longer tested",
    "still fails": "Still fails",
    "fixed": "Fixed",
    "not compared": "Not compared",
}
_CASES_NAMED = 10


def terminal(comparison: RunComparison, *, color: bool) -> str:
    paint = Paint(color)
    rows = [f"old  {_side(comparison.old)}", f"new  {_side(comparison.new)}"]
    rows += [f"{paint('yellow', 'WARNING')}  {text.line(warning)}" for warning in comparison.warnings]
    for title, changes in _sections(comparison):
        rows += ["", paint("bold", title)]
        for change in changes:
            name = paint("red" if change.regression else "", text.line(change.rule.id))
            rows.append(f"  {name} ({_transition(change)})  {text.line(change.rule.statement)}")
            rows += [f"      {row}" for row in _details(change)]
    for title, items in _lists(comparison):
        rows += ["", paint("bold", title), *(f"  {text.line(item)}" for item in items)]
    rows += ["", *(f"{remark}." for remark in _remarks(comparison))]
    rows.append(paint("red" if comparison.exit_status else "green", _conclusion(comparison)))
    return "\n".join(rows)


def markdown(comparison: RunComparison) -> str:
    blocks = [f"## {'❌' if comparison.exit_status else '✅'} {_conclusion(comparison)}"]
    blocks.append(f"- Old: {text.code(_side(comparison.old))}\n- New: {text.code(_side(comparison.new))}")
    blocks += [f"> **Warning:** {text.markdown(warning)}" for warning in comparison.warnings]
    for title, changes in _sections(comparison):
        blocks += [f"### {title}", "\n".join(map(_markdown_change, changes))]
    for title, items in _lists(comparison):
        blocks += [f"### {title}", "\n".join(f"- {text.code(item)}" for item in items)]
    blocks += [f"{text.markdown(remark)}." for remark in _remarks(comparison)]
    return "\n\n".join(blocks)


def as_json(comparison: RunComparison) -> str:
    schema_changes = comparison.schema_changes
    document = {
        "format": 1,
        "passed": comparison.exit_status == 0,
        "gate": comparison.gate,
        "old": _json_side(comparison.old),
        "new": _json_side(comparison.new),
        "regressions": comparison.regressions,
        "changes": [_json_change(change) for change in comparison.changes if _has_news(change)],
        "features": {"gained": comparison.features_gained, "lost": comparison.features_lost},
        "schema_changes": None if schema_changes is None else list(map(dataclasses.asdict, schema_changes)),
        "warnings": comparison.warnings,
    }
    return printable_json(document)


def printable_json(document: object) -> str:
    """JSON that is safe in a CI log: GitHub's runner obeys `##[command]` anywhere in a line."""
    return json.dumps(document, indent=2).replace("##[", "##\\u005b")


def _json_side(report: Report) -> dict[str, Any]:
    target = report.target
    return {"label": report.run.label, "version": target.version, "sha256": target.sha256, "verdict": report.verdict}


def _json_change(change: RuleChange) -> dict[str, Any]:
    fields = {name: value for name, value in vars(change).items() if name != "rule"}
    return {"requirement": change.rule.id, "level": change.rule.level, **fields}


def _has_news(change: RuleChange) -> bool:
    """A case that neither run tried says nothing."""
    return change.outcome != "same" and not {change.before, change.after} <= {"deselected", "absent"}


def _markdown_change(change: RuleChange) -> str:
    row = f"- **{text.markdown(change.rule.id)}** ({_transition(change)}) {text.prose(change.rule.statement)}"
    return "\n".join([row, *(f"  - {text.code(each, 1000)}" for each in _details(change))])


def _details(change: RuleChange) -> list[str]:
    rows = [f"in {text.line(case, 200)}" for case in change.cases[:_CASES_NAMED]]
    if len(change.cases) > _CASES_NAMED:
        rows.append(f"and {text.count(len(change.cases) - _CASES_NAMED, 'more case')}")
    return rows + text.lines(change.detail, 4)


def _side(report: Report) -> str:
    label = f"{text.line(report.run.label, 80)}: " if report.run.label else ""
    digest = f", sha256 {text.line(report.target.sha256[:12])}" if report.target.sha256 else ""
    return f"{label}{subject(report.target)}{digest}: {report.verdict}"


def _sections(comparison: RunComparison) -> Iterator[tuple[str, list[RuleChange]]]:
    """Passes that were not compared, and expected failures with no news, would drown the rest: `_remarks` has them."""
    for outcome, title in _TITLES.items():
        changes = comparison.having(outcome)
        if outcome == "not compared":
            changes = [change for change in changes if "fail" in (change.before, change.after)]
        if outcome in ("still fails", "not compared"):
            changes = [change for change in changes if not change.rule.dispute]
        if changes:
            yield f"{title} ({len(_ids(changes))})", changes


def _lists(comparison: RunComparison) -> Iterator[tuple[str, list[str]]]:
    changes = comparison.schema_changes or []
    lists = {
        "Features lost": comparison.features_lost,
        "Features gained": comparison.features_gained,
        "Breaking schema changes": [f"{each.subject}: {each.what}" for each in changes if each.breaking],
        "Additive schema changes": [f"{each.subject}: {each.what}" for each in changes if not each.breaking],
    }
    yield from ((f"{title} ({len(items)})", items) for title, items in lists.items() if items)


def _remarks(comparison: RunComparison) -> Iterator[str]:
    uncompared = comparison.having("not compared")
    unchanged = (each for each in (*comparison.having("still fails"), *uncompared) if each.rule.dispute)
    named = {
        f"Failed, as {EXPECTED}": [each for each in unchanged if each.after == "fail"],
        "Not compared, in cases that only the old run tried": [
            each for each in uncompared if each.before == "pass" or (each.before == "fail" and each.rule.dispute)
        ],
        "Not compared, in cases that are still blocked": [
            each for each in uncompared if each.before == each.after == "blocked"
        ],
        "Newly tested": comparison.having("newly tested"),
    }
    yield from (f"{title}: {text.some(_ids(changes), 8)}" for title, changes in named.items() if changes)
    if comparison.schema_changes is None:
        yield "The schemas were not compared: that takes too long"
    elif not comparison.schema_changes and comparison.new.run.kind != "client":
        yield "No schema changes" if any(comparison.new.schemas.values()) else "Neither report holds a schema"


def _ids(changes: list[RuleChange]) -> list[str]:
    return list(dict.fromkeys(change.rule.id for change in changes))


def _transition(change: RuleChange) -> str:
    states = "" if change.before == change.after else f", {change.before} to {change.after}"
    return change.rule.level + states + (f", {EXPECTED}" if change.rule.dispute and change.after == "fail" else "")


def _conclusion(comparison: RunComparison) -> str:
    number = len(comparison.regressions)
    parts = [f"{text.count(number, 'regression') if number else 'No regressions'} at level {comparison.gate}"]
    uncompared = (each for each in comparison.having("not compared") if each.before in ("pass", "fail"))
    if cases := {case for change in uncompared for case in change.cases}:
        parts.append(f"{text.count(len(cases), 'case')} not compared")
    if comparison.features_lost:
        parts.append(f"{text.count(len(comparison.features_lost), 'feature')} lost")
    if comparison.breaking:
        parts.append(text.count(len(comparison.breaking), "breaking schema change"))
    return "; ".join(parts)
