"""How a case's result looks to pytest and to its other plugins."""

from __future__ import annotations

import pytest

from jan_conformance.plugin.marker import Marked
from jan_conformance.report.baseline import Baseline
from jan_conformance.report.verdict import gates
from jan_conformance.results import CaseResult
from jan_conformance.text import line


def show_to_pytest(report: pytest.TestReport, result: CaseResult, mark: Marked, gate: str, baseline: Baseline) -> None:
    """Levels are applied here, never in a case: a failure below the gate, or an excused one, is an xfail."""
    if result.status == "pass":
        return
    if result.status == "error":
        report.outcome, report.longrepr = "failed", f"the suite broke:\n{result.reason}"
        return
    if result.status != "fail":
        path, number, _ = report.location
        report.outcome, report.longrepr = (
            "skipped",
            (path, (number or 0) + 1, f"{result.status}: {line(result.reason)}"),
        )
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


def label_for_allure(item: pytest.Item, mark: Marked) -> None:
    """For a run with allure-pytest's own `--alluredir`."""
    if item.config.getoption("allure_report_dir", None):
        import allure

        from jan_conformance.report.formats.allure import SEVERITIES

        for rule in mark.requirements:
            item.add_marker(allure.feature(rule.area))
            item.add_marker(allure.story(f"{rule.id} {rule.statement}"))
            item.add_marker(allure.link(rule.source, name=rule.id))
        item.add_marker(allure.severity(SEVERITIES[mark.requirements[0].level]))
