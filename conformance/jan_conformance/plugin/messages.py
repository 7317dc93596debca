"""What the controller and its workers tell each other, as plain data."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from jan_conformance.harness.preflight import Facts
from jan_conformance.plugin.settings import Settings
from jan_conformance.report import baseline
from jan_conformance.results import CaseResult, Target
from jan_conformance.spec.catalogue import Requirement, catalogue

T = TypeVar("T")


@dataclass(frozen=True)
class Setup:
    """All that is known before the first case."""

    settings: Settings
    baseline_text: str
    scratch: str
    binary: str | None
    """Its absolute path. None for the reference runtime."""
    target: Target
    facts: Facts

    def baseline(self) -> baseline.Baseline:
        path = self.settings.baseline
        return baseline.parse(self.baseline_text, path, catalogue()) if path else baseline.Baseline()


@dataclass(frozen=True)
class Obstacle:
    """Why a run cannot reach a verdict."""

    reason: str
    bad_input: bool = False
    """The run was asked for wrongly, so it never started and the last report stays."""


@dataclass(frozen=True)
class Plan:
    """What was collected and selected."""

    cases: list[CaseResult] = field(default_factory=list)
    """Every collected case, with the result that stands if no other arrives."""
    own_rules: list[Requirement] = field(default_factory=list)
    named_rules: list[str] = field(default_factory=list)
    """The ids that `--only` names."""
    uncollected: list[str] = field(default_factory=list)
    obstacle: Obstacle | None = None


@dataclass(frozen=True)
class Handover:
    """To a worker. Without a setup, the controller has met an obstacle."""

    setup: Setup | None


@dataclass(frozen=True)
class Message:
    """From a worker. Its first has the plan."""

    results: list[CaseResult]
    plan: Plan | None


def dumps(message: Handover | Message) -> str:
    """msgspec's own JSON has no lone surrogates, and a binary's output may."""
    return json.dumps(msgspec.to_builtins(message))


def loads(cls: type[T], text: str) -> T:
    return msgspec.convert(json.loads(text), cls)
