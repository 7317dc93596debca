"""The ways in which a case ends, other than by passing or by a plain `assert`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jan_conformance.results import CaseResult
from jan_conformance.spec.features import Feature
from jan_conformance.transcript.entries import Entry


class Mismatch(AssertionError):
    """The binary did not do what a step or a check needed."""

    def __init__(
        self,
        expected: str,
        got: str,
        *,
        rule: str | None = None,
        basics: Sequence[str] = (),
        entry: Entry | None = None,
        costly: bool = False,
    ) -> None:
        super().__init__(f"expected {expected}; got {got}")
        self.expected, self.got = expected, got
        self.rule = rule
        """The requirement to blame, if not the case's first."""
        self.basics = tuple(basics)
        """What the step took for granted. If one of these is broken by itself, the case is blocked and not failed."""
        self.entry = entry
        """The offending frame."""
        self.costly = costly
        """It took a deadline or a flood to find out."""


class Blocked(Exception):
    """The case needs a basic that is broken."""

    def __init__(self, probe: CaseResult) -> None:
        super().__init__(probe.id)
        self.probe = probe


class MissingFeature(Exception):
    """The case needs a feature that this build does not have."""

    def __init__(self, feature: Feature) -> None:
        super().__init__(feature.name)
        self.feature = feature


class NotSeen(Exception):
    """The subject of the rule did not occur, so there is nothing to judge. The message says why."""


class FailedComparison:
    """The operands of the last `assert` that failed, which pytest hands to a hook and not to the exception."""

    last: tuple[str, Any, Any] | None = None
