"""The engine, with properties that fail in chosen ways on a real process."""

import itertools
import signal
from types import SimpleNamespace

import anyio
import pytest

from jan_conformance.errors import NoVerdict
from jan_conformance.generate.engine import UNCONFIRMED, Engine
from jan_conformance.generate.params.check import BrokenParams
from jan_conformance.generate.programs.check import Programs
from jan_conformance.generate.property import Property
from jan_conformance.generate.round_trips.check import RoundTrips
from jan_conformance.generate.shrink import shrink
from jan_conformance.generate.tool_sets.check import FlawedSets, ValidSets
from jan_conformance.generate.tool_sets.check_file import HostToolsFile
from jan_conformance.judge.case import Case, Explored

DOCUMENTED, OBSERVED = "RPC-TOOLS-001", "RPC-TOOLS-019"


class Numbers(Property):
    """Examples are numbers, and `story` decides which of them fail."""

    def __init__(self, examples, story):
        self._examples, self._story = examples, story

    def draw(self, count, seed):
        return iter(self._examples)

    def admits(self, example):
        return type(example) is int

    def describe(self, example):
        return f"number {example}"

    async def check(self, run, example):
        await self._story(run, await run.rpc(), example)


def explore(worker, examples, story):
    explored = Explored()
    anyio.run(Engine(worker, Numbers(examples, story), Case("case", [DOCUMENTED]), explored).explore, 0, "")
    return explored


def inputs(explored):
    return {rule: failure.example["input"] for rule, failure in explored.failures.items()}


def test_a_broken_rule_hides_no_other_and_every_example_is_counted(new_worker):
    async def story(run, rpc, number):
        run.check(OBSERVED, number < 2, "a small number", number)
        run.check(DOCUMENTED, number < 50, "no large number", number)

    explored = explore(new_worker(), [1, 9, 60, 3], story)

    assert inputs(explored) == {OBSERVED: [2], DOCUMENTED: [50]}
    assert (explored.examples, explored.checks[DOCUMENTED]) == (4, 4)
    assert explored.failures[DOCUMENTED].got == "50"


def test_the_shrunk_example_names_the_rule_but_never_a_milder_one(new_worker):
    def blaming(large, small):
        async def story(run, rpc, number):
            run.check(large if number >= 10 else small, number < 3, "a small number", number)

        return story

    assert inputs(explore(new_worker(), [40], blaming(OBSERVED, DOCUMENTED))) == {DOCUMENTED: [3]}
    assert inputs(explore(new_worker(), [40], blaming(DOCUMENTED, OBSERVED))) == {DOCUMENTED: [10]}


def test_a_failure_that_needs_earlier_examples_is_saved_with_them(new_worker):
    async def story(run, rpc, number):
        rpc.total = getattr(rpc, "total", 0) + number
        run.check(DOCUMENTED, number != 1 or rpc.total < 4, "a low total", rpc.total)

    explored = explore(new_worker(), [0, 4, 1], story)

    assert inputs(explored) == {DOCUMENTED: [3, 1]}
    assert explored.failures[DOCUMENTED].example_text == "number 3\nthen, in the same process:\nnumber 1"


def test_a_failure_that_does_not_come_again_is_counted_and_fails_nothing(new_worker):
    runs = itertools.count()

    async def story(run, rpc, number):
        run.check(DOCUMENTED, next(runs) != 1, "luck", "none")

    explored = explore(new_worker(), [1, 2, 3], story)

    assert (explored.failures, explored.kinds[UNCONFIRMED]) == ({}, 1)


def test_a_crash_is_confirmed_whichever_step_it_cuts_short(new_worker):
    steps = itertools.chain(["a reply"], itertools.repeat("the end of a turn"))

    async def story(run, rpc, number):
        if number > 2:
            rpc.process.send_signal(signal.SIGKILL)
            await run.lab.until(lambda: False, next(steps), process=rpc.process)

    explored = explore(new_worker(), [1, 7], story)

    assert (inputs(explored), explored.kinds[UNCONFIRMED]) == ({DOCUMENTED: [3]}, 0)


def test_the_monitor_watches_and_its_finding_is_shrunk_too(new_worker):
    async def story(run, rpc, number):
        if number > 2:  # A bare event, as if the binary had written it.
            rpc.process._record("binary", "frame", {"type": "token"})

    explored = explore(new_worker(), [1, 7], story)

    assert inputs(explored) == {"RPC-FRAMING-002": [3]}
    assert explored.failures["RPC-FRAMING-002"].origin == "monitor"


def test_the_first_hang_ends_the_search_and_shrinking_ends_on_time(new_worker):
    worker, tried = new_worker(), []

    async def story(run, rpc, number):
        tried.append(number)
        deadlines = run.lab.worker.deadlines
        await run.lab.until(lambda: False, "an answer", share=0.05 / deadlines.seconds())

    with pytest.MonkeyPatch.context() as patch:
        # Each try takes a third of the time that shrinking has.
        patch.setattr("jan_conformance.generate.shrink.time", SimpleNamespace(monotonic=lambda: 25 * len(tried)))
        explored = explore(worker, [2**60, 5, 6], story)

    assert explored.examples == 1
    assert "timeout" in explored.failures[DOCUMENTED].got
    assert len(tried) <= 6

    tried.clear()
    again = explore(worker, [2**60, 5], story)

    assert (tried, again.failures[DOCUMENTED].trace) == ([2**60], [])  # A later case does not pay for it again.


@pytest.mark.parametrize("saved", [None, [], ["seven"], 7])
def test_a_saved_input_that_the_oracle_cannot_judge_is_refused(new_worker, saved):
    engine = Engine(new_worker(), Numbers([], None), Case("case", [DOCUMENTED]), Explored())

    with pytest.raises(NoVerdict, match="not one that case can judge"):
        anyio.run(engine.replay, saved)


def properties(worker):
    start = "session/start"
    return (
        ValidSets(start),
        FlawedSets(start),
        RoundTrips(),
        BrokenParams(worker.schemas.requests),
        Programs(),
        HostToolsFile(),
    )


@pytest.mark.parametrize("which", range(6))
def test_whatever_shrinking_makes_of_an_example_a_correct_runtime_passes(new_worker, which):
    """Shrinking leaves the strategies' range, so there the oracle alone keeps a false alarm away."""
    worker, explored, candidates = new_worker(), Explored(), []
    property_ = properties(worker)[which]

    async def collect(candidate):
        if admitted := property_.admits(candidate):
            candidates.append(candidate)
            property_.describe(candidate)
        return admitted and len(candidates) % 5 == 0

    for example in list(property_.draw(12, "test"))[-4:]:
        anyio.run(shrink, example, collect, property_.shortcuts, 60)
    sample = candidates[:: len(candidates) // (4 if isinstance(property_, HostToolsFile | Programs) else 25) + 1]
    anyio.run(Engine(worker, property_, Case("case", [DOCUMENTED]), explored).replay, sample)

    assert explored.examples > 2
    assert explored.failures == {}
