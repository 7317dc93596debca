"""Playing a story on either transport, as far as any of its moments.

Every reply of the model's is held, and every call and prompt is left open, until the player goes on. So the turn is
never further than the next point, whichever way a race falls.
"""

from __future__ import annotations

import abc
import itertools
from collections.abc import Callable, Sequence

from jan_conformance.harness.lab import Lab
from jan_conformance.process.child import Process
from jan_conformance.protocol.delegation import Child, dispatch
from jan_conformance.protocol.session import Session
from jan_conformance.protocol.stories import HOST_TOOLS, STORIES, Act, Moment, Point, Story, StoryReply, Wait
from jan_conformance.protocol.stream import Run
from jan_conformance.protocol.turn import Turn
from jan_conformance.protocol.values import Json
from jan_conformance.provider import Hold, Request, Step, call, hold, http_error
from jan_conformance.transcript.framing import encode

ANSWER = "That is all."
"""Each of the main run's texts ends in it."""

_LONG_RETRY_SECONDS = 40
_STREAMED_TAGS: dict[Wait, bytes] = {"text": b'"token"', "arguments": b'"tool_call_'}
_STREAMED_SHARE = 0.02
_numbers = itertools.count(1)


class StoryPlayer(abc.ABC):
    """One turn or run. With `long_retry` the provider asks for a wait that outlasts the deadline."""

    process: Process
    started: Turn | Run

    def __init__(self, lab: Lab, story: Story, *, long_retry: bool = False) -> None:
        self.lab, self.story = lab, story
        number = f"{next(_numbers):06d}"
        self.input = f"Play story-{number}."
        self.next_input = f"Go on to sequel-{number}."
        """For the turn after it, in which the model calls `look` once."""
        self.file = lab.project / f"written-{number}.txt"
        """What the built-in `write` makes, once it is allowed."""
        self.point = 0
        """The index of the point that the turn is at, or on its way to."""
        self._arrived, self._racing = True, False
        self._child = Child(lab.model, f"scout-{number}")
        self._holds: dict[tuple[int, Wait], Hold] = {}
        self._answer: Json | None = None
        self._seen = 0
        lab.model.reply(call("look"), when=self.from_next_turn)
        for index, reply in enumerate(story.replies):
            steps = self._steps(index, reply, _LONG_RETRY_SECONDS if long_retry else None)
            lab.model.reply(*steps, when=self._from_child if reply.by_child else self.from_main_run)
        lab.model.reply(ANSWER, when=self.from_main_run, times=None)

    def from_main_run(self, request: Request) -> bool:
        """By content, since a request of an earlier turn may still be on its way."""
        return self.input.encode() in request.raw and not (self.from_next_turn(request) or self._from_child(request))

    def _from_child(self, request: Request) -> bool:
        return self._child.task.encode() in request.raw and self._child.sent(request)

    def from_next_turn(self, request: Request) -> bool:
        return self.next_input.encode() in request.raw

    async def reach(self, moment: Moment) -> None:
        await self._go_to(moment.point)
        self._racing = moment.racing

    def send(self, *lines: Json) -> None:
        """Write these lines at once. At a racing moment, they go together with what lets the turn go on."""
        first = self._leave() if self._racing else []
        self._racing = False
        if first or lines:
            self.process.write(b"".join(encode(line) + b"\n" for line in (*first, *lines)))

    async def play_out(self) -> None:
        """Go through the remaining points, to the end of the turn."""
        await self._go_to(len(self.story.points) - 1)

    def release(self) -> None:
        """Let the model say all that it still has to say."""
        for held in self._holds.values():
            held.release()

    async def _go_to(self, number: int) -> None:
        while not (self._arrived and self.point == number):
            if self._arrived:
                self._racing = True
                self.send()
            else:
                await self._arrive(self.story.points[self.point])
                self._arrived = True

    def _leave(self) -> list[Json]:
        """Go on from the current point. Returns the line that this takes, if any."""
        point = self.story.points[self.point]
        self.point, self._arrived = self.point + 1, False
        if point.wait == "start":
            return self._start()
        self._seen = len(self.process.entries)
        if held := self._holds.get((point.reply, point.wait)):
            held.release()
        answer, self._answer = self._answer, None
        return [answer] if answer else []

    async def _arrive(self, point: Point) -> None:
        if held := self._holds.get((point.reply, point.wait)):
            basics = ["delegation"] if self.story.replies[point.reply].by_child else []
            await self.started.until(lambda: held.reached, f"a request to the model: {point.state}", basics)
            if tag := _STREAMED_TAGS.get(point.wait):
                await self._briefly(lambda: any(tag in entry.raw for entry in self.process.entries[self._seen :]))
        elif point.wait == "retry":
            await self.started.until(self._retry_announced, "a retry event")
        elif point.wait == "prompt":
            self._answer = await self._allowance()
        elif point.wait == "call":
            self._answer = await self._result(f"Result {self.point}." + " one" * (self.story.result_size // 4))
        else:
            await self.started.ended()

    async def _briefly(self, condition: Callable[[], object]) -> None:
        """A runtime need not pass on a reply before it is whole."""
        await self.lab.supervisor.wait(condition, self.lab.worker.deadlines.seconds() * _STREAMED_SHARE)

    def _steps(self, index: int, reply: StoryReply, retry_after: int | None) -> Sequence[Step]:
        def held(wait: Wait) -> list[Hold]:
            return [self._holds.setdefault((index, wait), hold())] if index >= self.story.lead_in else []

        if reply.act == "text":
            return [*held("model"), "Well. ", *held("text"), ANSWER]
        if reply.act == "calls":
            path = self.file.name
            calls = (call(name, {"path": path, "content": f"{index}.{n}"}) for n, name in enumerate(reply.tools))
            return [*held("model"), *calls, *held("arguments")]
        if reply.act == "overflow":
            self.lab.model.side_reply = (*held("summary"), f"The user said: {self.input}")
        endings: dict[Act, Step] = {
            "dispatch": dispatch(self._child),
            "unavailable": http_error("try later", 503, retry_after=retry_after),
            "overflow": http_error("maximum context length exceeded"),
            "refusal": http_error("refused"),
        }
        return [*held("model"), endings[reply.act]]

    @abc.abstractmethod
    def bad_line(self) -> Json:
        """A line that is refused and changes nothing. It gives the binary cause to write, and perhaps to log."""

    @abc.abstractmethod
    def _start(self) -> list[Json]:
        """Begin the turn, or return the line that does."""

    @abc.abstractmethod
    def _retry_announced(self) -> object: ...

    @abc.abstractmethod
    async def _allowance(self) -> Json:
        """Wait for the next prompt, and return the line that allows it."""

    @abc.abstractmethod
    async def _result(self, content: str) -> Json:
        """Wait for the next host call, and return the line that answers it."""


class TurnPlayer(StoryPlayer):
    """On an RPC session that has `HOST_TOOLS`."""

    started: Turn

    def __init__(self, session: Session, story: Story, *, long_retry: bool = False) -> None:
        super().__init__(session.rpc.lab, story, long_retry=long_retry)
        self.session, self.rpc, self.process = session, session.rpc, session.rpc.process

    @classmethod
    async def prepare(cls, session: Session, story: Story, *, long_retry: bool = False) -> TurnPlayer:
        """Play the stories that this one comes after, and script this one alone."""
        for earlier in story.after:
            await (await cls.prepare(session, earlier)).play_out()
        session.rpc.lab.model.clear()
        return cls(session, story, long_retry=long_retry)

    def bad_line(self) -> Json:
        return self.rpc.frame("session/resume", {"sessionId": "unknown"})

    def frame(self, method: str, **params: str) -> Json:
        """A request about the session, not yet sent."""
        return self.rpc.frame(method, {"sessionId": self.session.id, **params})

    def _start(self) -> list[Json]:
        frame, self.started = self.rpc.turn_frame(self.session, self.input)
        return [frame]

    def _retry_announced(self) -> object:
        return self.started.events("retry")

    async def _allowance(self) -> Json:
        prompt = await self.started.prompt()
        return self.rpc.frame("permission/respond", {"requestId": prompt.id, "decision": "allow_once"})

    async def _result(self, content: str) -> Json:
        request = await self.started.tool_request()
        return self.rpc.frame("tool/respond", {"requestId": request.id, "content": content})


class RunPlayer(StoryPlayer):
    """On a stream-json run, which it launches. The lab must be configured."""

    started: Run

    def bad_line(self) -> Json:
        return {"type": "unknown"}

    def _start(self) -> list[Json]:
        self.started = Run(self.lab, "--safe", tools=HOST_TOOLS, task=self.input)
        self.process = self.started.process
        return []

    def _retry_announced(self) -> object:
        return self.started.records("retry")

    async def _allowance(self) -> Json:
        return (await self.started.prompt()).answer("allow_once")

    async def _result(self, content: str) -> Json:
        return (await self.started.tool_request()).answer(content)


async def play_short_stories(session: Session) -> None:
    """Each story that neither waits nor fills the history, as the next turns of a session that has `HOST_TOOLS`."""
    for story in STORIES.values():
        if not story.needs:
            await (await TurnPlayer.prepare(session, story)).play_out()
