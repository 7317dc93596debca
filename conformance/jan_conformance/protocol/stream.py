"""A raw client for `jan cli agent run` over stream-json. It sends whatever a case asks, right or wrong."""

from __future__ import annotations

import itertools
import signal
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from jan_conformance.harness.lab import Lab, Stop
from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.monitor.base import brief
from jan_conformance.monitor.stream import Unwrapper
from jan_conformance.protocol.pending import reasons_by_id
from jan_conformance.protocol.stream_pending import RunCall, RunPending, RunPrompt
from jan_conformance.protocol.values import Json
from jan_conformance.provider import CHAT, Hold, Step, hold
from jan_conformance.spec.events import prompt_in
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.framing import MAX_LINE_BYTES, encode
from jan_conformance.transcript.received import ReceivedDict, ReceivedList, received

Line = Json | bytes
"""A record, or any bytes to send as one line."""

_FOLLOW_UP_SHARE = 0.3
_MAX_SERVED = 200
_LARGEST_CAPS = {
    "max_image_bytes": MAX_LINE_BYTES // 2,
    "max_message_image_bytes": MAX_LINE_BYTES // 2,
    "max_images": 1000,
    "max_line_bytes": MAX_LINE_BYTES,
}
"""Cases build payloads as large as the caps that a binary names, so those have a limit of their own."""


def user(text: str) -> Json:
    """A follow-up message of plain text."""
    return {"type": "user", "text": text}


def user_parts(*parts: Json) -> Json:
    """A follow-up message of content parts."""
    return {"type": "user", "content": list(parts)}


