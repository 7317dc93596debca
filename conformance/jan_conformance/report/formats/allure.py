"""Allure results: one per case, and one for each failure or problem that no case's own result would show."""

from __future__ import annotations

import dataclasses
import datetime
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from allure_commons.model2 import Attachment, Label, Link, Status, StatusDetails, TestResult
from attr import asdict

from jan_conformance import text
from jan_conformance.report import examples, failure_text
from jan_conformance.report.formats import ALLURE_FOLDER
from jan_conformance.report.formats.html import prose
from jan_conformance.report.model import RequirementResult
from jan_conformance.report.summary import EXPECTED, SIGNATURE, Summary
from jan_conformance.results import CaseResult

SEVERITIES = {"documented": "critical", "tested": "normal", "observed": "minor", "advisory": "trivial"}
_STATUSES = {"pass": Status.PASSED, "fail": Status.FAILED, "error": Status.BROKEN}
_SPELLED_ESCAPE = re.compile(r"(?:(?<=\\x1b)|(?<=\\u001b))\[", re.IGNORECASE)


def results(summary: Summary) -> Iterator[tuple[str, str]]:
    """The path and content of each result and attachment."""
    for case in (*_selected(summary), *_extra_results(summary)):
        yield from _result(summary, case, [summary.rules[name] for name in case.requirements if name in summary.rules])


def render(summary: Summary) -> str:
    """`environment.properties`."""
    settings = (f"{key}={_property(value)}" for key, value in summary.properties.items())
    return "\n".join([f"# {SIGNATURE}", *settings, ""])


def _selected(summary: Summary) -> Iterator[CaseResult]:
    """The deselected cases share one skipped result: a run of one rule should not write hundreds of files."""
    selected = [case for case in summary.report.cases if case.status != "deselected"]
    yield from selected
    if left_out := len(summary.report.cases) - len(selected):
        yield CaseResult("run::deselected cases", [], "deselected", reason=f"{text.count(left_out, 'case')} left out")


def _extra_results(summary: Summary) -> Iterator[CaseResult]:
    """A monitor's failure does not fail the case that saw it. Without these, a failed gate could show no failure."""
    for name, failed in summary.failed.items():
        own = set(failed.rule.cases) & set(failed.rule.failed_in)
        if not any(summary.cases[case].status == "fail" for case in own):
            yield CaseResult(f"monitor::{name}", [name], "fail", failures=[failed.failure])
    for number, problem in enumerate(summary.report.gate.problems, 1):
        if problem.kind not in ("failure", "error"):
            names = [problem.requirement] if problem.requirement else []
            label = problem.requirement or number
            yield CaseResult(f"gate::{problem.kind} {label}", names, "error", reason=problem.message)


def _result(summary: Summary, case: CaseResult, rules: Sequence[RequirementResult]) -> Iterator[tuple[str, str]]:
    report = summary.report
    # The reference runtime must not share Jan's history; two runs must not share file names.
    history = _digest(report.target.kind, case.id)
    uuid = _digest(history, report.target.sha256, report.run.started, report.run.shard)
    start = int(datetime.datetime.fromisoformat(report.run.started).timestamp() * 1000)
    # As allure-pytest does with an xfail.
    broken = [summary.failed[each.requirement] for each in case.failures if each.requirement in case.requirements]
    expected = case.status == "fail" and {failed.category for failed in broken} == {EXPECTED}
    result = TestResult(
        uuid=uuid,
        historyId=history,
        testCaseId=history,
        name=text.line(case.id.partition("::")[2] or case.id),
        fullName=text.line(case.id),
        descriptionHtml="".join(f"<p>{prose(each)}</p>" for each in _description(summary, rules)),
        status=Status.SKIPPED if expected else _STATUSES.get(case.status, Status.SKIPPED),
        statusDetails=_details(case, [f"Failed, as {EXPECTED}"] if expected else []),
        stage="finished",
        start=start,
        stop=start + round(case.duration_s * 1000),
        labels=list(_labels(summary, rules)),
        links=[Link(type="link", url=rule.url, name=rule.id) for rule in rules if rule.url],
    )
    for title, rows in _attachments(summary, case):
        source = f"jan-conformance-{_digest(uuid, title)}-attachment.txt"
        result.attachments.append(Attachment(title, source, "text/plain"))
        yield f"{ALLURE_FOLDER}/{source}", _uncoloured("\n".join([*filter(None, [summary.notice]), *rows, ""]))
    fields = asdict(result, filter=lambda _, value: bool(value))
    yield f"{ALLURE_FOLDER}/jan-conformance-{uuid}-result.json", json.dumps(fields)


def _attachments(summary: Summary, case: CaseResult) -> Iterator[tuple[str, list[str]]]:
    for failure in case.failures:
        if failure.trace or failure.requirement in case.requirements:
            failed = summary.failed[failure.requirement]
            if failure is not failed.failure:
                failed = dataclasses.replace(failed, **vars(summary.failed_case(case, failure)), others=[])
            yield f"Transcript: {failure.requirement}", [failure_text.headline(failed), *failure_text.details(failed)]
    if case.transcript and case.status != "fail":
        yield "Transcript", text.lines(case.transcript, 200, tail=True)
    if case.examples:
        yield "Generated input by kind", examples.counts(case)


def _description(summary: Summary, rules: Sequence[RequirementResult]) -> Iterator[str]:
    if summary.notice:
        yield summary.notice
    for rule in rules:
        yield f"{rule.id} ({rule.level}): {rule.statement}"
        if rule.dispute:
            sides = " ".join(f"{label}: {side}" for label, side in failure_text.sides(rule.dispute))
            yield f"A failure is {EXPECTED}. {sides}"


def _details(case: CaseResult, opening: list[str]) -> Any:
    own = [failure for failure in case.failures if failure.requirement in case.requirements]
    rows = [text.line(f"{failure.requirement}: {failure_text.one_line(failure)}") for failure in own]
    if not own and case.status != "pass":
        heading = f"blocked by {text.line(case.blocked_by)}" if case.blocked_by else case.status
        rows = [heading, *text.lines(case.reason, tail=True)]
    # Allure turns a message into HTML to colour it.
    message = _uncoloured("\n".join([*opening, *rows])).replace("<", r"\x3c")
    return StatusDetails(message=message) if message else None


def _uncoloured(printable: str) -> str:
    """Allure obeys even a colour code whose escape is spelled out."""
    return _SPELLED_ESCAPE.sub(r"\\x5b", printable)


def _labels(summary: Summary, rules: Sequence[RequirementResult]) -> Iterator[Any]:
    yield Label("framework", "jan-conformance")
    yield Label("parentSuite", summary.subject if summary.notice else summary.title)
    yield Label("suite", rules[0].area if rules else "run")
    levels = {rule.level for rule in rules}
    yield Label("severity", next((name for level, name in SEVERITIES.items() if level in levels), "normal"))
    yield from (Label("feature", area) for area in dict.fromkeys(rule.area for rule in rules))
    yield from (Label("story", rule.id) for rule in rules)
    failed = [summary.failed[rule.id] for rule in rules if rule.id in summary.failed]
    remarks = [remark for each in failed for remark in (each.category, *failure_text.remarks_on(each))]
    fixed = ("fixed in this build" for rule in rules if summary.status(rule) == "fixed")
    yield from (Label("tag", tag) for tag in sorted({*levels, *remarks, *fixed}))


def _digest(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _property(value: str) -> str:
    """In a Java properties file, whose escapes are those of JSON."""
    return json.dumps(value)[1:-1]
