"""Requirements counted as the formats show them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from jan_conformance.report.model import RequirementResult


@dataclass(frozen=True)
class Counts:
    """Requirements by status, with the failures that are expected of Jan today apart. A retired rule is not counted."""

    passed: int
    failed: int
    expected: int
    untested: int

    @classmethod
    def of(cls, rules: Iterable[RequirementResult]) -> Counts:
        counts = Counter(map(status_word, rules))
        return cls(counts["pass"], counts["fail"], counts["expected"], counts["untested"])

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.expected + self.untested

    @property
    def others(self) -> str:
        """Those that did not pass."""
        expected = f"{self.expected} failed as expected, " if self.expected else ""
        return f"{self.failed} failed, {expected}{self.untested} untested"

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.others}"


def status_word(rule: RequirementResult) -> str:
    """The status, but `expected` for a failure that is, and `retired`."""
    if rule.status == "fail" and rule.dispute:
        return "expected"
    return "retired" if rule.cause == "retired" else rule.status
