"""For a run with allure-pytest's own `--alluredir`: each case's rule, level, source and transcript."""

from __future__ import annotations

import pytest

from jan_conformance.plugin.marker import Marked
from jan_conformance.results import CaseResult, outline


def _is_on(item: pytest.Item) -> bool:
    return bool(item.config.getoption("allure_report_dir", None))


def add(item: pytest.Item, mark: Marked) -> None:
    if not _is_on(item):
        return
    import allure

    from jan_conformance.report.formats.allure import SEVERITIES

    for rule in mark.requirements:
        item.add_marker(allure.feature(rule.area))
        item.add_marker(allure.story(f"{rule.id} {rule.statement}"))
        item.add_marker(allure.tag(rule.id, rule.level))
        item.add_marker(allure.link(rule.source, name=rule.id))
    item.add_marker(allure.severity(SEVERITIES[mark.requirements[0].level]))


def attach_transcript(item: pytest.Item, result: CaseResult) -> None:
    if not _is_on(item):
        return
    import allure

    texts = {f"{each.requirement} failed": "\n".join(outline(each.trace)) for each in result.failures}
    for name, text in {"transcript": result.transcript, **texts}.items():
        if text:
            allure.attach(text, name, allure.attachment_type.TEXT)
