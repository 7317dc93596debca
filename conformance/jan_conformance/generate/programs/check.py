"""Programs over several sessions, compared with the oracle's predictions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jan_conformance.generate.draw import distinct, runs_of
from jan_conformance.generate.programs.executor import Executor
from jan_conformance.generate.programs.oracle import Oracle
from jan_conformance.generate.programs.steps import VERBS, ProgramStep, is_step
from jan_conformance.generate.programs.strategy import MAX_STEPS, ProgramWriter
from jan_conformance.generate.property import Property, PropertyRun, show
from jan_conformance.generate.values import renamed
from jan_conformance.judge.case import broken_basic
from jan_conformance.protocol.reply import ACCEPTED

_REPLIES = ("result", "-32602", "-32602 invalid_tools", "-32602 not_pending", "-32001", "-32001 turn_active")
_ANSWERED = (
    *("a pending call", "another session's call"),
    *(f"a call that was {state}" for state in ("answered", "withdrawn", "never issued")),
    *("an open prompt", "another session's prompt", "a prompt that is not open", "a prompt while no turn runs"),
)


class Programs(Property):
    """An example is a list of steps."""

    per_process = 10
    kinds = (
        *(f"step: {verb}" for verb in VERBS),
        *(f"reply: {reply}" for reply in _REPLIES),
        *(f"answered: {situation}" for situation in _ANSWERED),
        *(f"turn: {ending}" for ending in ("completed", "error", "interrupted")),
    )

    def draw(self, count: int, seed: str) -> Iterator[Any]:
        return distinct(runs_of(ProgramWriter, MAX_STEPS), count, seed, self.admits)

    def admits(self, example: Any) -> bool:
        return isinstance(example, list) and bool(example) and all(map(is_step, example))

    def describe(self, example: Any) -> str:
        oracle, lines = Oracle(), list[str]()
        for step in example:
            if predicted := oracle.apply(step):
                words = [VERBS[step["do"]], *(step[key] for key in ("session", "call") if key in step)]
                words += [f"{key} {show(value)}" for key, value in step.items() if key not in ("do", "session", "call")]
                refusal = "" if predicted.reply in (None, ACCEPTED) else f"  -> {predicted.reply!r}"
                lines.append(f"{len(lines) + 1}. {' '.join(words)}{refusal}")
        return "\n".join(lines)

    def shortcuts(self, example: Any) -> Iterator[Any]:
        """Do without a session or a pair of steps, or end on a step that only looks, and so cannot be to blame."""
        last = example[-1]
        sessions = sorted({step[key] for step in example for key in ("session", "as") if key in step})
        if "session" in last:
            yield [*example[:-1], {"do": "turn", "session": last["session"]}]
            yield [*example[:-1], {"do": "resume", "session": last["session"]}]
        for index, old in enumerate(sessions):
            yield from (_applicable(renamed(example, old, new)) for new in ("A", "B", *sessions[:index]))
        for index, step in enumerate(example):
            if step["do"] == "turn":
                yield [*example[:index], {**step, "model": ["hold"]}, *example[index + 1 :]]
            yield example[:index] + example[index + 2 :]
            yield from (
                example[:index] + example[index + 1 : later] + example[later + 1 :]
                for later in range(index + 2, min(index + 5, len(example)))
            )

    async def check(self, run: PropertyRun, example: Any) -> None:
        # The docs let a runtime make its calls one at a time, and then no program has two pending.
        parallel_calls = not await broken_basic(run.lab.worker, ["parallel calls"])
        await Executor(run, await run.rpc(), Oracle(parallel_calls, run.number)).execute(example)


def _applicable(steps: list[ProgramStep]) -> list[ProgramStep]:
    oracle = Oracle()
    return [step for step in steps if oracle.apply(step)]
