"""`report.md`: a record that stands alone, with every rule and nothing cut for length."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from jan_conformance import text
from jan_conformance.report import examples, failure_text
from jan_conformance.report.model import RequirementResult
from jan_conformance.report.summary import EXPECTED_TEXT, SIGNATURE, FailedRule, Summary
from jan_conformance.spec.listing import LEVEL_MEANINGS

_MARKS = {"conformant": "✅", "not-conformant": "❌", "incomplete": "⚠️"}


def render(summary: Summary) -> str:
    blocks = [
        *opening(summary),
        *section("Failures", map(in_full, summary.failed_as("fails the gate"))),
        *section("Known failures", map(in_full, summary.failed_as("known"))),
        *section("Failures below the gate", map(in_full, summary.failed_as("below the gate"))),
        *section("Expected of Jan today", expected(summary)),
        *section("Untested", untested(summary, len(summary.rules))),
        *section("Every requirement", _requirements(summary)),
    ]
    if summary.generated:
        counts = [row for case in summary.generated for row in examples.counts(case)]
        blocks.append(folded("Generated input by kind", text.fenced(counts)))
    return "\n\n".join(blocks) + "\n"


def opening(summary: Summary) -> Iterator[str]:
    """The verdict, the facts, and the problems that are no rule's."""
    verdict = summary.report.verdict
    yield f"<!-- {SIGNATURE} -->"
    yield f"## {_MARKS[verdict]} {summary.title}: {verdict}"
    if summary.notice:
        yield f"> **{summary.notice}**"
    yield "\n".join(_facts(summary))
    yield folded(f"By area: {summary.total}", "\n".join(_areas(summary)))
    yield from section("A case or the suite broke", (f"- {text.code(case.id)}" for case in summary.errors))
    others = (f"- {label}: {text.code(message)}" for label, message in summary.other_problems)
    yield from section("Other problems", others)
    yield from section("Baseline", (f"- {text.code(entry.message)}" for entry in summary.baseline_notes))


def _facts(summary: Summary) -> Iterator[str]:
    yield f"- **Gate {summary.gate_outcome}** ({text.markdown(summary.gate_text)})"
    yield f"- Verdict from {text.markdown(summary.verdict_text)}"
    yield f"- Tested: {text.code(summary.subject)}"
    for fact in (*summary.other_results, *summary.identity, *summary.build()):
        yield f"- {text.markdown(fact.label)}: {text.code(fact.value, len(fact.value))}"
    if summary.generated:
        yield f"- Generated input: {text.code(summary.generated_text)}"


def _areas(summary: Summary) -> Iterator[str]:
    yield "| Area | Pass | Fail | Expected to fail | Untested |\n| --- | ---: | ---: | ---: | ---: |"
    for area, counts in summary.counts.items():
        failed = f"**{counts.failed}**" if counts.failed else "0"
        yield f"| {text.markdown(area)} | {counts.passed} | {failed} | {counts.expected} | {counts.untested} |"


def section(title: str, blocks: Iterable[str]) -> list[str]:
    body = list(blocks)
    return [f"### {title}", *body] if body else []


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _link(rule: RequirementResult) -> str:
    name = text.markdown(rule.id)
    return f"[{name}]({quote(rule.url, safe=':/#?=&%')})" if rule.url else name


def _ids(ids: Iterable[str], limit: int) -> str:
    names = text.some([*ids], limit)
    return text.markdown(names, len(names))


def in_full(failed: FailedRule) -> str:
    details = text.fenced(failure_text.details(failure_text.shortened(failed)))
    return f"{in_brief(failed)}\n\n{folded('Transcript and rerun', details)}"


def in_brief(failed: FailedRule) -> str:
    rule, failure = failed.rule, failed.failure
    shrunk = re.sub(r"\s*\n\s*", " ", failure.example_text)
    values = {"expected": failure.expected, "got": failure.got, "input": shrunk, "baseline": failed.baseline_advice}
    rows = [f"  - {label}: {text.code(value, 300)}" for label, value in values.items() if value]
    rows += [f"  - known: {text.code(excuse, len(excuse))}" for excuse in failure_text.excuses(failed)]
    if rule.excused_blocks:
        rows.append(f"  - blocks: {_ids(rule.excused_blocks, len(rule.excused_blocks))}")
    if failure.example is not None:
        rows.append(f"  - rerun: {text.code(failed.rerun, len(failed.rerun))}")
    remarks = ", ".join([rule.level, *failure_text.remarks_on(failed)])
    return "\n".join([f"- **{_link(rule)}** ({remarks}) {text.prose(rule.statement)}", *rows])


def expected(summary: Summary) -> Iterator[str]:
    outcomes = {"expected": "fails, as expected", "fixed": "**fixed in this build**", "pass": "passes"}
    rows = []
    for rule in summary.expected:
        assert rule.dispute
        rows.append(f"- **{_link(rule)}** {outcomes[summary.status(rule)]}")
        rows += [f"  - {label}: {text.prose(side)}" for label, side in failure_text.sides(rule.dispute)]
    if rows:
        yield EXPECTED_TEXT
        yield "\n".join(rows)


def untested(summary: Summary, names: int) -> Iterator[str]:
    """Each group, with at most that many `names`."""
    for group in summary.untested:
        remark = " (fails the gate)" if group.fails_gate else " (excused)" if group.excused else ""
        notes = "".join(f" {text.code(each, 300)}" for each in (group.reason, group.baseline_advice) if each)
        ids = _ids(group.ids, names if group.cause == "blocked" else min(names, 8))
        yield f"- **{text.markdown(group.title)}**{remark}: {ids}.{notes}"


def _requirements(summary: Summary) -> Iterator[str]:
    yield "Only `documented` requirements decide the verdict. A check is one occasion on which a rule was judged."
    yield "\n".join(f"- `{level}`: {meaning}." for level, meaning in LEVEL_MEANINGS.items())
    for area, rules in summary.areas.items():
        yield f"#### {text.markdown(area)}"
        header = "| Requirement | Level | Status | Checks | Statement |\n| --- | --- | --- | ---: | --- |"
        yield "\n".join([header, *(_row(summary, rule) for rule in rules)])


def _row(summary: Summary, rule: RequirementResult) -> str:
    status = {"pass": "pass", "fixed": "pass (fixed)", "retired": f"retired, replaced by {rule.replaced_by}"}.get(
        summary.status(rule), f"untested ({f'blocked by {rule.blocked_by}' if rule.blocked_by else rule.cause})"
    )
    if failed := summary.failed.get(rule.id):
        status = f"fail ({', '.join(remarks)})" if (remarks := failure_text.remarks_on(failed)) else "fail"
    # A bar ends a cell even inside a code span.
    statement = re.sub(r"\\?\|", r"\\|", text.prose(rule.statement))
    return f"| {_link(rule)} | {rule.level} | {text.markdown(status)} | {rule.checks:,} | {statement} |"
