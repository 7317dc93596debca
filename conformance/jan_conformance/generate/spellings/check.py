"""However the replies of a turn are spelled, the client sees the same events and the model gets the same history."""

from __future__ import annotations

import contextlib
import itertools
import json
from collections.abc import Iterator
from typing import Any

from jan_conformance.generate.property import Property, PropertyRun
from jan_conformance.generate.values import difference
from jan_conformance.protocol.turn import Turn
from jan_conformance.protocol.values import Json, reader
from jan_conformance.provider import Request, Step, call, reasoning, usage
from jan_conformance.provider.spellings import APIS, SPELLINGS, go_together
from jan_conformance.provider.steps import Spelled
from jan_conformance.spec.schemas import dig

_THOUGHTS = ("Hm, ", "größer")
_REMARK, _ANSWER = ("Voilà", ": 世😀"), ("data: ", "\n", "\n", "é😀.")
_CALLS: list[list[tuple[str, Json]]] = [
    [("wait", {}), ("look", {"at": 'é "😀"', "n": 125})],
    [("look", {"at": "again"}), ("rest", {})],
]
_OWN_RULES = {"interleaved fragments": "PROV-WIRE-009", "chunks that end inside characters": "PROV-WIRE-013"}
"""Spellings of which the docs promise nothing, with the rule that each has to itself."""
_SECOND_CALLS = {"repeated call ids", "empty arguments"}
"""Spellings that need a second reply with calls: for ids to repeat, or for a call without arguments to come last."""


def _calls_for(names: list[str]) -> list[list[tuple[str, Json]]]:
    """The tool and the arguments of each call, by reply."""
    return _CALLS if _SECOND_CALLS.intersection(names) else _CALLS[:1]


def replies(names: list[str]) -> list[list[Step]]:
    """The turn's replies: reasoning, text and calls first, and text alone last."""
    steps: list[list[Step]] = [[call(*each) for each in calls] for calls in _calls_for(names)]
    steps[0][:0] = [*map(reasoning, _THOUGHTS), *_REMARK]
    steps.append([*_ANSWER])
    return [[*reply, usage(*_counts(number)), Spelled(tuple(names))] for number, reply in enumerate(steps)]


def first_examples(api: str) -> list[list[str]]:
    """The plain spelling, each other one alone, and two sets of as many as go together, taken from either end."""
    names = [name for name in SPELLINGS[api] if name not in _OWN_RULES and not SPELLINGS[api][name].alone]
    sets: list[list[str]] = [[], []]
    for chosen, order in zip(sets, (names, names[::-1]), strict=True):
        for name in order:
            if go_together(api, [*chosen, name]):
                chosen.append(name)
    return [[], *([name] for name in SPELLINGS[api]), *sets]


def _counts(number: int) -> tuple[int, int]:
    return 100 + number, 20 + number


def _signature(tool: object, args: object) -> str:
    """Tells a call from the others, and is the host's answer to it."""
    return f"{str(tool).rpartition('__')[2]} {json.dumps(args, sort_keys=True)}"


