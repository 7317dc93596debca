"""Getting examples out of Hypothesis: the same ones for the same seed, and nothing written to the user's folder."""

from __future__ import annotations

import contextlib
import itertools
import json
import tempfile
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, configuration
from hypothesis.internal.conjecture import providers
from hypothesis.stateful import RuleBasedStateMachine, run_state_machine_as_test
from hypothesis.strategies import SearchStrategy

_BATCH = 10
"""After ten examples Hypothesis mostly varies earlier ones. Short runs give over twice the variety in the same time."""
_MAX_EMPTY_BATCHES = 2

Source = Callable[[int, str], list[Any]]
"""Draws up to so many values from a seed."""


def _settings(count: int, **more: Any) -> hypothesis.settings:
    """Based on Hypothesis's own defaults, since the loaded profile varies with the user and with `CI`."""
    return hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=count,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
        **more,
    )


def _no_local_literals() -> contextlib.AbstractContextManager[object]:
    """Hypothesis mixes in the literals of whichever local modules are imported, and those differ between workers.

    It has no setting for that. If its internals move, input is still drawn, and a test shows that it is not repeatable.
    """
    try:
        providers.CONSTANTS_CACHE.cache.clear()
        none = type(providers._local_constants)()
    except AttributeError:
        return contextlib.nullcontext()
    return mock.patch.object(providers, "_get_local_constants", return_value=none, create=True)


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """Hypothesis keeps its files in a folder that goes with the block, and not in the current one."""
    home: Any = configuration.storage_directory(intent_to_write=False)
    with tempfile.TemporaryDirectory(prefix="jan-conformance-") as scratch, _no_local_literals():
        configuration.set_hypothesis_home_dir(scratch)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(getattr(home, "path", home))


def values_of(strategy: SearchStrategy[Any]) -> Source:
    def source(count: int, seed: str) -> list[Any]:
        drawn: list[Any] = []

        @hypothesis.seed(seed)
        @_settings(count)
        @hypothesis.given(strategy)
        def collect(value: Any) -> None:
            drawn.append(value)

        with isolated():
            collect()
        return drawn

    return source


def runs_of(machine: Callable[[list[Any]], RuleBasedStateMachine], steps: int) -> Source:
    """Each run of the machine appends what it did to the list that it is given."""

    def source(count: int, seed: str) -> list[Any]:
        drawn: list[Any] = []
        factory: Any = hypothesis.seed(seed)(lambda: machine(drawn))
        with isolated():
            run_state_machine_as_test(factory, settings=_settings(count, stateful_step_count=steps))
        return drawn

    return source


def distinct(source: Source, count: int, seed: str, admits: Callable[[Any], bool]) -> Iterator[Any]:
    """`count` different values that are admitted, or fewer if the source has no more."""
    seen: set[str] = set()
    empty = 0
    for batch in itertools.count():
        before = len(seen)
        if before == count or empty == _MAX_EMPTY_BATCHES:
            return
        # A run always begins with its simplest value.
        for value in source(min(count - before + 1, _BATCH), f"{seed}/{batch}"):
            if len(seen) < count and (text := json.dumps(value)) not in seen and admits(value):
                seen.add(text)
                yield value
        empty = empty + 1 if len(seen) == before else 0
