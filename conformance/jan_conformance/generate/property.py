"""What a property provides, and the process on which its examples are checked."""

from __future__ import annotations

import abc
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jan_conformance.generate.values import difference
from jan_conformance.harness.lab import Lab
from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.judge.failures import case_failure
from jan_conformance.protocol.reply import Reply
from jan_conformance.protocol.rpc import Rpc
from jan_conformance.protocol.session import Session
from jan_conformance.protocol.turn import Turn
from jan_conformance.provider import SECOND
from jan_conformance.results import Failure
from jan_conformance.spec.catalogue import LEVELS, catalogue
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry


@dataclass(frozen=True)
class ExampleFailure:
    symptom: str
    """What was seen, whatever its cause. Shrinking keeps it, and what is left of the example names the rule."""
    failure: Failure
    costly: bool = False
    """It took a deadline or a flood to find out."""

    @property
    def rank(self) -> int:
        """0 for a documented rule, and more for each level below."""
        return LEVELS.index(catalogue()[self.failure.requirement].level)


class PropertyRun:
    """One process and its examples. A failed check is noted and returns False, so that it hides no other."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.number = 0
        """How many examples came before this one."""
        self.rule: str | None = None
        """The requirement to blame if the binary now hangs, exits or refuses to go on."""
        self.failures: list[ExampleFailure] = []
        self.kinds: Counter[str] = Counter()
        self._rpc: Rpc | None = None
        self._turns: list[Turn] = []

    async def rpc(self, kind: type[Rpc] = Rpc) -> Rpc:
        """The process, which the first call starts with a client of this kind."""
        if self._rpc is None:
            self._rpc = await kind.connect(self.lab, SECOND)
        return self._rpc

    @property
    def reusable(self) -> bool:
        return self._rpc is not None and not self._rpc.process.stdin_closed

    def session_in(self, method: str, reply: Reply) -> Session:
        """The session that this reply must have opened."""
        assert self._rpc
        result = plain_result(reply)
        opened = reply.accepted and isinstance(dig(result, "sessionId"), str)
        return Session(self._rpc, result if opened else self._rpc.result_of(method, reply, id_key="sessionId"))

    async def request_turn(self, session: Session, input: Any) -> tuple[Reply, Turn]:
        """`turn/start`, accepted or refused. A turn that the example leaves running is ended by `clean_up`."""
        reply, turn = await session.rpc.request_turn(session, input)
        if reply.accepted:
            self._turns.append(turn)
        return reply, turn

    async def start_turn(self, session: Session) -> Turn:
        reply, turn = await self.request_turn(session, "hello")
        if not reply.accepted:
            session.rpc.result_of("turn/start", reply)
        return turn

    async def interrupt_turns(self) -> None:
        """End the turn that is running, if one is."""
        for turn in self._turns:
            if not turn.ending:
                await turn.interrupt()

    async def clean_up(self) -> None:
        """Leave the process idle and without sessions for the next example."""
        running = [turn for turn in self._turns if not turn.ending]
        if self._rpc and running and self.failures:
            # The turn may not be parked, and a request of its own could reach the model during the next example.
            self._rpc.process.close_stdin()
        if self._rpc and self.reusable:
            await self.interrupt_turns()
            opened = (dig(plain_result(reply), "sessionId") for reply in self._rpc.replies)
            for id_ in dict.fromkeys(each for each in opened if isinstance(each, str)):
                await self._rpc.request("session/archive", {"sessionId": id_})
            self._rpc.replies.clear()
        self._turns.clear()
        self.lab.model.clear()

    def fail(self, rule: str, symptom: str, expected: str, got: str, entry: Entry | None = None) -> bool:
        self.failures.append(
            ExampleFailure(symptom, case_failure(self.lab, Mismatch(expected, got, entry=entry), rule))
        )
        return False

    def raised(self, mismatch: Mismatch, rule: str) -> None:
        """Note a step that could not be completed. The ids in its message are no part of the symptom.

        Nor is the step, if the process exited: which one a crash cuts short is a race.
        """
        rule = self.rule or rule
        exited = mismatch.entry and mismatch.entry.kind == "exit" and not mismatch.costly
        symptom = f"{rule}: {mismatch.got}" if exited else re.sub(r"\d+", "", mismatch.expected)
        self.failures.append(ExampleFailure(symptom, case_failure(self.lab, mismatch, rule), mismatch.costly))

    def check(self, rule: str, holds: object, expected: str, got: object, entry: Entry | None = None) -> bool:
        """`expected` is the symptom too, so it must not vary with the example."""
        self.lab.checked[rule] += 1
        return bool(holds) or self.fail(rule, expected, expected, str(got), entry)

    def equal(self, rule: str, what: str, got: Any, expected: Any, entry: Entry | None = None) -> bool:
        """Compare JSON values, and show where they first differ."""
        self.lab.checked[rule] += 1
        if found := difference(got, expected):
            return self.fail(rule, what, f"{what}: {found[1]}", found[0], entry)
        return True

    def replied(self, rule: str, symptom: str, reply: Reply, expected: object) -> bool:
        self.lab.checked[rule] += 1
        return reply == expected or self.fail(rule, symptom, f"{symptom}: {expected!r}", repr(reply), reply.entry)


def plain_result(reply: Reply) -> Any:
    """Its result as plain JSON, to be read with `dig`. `reply.result` is a copy, which is slow for a long tool set."""
    return dig(reply.entry.value, "result")


def first_entry(values: Sequence[Any]) -> Entry | None:
    """The frame that the first of these calls, prompts or events came in."""
    return getattr(values[0], "entry", None) if values else None


def show(value: Any) -> str:
    """JSON for a person: what cannot be seen is escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)


class Property(abc.ABC):
    """One kind of generated input, and what must hold for it."""

    per_process = 100
    """Examples that share a process. Its transcript goes with it, which keeps a long run's memory flat."""
    kinds: Sequence[str] = ()
    """What a full run should reach, so that the report can show what it did not."""

    @abc.abstractmethod
    def draw(self, count: int, seed: str) -> Iterator[Any]:
        """About `count` examples that it admits, the same ones for the same seed."""

    @abc.abstractmethod
    def admits(self, example: Any) -> bool:
        """Whether the oracle knows what a correct Jan does with this value, which may be any JSON at all."""

    @abc.abstractmethod
    async def check(self, run: PropertyRun, example: Any) -> None:
        """Try an example that it admits."""

    @abc.abstractmethod
    def describe(self, example: Any) -> str:
        """The example, for a person to read."""

    def shortcuts(self, example: Any) -> Iterable[Any]:
        """Simpler examples that no single edit of the JSON leads to."""
        return ()