def _parsed(arguments: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(arguments or "{}")
    return arguments


def _answers(request: Request) -> list[list[str]]:
    """Each result in the history, after the call that it answers. Results with one id go to its calls in order."""
    calls, pairs = list(request.tool_calls), []
    for result in request.tool_results:
        if made := next((each for each in calls if each.id == result.call_id), None):
            calls.remove(made)
        pairs.append([_signature(made.name, _parsed(made.arguments)) if made else "no call", result.text])
    return sorted(pairs)


def _streamed_arguments(turn: Turn) -> list[list[Any]]:
    """For each announced call, its name and what its deltas parse to."""
    calls: list[list[Any]] = []
    latest: dict[str, list[Any]] = {}
    for event in turn.events("tool_call_started", "tool_call_args_delta"):
        if event["type"] == "tool_call_started":
            calls.append(latest.setdefault(str(event.get("id")), [event.get("name"), ""]))
        elif started := latest.get(str(event.get("id"))):
            started[1] += str(event.get("delta"))
    return [[name, _parsed(text)] for name, text in calls]


class Spellings(Property):
    """An example is a list of the names of spellings."""

    def __init__(self, api: str) -> None:
        self._api = api
        self.default_count = len(first_examples(api))
        self.kinds = [f"{api}: {name}" for name in ("plain", *SPELLINGS[api])]

    def draw(self, count: int, seed: str) -> Iterator[Any]:
        pairs = filter(self.admits, map(list, itertools.combinations(SPELLINGS[self._api], 2)))
        return itertools.islice(itertools.chain(first_examples(self._api), pairs), count)

    def admits(self, example: Any) -> bool:
        names = isinstance(example, list) and all(isinstance(each, str) for each in example)
        return names and go_together(self._api, example)

    def describe(self, example: Any) -> str:
        return f"replies of the {self._api} API, spelled {'with ' + ' and '.join(example) if example else 'plainly'}"

    async def check(self, run: PropertyRun, example: Any) -> None:
        provider, model = APIS[self._api], run.lab.model
        await run.lab.configure(provider)
        tools = [reader(name) for name in ("wait", "look", "rest")]
        session = await (await run.rpc()).start_session(model=provider.model, tools=tools, builtins=False)
        run.kinds.update(f"{self._api}: {name}" for name in example or ["plain"])
        for reply in replies(example):
            model.reply(*reply)
        own_rule = next((_OWN_RULES[name] for name in example if name in _OWN_RULES), None)
        run.rule = own_rule or "RPC-TURN-006"
        turn, answered = await run.start_turn(session), 0
        while not turn.ending:
            await turn.until(lambda: turn.ending or turn.requests[answered:], "turn/completed")  # noqa: B023
            for request in turn.requests[answered:]:
                answered += 1
                await request.try_respond(_signature(request.tool_name, request.args))
        await session.rpc.fence()  # A late event breaks the rule on order, and none of these.
        for rule, what, got, expected in self._comparisons(example, turn, model.requests):
            # The first difference is the cause of any others.
            if difference(got, expected):
                run.equal(own_rule or rule, what, got, expected, turn.ending)
                return
            run.lab.checked[rule] += 1

    def _comparisons(
        self, names: list[str], turn: Turn, requests: list[Request]
    ) -> Iterator[tuple[str, str, Any, Any]]:
        calls, streamed = _calls_for(names), "one JSON body" not in names
        signatures = sorted(_signature(*each) for reply in calls for each in reply)
        text = "".join((*_REMARK, *_ANSWER))
        if streamed and not turn.text:
            yield "RPC-TURN-005", "the tokens, joined", turn.text, text
        made = sorted(_signature(request.tool_name, request.args) for request in turn.requests)
        yield "RPC-CALL-001", "the calls that reach the host", made, signatures
        if streamed:
            thoughts = "".join(str(event.get("text")) for event in turn.events("reasoning"))
            if not thoughts and "".join(_THOUGHTS) in turn.text:
                yield "PROV-WIRE-008", "the reasoning, joined", thoughts, "".join(_THOUGHTS)
            if "".join(turn.text.split()) != "".join(text.split()):
                yield "RPC-TURN-005", "the tokens, joined", turn.text, text
            yield "PROV-WIRE-007", "the white space in the tokens", turn.text, text
        yield "RPC-TURN-007", "how the turn ends", [turn.stop_reason, turn.error], ["completed", None]
        last = requests[-1]
        yield "RPC-CALL-004", "each call in the history, with its result", _answers(last), [[s, s] for s in signatures]
        said = "".join(last.assistant_texts)
        yield "RPC-SESSION-010", "the model's own text in the history", "".join(_REMARK) in said or said, True
        keys = ("prompt_tokens", "completion_tokens")
        counts = [[dig(event, "usage", key) for key in keys] for event in turn.events("turn_usage")]
        yield "RPC-TURN-022", "the counts in turn_usage", counts, [[*_counts(n)] for n in range(len(calls) + 1)]
        if self._api == "chat" and "arguments in fragments" in names and len(calls) == 1:
            whole = [[event.get("name"), event.get("args")] for event in turn.events("tool_call")]
            yield "RPC-TURN-021", "the streamed arguments of each call", _streamed_arguments(turn), whole
        yield "PROV-WIRE-004", "the requests to the model", len(requests), len(calls) + 1
        if streamed:
            yield "PROV-WIRE-008", "the reasoning, joined", thoughts, "".join(_THOUGHTS)
