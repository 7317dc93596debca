"""A fork, or a run that resumes a session, sends the model the history that the unbroken session would."""

from __future__ import annotations

import contextlib
import itertools
import os
import random
import signal
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from jan_conformance.generate.client import Client, RpcClient, RunClient, SavingRpc
from jan_conformance.generate.programs.check import Programs
from jan_conformance.generate.property import Property, PropertyRun, show
from jan_conformance.generate.restarts.history import BEYOND_TEXT, Item, answered, history, said
from jan_conformance.generate.restarts.turns import (
    ANSWERS,
    CALLS,
    FAILURES,
    TOOLS,
    HistoryMaker,
    fails,
    fits_the_context,
    is_turn,
)
from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.monitor.base import brief
from jan_conformance.protocol.session import Session
from jan_conformance.protocol.stream import Run
from jan_conformance.provider import Request

FROM_RPC, ALL_OF_IT = "SJ-RESUME-009", "SJ-RESUME-010"

_MOST = 24
"""Examples for one transport, in any profile: each takes several processes."""
_PLAIN = [name for name in CALLS if name != "compaction"]
_FIRST: dict[str, list[dict[str, Any]]] = {
    "rpc": [
        {"turns": [_PLAIN, *([name] for name in (*FAILURES, *ANSWERS)), ["same answer"]], "runs": [{}]},
        {"turns": [["compaction"], ["call", "interrupted call"]], "runs": [{"fork": True}]},
    ],
    "stream-json": [
        {"runs": [{"turn": [*_PLAIN, "odd answer"]}, {"turn": ["empty answer"]}, {"fork": True, "turn": ["call"]}]},
        {"runs": [{"turn": ["compaction"]}, {"turn": ["call", "error"]}, {"turn": ["interrupted call"]}, {}]},
    ],
}
"""Between them, these have every kind of message on each transport, whatever the seed."""


class _HistoryDiffers(Exception):
    """The history is no longer the expected one, so later steps would prove nothing."""


@dataclass
class _Saved:
    id: str
    history: list[Item]
    rule: str = ""
    """The rule that covers any resuming of it, if that is not one of those for a run's own sessions."""
    failed: bool = False
    """A later run of it failed or was stopped, and may have added to it."""


def _is_run(value: Any) -> bool:
    known = isinstance(value, dict) and value.keys() <= {"fork", "turn"}
    return known and value.get("fork", True) is True and is_turn(value.get("turn", []))


def _starts_a_session(run: dict[str, Any]) -> bool:
    turn = run.get("turn", [])
    return "fork" not in run and not fails(turn) and "empty answer" not in turn


def _first_difference(got: list[Item], expected: list[Item]) -> tuple[int, Item | None, Item | None]:
    pairs = enumerate(itertools.zip_longest(got, expected))
    return next((number, *pair) for number, pair in pairs if pair[0] != pair[1])


def _shown(item: Item | None, other: Item | None) -> str:
    if item is None:
        return "nothing more"
    same = os.path.commonprefix([item.value, other.value if other else ""])  # noqa: RUF071
    start = max(len(same) - 40, 0)
    return f"{item.kind} {'...' if start else ''}{brief(item.value[start:], 120)}"


