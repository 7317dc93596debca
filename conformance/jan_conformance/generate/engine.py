"""Running many examples, then confirming, shrinking and blaming those that failed."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from jan_conformance.generate.shrink import shrink
from jan_conformance.generate.trial import Finding, Subject, Trial
from jan_conformance.harness.deadlines import Deadlines
from jan_conformance.harness.lab import open_lab
from jan_conformance.harness.outcomes import Blocked, Mismatch, NoVerdict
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


class _Stand:
    """Runs examples one after another, on a new process whenever the last is used up."""

    def __init__(self, worker: WorkerState, subject: Subject, case: Case, tally: Explored) -> None:
        self._worker, self._subject, self._case, self._tally = worker, subject, case, tally
        self.resources = contextlib.AsyncExitStack()
        self._trial: Trial | None = None
        self.history: list[Any] = []
        """The examples that the latest process has seen."""
        self.stopped: Mismatch | None = None
        """What kept the latest example from its end."""

    async def run(self, example: Any) -> list[Finding]:
        if self._trial is None:
            self._trial, self.history = Trial(await self.resources.enter_async_context(open_lab(self._worker))), []
        trial = self._trial
        trial.number, trial.rule, self.stopped = len(self.history), None, None
        self.history.append(example)
        self._tally.examples += 1
        try:
            await self._subject.run(trial, example)
            await trial.tidy()
        except Exception as error:
            if (mismatch := explain(error)) is None:
                raise
            self.stopped = mismatch
            trial.raised(mismatch, self._case.requirements[0])
        if self.stopped or not trial.reusable or len(self.history) >= self._subject.per_process:
            return await self.retire()
        return self._collect(trial)

    async def retire(self) -> list[Finding]:
        """End the process. Some rules can only be judged then."""
        if self._trial is None:
            return []
        trial, self._trial = self._trial, None
        await trial.lab.close()
        found = self._collect(trial)
        await self.resources.aclose()
        return found

    def _collect(self, trial: Trial) -> list[Finding]:
        lab, watched = trial.lab, trial.lab.review()
        found = [Finding(rule, violation_failure(lab, each)) for rule, each in watched.violations.items()]
        found += trial.findings
        self._tally.checks.update(lab.checked + watched.checks)
        self._tally.kinds.update(trial.kinds)
        for taken in (watched.violations, watched.checks, trial.findings, trial.kinds, lab.checked):
            taken.clear()
        return found


@dataclass(frozen=True)
class _Sighting:
    finding: Finding
    examples: list[Any]
    """What the process had been given by then. The last one is nearly always enough."""


def _again(finding: Finding, found: Iterable[Finding]) -> Finding | None:
    """The same symptom. Its rule may be graver, once input that the docs are silent on is gone, but no milder."""
    return next((each for each in found if each.symptom == finding.symptom and each.rank <= finding.rank), None)


class Engine:
    """Explores one subject for one case, and adds what it learns to `explored`."""

    def __init__(self, worker: WorkerState, subject: Subject, case: Case, explored: Explored) -> None:
        self._worker, self._subject, self._case, self._explored = worker, subject, case, explored
        self._sightings: dict[tuple[int, str], _Sighting] = {}
        explored.kinds.update(dict.fromkeys(subject.kinds, 0))

    async def explore(self, count: int, seed: str) -> None:
        try:
            await self._search(self._subject.draw(count, seed))
            await self._diagnose()
        finally:
            # A frame that broke a rule did so even if it does not come again, or the case is blocked.
            for sighting in self._sightings.values():
                if sighting.finding.failure.origin == "monitor":
                    self._report(sighting.finding, sighting.examples)

    async def replay(self, examples: Any) -> None:
        """Run saved examples as they are."""
        if not self._admits(examples):
            raise NoVerdict(f"the saved input is not one that {self._case.id} can judge on this binary")
        await self._search(examples)
        for sighting in self._sightings.values():
            self._report(sighting.finding, examples)

    def _admits(self, examples: Any) -> bool:
        return isinstance(examples, list) and bool(examples) and all(map(self._subject.admits, examples))

    @contextlib.asynccontextmanager
    async def _stand(self, worker: WorkerState, tally: Explored) -> AsyncIterator[_Stand]:
        stand = _Stand(worker, self._subject, self._case, tally)
        async with stand.resources:
            yield stand

    async def _search(self, examples: Iterable[Any]) -> None:
        stops = 0
        async with self._stand(self._worker, self._explored) as stand:
            for example in examples:
                await self._note(await stand.run(example), stand)
                stops += bool(stand.stopped)
                if stand.stopped and (stand.stopped.costly or stops == _MAX_STOPS):
                    break
            await self._note(await stand.retire(), stand)

    async def _note(self, found: list[Finding], stand: _Stand) -> None:
        for finding in found:
            if finding.failure.origin == "case":
                basics = (*self._case.needs, *(stand.stopped.basics if stand.stopped else ()))
                if broken := await broken_basic(self._worker, basics):
                    raise Blocked(broken)
            self._sightings.setdefault((finding.rank, finding.symptom), _Sighting(finding, list(stand.history)))

    async def _diagnose(self) -> None:
        """The gravest symptoms first. Each may take one timeout to shrink, and all of them together two."""
        timeout = self._worker.deadlines.timeout
        deadline, settled = time.monotonic() + 2 * timeout, set[str]()
        for _, sighting in sorted(self._sightings.items())[:_MAX_SYMPTOMS]:
            finding = sighting.finding
            if finding.symptom in settled:
                continue
            # Every case would trip over the same frame, or wait for the same hang. The first one tells the story.
            if finding.symptom in self._worker.shown or finding.symptom in self._worker.diagnosed:
                rule = self._worker.diagnosed.get(finding.symptom, finding.failure.requirement)
                self._report(finding, sighting.examples, requirement=rule, trace=[])
            elif smallest := await self._smallest(sighting, min(deadline, time.monotonic() + timeout)):
                self._report(smallest.finding, smallest.examples)
                settled.add(finding.symptom)
                if finding.failure.origin == "monitor":
                    self._worker.shown.add(finding.symptom)
                elif finding.costly:
                    self._worker.diagnosed[finding.symptom] = smallest.finding.failure.requirement
            elif finding.failure.origin == "case":
                self._explored.kinds[UNCONFIRMED] += 1

    async def _smallest(self, sighting: _Sighting, deadline: float) -> _Sighting | None:
        """The least that shows the symptom on a fresh process, with all the time that the binary is due.

        Shrinking on a shared process is quickest, so that comes first. It needs a last example that fails by itself.
        """
        finding, last = sighting.finding, sighting.examples[-1:]
        if _again(finding, await self._afresh(self._hasty(finding), last)):
            attempts = [(last, True), (last, False)]
        else:
            attempts = [(sighting.examples, False)]
        for examples, shared in attempts:
            shrunk = await self._shrunk(finding, examples, shared, deadline - time.monotonic())
            if shrunk != examples and (confirmed := await self._confirmed(finding, shrunk)):
                return confirmed
        return await self._confirmed(finding, attempts[0][0])

    async def _confirmed(self, finding: Finding, examples: list[Any]) -> _Sighting | None:
        again = _again(finding, await self._afresh(self._worker, examples))
        return _Sighting(again, examples) if again else None

    async def _afresh(self, worker: WorkerState, examples: list[Any]) -> list[Finding]:
        found = []
        async with self._stand(worker, Explored()) as stand:
            with contextlib.suppress(Blocked):
                for example in examples:
                    found += await stand.run(example)
                found += await stand.retire()
        return found

    def _hasty(self, finding: Finding) -> WorkerState:
        """For tries whose hangs are cut short, and are not held against the binary in other cases."""
        share = _SHARE_FOR_A_HANG if finding.costly else _SHARE_FOR_A_TRY
        return dataclasses.replace(self._worker, deadlines=Deadlines(self._worker.deadlines.timeout * share))

    async def _shrunk(self, finding: Finding, examples: list[Any], shared: bool, seconds: float) -> Any:
        worker = self._hasty(finding)

        async def fails(candidate: Any) -> bool:
            nonlocal finding
            if not self._admits(candidate):
                return False
            worker.deadlines = Deadlines(worker.deadlines.timeout)  # Shrinking looks for hangs; they do not count.
            try:
                again = _again(finding, await (stand.run(candidate[0]) if shared else self._afresh(worker, candidate)))
            except Blocked:
                await stand.retire()
                return False
            finding = again or finding
            return again is not None

        async with self._stand(worker, Explored()) as stand:
            return await shrink(examples, fails, self._shortcuts, seconds)

    def _shortcuts(self, examples: list[Any]) -> Iterator[list[Any]]:
        return ([*examples[:-1], simpler] for simpler in self._subject.shortcuts(examples[-1]))

    def _report(self, finding: Finding, examples: list[Any], **changes: Any) -> None:
        text = "\nthen, in the same process:\n".join(map(self._subject.describe, examples))
        saved = {"case": self._case.id, "input": examples}
        failure = dataclasses.replace(finding.failure, example=saved, example_text=text, **changes)
        self._explored.failures.setdefault(failure.requirement, failure)
