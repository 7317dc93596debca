"""A state machine that writes programs. It runs against the oracle, never the binary."""

from __future__ import annotations

import itertools
import math
import string
import sys
from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from jan_conformance.generate.programs.oracle import Oracle
from jan_conformance.generate.programs.steps import (
    ENDINGS,
    FLAWED_TOOL,
    MODELS,
    TOOLS,
    UNLISTED,
    ProgramStep,
)
from jan_conformance.provider import SECOND
from jan_conformance.spec.events import DECISIONS

MAX_RULES = 20
_MAX_STEPS = 40
_MAX_SESSIONS = 4
_NO_SESSION, _NO_CALL = "Z", "c0"

_PICK = st.binary(min_size=1, max_size=1).map(ord)
"""An index, evenly spread, into a list that only the machine knows."""
_ASK = st.sampled_from((False, False, True))
_TOOL_SETS = st.sampled_from(
    [list(TOOLS), list(TOOLS), ["move", "look"], ["scan", "poke"], ["look"], ["move"], [], ["scan", FLAWED_TOOL]]
)
_OPTIONS = st.fixed_dictionaries(
    {"tools": _TOOL_SETS},
    optional={"permissions": st.just("host"), "builtins": st.just(False), "subagents": st.booleans()},
)
_CALLS = st.sampled_from(
    (["look"], ["scan"], ["look", "look"], ["look", "scan", "look"], ["move"], ["move"], ["move"], ["poke"])
)
_ACTIONS = st.sampled_from((*("carry on", "change", "any id") * 3, "interrupt", "steer", "elsewhere"))
_FOLLOW_UPS = st.lists(st.tuples(_ACTIONS, _PICK), min_size=1, max_size=4)
_CHANGES: list[ProgramStep] = [
    {"do": "reset"},
    {"do": "set tools", "tools": ["scan"]},
    {"do": "set model", "model": SECOND.model},
    {"do": "archive"},
]
_LATER = st.lists(st.one_of(_CALLS, st.sampled_from(("hold", *ENDINGS))), max_size=2)


def _pick(options: list[Any], index: int) -> Any:
    return options[index % len(options)]