class Restarts(Property):
    """An example has a `program` and further `turns` over RPC, then `runs` that each resume the one before."""

    def __init__(self, transport: str) -> None:
        self._transport, self._programs = transport, Programs()
        self.kinds = [f"{transport} history: {name}" for name in (*CALLS, *ANSWERS[:2], "error", "interrupted call")]

    def draw(self, count: int, seed: str) -> Iterator[Any]:
        count, first, chance = min(count, _MOST), _FIRST[self._transport], random.Random(seed)

        def turn() -> list[str]:
            return [
                *chance.sample(CALLS, chance.randrange(4)),
                *chance.sample((*ANSWERS, *FAILURES), chance.randrange(2)),
            ]

        def runs(count: int) -> list[dict[str, Any]]:
            return [{"turn": turn(), **chance.choice([{}, {"fork": True}])} for _ in range(count)]

        if self._transport == "rpc":
            # The program is followed by turns of ours, so it must leave stdin open.
            programs = ([step for step in each if step["do"] != "close"] for each in self._programs.draw(count, seed))
            drawn = ({"program": program, "turns": [turn()], "runs": runs(1)} for program in programs)
        else:
            drawn = ({"runs": [{"turn": chance.sample(CALLS, 3)}, *runs(2), {}]} for _ in itertools.count())
        return itertools.islice(filter(self.admits, itertools.chain(first, drawn)), count)

    def admits(self, example: Any) -> bool:
        keys = {"runs", "program", "turns"} if self._transport == "rpc" else {"runs"}
        if not (isinstance(example, dict) and example.keys() <= keys):
            return False
        runs, turns, program = example.get("runs", []), example.get("turns", []), example.get("program")
        return (
            isinstance(runs, list)
            and isinstance(turns, list)
            and all(map(_is_run, runs))
            and all(map(is_turn, turns))
            and fits_the_context([*turns, *(each.get("turn", []) for each in runs)])
            and (program is None or self._can_follow(turns, program))
            and (self._transport == "rpc" or (len(runs) > 1 and _starts_a_session(runs[0])))
        )

    def _can_follow(self, turns: list[list[str]], program: Any) -> bool:
        """A program may close stdin, or start a session in which no call raises a prompt."""
        denies = any("denied call" in turn for turn in turns)
        return self._programs.admits(program) and {"do": "close"} not in program and not denies

    def describe(self, example: Any) -> str:
        lines = [self._programs.describe(example["program"])] if example.get("program") else []
        if self._transport == "rpc":
            lines += [f"a turn with {show(turn)}" for turn in example.get("turns", [])]
            lines.append("session/fork; a turn of the fork; a turn of the original; stdin closes")
        for number, each in enumerate(example.get("runs", [])):
            flags = " --resume" if number or self._transport == "rpc" else ""
            flags += " --fork-session" if "fork" in each else ""
            lines.append(f"run{flags}{' with ' + show(each['turn']) if each.get('turn') else ''}")
        if any("fork" in each for each in example.get("runs", [])):
            lines.append("run --resume of each session that was forked")
        return "\n".join(lines)

    async def check(self, run: PropertyRun, example: Any) -> None:
        story = _RestartRun(run)
        turns = [*example.get("turns", []), *(each.get("turn", []) for each in example.get("runs", []))]
        run.kinds.update(f"{self._transport} history: {name}" for turn in turns for name in turn)
        with contextlib.suppress(_HistoryDiffers):
            saved = await story.over_rpc(example, self._programs) if self._transport == "rpc" else None
            await story.in_runs(saved, example.get("runs", []))


