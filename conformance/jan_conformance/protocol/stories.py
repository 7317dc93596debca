"""Stories that between them take a turn through every state, and the moments that each one has.

A story lists only what the model does. Where the turn then stops, and so where it can be disturbed, follows from that.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from jan_conformance.protocol.values import reader, tool

HOST_TOOLS = [reader("look"), tool("move", capability="actuator")]
_PROMPTING = ("move", "write")

Act = Literal["text", "calls", "dispatch", "unavailable", "overflow", "refusal"]
Wait = Literal["start", "model", "text", "arguments", "prompt", "call", "retry", "summary", "end"]
"""What a turn has got to. At `text` and `arguments` a reply is half written."""

_STATES: dict[Wait, str] = {
    "start": "before the turn",
    "model": "waiting for the model",
    "text": "in mid-stream",
    "arguments": "in the middle of a call",
    "prompt": "at a prompt for",
    "call": "at a call of",
    "retry": "waiting to retry",
    "summary": "compacting",
    "end": "just ended",
}
_AFTER_THE_MODEL: dict[Act, tuple[Wait, ...]] = {
    "text": ("text",),
    "calls": ("arguments",),
    "dispatch": (),
    "unavailable": ("retry",),
    "overflow": ("summary",),
    "refusal": (),
}
CLIENT_ACTS: frozenset[Wait] = frozenset({"start", "prompt", "call"})
"""Where it is a line of the client's that lets the turn go on."""


@dataclass(frozen=True)
class StoryReply:
    """One reply of the model's."""

    act: Act
    tools: tuple[str, ...] = ()
    by_child: bool = False


@dataclass(frozen=True)
class Point:
    """A place at which a turn stays until the client or the model goes on."""

    reply: int
    """The index of the story's reply that it belongs to."""
    wait: Wait
    state: str
    """For a person. Points of different stories with the same state are much alike."""


@dataclass(frozen=True)
class Moment:
    story: Story
    point: int
    racing: bool
    """The disturbance comes together with what lets the turn leave the point: in the same write, if that is a line."""

    @property
    def wait(self) -> Wait:
        return self.story.points[self.point].wait

    @property
    def reply(self) -> StoryReply:
        return self.story.replies[self.story.points[self.point].reply]

    @property
    def crosses_the_end(self) -> bool:
        """The turn may have ended by itself before the disturbance arrives."""
        return self.racing and self.point == len(self.story.points) - 2

    @property
    def idle(self) -> bool:
        """No turn is running."""
        return self.wait in ("start", "end") and not self.racing

    @property
    def state(self) -> str:
        state = self.story.points[self.point].state
        if not self.racing:
            return state
        if self.wait == "start":
            return "together with the start of the turn"
        if self.crosses_the_end:
            return "as the turn fails" if self.story.fails else "as the turn ends"
        return f"{state}, {'in the same write as its answer' if self.wait in CLIENT_ACTS else 'as the model goes on'}"

    @property
    def name(self) -> str:
        """Unique within the story."""
        return f"{self.state} (point {self.point})"


@dataclass(frozen=True)
class Story:
    name: str
    replies: tuple[StoryReply, ...]
    lead_in: int = 0
    """How many replies only build up a history. They have no moments."""
    result_size: int = 0
    """The host pads each answer to this length."""
    needs: tuple[str, ...] = ()
    """Features, beside host tools."""
    after: tuple[Story, ...] = ()
    """What the session has played before. A stream-json run has no earlier turns, so such a story is for RPC."""

    @property
    def fails(self) -> bool:
        return self.replies[-1].act == "refusal"

    @functools.cached_property
    def points(self) -> list[Point]:
        inside = [point for index in range(len(self.replies)) for point in self._points_of(index)]
        end = Point(len(self.replies) - 1, "end", "just failed" if self.fails else _STATES["end"])
        return [Point(0, "start", _STATES["start"]), *inside, end]

    @functools.cached_property
    def moments(self) -> list[Moment]:
        # Nothing races the end, or a wait to retry, which ends by itself.
        return [
            Moment(self, number, racing)
            for number, point in enumerate(self.points)
            for racing in (False, True)
            if point.reply >= self.lead_in and not (racing and point.wait in ("retry", "end"))
        ]

    def _points_of(self, index: int) -> Iterator[Point]:
        reply, who = self.replies[index], ""
        if reply.by_child:
            who = "in a subagent, "
        elif index and self.replies[index - 1].act == "dispatch":
            who = "beside a subagent, "
        if index >= self.lead_in:
            yield Point(index, "model", f"{who}{_STATES['model']}{' again' if index and not who else ''}")
            for wait in _AFTER_THE_MODEL[reply.act]:
                yield Point(index, wait, f"{who}{_STATES[wait]}{' in a later turn' if self.after else ''}")
        for number, name in enumerate(reply.tools):
            what = f"{name}{', with another answered' if number else ''}"
            if name in _PROMPTING:
                yield Point(index, "prompt", f"{who}{_STATES['prompt']} {what}")
            if any(name == declared["name"] for declared in HOST_TOOLS):
                yield Point(index, "call", f"{who}{_STATES['call']} {what}")


def _calls(*tools: str, by_child: bool = False) -> StoryReply:
    return StoryReply("calls", tools, by_child)


_TEXT = StoryReply("text")
# Builds differ in what they keep. Six results of this size leave each of them something to summarise.
_LONG = Story("long", (*[_calls("look")] * 6, _TEXT), lead_in=6, result_size=11_000, needs=("compaction-events",))
_COMPACTION = replace(_LONG, name="compaction", replies=(*_LONG.replies[:-1], StoryReply("overflow"), _TEXT))
_TABLE = (
    Story("answer", (_TEXT,)),
    Story("calls", (_calls("look", "look"), _TEXT)),
    Story("prompts", (_calls("move"), _calls("write"), _TEXT)),
    Story("failure", (StoryReply("refusal"),)),
    Story("retry", (StoryReply("unavailable"), _TEXT), needs=("retry-events",)),
    Story(
        "subagent",
        (StoryReply("dispatch"), _TEXT, _calls("move", by_child=True), StoryReply("text", by_child=True), _TEXT),
    ),
    _COMPACTION,
    Story("second compaction", (StoryReply("overflow"), _TEXT), needs=_LONG.needs, after=(_COMPACTION, _LONG)),
)
STORIES = {story.name: story for story in _TABLE}


def every_moment() -> list[Moment]:
    return [moment for story in _TABLE for moment in story.moments]


def distinct_moments() -> list[Moment]:
    """One moment for each state. Of the races, those with the end, and one with each kind of line of the client's."""
    chosen: dict[str, Moment] = {}
    for moment in every_moment():
        if not moment.racing and moment.wait in ("text", "arguments"):
            chosen.setdefault(moment.wait, moment)
        elif not moment.racing or moment.crosses_the_end:
            chosen.setdefault(moment.state, moment)
        elif moment.wait in CLIENT_ACTS:
            chosen.setdefault(f"racing {moment.wait}", moment)
    return [*chosen.values()]