class ProgramWriter(RuleBasedStateMachine):
    """Hypothesis turns some rules off for each program, so that the others follow each other in many orders.

    All that can move a parked turn on is therefore one rule, and a turn that parks brings a few such steps with it.
    """

    def __init__(self, programs: list[list[ProgramStep]]) -> None:
        super().__init__()
        self._programs = programs
        self._steps: list[ProgramStep] = []
        self._names = (f"{letter}{digit}" for digit in ("", *string.digits) for letter in string.ascii_uppercase[:-1])
        self._calls = (f"c{number}" for number in itertools.count(1))
        self._latest = _NO_SESSION
        self._closes = False
        self._room: float = _MAX_STEPS
        self.oracle = Oracle()

    def _take(self, do: str, **fields: Any) -> None:
        if len(self._steps) < self._room and self.oracle.apply(step := {"do": do, **fields}):
            self._steps.append(step)
            self._latest = next(
                (fields[key] for key in ("as", "session") if fields.get(key) in self.oracle.sessions), self._latest
            )

    def _session(self, pick: int) -> str:
        """Mostly the one just used, since most faults need several steps on one session. Now and then a stale one."""
        live = list(self.oracle.sessions)
        if pick % 16 == 15:
            return str(_pick([*self.oracle.archived * 3, _NO_SESSION], pick // 16))
        return self._latest if pick % 16 < 10 and self._latest in live else str(_pick(live, pick // 16))

    def _waiting(self, state: str) -> list[str]:
        return [each.name for each in self.oracle.calls.values() if each.state == state]

    def _turn(self, session: str, replies: list[Any]) -> None:
        named = [each if isinstance(each, str) else {next(self._calls): tool for tool in each} for each in replies]
        self._take("turn", session=session, **({"model": named} if named else {}))

    def _start(self, options: ProgramStep, prompt: bool) -> None:
        name = next(self._names)
        self._take("start", session=name, **options, **({"systemPrompt": f"Prompt of {name}."} if prompt else {}))

    def _change(self, do: str, pick: int, ask: bool, **fields: Any) -> None:
        """Only a turn shows the history, so some changes are followed by one even if no rule for turns is on."""
        self._take(do, session=self._session(pick), **fields)
        if ask and not self.oracle.turn:
            self._turn(self._latest, [])

    def _carry_on(self, pick: int) -> None:
        if pending := self._waiting("pending"):
            self._take("answer", call=_pick(pending, pick))
        elif prompted := self._waiting("prompted"):
            self._take("decide", call=prompted[0], decision=_pick(list(DECISIONS), pick))
        else:
            self._take("release")

    def _act_while_parked(self, move: str, pick: int) -> None:
        """Something that only makes sense while a turn is parked."""
        if not self.oracle.turn:
            return
        busy = self.oracle.turn.session.name
        if move == "carry on":
            self._carry_on(pick)
        elif move == "change":
            self._take(session=busy, **_pick(_CHANGES, pick))
        elif move == "any id":
            self._any_id(pick)
        elif move == "elsewhere":
            self._take(
                _pick(["turn", "interrupt", "steer"], pick), session=_pick(list(self.oracle.sessions), pick // 3)
            )
        else:
            self._take(move, session=busy)

    def _any_id(self, pick: int) -> None:
        """An id that is live, stale, made up or of the wrong sort; if there is one, often another session's."""
        decides, turn = pick % 2, self.oracle.turn
        fitting = [each for each in self.oracle.calls.values() if (each.had_prompt if decides else each.requested)]
        foreign = [each for each in fitting if turn and each.session != turn.session.name]
        names = [each.name for each in _pick([foreign or fitting, foreign or fitting, fitting, []], pick // 2)]
        self._take("decide" if decides else "answer", call=_pick(names or [_NO_CALL, *self.oracle.calls], pick // 8))

    @initialize(options=_OPTIONS, prompt=st.booleans(), pick=_PICK)
    def begin(self, options: ProgramStep, prompt: bool, pick: int) -> None:
        self._closes = pick % 4 == 3
        self._start({**options, "tools": [name for name in options["tools"] if name != FLAWED_TOOL]}, prompt)

    @precondition(lambda self: len(self.oracle.sessions) < _MAX_SESSIONS)
    @rule(options=_OPTIONS, prompt=st.booleans())
    def start(self, options: ProgramStep, prompt: bool) -> None:
        self._start(options, prompt)

    @precondition(lambda self: len(self.oracle.sessions) < _MAX_SESSIONS)
    @rule(pick=_PICK, ask=_ASK)
    def fork(self, pick: int, ask: bool) -> None:
        self._change("fork", pick, ask, **{"as": next(self._names)})

    @precondition(lambda self: len(self.oracle.sessions) > 1)
    @rule(pick=_PICK)
    def archive(self, pick: int) -> None:
        self._take("archive", session=self._session(pick))

    @rule(pick=_PICK, ask=_ASK, tools=_TOOL_SETS)
    def set_tools(self, pick: int, ask: bool, tools: list[str]) -> None:
        self._change("set tools", pick, ask, tools=tools)

    @rule(pick=_PICK, ask=_ASK, model=st.sampled_from((*MODELS, *MODELS, UNLISTED)))
    def set_model(self, pick: int, ask: bool, model: str) -> None:
        self._change("set model", pick, ask, model=model)

    @rule(pick=_PICK, ask=_ASK)
    def reset(self, pick: int, ask: bool) -> None:
        self._change("reset", pick, ask)

    @rule(picks=st.binary(min_size=3, max_size=6))
    def changes_in_a_row(self, picks: bytes) -> None:
        """A change costs a tenth of a turn, and many faults need two or three in a certain order."""
        for pick in picks:
            change = _pick([*_CHANGES, {"do": "fork"}], pick)
            if change["do"] == "fork" and len(self.oracle.sessions) < _MAX_SESSIONS:
                self._take("fork", session=self._session(0), **{"as": next(self._names)})
            elif change["do"] != "fork" and (change["do"] != "archive" or len(self.oracle.sessions) > 1):
                self._take(session=self._session(0), **change)

    @rule(pick=_PICK, how=st.sampled_from(("list", "resume", "get tools")))
    def look(self, pick: int, how: str) -> None:
        self._take(how, **({} if how == "list" else {"session": self._session(pick)}))

    @rule(pick=_PICK, ending=st.sampled_from(([], [], [], *([each] for each in ENDINGS))))
    def turn_that_ends(self, pick: int, ending: list[str]) -> None:
        self._turn(self._session(pick), ending)

    @precondition(lambda self: not self.oracle.turn)
    @rule(turns=st.lists(st.tuples(_PICK, _CALLS, _LATER, _FOLLOW_UPS), min_size=1, max_size=3))
    def turns_that_park(self, turns: list[tuple[int, list[str], list[Any], list[tuple[str, int]]]]) -> None:
        """Several in a row, since what one leaves behind shows in the next: a stale id, or a flag that is still set."""
        for pick, first, later, follow_ups in turns:
            if self.oracle.turn:
                self._take("interrupt", session=self.oracle.turn.session.name)
            session = self._session(pick) if pick < 128 else _pick(list(self.oracle.sessions), pick // 2)
            tools = self.oracle.sessions[session].tools if session in self.oracle.sessions else []
            if first[0] not in tools:
                first = tools[:1] if pick % 2 else []
            self._turn(session, [first or "hold", *later])
            self.while_parked(follow_ups)

    @precondition(lambda self: self.oracle.turn is not None)
    @rule(follow_ups=_FOLLOW_UPS)
    def while_parked(self, follow_ups: list[tuple[str, int]]) -> None:
        for move, which in follow_ups:
            self._act_while_parked(move, which)

    @precondition(lambda self: len(self.oracle.calls) > 0)
    @rule(pick=_PICK)
    def use_any_id(self, pick: int) -> None:
        self._any_id(pick)

    def teardown(self) -> None:
        """Close stdin on whatever is going on, or else have every session show its state in one more turn."""
        if sys.exception():  # Hypothesis has given this program up.
            return
        self._room = math.inf
        if self._closes:
            self._take("close")
        else:
            self._settle()
            self._take("list")
            for name, session in self.oracle.sessions.items():
                self._turn(name, [["move"]] if "move" in session.tools else [])
                if self.oracle.turn and name != "A":
                    self._any_id(len(self._steps) % 2)  # By now, other sessions have had calls and prompts.
                self._settle()
        self._programs.append(self._steps)

    def _settle(self) -> None:
        while self.oracle.turn:
            self._carry_on(0)