class _RestartRun:
    def __init__(self, run: PropertyRun) -> None:
        self._run, self._model, self._player = run, run.lab.model, HistoryMaker(run.lab)

    async def over_rpc(self, example: dict[str, Any], programs: Programs) -> _Saved:
        """Make a history, and compare its fork with the original. The process then ends."""
        rpc = await self._run.rpc(SavingRpc)
        assert isinstance(rpc, SavingRpc)
        if example.get("program"):
            await programs.check(self._run, example["program"])
            if self._run.failures:
                raise _HistoryDiffers
            await self._run.interrupt_turns()
        self._run.rule = "RPC-SESSION-002"
        session = await self._session_to_go_on_with(rpc)
        for turn in example.get("turns", []):
            self._run.rule = "RPC-TURN-006"
            await self._turn(session, turn)
        self._run.rule = "RPC-SESSION-023"
        fork = await session.fork()
        forks_word, _ = await self._turn(fork, [])
        request = self._model.last
        word, answer = await self._turn(session, [])
        unbroken = history(self._model.last)
        expected = [Item("user", forks_word) if item == Item("user", word) else item for item in unbroken]
        self._compare("RPC-SESSION-023", "a fork", history(request), expected, request)
        self._run.rule = "RPC-SHUTDOWN-001"
        await rpc.close()
        return _Saved(session.id, unbroken + answered(answer), FROM_RPC)

    async def _session_to_go_on_with(self, rpc: SavingRpc) -> Session:
        """The one that the program last gave a turn, or else a new one."""
        if rpc.latest and rpc.latest.id in await rpc.sessions():
            await rpc.latest.call("session/tools/set", tools=TOOLS)
            return rpc.latest
        return await rpc.start_session(tools=TOOLS)

    async def _turn(self, session: Session, turn: list[str]) -> tuple[str, str]:
        word = self._player.word()

        async def start() -> Client:
            prompt = self._player.message_with_image() if "image message" in turn else word
            reply, started = await self._run.request_turn(session, prompt)
            session.rpc.result_of("turn/start", reply)
            return RpcClient(session, started)

        return word, (await self._play(turn, start))[1]

    async def _play(self, turn: list[str], start: Callable[[], Awaitable[Client]]) -> tuple[Client, str]:
        """What happens within a turn has cases of its own. If that goes wrong there is no history to compare."""
        try:
            return await self._player.play(turn, start)
        except Mismatch as mismatch:
            latest = self._run.lab.supervisor.processes[-1]
            if not (turn and self._model.requests) or (latest.stdout_closed and not latest.killed):
                raise
            self._run.kinds["outcome: a turn went wrong before any restart"] += 1
            latest.end(signal.SIGKILL)
            latest.close_stdin()
            raise _HistoryDiffers from mismatch

    async def in_runs(self, saved: _Saved | None, runs: list[dict[str, Any]]) -> None:
        """Each run goes on from the last that succeeded. A session that was forked is looked at again afterwards."""
        originals = []
        for each in runs:
            later = await self._one_run(saved, each.get("turn", []), "fork" in each)
            if saved and later.id != saved.id:
                originals.append(saved)
            saved = later
        for original in originals:
            original.rule = original.rule or "SJ-RESUME-006"
            await self._one_run(original, [], fork=False)

    async def _one_run(self, saved: _Saved | None, turn: list[str], fork: bool) -> _Saved:
        lab, task = self._run.lab, self._player.word()
        flags = [f"--resume={saved.id}", *(["--fork-session"] if fork else [])] if saved else []
        rule = (saved.rule or ("SJ-RESUME-006" if fork else "SJ-RESUME-001")) if saved else "SJ-RESULT-002"

        async def start() -> Client:
            self._run.rule = rule
            run = await Run.start(lab, *flags, tools=TOOLS, task=task)
            await run.until(lambda: self._model.requests, "a request to the model")
            if saved:
                self._check_resumed(rule, saved, task, self._model.requests[0])
            self._run.rule = "SJ-RESULT-001"
            return RunClient(lab, run)

        client, answer = await self._play(turn, start)
        assert isinstance(client, RunClient)
        await client.turn.exit_status()
        if saved and (fails(turn) or (await client.turn.ended()).get("is_error")):
            saved.failed |= not fork
            return saved
        return _Saved(str((await client.turn.init()).get("session_id")), history(self._model.last) + answered(answer))

    def _check_resumed(self, rule: str, saved: _Saved, task: str, request: Request) -> None:
        got, expected = history(request), saved.history + said(task)
        texts = [[item for item in each if item.kind not in BEYOND_TEXT] for each in (got, expected)]
        # Of a history that was compacted, the docs do not say which form is saved.
        compacted = rule != FROM_RPC and any(item.kind == "summary" for item in expected)
        for blamed, (items, wanted) in ((ALL_OF_IT if compacted else rule, texts), (ALL_OF_IT, (got, expected))):
            if saved.failed:
                items = items[: len(wanted) - 1] + items[-1:]
            if blamed == "SJ-RESUME-001" and _only_results_differ(items, wanted):
                blamed = "SJ-RESUME-004"
            if not self._compare(blamed, "a resumed session", items, wanted, request, stop=blamed != ALL_OF_IT):
                return

    def _compare(
        self, rule: str, whose: str, got: list[Item], expected: list[Item], request: Request, stop: bool = True
    ) -> bool:
        self._run.lab.checked[rule] += 1
        if got == expected:
            return True
        number, found, wanted = _first_difference(got, expected)
        symptom = f"the history of {whose}{'' if stop else ', in full'}"
        expectation = f"as item {number + 1} in the history of {whose}: {_shown(wanted, found)}"
        self._run.fail(rule, symptom, expectation, _shown(found, wanted), request.entry)
        if stop:
            raise _HistoryDiffers
        return False


def _only_results_differ(got: list[Item], expected: list[Item]) -> bool:
    others = [[item for item in each if item.kind not in ("call", "result")] for each in (got, expected)]
    return got != expected and others[0] == others[1]
