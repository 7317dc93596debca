"""`annotations.txt`: GitHub Actions workflow commands. A step that prints the file annotates the job."""

from __future__ import annotations

from collections.abc import Iterator

from jan_conformance import text
from jan_conformance.report import failure_text
from jan_conformance.report.model import NO_VERDICT
from jan_conformance.report.summary import SIGNATURE, Summary


def render(summary: Summary) -> str:
    return "\n".join([f"::debug::{SIGNATURE}", *_notices(summary), *_problems(summary)]) + "\n"


def _notices(summary: Summary) -> Iterator[str]:
    body = [f"{summary.subject}: {summary.report.verdict}", f"Gate {summary.gate_outcome} ({summary.gate_text})"]
    body += [f"{fact.label}: {fact.value}" for fact in summary.other_results]
    yield _command("notice", body, title="jan-conformance")
    body = [f"{fact.label}: {fact.value}" for fact in summary.build(20)]
    for label, status in (("Failed, as expected of Jan today", "expected"), ("Fixed in this build", "fixed")):
        if ids := [rule.id for rule in summary.expected if summary.status(rule) == status]:
            body.append(f"{label}: {text.some(ids, 20)}")
    if body:
        yield _command("notice", body, title="This build")


def _problems(summary: Summary) -> Iterator[str]:
    """GitHub shows the first ten of each kind, so causes come before what they block."""
    for problem in summary.run_problems:
        if problem.kind in NO_VERDICT:
            yield _command("error", [text.line(problem.message)], title="No verdict")
    for failed in summary.failed_as("fails the gate"):
        body = [
            text.line(failed.rule.statement),
            *failure_text.field("expected", failed.failure.expected, 3),
            *failure_text.field("got", failed.failure.got, 3),
            *failure_text.baseline(failed),
            *failure_text.rerun(failed),
        ]
        where = f": {failed.at_fault} is at fault" if failed.at_fault else f" on {summary.subject}"
        yield _command("error", body, title=f"{failed.rule.id} failed{where}")
    for entry in summary.baseline_notes:
        kind = "error" if summary.is_fatal(entry) else "warning"
        place = {"file": summary.report.gate.baseline or "", "line": str(entry.line)}
        yield _command(kind, [text.line(entry.message)], title=f"Baseline entry {entry.state}", **place)
    for group in summary.untested:
        if group.fails_gate:
            body = [text.some(group.ids, 8), text.line(group.reason), *text.lines(group.baseline_advice)]
            yield _command("error", body, title=f"Untested: {group.title}")
    for label, message in summary.other_problems:
        if label != "no verdict":
            yield _command("error", [text.line(message)], title=label.capitalize())


def _command(kind: str, body: list[str], **properties: str) -> str:
    settings = (f"{key}={_escape(text.line(value), ':,')}" for key, value in properties.items())
    return f"::{kind} {','.join(settings)}::{'%0A'.join(_escape(row) for row in body)}"


def _escape(printable: str, also: str = "") -> str:
    return printable.translate({ord(character): f"%{ord(character):02X}" for character in "%" + also})
