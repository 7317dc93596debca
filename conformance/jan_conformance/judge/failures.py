"""What a case or a monitor found, with the part of the transcript that shows it."""

from __future__ import annotations

from collections.abc import Sequence

from jan_conformance.harness.lab import Lab
from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.monitor.base import Violation
from jan_conformance.process import stderr
from jan_conformance.results import Failure
from jan_conformance.transcript.excerpt import trace


def case_failure(lab: Lab, mismatch: Mismatch, rule: str, end: int | None = None) -> Failure:
    """A case's own finding, with the transcript up to `end`."""
    lab.shows_failure = True
    entries = lab.supervisor.transcript.entries
    # If the case names no frame, a monitor that saw the same rule broken does. Otherwise no frame is marked.
    violation = lab.findings.violations.get(rule)
    lines = trace(
        entries, mismatch.entry or (violation.entry if violation else None), end, f"{mismatch.got} {mismatch.expected}"
    )
    return Failure(rule, "case", mismatch.expected, mismatch.got, lines, stderr.excerpt(lab.stderr))


def monitor_failures(lab: Lab, own: Sequence[str] = ()) -> list[Failure]:
    """The monitors' findings. One that every case would repeat carries its transcript only the first time."""
    failures = []
    for rule, violation in lab.review().violations.items():
        if rule in own or rule not in lab.worker.shown:
            lab.worker.shown.add(rule)
            failures.append(violation_failure(lab, violation))
        else:
            failures.append(Failure(rule, "monitor", violation.expected, violation.got))
    return failures


def violation_failure(lab: Lab, violation: Violation) -> Failure:
    """A monitor's finding, with the transcript around it."""
    lab.shows_failure = True
    lines = trace(lab.supervisor.transcript.entries, violation.entry, about=f"{violation.got} {violation.expected}")
    return Failure(violation.rule, "monitor", violation.expected, violation.got, lines, stderr.excerpt(lab.stderr))
