"""The `explore` fixture. Hypothesis is slow to import, so each property is imported when a case asks for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from jan_conformance.generate.engine import Engine
from jan_conformance.generate.property import Property
from jan_conformance.harness.outcomes import NotSeen
from jan_conformance.harness.worker_state import WorkerState
from jan_conformance.judge.case import Case, Explored

_SCALE = {"quick": 0.07, "default": 1, "deep": 22}


@dataclass(frozen=True)
class Explorer:
    """Each method tries `count` examples in the default profile, fewer in `quick` and over 20 times that in `deep`.

    What fails is reported under the rule that it breaks, which need not be one that the case is marked with.
    """

    worker: WorkerState
    case: Case
    explored: Explored
    profile: str
    seed: int
    replay: dict[str, Any] | None

    async def valid_tool_sets(self, method: str, count: int) -> None:
        from jan_conformance.generate.tool_sets.check import ValidSets

        await self._run(ValidSets(method), count)

    async def flawed_tool_sets(self, method: str, count: int) -> None:
        from jan_conformance.generate.tool_sets.check import FlawedSets

        await self._run(FlawedSets(method), count)

    async def host_tools_files(self, count: int) -> None:
        from jan_conformance.generate.tool_sets.check_file import HostToolsFile

        await self._run(HostToolsFile(), count)

    async def round_trips(self, count: int) -> None:
        from jan_conformance.generate.round_trips.check import RoundTrips

        await self._run(RoundTrips(), count)

    async def broken_params(self, count: int) -> None:
        from jan_conformance.generate.params.check import BrokenParams

        await self._run(params := BrokenParams(self.worker.schemas.requests), count)
        if params.unusable:
            causes = "; ".join(f"{method[:80]} ({cause[:200]})" for method, cause in params.unusable.items())
            raise NotSeen(f"no params could be generated from the schema of {causes}")

    async def programs(self, count: int) -> None:
        from jan_conformance.generate.programs.check import Programs

        await self._run(Programs(), count, least=min(count, 2))  # The first is the simplest, whatever the seed.

    async def spellings(self, api: str) -> None:
        """Each spelling of the API, and in `deep` each pair of them."""
        from jan_conformance.generate.spellings.check import Spellings

        await self._run(spellings := Spellings(api), spellings.default_count)

    async def long_text(self, transport: str, count: int) -> None:
        from jan_conformance.generate.cuts.check import Cuts

        await self._run(Cuts(transport), count)

    async def restarts(self, transport: str, count: int) -> None:
        from jan_conformance.generate.restarts.check import Restarts

        await self._run(Restarts(transport), count)

    async def _run(self, property_: Property, count: int, least: int = 1) -> None:
        engine = Engine(self.worker, property_, self.case, self.explored)
        if self.replay:
            await engine.replay(self.replay["input"])
        else:
            await engine.explore(max(round(count * _SCALE[self.profile]), least), f"{self.seed}/{self.case.id}")
