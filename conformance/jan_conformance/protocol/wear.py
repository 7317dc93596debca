"""Whether what a process uses levels off, as it does the same work again and again."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, NoReturn

from jan_conformance.harness.lab import Lab
from jan_conformance.harness.outcomes import Mismatch, NotSeen
from jan_conformance.process import usage
from jan_conformance.process.child import Process
from jan_conformance.protocol.aftermath import expect_idle
from jan_conformance.transcript.framing import MIB

Resource = Literal["descriptors", "threads", "memory"]
_NOISE: dict[Resource, int] = {"descriptors": 2, "threads": 2, "memory": 2 * MIB}


def floors(samples: Sequence[int]) -> list[int]:
    """The lowest sample in each of the last three quarters. The first quarter is for pools and caches to fill."""
    size = len(samples) // 4
    return [min(samples[len(samples) - size * left :][:size]) for left in (3, 2, 1)]


def rise(samples: Sequence[int]) -> int:
    """The least by which the floor rises from quarter to quarter. A pool that grows once or shrinks again has none."""
    first, second, third = floors(samples)
    return min(second - first, third - second)


class Wear:
    """Samples a process after each round of work, once it has gone idle."""

    def __init__(self, lab: Lab, process: Process, work: Callable[[], Awaitable[None]], rule: str) -> None:
        """`rule` is the one that promises that the work can be done."""
        self._lab, self._process, self._work, self._rule = lab, process, work, rule
        self.samples: list[usage.Footprint] = []

    async def play(self, rounds: int) -> None:
        for _ in range(rounds):
            try:
                await self._work()
            except Mismatch as stopped:
                self._blame(stopped)
            await expect_idle(self._lab, self._process)
            self.samples.append(usage.measure(self._process.pid))

    def _blame(self, stopped: Mismatch) -> NoReturn:
        """Work that fails from the start is for other cases to report. Work that fails later is a turn gone wrong."""
        if not self.samples:
            raise NotSeen(f"the first round of work could not be done: {stopped}")
        stopped.rule = "RPC-SUBAGENT-003" if "delegation" in stopped.basics else self._rule
        stopped.expected += f", as in the {len(self.samples)} equal rounds before"
        raise stopped

    def rise(self, resource: Resource) -> int:
        return rise(self._series(resource))

    def expect_level(self, resource: Resource) -> None:
        if self.rise(resource) > _NOISE[resource]:
            unit, name = (MIB, "MiB") if resource == "memory" else (1, resource)
            lowest = ", then ".join(str(floor // unit) for floor in floors(self._series(resource)))
            got = f"at least {lowest} {name}, in the last three quarters of {len(self.samples)} equal rounds"
            raise Mismatch(f"the use of {resource} to level off", got)

    def _series(self, resource: Resource) -> list[int]:
        return [getattr(sample, resource) for sample in self.samples]
