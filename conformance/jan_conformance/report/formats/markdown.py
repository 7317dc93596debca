"""`report.md`, for a pull request or a job summary."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from jan_conformance import text
from jan_conformance.report import examples, failure_text
from jan_conformance.report.model import RequirementResult
from jan_conformance.report.summary import SIGNATURE, FailedRule, Summary

_LIMIT = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""
_MARKS = {"conformant": "✅", "not-conformant": "❌", "incomplete": "⚠️"}


def render(summary: Summary) -> str:
    """Blocks in order of importance, as many as fit."""
    kept: list[str] = []
    room = _LIMIT
    for block in _blocks(summary):
        room -= len(block) + 2
        if room < 0:
            kept.append("*Cut here for length. `report.html` has the rest.*")
            break
        kept.append(block)
    return "\n\n".join(kept) + "\n"


def _blocks(summary: Summary) -> Iterator[str]:
    report = summary.report
    yield f"<!-- {SIGNATURE} -->"
    yield f"## {_MARKS[report.verdict]} {'Reference runtime' if summary.notice else 'Jan Agent'}: {report.verdict}"
    if summary.notice:
        yield f"> **{summary.notice}**"
    yield "\n".join(_facts(summary))
    yield _folded(f"By area: {summary.total}", "\n".join(_areas(summary)))
    yield from _section("The suite itself broke", (f"- {text.code(case.id)}" for case in summary.errors))
    yield from _section("Baseline", (f"- {text.code(entry.message)}" for entry in summary.baseline_notes))
    if report.run.methods_without_rules:
        yield f"Methods with no rules yet: {text.code(text.some(report.run.methods_without_rules, 20))}"
    gating = summary.standing("fails the gate")
    yield from _section("Failures", (_in_full(each) if n < 15 else _in_brief(each) for n, each in enumerate(gating)))
    yield from _section("Known failures", map(_in_brief, summary.standing("known")))
    yield from _section("Failures below the gate", map(_in_brief, summary.standing("below the gate")))
    yield from _section("Disputed rules that failed", map(_disputed, summary.standing("disputed")))
    yield from _section("Untested", _gaps(summary))
    if summary.generated:
        counts = [row for case in summary.generated for row in examples.counts(case)]
        yield _folded("Generated input by kind", text.fenced(counts))


def _facts(summary: Summary) -> Iterator[str]:
    gate, target, run = summary.report.gate, summary.report.target, summary.report.run
    yield f"- **Gate {'passed' if gate.passed else 'failed'}** ({summary.gate_text})"
    yield f"- Verdict from {summary.verdict_text}"
    yield f"- Target {text.code(summary.subject)}, protocol {text.code(summary.protocol)}"
    yield f"- SHA-256 {text.code(target.sha256)}"
    suite, platform = text.markdown(run.suite_version), text.markdown(run.platform)
    yield f"- Suite {suite}, profile {text.markdown(run.profile)}, seed {run.seed}, on {platform}"
    if summary.generated:
        yield f"- Generated input: {text.code(summary.generated_text)}"


def _areas(summary: Summary) -> Iterator[str]:
    yield "| Area | Pass | Fail | Untested |\n| --- | ---: | ---: | ---: |"
    for area, tally in summary.tallies.items():
        failed = f"**{tally.failed}**" if tally.failed else "0"
        yield f"| {text.markdown(area)} | {tally.passed} | {failed} | {tally.untested} |"


def _section(title: str, blocks: Iterable[str]) -> list[str]:
    body = list(blocks)
    return [f"### {title}", *body] if body else []


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _rule(rule: RequirementResult) -> str:
    name = text.markdown(rule.id)
    link = f"[{name}]({quote(rule.url, safe=':/#?=&%')})" if rule.url else name
    return f"**{link}** ({rule.level}) {text.prose(rule.statement)}"


def _in_full(finding: FailedRule) -> str:
    details = text.fenced(failure_text.details(failure_text.shortened(finding)))
    return f"{_in_brief(finding)}\n\n{_folded('Transcript and rerun', details)}"


def _in_brief(finding: FailedRule) -> str:
    failure = finding.failure
    shrunk = re.sub(r"\s*\n\s*", " ", failure.example_text)
    values = {"expected": failure.expected, "got": failure.got, "input": shrunk, "known": finding.excuse}
    rows = [f"  - {label}: {text.code(value, 300)}" for label, value in values.items() if value]
    if failure.example is not None:
        rows.append(f"  - rerun: {text.code(finding.rerun, len(finding.rerun))}")
    return "\n".join([f"- {_rule(finding.rule)}", *rows])


def _disputed(finding: FailedRule) -> str:
    sides = finding.rule.dispute
    assert sides is not None
    return f"- {_rule(finding.rule)}\n  - docs: {text.prose(sides.docs)}\n  - source: {text.prose(sides.source)}"


def _gaps(summary: Summary) -> Iterator[str]:
    for gap in summary.gaps:
        reason = f" {text.code(gap.reason, 300)}" if gap.reason else ""
        yield f"- **{text.markdown(gap.title)}**: {text.markdown(text.some(gap.ids, 8))}.{reason}"
    yield from (f"- {text.code(message)}" for message in summary.loose_problems)
