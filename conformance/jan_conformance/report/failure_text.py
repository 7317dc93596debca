"""A failure as lines of plain text, for the terminal, Markdown, JUnit and Allure."""

from __future__ import annotations

from dataclasses import replace

from jan_conformance import text
from jan_conformance.report.summary import FailedCase, FailedRule
from jan_conformance.results import Failure, outline
from jan_conformance.spec.catalogue import Dispute


def headline(failed: FailedRule) -> str:
    rule = failed.rule
    remarks = [rule.level, *remarks_on(failed)]
    return f"FAIL {text.line(rule.id)} ({', '.join(remarks)})  {text.line(rule.statement)}"


def remarks_on(failed: FailedRule) -> list[str]:
    """What sets it apart from a plain failure of the binary that fails the gate."""
    remarks = {
        failed.category: failed.category != "fails the gate",
        f"{failed.at_fault} is at fault": bool(failed.at_fault),
        "in your own cases": failed.own,
    }
    return [remark for remark, holds in remarks.items() if holds]


def one_line(failure: Failure) -> str:
    return f"expected {text.line(failure.expected, 250)}; got {text.line(failure.got, 250)}"


def excuses(failed: FailedRule) -> list[str]:
    """Each reason of the baseline's, with its expiry."""
    ends = ((entry.reason, f"expires {entry.expires}" if entry.expires else "no expiry") for entry in failed.excuses)
    return [f"{reason} ({end})" for reason, end in dict.fromkeys(ends)]


def sides(dispute: Dispute) -> list[tuple[str, str]]:
    """Both sides of a rule that Jan is expected to fail, each with its label."""
    source = "The source, by inference" if dispute.inferred else "The source"
    return [(dispute.claimant, dispute.docs), (source, dispute.source)]


def shortened(failed: FailedRule, lead: int = 20) -> FailedRule:
    """The same with only the `lead` steps before the offending one, for where space is short."""
    trace = failed.failure.trace
    start = next((index for index, step in enumerate(trace) if step.offending), len(trace)) - lead
    if start <= 0:
        return failed
    first = replace(trace[start], skipped=start + sum(step.skipped for step in trace[: start + 1]))
    return replace(failed, failure=replace(failed.failure, trace=[first, *trace[start + 1 :]]))


def details(failed: FailedRule) -> list[str]:
    """Everything under the headline."""
    failure, dispute = failed.failure, failed.rule.dispute
    return [
        *field("source", failed.rule.source),
        *field("sides", "\n".join(f"{label}: {side}" for label, side in sides(dispute)) if dispute else ""),
        *field("case", failed.case),
        *field("expected", failure.expected),
        *field("got", failure.got),
        *field("input", failure.example_text, 60),
        *outline(failure.trace),
        *_labelled("stderr", [f"| {each}" for each in text.lines(failure.stderr, tail=True)]),
        *baseline(failed),
        *rerun(failed),
        *_also_in(failed),
    ]


def baseline(failed: FailedRule) -> list[str]:
    blocks = failed.rule.excused_blocks
    return [
        *field("known", "\n".join(excuses(failed)), 4),
        *field("blocks", text.some(blocks, 8)),
        *field("baseline", failed.baseline_advice),
    ]


def _also_in(failed: FailedRule) -> list[str]:
    """The other cases by name, and a shrunk input if only they have one."""
    if not failed.others:
        return []
    names, first = [other.case for other in failed.others], failed.others[0]
    rows = _labelled("also in", [f"{text.count(len(names), 'more case')}: {text.some(names, 3)}"])
    if failed.failure.example is None and first.failure.example is not None:
        rows += [*field("input", first.failure.example_text), *rerun(first)]
    return rows


def rerun(failed: FailedCase) -> list[str]:
    """Never cut: half a command is of no use."""
    return _labelled("rerun", [text.whole(failed.rerun)])


def field(label: str, value: str, limit: int = 12) -> list[str]:
    return _labelled(label, text.lines(value, limit))


def _labelled(label: str, values: list[str]) -> list[str]:
    return [f"  {'' if index else label:<9} {value}" for index, value in enumerate(values)]
