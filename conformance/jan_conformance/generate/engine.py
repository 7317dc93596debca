"""Running many examples, then confirming, shrinking and blaming those that failed."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from jan_conformance.errors import NoVerdict
from jan_conformance.generate.property import ExampleFailure, Property, PropertyRun
from jan_conformance.generate.shrink import shrink
from jan_conformance.harness.deadlines import Deadlines
from jan_conformance.harness.lab import open_lab
from jan_conformance.harness.outcomes import Blocked, Mismatch
from jan_conformance.harness.worker_state import WorkerState
from jan_conformance.judge.case import Case, Explored, broken_basic
from jan_conformance.judge.expected_got import explain
from jan_conformance.judge.failures import violation_failure

UNCONFIRMED = "outcome: failed once, and not again on a fresh process"

_MAX_STOPS = 10
"""A case ends early after this many examples that the binary could not finish, or after the first hang."""
_MAX_SYMPTOMS = 8
# Of the timeout, for each wait while shrinking.
_SHARE_FOR_A_TRY, _SHARE_FOR_A_HANG = 1 / 5, 1 / 25


class _ExampleRunner:
    """Runs examples one after another, on one process until it fails or has had its share."""

    def __init__(self, worker: WorkerState, property_: Property, case: Case, explored: Explored) -> None:
        self._worker, self._property, self._case, self._explored = worker, property_, case, explored
        self.resources = contextlib.AsyncExitStack()
        self._run: PropertyRun | None = None
        self.history: list[Any] = []
        """The examples that the latest process has seen."""
        self.stopped: Mismatch | None = None
        """What kept the latest example from its end."""

    async def run(self, example: Any) -> list[ExampleFailure]:
        if self._run is None:
            self._run, self.history = PropertyRun(await self.resources.enter_async_context(open_lab(self._worker))), []
        run = self._run
        run.number, run.rule, self.stopped = len(self.history), None, None
        self.history.append(example)
        self._explored.examples += 1
        try:
            await self._property.check(run, example)
            await run.clean_up()
            if run.lab.model.script_errors:
                raise run.lab.model.script_errors[0]
        except Exception as raised:
            # After an error in its script the model answers 400, which is the cause of whatever came next.
            error = next(iter(run.lab.model.script_errors), raised)
            if (mismatch := explain(error)) is None:
                raise error from None
            self.stopped = mismatch
            run.raised(mismatch, self._case.requirements[0])
        if self.stopped or not run.reusable or len(self.history) >= self._property.per_process:
            return await self.end_process()
        return self._collect(run)

    async def end_process(self) -> list[ExampleFailure]:
        """End the process. Some rules can only be judged then."""
        if self._run is None:
            return []
        run, self._run = self._run, None
        await run.lab.close()
        found = self._collect(run)
        await self.resources.aclose()
        return found

    def _collect(self, run: PropertyRun) -> list[ExampleFailure]:
        lab, watched = run.lab, run.lab.review()
        found = [ExampleFailure(rule, violation_failure(lab, each)) for rule, each in watched.violations.items()]
        found += run.failures
        self._explored.checks.update(lab.checked + watched.checks)
        self._explored.kinds.update(run.kinds)
        for taken in (watched.violations, watched.checks, run.failures, run.kinds, lab.checked):
            taken.clear()
        return found


@dataclass(frozen=True)
class _Counterexample:
    failed: ExampleFailure
    examples: list[Any]
    """What the process had been given by then. The last one is nearly always enough."""


def _again(failed: ExampleFailure, found: Iterable[ExampleFailure]) -> ExampleFailure | None:
    """The same symptom. Its rule's level may rise, once undocumented input is gone, but not fall."""
    return next((each for each in found if each.symptom == failed.symptom and each.rank <= failed.rank), None)


