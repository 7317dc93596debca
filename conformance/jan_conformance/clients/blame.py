"""From what each scenario came to by itself to the results of a run, in which a fault fails few rules."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from jan_conformance.clients.observation import Transport
from jan_conformance.clients.scenario import Scenario
from jan_conformance.results import CaseResult, CaseStatus, Evidence, Failure
from jan_conformance.spec.catalogue import client_catalogue


@dataclass
class Played:
    """One scenario by itself."""

    duration_s: float = 0.0
    unmet: Failure | None = None
    """What the scenario was there to find."""
    violations: list[Failure] = field(default_factory=list)
    """What the monitors found besides, in order."""
    checks: dict[str, int] = field(default_factory=dict)
    avoided: str = ""
    error: str = ""
    """The traceback, if the suite broke."""
    transcript: str = ""
    evidence: dict[str, Evidence] = field(default_factory=dict)

    def causes(self) -> list[str]:
        """The broken rules that can explain a failure. Not closing the runtime comes too late for that."""
        return [each.requirement for each in self.violations if each.requirement != "CLIENT-PROCESS-005"]


class Blame:
    """A scenario's failure stands unless another explains it: a line that broke a rule, or one of its `needs`."""

    def __init__(self, played: Mapping[Scenario, Played], first: Scenario, transport: Transport) -> None:
        self._played, self._first, self._transport = played, first, transport
        self._violated = {failure.requirement for each in played.values() for failure in each.violations}
        self._harmless = [] if played[first].unmet else played[first].causes()
        """Rules whose breaking explains nothing: a plain turn went well in spite of it."""

    def cause(self, scenario: Scenario) -> str | None:
        """The rule at the root of a scenario's failure, or None if it did not fail."""
        played = self._played.get(scenario)
        if not played or not played.unmet:
            return None
        lines = (rule for rule in played.causes() if rule not in self._harmless)
        needs = (self._failed(need) for need in scenario.needs)
        return next(lines, None) or next(filter(None, needs), played.unmet.requirement)

    def _failed(self, need: Scenario | str) -> str | None:
        if isinstance(need, Scenario):
            return self.cause(need)
        return need if need in self._violated else None

    def result(self, scenario: Scenario) -> CaseResult:
        played, cause = self._played[scenario], self.cause(scenario)
        rules, failures, checks = scenario.rules[self._transport], played.violations, played.checks
        status: CaseStatus = "pass"
        reason, blocked_by = "", None
        if played.error:
            status, reason = "error", played.error
        elif played.unmet and cause == played.unmet.requirement:
            others = [failure for failure in failures if failure.requirement != cause]
            status, failures = "fail", [played.unmet, *others]
        elif played.unmet:
            status, blocked_by = "blocked", cause
            reason = f"{cause} failed, which explains that it expected {played.unmet.expected}; got {played.unmet.got}"
            checks = {rule: count for rule, count in checks.items() if rule != rules[0]}
        elif any(failure.requirement in rules for failure in failures):
            status = "fail"
        elif played.avoided:
            status, reason = "optional", played.avoided
        case_id = scenario.case_id(self._transport)
        return CaseResult(
            *(case_id, list(rules), status, round(played.duration_s, 3), reason, blocked_by, checks, failures),
            transcript=played.transcript,
            evidence=played.evidence,
            # The verdict speaks of documented rules. One that no other scenario reaches still leaves it incomplete.
            in_profile=not (scenario.slow or (blocked_by and client_catalogue()[blocked_by].level != "documented")),
        )

    def not_run(self, scenario: Scenario) -> CaseResult:
        """The first scenario failed. With no rule named, that fails the gate at any level, as nothing else works."""
        cause = self.cause(self._first)
        named = cause if cause and client_catalogue()[cause].level == "documented" else None
        case_id, rules = scenario.case_id(self._transport), scenario.rules[self._transport]
        return CaseResult(case_id, list(rules), "blocked", reason=f"a plain turn failed at {cause}", blocked_by=named)
