"""What a scenario is, and what it is written with."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from jan_conformance.clients.driver import DriverEnd
from jan_conformance.clients.observation import Observation, Transport
from jan_conformance.provider import Call, Model, call


class ScenarioSetup(Protocol):
    """One scenario's model and runtime."""

    model: Model

    async def run(self, *changes: str, env: Mapping[str, str] | None = None) -> Observation:
        """Run the driver once. `changes` name functions of the scripted runtime, and `env` is for the driver."""

    async def end_of(self, scenario: str) -> DriverEnd:
        """How the driver ended in one of the scenario's `controls`."""


Story = Callable[[ScenarioSetup], Awaitable[None]]


@dataclass(frozen=True, eq=False)
class Scenario:
    """A conversation that provokes one rule. Its other fields say how to keep the blame exact."""

    story: Story
    rules: Mapping[Transport, tuple[str, ...]]
    """On each transport that it runs on: the rule that an unmet expectation breaks, then others that it checks."""
    needs: tuple[Scenario | str, ...] = ()
    """Scenarios, and rules of traffic, whose failure would make this one fail too. It is then blocked instead.

    Never name one that a breach of this scenario's own rule could fail: that would hide the breach.
    """
    controls: tuple[str, ...] = ()
    """The names of the scenarios whose outcome it compares with its own."""
    ignores: tuple[str, ...] = ()
    """Rules of traffic that are not judged here, since the scenario leads a client to break them."""
    breaks: tuple[str, ...] = ()
    """The runtime's rules that it breaks on purpose, as far as traffic can show: a refusal may always be right."""
    slow: bool = False
    """It runs only when it is asked for, with three times the deadline."""

    @property
    def name(self) -> str:
        return self.story.__name__

    def case_id(self, transport: Transport) -> str:
        return f"{transport}::{self.name}"


def scenario(
    *,
    rpc: str = "",
    stream: str = "",
    needs: tuple[Scenario | str, ...] = (),
    controls: str = "",
    ignores: str = "",
    breaks: str = "",
    slow: bool = False,
) -> Callable[[Story], Scenario]:
    """Names are separated by spaces, and a client's rules go without `CLIENT-`."""

    def ids(names: str) -> tuple[str, ...]:
        return tuple(f"CLIENT-{name}" for name in names.split())

    given: dict[Transport, str] = {"rpc": rpc, "stream-json": stream}
    rules = {transport: ids(names) for transport, names in given.items() if names}
    needed = tuple(f"CLIENT-{need}" if isinstance(need, str) else need for need in needs)
    return lambda story: Scenario(story, rules, needed, (*controls.split(),), ids(ignores), (*breaks.split(),), slow)


def probe(do: str, text: str) -> Call:
    """A call of the driver's one tool. A stream-json client that never writes cannot declare it."""
    return call("host__probe", {"do": do, "text": text}, exact=True)
