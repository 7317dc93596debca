"""One turn of an RPC session, and the requests that it makes of the host."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from jan_conformance.harness.lab import Stop
from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.monitor.base import brief
from jan_conformance.protocol.pending import Pending, reasons_by_id
from jan_conformance.protocol.reply import Reply
from jan_conformance.protocol.values import Json
from jan_conformance.provider import Hold
from jan_conformance.spec.events import prompt_in
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.received import ReceivedList, received

if TYPE_CHECKING:
    from jan_conformance.protocol.rpc import Rpc

_FOLLOW_UP_SHARE = 0.3


class _RpcPending(Pending):
    def __init__(self, rpc: Rpc, event: Json, entry: Entry) -> None:
        super().__init__(event, entry)
        self._rpc = rpc
        self.settled = False
        """An answer of ours was accepted."""

    async def _answer(self, method: str, params: Json) -> Reply:
        reply = await self._rpc.request(method, {"requestId": self.id, **params})
        self.settled |= reply.accepted
        return reply


class ToolRequest(_RpcPending):
    """A call that the host is to run."""

    async def try_respond(self, content: Any = "done", **params: Any) -> Reply:
        """`tool/respond`, accepted or refused."""
        return await self._answer("tool/respond", {"content": content, **params})

    async def respond(self, content: Any = "done", **params: Any) -> None:
        """`tool/respond`, which must be accepted."""
        self._rpc.result_of("tool/respond", await self.try_respond(content, **params))


class Prompt(_RpcPending):
    """A permission prompt, the main run's or a child's."""

    async def try_decide(self, decision: Any) -> Reply:
        """`permission/respond`, accepted or refused."""
        return await self._answer("permission/respond", {"decision": decision})

    async def decide(self, decision: str) -> None:
        """`permission/respond`, which must be accepted."""
        self._rpc.result_of("permission/respond", await self.try_decide(decision))


class Turn:
    """Everything that has arrived for one turn so far, and ways to wait for more."""

    def __init__(self, rpc: Rpc, session_id: str) -> None:
        self._rpc = rpc
        self.session_id = session_id
        self.id: Any = None
        self.entries: list[Entry] = ReceivedList()
        """Its notifications, `turn/completed` and any that came after it included."""
        self.ending: Entry | None = None
        """Its first `turn/completed`."""
        self.requests: list[ToolRequest] = ReceivedList()
        self.prompts: list[Prompt] = ReceivedList()
        self._events: list[tuple[Json, Entry]] = []
        self._requests_taken = self._prompts_taken = 0
        self._interrupted = False

    def take(self, entry: Entry) -> None:
        """Add one of its notifications."""
        self.entries.append(entry)
        if entry.value["method"] == "turn/completed":
            self.ending = self.ending or entry
        elif isinstance(event := dig(entry.value, "params", "event"), dict):
            self._events.append((event, entry))
            if event.get("type") == "tool_request":
                self.requests.append(ToolRequest(self._rpc, event, entry))
            elif prompt := prompt_in(event):
                self.prompts.append(Prompt(self._rpc, prompt, entry))

    def events(self, *tags: str) -> list[Json]:
        """The top-level events of these types, or all of them, in order."""
        return received([received(*each) for each in self._events if not tags or each[0].get("type") in tags])

    def order(self, *tags: str) -> list[str]:
        """The types of these events as they came; `turn/completed` may be one."""
        names = (dig(entry.value, "params", "event", "type") or entry.value["method"] for entry in self.entries)
        return received([name for name in names if name in tags])

    @property
    def text(self) -> str:
        """Its tokens, joined."""
        return received(
            "".join(str(event.get("text", "")) for event, _ in self._events if event.get("type") == "token")
        )

    @property
    def stop_reason(self) -> Any:
        return received(dig(self.ending and self.ending.value, "params", "stopReason"), self.ending)

    @property
    def error(self) -> Any:
        """The `error` of its `turn/completed`."""
        return received(dig(self.ending and self.ending.value, "params", "error"), self.ending)

    @property
    def cancellations(self) -> dict[Any, Any]:
        """The reason for each withdrawn request, by request id."""
        return reasons_by_id(self.events("tool_request_cancelled"), self.ending)

    @property
    def messages(self) -> list[Json]:
        """The conversation, as the last `messages_updated` has it. That normally lacks the final answer."""
        updates = self.events("messages_updated")
        return updates[-1]["messages"] if updates else received([], self.ending)

    async def until(
        self, condition: Callable[[], object], expected: str, basics: Sequence[str] = (), share: float = 1
    ) -> None:
        """Wait for something that has to happen before the turn ends."""
        process = self._rpc.process
        await self._rpc.lab.until(condition, expected, process=process, basics=basics, stop=self._over, share=share)

    async def event(self, tag: str, basics: Sequence[str] = ()) -> Json:
        """The first top-level event of this type."""
        await self.until(lambda: self.events(tag), f"item/{tag}", basics)
        return self.events(tag)[0]

    async def reaches(self, held: Hold) -> None:
        """Wait until the model has written its reply as far as `held`."""
        await self.until(lambda: held.reached, "a request to the model", ["model request"])

    async def tool_request(self) -> ToolRequest:
        """The next host call. A prompt that stands in its way, and that the case has not taken, is allowed once."""
        return await self._next_request(["host call"], 1)

    async def tool_requests(self, count: int) -> list[ToolRequest]:
        """The next `count` host calls, all pending at once. Only the source promises that; see RPC-CALL-021."""
        first = await self.tool_request()
        return [first, *[await self._next_request(["parallel calls"], _FOLLOW_UP_SHARE) for _ in range(count - 1)]]

    async def _next_request(self, basics: Sequence[str], share: float) -> ToolRequest:
        while True:
            await self.until(lambda: self._new_request() or self._new_prompt(), "item/tool_request", basics, share)
            if request := self._new_request():
                self._requests_taken += 1
                return request
            await (await self.prompt()).decide("allow_once")

    async def prompt(self) -> Prompt:
        """The next permission prompt."""
        await self.until(lambda: self._new_prompt() or self._new_request(), "item/permission_request", ["prompt"])
        if not (prompt := self._new_prompt()):
            call = self.requests[self._requests_taken]
            raise Mismatch("item/permission_request", f"{call}, with no prompt", basics=["prompt"], entry=call.entry)
        self._prompts_taken += 1
        return prompt

    async def serve(self, content: Any = "done", **params: Any) -> None:
        """Allow every further prompt once and give every further call this answer, until the turn ends."""
        while not self.ending:
            await self.until(
                lambda: self.ending or self._new_request() or self._new_prompt(),
                "turn/completed",
                self._basics_of_ending(),
            )
            if not self.ending:
                await self._serve_one(content, params)

    async def _serve_one(self, content: Any, params: Json) -> None:
        if self._new_request():
            await (await self.tool_request()).respond(content, **params)
        else:
            await (await self.prompt()).decide("allow_once")

    async def ended(self) -> None:
        """Wait for `turn/completed`, whatever it says."""
        await self._rpc.lab.until(
            lambda: self.ending,
            "turn/completed",
            process=self._rpc.process,
            basics=self._basics_of_ending(),
            stop=self._stuck,
        )

    async def completed(self) -> None:
        """Wait for the turn to end, and not by an error or an interrupt."""
        await self.ended()
        if self.stop_reason in ("error", "interrupted"):
            basics = ["turn completes", *(["tool/respond"] if self.requests else [])]
            raise Mismatch("a turn that completes", self._outcome(), basics=basics, entry=self.ending)

    async def interrupt(self) -> Reply:
        """`turn/interrupt`, which must be accepted; then wait for the turn's end."""
        self._interrupted = True
        frame = self._rpc.frame("turn/interrupt", {"sessionId": self.session_id})
        reply = await self._rpc.exchange(frame, self._basics_of_ending())
        self._rpc.result_of("turn/interrupt", reply)
        await self.ended()
        return reply

    def _new_request(self) -> ToolRequest | None:
        return self.requests[self._requests_taken] if len(self.requests) > self._requests_taken else None

    def _new_prompt(self) -> Prompt | None:
        return self.prompts[self._prompts_taken] if len(self.prompts) > self._prompts_taken else None

    def _outcome(self) -> str:
        error = f": {brief(self.error)}" if self.error else ""
        return f"the turn ended with stopReason {brief(self.stop_reason)}{error}"

    def _over(self) -> Stop | None:
        return (self._outcome(), self.ending) if self.ending else None

    def _stuck(self) -> Stop | None:
        """Nothing will answer a call or prompt that the case has not taken, so the turn cannot end."""
        unexpected = self._new_request() or self._new_prompt()
        if unexpected and not (unexpected.settled or self._interrupted or self._rpc.process.stdin_closed):
            return f"the turn is waiting on an unexpected {unexpected}", unexpected.entry
        return None

    def _basics_of_ending(self) -> list[str]:
        """However a turn is ended, that takes for granted that one like it can end by itself."""
        basics = ["turn ends"]
        if any(event.get("type") in ("tool_request", "tool_call") for event, _ in self._events):
            basics.append("turn with a call ends")
        if self._interrupted:
            basics.append("interrupt of a call" if self.requests or self.prompts else "turn/interrupt")
        elif self._rpc.process.stdin_closed:
            basics.append("exit")
        return basics
