"""`junit.xml`: one test per requirement, red exactly when the gate is."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from jan_conformance import text
from jan_conformance.report import examples, failure_text
from jan_conformance.report.model import NO_VERDICT, RequirementResult
from jan_conformance.report.summary import SIGNATURE, Summary


def render(summary: Summary) -> str:
    root = Element("testsuites", name=f"jan-conformance: {summary.subject}")
    for area, rules in summary.areas.items():
        suite = _suite(root, summary, area)
        for rule in rules:
            _requirement(suite, summary, rule)
    if problems := summary.run_problems:
        suite = _suite(root, summary, "run")
        for number, problem in enumerate(problems, 1):
            test = _test(suite, f"{problem.kind} {number}", 0)
            _outcome(test, "error" if problem.kind in NO_VERDICT else "failure", problem.message, [])
    for element in (*root, root):
        _count(element)
    del root.attrib["skipped"]  # The schema that Jenkins uses allows it on a suite only.
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!-- {SIGNATURE} -->\n{tostring(root, encoding="unicode")}\n'


def _suite(root: Element, summary: Summary, area: str) -> Element:
    # Many viewers show nothing but suite and class names, so the warning goes there.
    name = f"reference runtime (not Jan).{area}" if summary.notice else area
    suite = SubElement(root, "testsuite", name=text.line(name), timestamp=summary.report.run.started[:19])
    properties = SubElement(suite, "properties")
    for key, value in summary.properties.items():
        SubElement(properties, "property", name=key, value=value)
    return suite


def _test(suite: Element, name: str, seconds: float) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=text.line(name), time=f"{seconds:.3f}")


def _requirement(suite: Element, summary: Summary, rule: RequirementResult) -> None:
    # A case's time is shared among its requirements, so that the totals add up.
    cases = [summary.cases[name] for name in rule.cases]
    test = _test(suite, f"{rule.id} {rule.statement}", sum(case.duration_s / len(case.requirements) for case in cases))
    failed, problem = summary.failed.get(rule.id), summary.problems.get(rule.id)
    body = [failure_text.headline(failed), *failure_text.details(failed)] if failed else []
    if problem and problem.kind != "failure":
        _outcome(test, "failure", problem.message, body)
    elif failed and problem:
        party = f"{failed.at_fault} is at fault: " if failed.at_fault else ""
        _outcome(test, "failure", party + failure_text.one_line(failed.failure), body)
    elif failed:
        _outcome(test, "skipped", f"failed, but {failed.category}: {failure_text.one_line(failed.failure)}", body)
    elif rule.status == "untested":
        _outcome(test, "skipped", f"untested ({rule.cause}): {rule.reason}", [])
    generated = (case for case in summary.generated if case.requirements[:1] == [rule.id])
    rows = [row for case in generated for row in examples.counts(case)]
    if summary.status(rule) == "fixed":
        rows.insert(0, "Fixed in this build: this failure was expected of Jan today.")
    if rows:
        SubElement(test, "system-out").text = "\n".join(rows)


def _outcome(test: Element, tag: str, message: str, body: list[str]) -> None:
    """GitLab shows only the body, so the message opens it."""
    shown = text.line(message)
    SubElement(test, tag, message=shown).text = "\n".join([shown, *body])


def _count(element: Element) -> None:
    for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        element.set(name, str(len(list(element.iter(tag)))))
    element.set("time", f"{sum(float(test.attrib['time']) for test in element.iter('testcase')):.3f}")
