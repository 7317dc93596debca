"""`annotations.txt`: GitHub Actions workflow commands. A step that prints the file annotates the job."""

from __future__ import annotations

from collections.abc import Iterator

from jan_conformance import text
from jan_conformance.report import failure_text
from jan_conformance.report.summary import SIGNATURE, Summary


def render(summary: Summary) -> str:
    return "\n".join([f"::debug::{SIGNATURE}", *_commands(summary)]) + "\n"


def _commands(summary: Summary) -> Iterator[str]:
    """GitHub shows the first ten of each kind, so causes come before what they block."""
    report = summary.report
    gate = f"Gate {'passed' if report.gate.passed else 'failed'} ({summary.gate_text})"
    yield _command("notice", [f"{summary.subject}: {report.verdict}", gate], title="jan-conformance")
    if methods := report.run.methods_without_rules:
        yield _command("notice", [text.some(methods, 20)], title="Methods with no rules yet")
    for problem in summary.run_problems:
        if problem.kind != "baseline":
            yield _command("error", [text.line(problem.message)], title="No verdict")
    for finding in summary.standing("fails the gate"):
        failure = finding.failure
        body = [*failure_text.field("expected", failure.expected, 3), *failure_text.field("got", failure.got, 3)]
        body = [text.line(finding.rule.statement), *body, *failure_text.rerun(finding)]
        yield _command("error", body, title=f"{finding.rule.id} failed on {summary.subject}")
    for entry in summary.baseline_notes:
        kind = "error" if summary.is_fatal(entry) else "warning"
        place = {"file": report.gate.baseline or "", "line": str(entry.line)}
        yield _command(kind, [text.line(entry.message)], title=f"Baseline entry {entry.state}", **place)
    for gap in summary.gaps:
        if summary.fails_gate(gap):
            yield _command("error", [text.some(gap.ids, 8), text.line(gap.reason)], title=f"Untested: {gap.title}")
    yield from (_command("error", [text.line(message)], title="Blocked") for message in summary.loose_problems)


def _command(kind: str, body: list[str], **properties: str) -> str:
    settings = (f"{key}={_escape(text.line(value), ':,')}" for key, value in properties.items())
    return f"::{kind} {','.join(settings)}::{'%0A'.join(_escape(row) for row in body)}"


def _escape(printable: str, also: str = "") -> str:
    return printable.translate({ord(character): f"%{ord(character):02X}" for character in "%" + also})
