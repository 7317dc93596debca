"""Which scenarios `--only` asks for, and which must run with them."""

from __future__ import annotations

import difflib
import fnmatch
from collections.abc import Iterable, Sequence

from jan_conformance.clients.observation import Transport
from jan_conformance.clients.scenario import Scenario
from jan_conformance.clients.scenarios import SCENARIOS
from jan_conformance.spec.catalogue import UnknownRequirement, client_catalogue

BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}
_CASES = {scenario.case_id(transport): scenario for scenario in SCENARIOS for transport in scenario.rules}
ANY_TRAFFIC = frozenset(
    f"CLIENT-{rule}"
    for rule in (
        *("FRAMING-001", "FRAMING-002", "FRAMING-003", "FRAMING-004", "HANDSHAKE-001", "HANDSHAKE-003"),
        *("REQUEST-001", "REQUEST-002", "REQUEST-003", "REQUEST-004", "REQUEST-005", "REQUEST-006", "TURN-005"),
        *("CALL-003", "PERMISSION-002", "PROCESS-005"),
        *("STREAM-001", "STREAM-002", "STREAM-003", "STREAM-004", "STREAM-005"),
    )
)
"""The rules that the monitors judge in every scenario. Any other is judged only in its own."""


def select(only: Sequence[str]) -> set[str]:
    """The case ids for ids or globs of rules and of cases. Raises `UnknownRequirement` for one that matches nothing."""
    usual = {id_ for id_, scenario in _CASES.items() if not scenario.slow}
    chosen: set[str] = set()
    for pattern in (name.strip() for option in only for name in option.split(",")):
        if "::" in pattern:
            chosen.update(_cases_matching(pattern))
            continue
        rules = {rule.id for rule in client_catalogue().matching(pattern)}
        for scenario in SCENARIOS:
            chosen.update(scenario.case_id(on) for on, own in scenario.rules.items() if rules.intersection(own))
        for rule in rules & ANY_TRAFFIC:
            chosen.update(fnmatch.filter(usual, "stream-json::*" if rule.startswith("CLIENT-STREAM") else "rpc::*"))
    return chosen if only else usual


def _cases_matching(pattern: str) -> list[str]:
    if found := fnmatch.filter(_CASES, pattern):
        return found
    nearest = difflib.get_close_matches(pattern, _CASES, n=1, cutoff=0)[0]
    raise UnknownRequirement(f"no scenario matches {pattern!r}; the nearest is {nearest}")


def with_needs(scenarios: Iterable[Scenario], transport: Transport) -> list[Scenario]:
    """These, and all whose results are needed to place the blame for them, in the usual order."""
    found: set[Scenario] = set()
    waiting = list(scenarios)
    while waiting:
        if (scenario := waiting.pop()) not in found and transport in scenario.rules:
            found.add(scenario)
            waiting += [need for need in scenario.needs if isinstance(need, Scenario)]
            waiting += [BY_NAME[name] for name in scenario.controls]
    return [scenario for scenario in SCENARIOS if scenario in found]