class Run:
    """One `run` process: everything that it has printed so far, and ways to wait for more.

    `tools` is any JSON value, or bytes, for the `--host-tools` file. Without `duplex` the run reads no stdin,
    which is then closed unless `keep_stdin` is set.
    """

    def __init__(
        self,
        lab: Lab,
        *flags: str,
        tools: Any = None,
        task: str = "hello",
        model: str | None = CHAT.model,
        project: Path | None = None,
        duplex: bool = True,
        keep_stdin: bool = False,
    ) -> None:
        if tools is not None:
            lab.require("host-tools")
        lab.rely_on(["run ends"])
        self.lab = lab
        args = [*flags, *(["--input-format", "stream-json"] if duplex else []), "--output-format", "stream-json"]
        args += [*(["--model", model] if model else []), "--project", str(project or lab.project)]
        if tools is not None:
            file = lab.supervisor.sandbox.root / f"host-tools-{len(lab.supervisor.processes)}.json"
            file.write_bytes(tools if isinstance(tools, bytes) else encode(tools))
            args += ["--host-tools", str(file)]
        self.process = lab.launch("cli", "agent", "run", *args, task, before_close=self._dismiss)
        self.process.on_output = self._take
        self.ending: Entry | None = None
        """Its first `result`."""
        self.requests: list[RunCall] = ReceivedList()
        self.prompts: list[RunPrompt] = ReceivedList()
        self._unwrapper = Unwrapper()
        self._records: list[ReceivedDict] = []
        self._by_tag: dict[str, list[Json]] = {}
        self._untaken: list[RunPending] = []
        self._fences = itertools.count(1)
        self._aborted = self._left = False
        if not (duplex or keep_stdin):
            self.process.close_stdin()

    @classmethod
    async def start(cls, lab: Lab, *flags: str, **options: Any) -> Run:
        """Configure `CHAT` and launch. The run asks the model at once, so script the model first."""
        await lab.configure()
        return cls(lab, *flags, **options)

    @classmethod
    async def park(cls, lab: Lab, *flags: str, then: Sequence[Step] = ("ok",), **options: Any) -> tuple[Run, Hold]:
        """Start a run and leave it waiting for the model, whose reply is `then` once the hold is released."""
        held = hold()
        lab.model.reply(held, *then)
        run = await cls.start(lab, *flags, **options)
        await run.reaches(held)
        return run, held

    def records(self, *tags: str) -> list[Json]:
        """The top-level records of these types, or all of them, in order."""
        return received([record for record in self._records if not tags or record["type"] in tags])

    def order(self, *tags: str) -> list[str]:
        """The types of these records, or of all, as they came."""
        return received([record["type"] for record in self.records(*tags)])

    @property
    def cancellations(self) -> dict[Any, Any]:
        """The reason for each withdrawn call, by request id."""
        return reasons_by_id(self.records("tool_request_cancelled"), self.ending)

    async def until(
        self, condition: Callable[[], object], expected: str, basics: Sequence[str] = (), share: float = 1
    ) -> None:
        """Wait for something that has to happen before the run ends."""
        await self._wait(condition, expected, ["run succeeds", *basics], self._over, share)

    async def record(self, tag: str, basics: Sequence[str] = ()) -> Json:
        """The first top-level record of this type."""
        await self.until(lambda: tag in self._by_tag, f"a {tag} record", basics)
        return self._by_tag[tag][0]

    async def init(self) -> Json:
        """The `init` record. That it comes first is for the monitor to judge."""

        def passed_over() -> Stop | None:
            if not (self.ending or self._records[1:]):
                return None
            return f"a run that opens with {brief(self._records[0])}", self._records[0].entry

        await self._wait(lambda: "init" in self._by_tag, "an init record", ["init"], passed_over)
        return self._by_tag["init"][0]

    async def caps(self) -> Json:
        """`init.input_content_parts`, with every cap a number that a case can try."""
        caps: Json = (await self.init()).get("input_content_parts", {})
        if not all(type(cap := dig(caps, key)) is int and 0 < cap <= most for key, most in _LARGEST_CAPS.items()):
            raise Mismatch(
                "the caps in init.input_content_parts", brief(caps), basics=["caps"], entry=self._records[0].entry
            )
        return caps

    async def reaches(self, held: Hold) -> None:
        """Wait until the model has written its reply as far as `held`."""
        await self.until(lambda: held.reached, "a request to the model", self._answers_given())

    def send(self, line: Line) -> None:
        if isinstance(line, bytes):
            self.process.send_line(line)
        else:
            self.process.send(line)

    async def refusals_of(self, *lines: Line) -> list[Json]:
        """Send lines to a parked run, and return the `input_error` records that they alone caused.

        Lines are handled in order, so the refusal of a junk line sent after them shows that they have been.
        """
        refusals = self._by_tag.setdefault("input_error", [])
        before, fence = len(refusals), f"fence-{next(self._fences)}."
        for line in (*lines, f"{fence} junk".encode()):
            self.send(line)

        def own() -> list[Json]:
            return ReceivedList(record for record in refusals[before:] if fence not in str(record.get("line")))

        expected = f"an input_error for the junk line {fence[:-1]}"
        await self.until(lambda: len(own()) < len(refusals) - before, expected, ["input_error", "echo"])
        return own()

    async def accepted_among(self, lines: Mapping[str, Line]) -> list[str]:
        """Send lines to a parked run, and return the names of those that it did not refuse."""
        return [name for name, line in lines.items() if not await self.refusals_of(line)]

    async def deliver(self, *lines: Line) -> None:
        """Send lines that a parked run must accept, and wait until it has."""
        if refusals := await self.refusals_of(*lines):
            got, entry = brief(refusals[0], 400), getattr(refusals[0], "entry", None)
            raise Mismatch("a valid line to be accepted", got, basics=["follow-up"], entry=entry)

    async def tool_request(self) -> RunCall:
        """The next host call. A prompt that stands in its way, and that the case has not taken, is allowed once."""
        return await self._next_request(["run host call"], 1)

    async def tool_requests(self, count: int) -> list[RunCall]:
        """The next `count` host calls, all pending at once. A binary that makes them one by one blocks the case."""
        first = await self.tool_request()
        return [first, *[await self._next_request(["parallel calls"], _FOLLOW_UP_SHARE) for _ in range(count - 1)]]

    async def prompt(self) -> RunPrompt:
        """The next permission prompt."""
        await self.until(lambda: self._untaken, "a permission_request", ["run prompt", *self._answers_given()])
        if not isinstance(pending := self._untaken.pop(0), RunPrompt):
            raise Mismatch(
                "a permission_request", f"{pending}, with no prompt", basics=["run prompt"], entry=pending.entry
            )
        return pending

    async def serve(self, answer: Callable[[RunCall], object] = RunCall.respond) -> Json:
        """Allow every prompt once and `answer` every host call, until the run ends; its `result`."""
        for _ in range(_MAX_SERVED):
            await self._wait(lambda: self.ending or self._untaken, "a result record", self._answers_given())
            if self.ending:
                return await self.ended()
            if isinstance(pending := self._untaken.pop(0), RunCall):
                answer(pending)
            elif isinstance(pending, RunPrompt):
                pending.decide("allow_once")
        raise Mismatch("a run that ends", f"more than {_MAX_SERVED} prompts and host calls")

    async def abort(self) -> Json:
        """Send `abort`, and wait for the `result`."""
        self._aborted = True
        self.send({"type": "abort"})
        return await self.ended()

    def close_stdin(self) -> None:
        self._left = self.ending is None
        self.process.close_stdin()

    async def ended(self) -> Json:
        """Wait for the `result` record, whatever it says."""
        await self._wait(lambda: self.ending, "a result record", self._basics_of_ending(), self._stuck)
        return self._by_tag["result"][0]

    async def succeeded(self) -> Json:
        """Wait for the `result` of a run that must not fail."""
        if (result := await self.ended()).get("is_error"):
            basics = ["run ends", "run succeeds", *self._basics_of_ending()]
            raise Mismatch("a run that succeeds", self._outcome(), basics=basics, entry=self.ending)
        return result

    async def exit_status(self, *, close_stdin: bool = True) -> int:
        """Wait for the `result`, then read to the end."""
        await self.ended()
        if close_stdin:
            self.process.close_stdin()
        basics = ["run exits", *([] if close_stdin else ["run exits with stdin open"])]
        await self.lab.until(lambda: self.process.finished, "the process to end after its result", basics=basics)
        assert self.process.status is not None
        return self.process.status

    async def _wait(
        self,
        condition: Callable[[], object],
        expected: str,
        basics: Sequence[str],
        stop: Callable[[], Stop | None] = lambda: None,
        share: float = 1,
    ) -> None:
        basics = ["run ends", *basics]
        await self.lab.until(condition, expected, process=self.process, basics=basics, stop=stop, share=share)

    async def _next_request(self, basics: Sequence[str], share: float) -> RunCall:
        while True:
            await self.until(lambda: self._untaken, "a tool_request", [*basics, *self._answers_given()], share)
            if isinstance(pending := self._untaken.pop(0), RunCall):
                return pending
            if isinstance(pending, RunPrompt):
                pending.decide("allow_once")

    def _take(self, entry: Entry) -> None:
        if entry.kind != "frame" or (found := self._unwrapper.record_in(entry.value)) is None:
            return
        record = cast(ReceivedDict, received(found, entry))
        tag = record["type"]
        self._records.append(record)
        self._by_tag.setdefault(tag, []).append(record)
        if tag == "result":
            self.ending = self.ending or entry
        elif tag == "tool_request":
            self.requests.append(RunCall(record, entry, self.send))
            self._untaken.append(self.requests[-1])
        elif prompt := prompt_in(record):
            self.prompts.append(RunPrompt(prompt, entry, self.send))
            self._untaken.append(self.prompts[-1])

    def _over(self) -> Stop | None:
        return (self._outcome(), self.ending) if self.ending else None

    def _outcome(self) -> str:
        result = self._by_tag["result"][0]
        error = f": {brief(result['error'])}" if result.get("error") else ""
        return f"the run ended with stop_reason {brief(result.get('stop_reason'))}{error}"

    def _stuck(self) -> Stop | None:
        """Nothing will answer a call or prompt that the case has not taken, so the run cannot end."""
        if self._untaken and not (self._aborted or self.process.stdin_closed):
            return f"the run is waiting on an unexpected {self._untaken[0]}", self._untaken[0].entry
        return None

    def _answers_given(self) -> list[str]:
        """The basics without which the run would still be waiting for an earlier answer."""
        return self._if_asked("tool_result", "permission")

    def _if_asked(self, for_a_call: str, for_a_prompt: str) -> list[str]:
        return [basic for basic, asked in ((for_a_call, self.requests), (for_a_prompt, self.prompts)) if asked]

    def _basics_of_ending(self) -> list[str]:
        if self._aborted:
            return ["abort of a call"] if self.requests else ["abort"]
        if self._left:
            return ["closed stdin", *self._if_asked("stranded call", "stranded prompt")]
        return self._answers_given()

    def _dismiss(self) -> None:
        """Closing stdin does not end a run, so one that a case leaves parked is killed."""
        if not self.ending and not self.process.stdout_closed:
            self.process.end(signal.SIGKILL)
