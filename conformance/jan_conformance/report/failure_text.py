"""A failure as lines of plain text, for the terminal, Markdown, JUnit and Allure."""

from __future__ import annotations

from dataclasses import replace

from jan_conformance import text
from jan_conformance.report.summary import FailedCase, FailedRule
from jan_conformance.results import Failure, outline


def headline(finding: FailedRule) -> str:
    rule = finding.rule
    standing = "" if finding.standing == "fails the gate" else f", {finding.standing}"
    return f"FAIL {rule.id} ({rule.level}{standing})  {text.line(rule.statement)}"


def one_line(failure: Failure) -> str:
    return f"expected {text.line(failure.expected, 250)}; got {text.line(failure.got, 250)}"


def shortened(finding: FailedRule, lead: int = 20) -> FailedRule:
    """The finding with only the `lead` steps before the offending one, for where space is short."""
    trace = finding.failure.trace
    start = next((index for index, step in enumerate(trace) if step.offending), len(trace)) - lead
    if start <= 0:
        return finding
    first = replace(trace[start], skipped=start + sum(step.skipped for step in trace[: start + 1]))
    return replace(finding, failure=replace(finding.failure, trace=[first, *trace[start + 1 :]]))


def details(finding: FailedRule) -> list[str]:
    """Everything under the headline."""
    return [
        *field("source", finding.rule.source),
        *field("case", finding.case),
        *_evidence(finding.failure),
        *field("known", finding.excuse),
        *rerun(finding),
        *_also_in(finding),
    ]


def _evidence(failure: Failure) -> list[str]:
    """What was expected and what happened, with the input, the transcript and the binary's stderr."""
    return [
        *field("expected", failure.expected),
        *field("got", failure.got),
        *field("input", failure.example_text, 60),
        *outline(failure.trace),
        *_labelled("stderr", [f"| {each}" for each in text.lines(failure.stderr, tail=True)]),
    ]


def _also_in(finding: FailedRule) -> list[str]:
    """The other cases by name, and a shrunk input if only they have one."""
    if not finding.others:
        return []
    names, first = [other.case for other in finding.others], finding.others[0]
    rows = _labelled("also in", [f"{text.count(len(names), 'more case')}: {text.some(names, 3)}"])
    if finding.failure.example is None and first.failure.example is not None:
        rows += [*field("input", first.failure.example_text), *rerun(first)]
    return rows


def rerun(sighting: FailedCase) -> list[str]:
    """Never cut: half a command is of no use."""
    return _labelled("rerun", [text.line(sighting.rerun, len(sighting.rerun))])


def field(label: str, value: str, limit: int = 12) -> list[str]:
    return _labelled(label, text.lines(value, limit))


def _labelled(label: str, values: list[str]) -> list[str]:
    return [f"  {'' if index else label:<9} {value}" for index, value in enumerate(values)]
