"""How a case's result looks to pytest and to its other plugins."""

from __future__ import annotations

import pytest

from jan_conformance.plugin.marker import Marked
from jan_conformance.report.baseline import Baseline
from jan_conformance.report.verdict import gates
from jan_conformance.results import CaseResult
from jan_conformance.text import line, lines

_MAX_LINES = 1000


def printable(text: str) -> str:
    return "\n".join(lines(text, _MAX_LINES, tail=True))


def show(report: pytest.TestReport, result: CaseResult, mark: Marked, gate: str, baseline: Baseline) -> None:
    """Levels are applied here, never in a case: a failure below the gate, or an excused one, is an xfail."""
    if result.status == "pass":
        return
    if result.status == "error":
        report.outcome, report.longrepr = "failed", f"no verdict:\n{printable(result.reason)}"
        return
    if result.status != "fail":
        path, number, _ = report.location
        report.outcome = "skipped"
        report.longrepr = (path, (number or 0) + 1, f"{result.status}: {line(result.reason)}")
        return
    levels = {rule.id: rule.level for rule in mark.requirements}
    own = [failure for failure in result.failures if failure.requirement in levels] or result.failures
    report.longrepr = text = "\n".join(
        f"{failure.requirement}: expected {line(failure.expected)}; got {line(failure.got)}" for failure in own
    )
    gated = [failure for failure in own if gates(levels.get(failure.requirement, "documented"), gate)]
    if all(baseline.excuses(result, failure) for failure in gated):
        report.outcome, report.wasxfail = "skipped", f"{'known failure' if gated else 'below the gate'}: {text}"
    else:
        report.outcome = "failed"


def exception(
    report: pytest.TestReport, result: CaseResult, raised: pytest.ExceptionInfo[BaseException] | None
) -> pytest.ExceptionInfo[BaseException] | None:
    """What other plugins see as raised: the report's text, with the real traceback for a debugger."""
    if report.passed:
        return None
    text = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr)
    kind = {"fail": AssertionError, "error": RuntimeError}.get(result.status, pytest.skip.Exception)
    try:
        raise kind(text)
    except (AssertionError, RuntimeError, pytest.skip.Exception) as error:
        return pytest.ExceptionInfo.from_exception(error.with_traceback(raised.tb) if raised else error)