class Engine:
    """Tries one property for one case, and adds the results to `explored`."""

    def __init__(self, worker: WorkerState, property_: Property, case: Case, explored: Explored) -> None:
        self._worker, self._property, self._case, self._explored = worker, property_, case, explored
        self._counterexamples: dict[tuple[int, str], _Counterexample] = {}
        explored.kinds.update(dict.fromkeys(property_.kinds, 0))

    async def explore(self, count: int, seed: str) -> None:
        try:
            await self._search(self._property.draw(count, seed))
            await self._diagnose()
        finally:
            # A frame that broke a rule did so even if it does not come again, or the case is blocked.
            for counterexample in self._counterexamples.values():
                if counterexample.failed.failure.origin == "monitor":
                    self._report(counterexample.failed, counterexample.examples)

    async def replay(self, examples: Any) -> None:
        """Run saved examples as they are."""
        if not self._admits(examples):
            raise NoVerdict(f"the saved input is not one that {self._case.id} can judge on this binary")
        await self._search(examples)
        for counterexample in self._counterexamples.values():
            self._report(counterexample.failed, examples)

    def _admits(self, examples: Any) -> bool:
        return isinstance(examples, list) and bool(examples) and all(map(self._property.admits, examples))

    @contextlib.asynccontextmanager
    async def _runner(self, worker: WorkerState, explored: Explored) -> AsyncIterator[_ExampleRunner]:
        runner = _ExampleRunner(worker, self._property, self._case, explored)
        async with runner.resources:
            yield runner

    async def _search(self, examples: Iterable[Any]) -> None:
        stops = 0
        async with self._runner(self._worker, self._explored) as runner:
            for example in examples:
                await self._note(await runner.run(example), runner)
                stops += bool(runner.stopped)
                if runner.stopped and (runner.stopped.costly or stops == _MAX_STOPS):
                    break
            await self._note(await runner.end_process(), runner)

    async def _note(self, found: list[ExampleFailure], runner: _ExampleRunner) -> None:
        for failed in found:
            if failed.failure.origin == "case":
                basics = (*self._case.needs, *(runner.stopped.basics if runner.stopped else ()))
                if broken := await broken_basic(self._worker, basics):
                    raise Blocked(broken)
            self._counterexamples.setdefault(
                (failed.rank, failed.symptom), _Counterexample(failed, list(runner.history))
            )

    async def _diagnose(self) -> None:
        """Documented rules first. Each may take one timeout to shrink, and all of them together two."""
        timeout = self._worker.deadlines.timeout
        deadline, settled = time.monotonic() + 2 * timeout, set[str]()
        for _, counterexample in sorted(self._counterexamples.items())[:_MAX_SYMPTOMS]:
            failed = counterexample.failed
            if failed.symptom in settled:
                continue
            # Every case would meet the same frame or the same hang, so only the first shrinks it and shows its trace.
            if failed.symptom in self._worker.shown or failed.symptom in self._worker.diagnosed:
                rule = self._worker.diagnosed.get(failed.symptom, failed.failure.requirement)
                self._report(failed, counterexample.examples, requirement=rule, trace=[])
            elif smallest := await self._smallest(counterexample, min(deadline, time.monotonic() + timeout)):
                self._report(smallest.failed, smallest.examples)
                settled.add(failed.symptom)
                if failed.failure.origin == "monitor":
                    self._worker.shown.add(failed.symptom)
                elif failed.costly:
                    self._worker.diagnosed[failed.symptom] = smallest.failed.failure.requirement
            elif failed.failure.origin == "case":
                self._explored.kinds[UNCONFIRMED] += 1

    async def _smallest(self, counterexample: _Counterexample, deadline: float) -> _Counterexample | None:
        """The smallest input that shows the symptom on a new process, with the full timeout.

        Shrinking on a shared process is quickest, so that comes first. It needs a last example that fails by itself.
        """
        failed, last = counterexample.failed, counterexample.examples[-1:]
        if _again(failed, await self._on_new_process(self._with_short_deadlines(failed), last)):
            attempts = [(last, True), (last, False)]
        else:
            attempts = [(counterexample.examples, False)]
        for examples, shared in attempts:
            shrunk = await self._shrunk(failed, examples, shared, deadline - time.monotonic())
            if shrunk != examples and (confirmed := await self._confirmed(failed, shrunk)):
                return confirmed
        return await self._confirmed(failed, attempts[0][0])

    async def _confirmed(self, failed: ExampleFailure, examples: list[Any]) -> _Counterexample | None:
        again = _again(failed, await self._on_new_process(self._worker, examples))
        return _Counterexample(again, examples) if again else None

    async def _on_new_process(self, worker: WorkerState, examples: list[Any]) -> list[ExampleFailure]:
        found = []
        async with self._runner(worker, Explored()) as runner:
            with contextlib.suppress(Blocked):
                for example in examples:
                    found += await runner.run(example)
                found += await runner.end_process()
        return found

    def _with_short_deadlines(self, failed: ExampleFailure) -> WorkerState:
        """For tries whose hangs are cut short, and do not shorten the deadlines of other cases."""
        share = _SHARE_FOR_A_HANG if failed.costly else _SHARE_FOR_A_TRY
        return dataclasses.replace(self._worker, deadlines=Deadlines(self._worker.deadlines.timeout * share))

    async def _shrunk(self, failed: ExampleFailure, examples: list[Any], shared: bool, seconds: float) -> Any:
        worker = self._with_short_deadlines(failed)

        async def fails(candidate: Any) -> bool:
            nonlocal failed
            if not self._admits(candidate):
                return False
            worker.deadlines = Deadlines(worker.deadlines.timeout)  # Shrinking looks for hangs; they do not count.
            try:
                found = await (runner.run(candidate[0]) if shared else self._on_new_process(worker, candidate))
            except Blocked:
                await runner.end_process()
                return False
            again = _again(failed, found)
            failed = again or failed
            return again is not None

        async with self._runner(worker, Explored()) as runner:
            return await shrink(examples, fails, self._shortcuts, seconds)

    def _shortcuts(self, examples: list[Any]) -> Iterator[list[Any]]:
        return ([*examples[:-1], simpler] for simpler in self._property.shortcuts(examples[-1]))

    def _report(self, failed: ExampleFailure, examples: list[Any], **changes: Any) -> None:
        text = "\nthen, in the same process:\n".join(map(self._property.describe, examples))
        saved = {"case": self._case.id, "input": examples}
        failure = dataclasses.replace(failed.failure, example=saved, example_text=text, **changes)
        self._explored.failures.setdefault(failure.requirement, failure)
