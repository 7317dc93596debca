"""Turns that put every kind of message into a history. A turn is a list of the names of what happens in it."""

from __future__ import annotations

import itertools
from collections.abc import Awaitable, Callable
from typing import Any

from jan_conformance.generate.client import Client, RunClient
from jan_conformance.generate.restarts.history import SUMMARY
from jan_conformance.harness.lab import Lab
from jan_conformance.protocol.values import image, reader, text_part, tool
from jan_conformance.provider import Step, call, hold, http_error, raw_call, reasoning, stream_error

TOOLS = [reader("look"), tool("move", capability="actuator")]

CALLS = (
    *("call", "remark", "reasoning", "two calls", "no arguments", "broken arguments", "repeated id", "denied call"),
    *("error result", "empty result", "result in parts", "image result", "odd result", "long result", "same result"),
    *("steer", "same steer", "image message", "compaction"),
)
"""Each makes one or more replies with calls. A turn then ends with an ordinary answer, or else as below."""
ANSWERS = ("empty answer", "odd answer", "same answer")
FAILURES = ("error", "broken stream", "interrupted reply", "interrupted call")

_ODD = 'two\nlines\r\n\n\u2028\x85\t"é世😀" \\n \x1b[0m {"role": "user"}'
_RESULTS: dict[str, Callable[[str], Any]] = {
    "empty result": lambda word: "",
    "result in parts": lambda word: [text_part(f"{word} "), text_part("and more")],
    "image result": lambda word: [text_part(word), image(1).part],
    "odd result": lambda word: f" {word} {_ODD}\n",
    "long result": lambda word: f"{word} {'é世😀 ' * 7000}",
    "same result": lambda word: "again",
    "compaction": lambda word: word.ljust(11_000, "z"),
}
_REPEATS = {"repeated id": 2, "same result": 2, "same steer": 2, "compaction": 6}
_ONCE = ("long result", "compaction")


def is_turn(value: Any) -> bool:
    if not isinstance(value, list):
        return False
    *calls, last = value or ["call"]
    return all(each in CALLS for each in calls) and last in (*CALLS, *ANSWERS, *FAILURES)


def fits_the_context(turns: list[list[str]]) -> bool:
    names = [name for turn in turns for name in turn]
    return len(names) <= 60 and all(names.count(name) <= 1 for name in _ONCE)


def fails(turn: list[str]) -> bool:
    return bool(turn) and turn[-1] in FAILURES


class HistoryMaker:
    """Plays turns, each with words that no other has, so that nothing is recalled and nothing mistaken."""

    def __init__(self, lab: Lab) -> None:
        self._lab, self._model = lab, lab.model
        self._words = (f"w{number}x" for number in itertools.count())

    def word(self) -> str:
        return next(self._words)

    async def play(self, turn: list[str], start: Callable[[], Awaitable[Client]]) -> tuple[Client, str]:
        """Returns once the turn has ended as planned, with the model's final answer. An empty one may fail it."""
        steps = [name for name in turn if name in CALLS for _ in range(_REPEATS.get(name, 1))]
        if self._lab.lacks("compaction-events"):
            steps = [name for name in steps if name != "compaction"]
        self._model.clear()
        self._model.side_reply = (SUMMARY,)
        for name, following in itertools.zip_longest(steps, steps[1:]):
            self._model.reply(*self._reply(name))
            if name == "compaction" != following:
                self._model.reply(http_error("maximum context length exceeded"))
        ending, held = turn[-1] if turn else "", hold()
        answer = {"empty answer": "", "odd answer": f"{self.word()} {_ODD}", "same answer": "again"}.get(ending)
        answer = self.word() if answer is None else answer
        failures: dict[str, list[Step]] = {
            "error": [http_error("refused")],
            "broken stream": [answer, stream_error("broke")],
            "interrupted reply": [answer, held],
            "interrupted call": [answer, call("look")],
        }
        # The last reply is for every further request too, so that it is the answer however often Jan asks.
        self._model.reply(*failures.get(ending, [answer]), times=None)
        client = await start()
        for name in steps:
            await self._serve(client, name)
        if ending.startswith("interrupted"):
            await (client.turn.reaches(held) if ending == "interrupted reply" else client.turn.tool_request())
            await client.stop()
        await (client.turn.ended() if fails(turn) or not answer else client.succeeded())
        return client, answer

    def _reply(self, name: str) -> list[Step]:
        arguments: dict[str, Any] = {"at": self.word(), "odd": [_ODD, None, 0, {}]}
        replies: dict[str, list[Step]] = {
            "remark": [self.word(), call("look", arguments)],
            "reasoning": [reasoning(self.word()), call("look", arguments)],
            "two calls": [call("look", arguments), call("look", {"at": self.word()})],
            "no arguments": [call("look")],
            "broken arguments": [self.word(), raw_call("look", '{"at": "le')],
            "repeated id": [call("look", arguments, id="call_again")],
            "denied call": [call("move", arguments)],
        }
        return replies.get(name, [call("look", arguments)])

    async def _serve(self, client: Client, name: str) -> None:
        if name == "denied call":
            await client.deny()
            return
        for _ in range({"two calls": 2, "broken arguments": 0}.get(name, 1)):
            request = await client.turn.tool_request()
            if name in ("steer", "same steer"):
                await client.steer(self.word() if name == "steer" else "again")
            elif name == "image message" and isinstance(client, RunClient):
                await client.steer(self.message_with_image())
            await client.respond(request, _RESULTS.get(name, str)(self.word()), name == "error result")

    def message_with_image(self) -> list[Any]:
        return [text_part(f"{self.word()} "), image(2).part, text_part(self.word())]
