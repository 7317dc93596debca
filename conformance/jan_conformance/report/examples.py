"""Generated input: its counts by kind, and the shrunk input of each failure as a file named by its content."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from jan_conformance import text
from jan_conformance.report.model import Report
from jan_conformance.results import CaseResult, without_parameters

FOLDER = "examples"
NAME_PATTERN = r"example-[0-9a-f]{12}\.json"


def totals(cases: Iterable[CaseResult]) -> list[CaseResult]:
    """The generated cases, with the parts of one that is split among workers added up again."""
    whole: dict[str, CaseResult] = {}
    for part in (case for case in cases if case.examples):
        name = without_parameters(part.id)
        total = whole.setdefault(name, replace(part, id=name, examples=0, example_kinds={}))
        kinds = Counter(total.example_kinds)
        kinds.update(part.example_kinds)  # Unlike `+`, this keeps a count of 0.
        status = part.status if total.status == "pass" else total.status
        whole[name] = replace(total, status=status, examples=total.examples + part.examples, example_kinds=kinds)
    return list(whole.values())


def groups(case: CaseResult) -> dict[str, dict[str, int]]:
    """The case's counts, in order. A kind named `flaw: duplicate` is `duplicate` in the group `flaw`."""
    found: dict[str, dict[str, int]] = {}
    for kind, number in sorted(case.example_kinds.items()):
        group, name = kind.split(": ", 1) if ": " in kind else ("", kind)
        found.setdefault(group, {})[name] = number
    return dict(sorted(found.items()))


def counts(case: CaseResult) -> list[str]:
    """The same as printable lines."""
    rows = (f"{number:>9,}  {text.line(kind, 120)}" for kind, number in sorted(case.example_kinds.items()))
    return [f"{text.line(case.id)}: {text.count(case.examples, 'example')}", *rows]


def path(example: dict[str, Any]) -> str:
    """Where the example is kept, relative to the report."""
    return f"{FOLDER}/example-{hashlib.sha256(_text(example).encode()).hexdigest()[:12]}.json"


def files(report: Report) -> dict[str, str]:
    found = (failure.example for case in report.cases for failure in case.failures if failure.example is not None)
    return {path(example): _text(example) for example in found}


def _text(example: dict[str, Any]) -> str:
    # Keys keep their order: it may be what the failure depends on.
    return json.dumps(example, indent=2) + "\n"
