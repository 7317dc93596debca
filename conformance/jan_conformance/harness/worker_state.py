"""What one worker knows across its cases."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from jan_conformance.harness.configure import Configurer
from jan_conformance.harness.deadlines import Deadlines
from jan_conformance.harness.keeper import Keeper
from jan_conformance.monitor.sightings import Sightings
from jan_conformance.process.supervisor import Launcher
from jan_conformance.results import CaseResult
from jan_conformance.spec.schemas import BinarySchemas


@dataclass
class WorkerState:
    launcher: Launcher
    schemas: BinarySchemas
    deadlines: Deadlines
    configurer: Configurer
    features: Mapping[str, bool] = field(default_factory=dict)
    """Whether the binary has each feature, as far as it would show."""
    version: str | None = None
    keeper: Keeper | None = None
    seen: Sightings = field(default_factory=Sightings)
    """What the monitors have seen since the last case was judged, in whichever lab."""
    probes: dict[str, CaseResult] = field(default_factory=dict)
    """The outcome of each basic that has been tried."""
    hanging: dict[str, CaseResult] = field(default_factory=dict)
    """The broken basics that took a timeout to find. A step that needs one is blocked without being tried."""
    exits_on_eof: bool = True
    """False once a process has not exited after EOF; from then on, cleaning up does not wait for one."""
    floods: bool = False
    """True once a process has written without end; from then on, less is kept of all but the heavy cases' output."""
    garbage: int = 0
    """Bytes in the transcripts of closed labs, which reference cycles keep in memory until a collection."""
    shown: set[str] = field(default_factory=set)
    """Rules for which a monitor's finding has been sent with its transcript."""
    diagnosed: dict[str, str] = field(default_factory=dict)
    """The rule behind each hang that generated input has met, by its symptom."""
