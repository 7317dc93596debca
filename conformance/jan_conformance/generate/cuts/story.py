"""Sending one example's texts through the binary, until one does not arrive whole."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from jan_conformance.generate.client import Client, RpcClient, RunClient, SavingRpc, Writes
from jan_conformance.generate.cuts.examples import FAR_BEHIND, LEAVES, Example
from jan_conformance.generate.property import PropertyRun
from jan_conformance.monitor.base import brief
from jan_conformance.process.usage import is_busy
from jan_conformance.protocol.delegation import Child, dispatch
from jan_conformance.protocol.session import Session
from jan_conformance.protocol.stream import Run
from jan_conformance.protocol.values import reader, text_part, tool
from jan_conformance.provider import CHAT, Call, Hold, Request, Step, call, hold, http_error, reasoning, stream_error
from jan_conformance.spec.errors import INVALID_PARAMS, METHOD_NOT_FOUND
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry

RULES = {
    "result": ("RPC-CALL-004", "SJ-CALL-002"),
    "error result": ("RPC-CALL-018", "SJ-CALL-002"),
    "result in parts": ("RPC-CALL-024", "SJ-CALL-002"),
    "steer": ("RPC-TURN-015", "SJ-INPUT-001"),
    "prompt": ("RPC-SESSION-010", "PROV-HISTORY-006"),
    "description": ("RPC-TOOLS-005", "SJ-INIT-006"),
    "arguments": ("RPC-CALL-001", "SJ-CALL-001"),
    "details": ("RPC-CALL-009", "SJ-CALL-004"),
    "tokens": ("RPC-TURN-005", "PROV-WIRE-007"),
    "reasoning": ("PROV-WIRE-008", "PROV-WIRE-008"),
    "error body": ("RPC-TURN-010", "SJ-RESULT-005"),
    "stream error": ("RPC-TURN-009", "SJ-RESULT-006"),
    "end": ("RPC-TURN-006", "SJ-RESULT-001"),
    "success": ("RPC-TURN-007", "SJ-RESULT-002"),
}
"""What is broken, on RPC and on stream-json, if this text does not arrive whole or the binary stops at it."""
_RESULTS = ("result", "error result", "result in parts")
_WITH_A_CALL = {*_RESULTS, "steer", "description", "arguments", "remark", "reasoning", "details"}
_OVERFLOW = "maximum context length exceeded"
_PAUSE, _LONG_PAUSE = 0.15, 3.0
"""Seconds for which a slow reader reads nothing. No check depends on what the binary gets done in them."""


class TextDiffers(Exception):
    """A text did not arrive whole, which is the cause of whatever else goes wrong with it."""


def _divided(text: str, count: int) -> list[str]:
    return [text[len(text) * n // count : len(text) * (n + 1) // count] for n in range(count)]


def _where_it_differs(sent: str, found: list[str]) -> str:
    if not found:
        return "no such text"
    starts = [each[max(each.find(sent[:4]), 0) :] for each in found]
    same, got = max((len(os.path.commonprefix([sent, each])), each) for each in starts)  # noqa: RUF071
    rest = brief(got[same : same + 12]) if got[same:] else "nothing"
    return f"{len(sent[:same].encode())} of its {len(sent.encode())} bytes, and then {rest}"


class TextStory:
    """What is the same on both transports."""

    column = 0

    def __init__(self, run: PropertyRun, example: Example) -> None:
        self.run, self.example, self.lab, self.model = run, example, run.lab, run.lab.model
        self.text, self.has = example.text, example.carriers.__contains__
        self.writes = Writes(example.parted, example.line_bytes)
        schema = {"type": "object", "description": self.text("description")}
        # The call of an actuator goes through a prompt, which may show part of its arguments.
        self.tools = [
            tool("move", capability="actuator"),
            reader("look", description=self.text("description"), parameters=schema),
        ]

    async def start(self) -> Client:
        raise NotImplementedError

    async def refuse_a_line(self, client: Client) -> None:
        """While a call is pending."""

    def rule(self, carrier: str) -> str:
        """It is also the one to blame from now on, should the binary stop."""
        self.run.rule = RULES[carrier][self.column]
        return self.run.rule

    def arrives(
        self, rule: str, what: str, sent: str, found: Iterable[Any], entry: Entry | None = None, alone: bool = False
    ) -> None:
        """One of the texts in `found` must hold `sent`, and if that is to be `alone`, nothing else."""
        texts = [str(each) for each in found if isinstance(each, str)]
        whole = sent in texts if alone else any(sent in each for each in texts)
        if not self.run.check(
            rule, whole, f"{what}, unchanged", "" if whole else _where_it_differs(sent, texts), entry
        ):
            raise TextDiffers

    async def converse(self) -> Client:
        """One turn or run, with a call for each kind of result and then the answer."""
        results = [name for name in _RESULTS if self.has(name)]
        if not results and (_WITH_A_CALL.intersection(self.example.carriers) or self.has("refused line")):
            results = ["result"]
        calls = [call("look") if n else call("move", {"to": self.text("arguments")}) for n in range(len(results))]
        opening: list[Step] = [reasoning(self.text("reasoning")), self.text("remark")]
        for made in calls:
            self.model.reply(*(opening if made is calls[0] else []), made)
        held, written = hold(), hold()
        written.release()
        self.model.reply(held, *_divided(self.text("answer"), self.example.deltas), written)
        client = await self.start()
        for name in results:
            await self._answer(client, name, first=name == results[0])
        await client.turn.reaches(held)
        self._check_input(client, dict(zip(results, calls, strict=True)), self.model.last)
        self.rule("end")
        if self.example.reader:
            await self._read_slowly(client, held, written)
        held.release()
        await client.turn.ended()
        return client

    async def _answer(self, client: Client, name: str, first: bool) -> None:
        if first:
            await client.turn.until(lambda: self.model.requests, "a request to the model")
            self.rule("arguments")
        request = await client.turn.tool_request()
        if first and self.has("refused line"):
            await self.refuse_a_line(client)
        if first and self.has("steer"):
            self.rule("steer")
            await client.steer(self.text("steer"))
        self.rule(name)
        content = [text_part(self.text(name))] if name == "result in parts" else self.text(name)
        details = {"details": {"shown": self.text("details")}} if first and self.has("details") else {}
        await client.respond(request, content, name == "error result", **details)

    def _check_input(self, client: Client, calls: dict[str, Call], request: Request) -> None:
        for name, made in calls.items():
            told = [request.tool_result(made)]
            self.arrives(self.rule(name), f"the host's {name} at the model", self.text(name), told, request.entry)
        for name in filter(self.has, ("steer", "prompt")):
            self.arrives(
                self.rule(name), f"the {name} at the model", self.text(name), request.user_texts, request.entry
            )
        if self.has("description"):
            found = [dig(each, "parameters", "description") for each in request.plain_tools]
            what = "a description in a tool's schema at the model"
            self.arrives(self.rule("description"), what, self.text("description"), found, request.entry)
        if self.has("arguments"):
            asked = client.turn.requests[0]
            found = [dig(asked.args, "to")]
            what = "the model's arguments at the host"
            self.arrives(self.rule("arguments"), what, self.text("arguments"), found, asked.entry, alone=True)

    async def _read_slowly(self, client: Client, held: Hold, written: Hold) -> None:
        process, wait = client.process, self.lab.supervisor.wait
        seconds = _LONG_PAUSE if self.example.reader == FAR_BEHIND else _PAUSE
        process.pause_reading()
        held.release()
        await wait(lambda: written.reached or written.dropped, _LONG_PAUSE)
        await is_busy(process.pid, _LONG_PAUSE)  # Until it has done all that it can without a reader.
        await wait(lambda: False, seconds)
        if self.example.reader == LEAVES:
            self.run.rule = "RPC-SHUTDOWN-003"
            process.close_stdin()
            await wait(lambda: False, seconds)
        process.resume_reading()

    async def check_output(self, client: Client) -> None:
        self.rule("success")
        await client.succeeded()
        remark = self.text("remark") if client.turn.requests else ""
        tokens = "".join(str(event.get("text")) for event in client.events("token"))
        self.arrives(
            self.rule("tokens"), "the model's text in tokens", remark + self.text("answer"), [tokens], alone=True
        )
        if self.has("details"):
            shown = [dig(event, "details", "shown") for event in client.events("tool_details")]
            self.arrives(self.rule("details"), "the host's details in tool_details", self.text("details"), shown)
        if self.has("reasoning"):
            thoughts = "".join(str(event.get("text")) for event in client.events("reasoning"))
            self.arrives(self.rule("reasoning"), "the model's reasoning", self.text("reasoning"), [thoughts])

    def failures(self) -> Iterable[tuple[str, list[Step]]]:
        """Each reply that fails, by carrier. The body is plain text, since Jan quotes one in JSON with its escapes."""
        body, broken = self.text("error body"), self.text("stream error")
        replies: dict[str, list[Step]] = {
            "error body": [http_error(body, plain=True)],
            "stream error": [broken, stream_error(broken[::-1])],
        }
        return [(name, reply) for name, reply in replies.items() if self.has(name)]

    @property
    def needs_a_conversation(self) -> bool:
        own = {"prompt", "answer", "next turn", "refused line", *_WITH_A_CALL}
        return bool(own.intersection(self.example.carriers))


class RpcStory(TextStory):
    _session: Session

    async def start(self) -> Client:
        self.run.rule = "RPC-TURN-001"
        return await self._turn(self._session, self.text("prompt"))

    async def _turn(self, session: Session, prompt: str = "hello") -> RpcClient:
        reply, turn = await self.run.request_turn(session, prompt)
        session.rpc.result_of("turn/start", reply)
        return RpcClient(session, turn)

    async def refuse_a_line(self, client: Client) -> None:
        """A refusal may quote what it refuses."""
        text, rpc = self.text("refused line"), self._session.rpc
        for rule, method, params, refusal in (
            ("RPC-ERROR-001", text, {}, METHOD_NOT_FOUND),
            ("RPC-ERROR-004", "session/fork", {"sessionId": text}, INVALID_PARAMS),
            ("RPC-CALL-015", "tool/respond", {"requestId": text, "content": "done"}, INVALID_PARAMS),
        ):
            self.run.rule = rule
            if not self.run.replied(rule, "the reply to a long name", await rpc.request(method, params), refusal):
                raise TextDiffers

    async def play(self) -> None:
        rpc = await self.run.rpc(SavingRpc)
        assert isinstance(rpc, SavingRpc)
        rpc.writes = self.writes
        self.rule("description")
        self._session = await rpc.start_session(tools=self.tools)
        if self.needs_a_conversation:
            await self._check_ending(await self.converse())
        if self.has("next turn"):
            await self._next_turn()
        if self.has("system prompt"):
            await self._system_prompt(rpc)
        if self.has("subagent task"):
            await self._subagent(rpc)
        if self.has("file"):
            await self._file(rpc)
        for name, reply in self.failures():
            await self._fail(rpc, name, reply)

    async def _check_ending(self, client: Client) -> None:
        assert isinstance(client, RpcClient)
        turn = client.turn
        if self.example.reader == LEAVES and turn.stop_reason == "interrupted":
            self.run.lab.checked["RPC-SHUTDOWN-003"] += 1
            return
        # The docs let a runtime give up on a reader that is behind. Only the size of Jan's queue says when.
        ending = f"stopReason {brief(turn.stop_reason)}, error {brief(turn.error)}"
        expected = "a turn to complete although its reader falls behind"
        if self.example.reader and not self.run.check("RPC-FRAMING-019", not turn.error, expected, ending, turn.ending):
            raise TextDiffers
        if self.example.reader != LEAVES:
            await self._session.rpc.fence()  # A late event breaks the rule on order, and none of these.
        await self.check_output(client)

    async def _next_turn(self) -> None:
        """Its prompt is the earlier answer, which is then recalled. Its request overflows, which has it summarised."""
        self.model.clear()
        compacts = not self.lab.lacks("compaction-events")
        self.model.side_reply = (self.text("next turn"),)
        self.model.reply(http_error(_OVERFLOW) if compacts else "ok")
        self.run.rule = rule = "RPC-SESSION-010"
        turn = (await self._turn(self._session, self.text("answer"))).turn
        await turn.until(lambda: self.model.requests, "a request to the model", ["model request"])
        request, self.run.rule = self.model.requests[0], "RPC-TURN-006"
        await turn.ended()
        history = [*request.user_texts, *(result.text for result in request.tool_results)]
        for name in filter(self.has, ("prompt", *_RESULTS)):
            self.arrives(rule, f"an earlier {name} in the history", self.text(name), history, request.entry)
        self.arrives(
            rule, "an earlier answer in the history", self.text("answer"), request.assistant_texts, request.entry
        )
        # With too little to drop, the overflow itself ends the turn.
        if turn.events("compaction") or _OVERFLOW not in str(turn.error):
            self.run.rule = "PROV-COMPACT-002" if compacts else "RPC-TURN-007"
            await turn.completed()

    async def _system_prompt(self, rpc: SavingRpc) -> None:
        self.model.clear()
        self.run.rule = rule = "RPC-SESSION-024"
        text = self.text("system prompt")
        await (await self._turn(await rpc.start_session(systemPrompt=text))).succeeded()
        self.arrives(rule, "the system prompt at the model", text, [self.model.last.system], self.model.last.entry)

    async def _subagent(self, rpc: SavingRpc) -> None:
        """Jan promises neither a child's task nor its answer whole, so here the turn has only to complete."""
        self.model.clear()
        child = Child(self.model)
        child.task = self.text("subagent task")
        child.reply(child.task[::-1][:20_000])
        self.model.reply(dispatch(child))
        self.rule("success")
        await (await self._turn(await rpc.start_session(builtins=False, subagents=True))).succeeded()

    async def _file(self, rpc: SavingRpc) -> None:
        """Jan's own tools may shorten what they show of a file, so here too the turn has only to complete."""
        self.model.clear()
        self.model.reply(call("write", {"path": "note.txt", "content": self.text("file")}))
        self.model.reply(call("read", {"path": "note.txt"}))
        self.rule("success")
        client = await self._turn(await rpc.start_session())
        await client.turn.serve()
        await client.succeeded()

    async def _fail(self, rpc: SavingRpc, name: str, reply: list[Step]) -> None:
        self.model.clear()
        self.model.reply(*reply, times=None)
        rule = self.rule(name)
        client = await self._turn(await rpc.start_session())
        error = await client.turn.event("error", ["failed turn"])
        await client.turn.ended()
        if name == "error body":
            self.arrives(rule, "the provider's error text in item/error", self.text(name), [error.get("message")])
        else:
            what = "the text before a failure in tokens"
            self.arrives("RPC-TURN-012", what, self.text(name), [client.turn.text], alone=True)


class RunStory(TextStory):
    column = 1

    async def start(self) -> Client:
        self.rule("end")
        return RunClient(self.lab, await Run.start(self.lab, tools=self.tools, task=self.text("prompt")), self.writes)

    async def refuse_a_line(self, client: Client) -> None:
        """A refusal quotes the start of what it refuses."""
        assert isinstance(client, RunClient)
        self.run.rule = rule = "SJ-INPUT-003"
        text = self.text("refused line")
        for line in (text.encode(), {"type": text}):
            refusals = await client.turn.refusals_of(line)
            if not self.run.check(rule, refusals, "an input_error for a long line that is not valid", "none"):
                raise TextDiffers

    async def play(self) -> None:
        if self.needs_a_conversation:
            client = await self.converse()
            assert isinstance(client, RunClient)
            result = await client.turn.ended()
            self.rule("success")
            await client.succeeded()
            self._result_has("SJ-RESULT-002", self.text("answer"), result, client.turn.ending)
            await self.check_output(client)
        if self.has("JSON result"):
            await self._json_result()
        for name, reply in self.failures():
            await self._fail(name, reply)

    def _result_has(self, rule: str, text: str, result: Any, entry: Entry | None = None) -> None:
        self.arrives(rule, "the model's text in the result", text, [dig(result, "result")], entry, alone=True)

    async def _json_result(self) -> None:
        await self.lab.configure()
        self.model.clear()
        self.model.reply(text := self.text("JSON result"))
        self.run.rule = rule = "SJ-FRAME-003"
        flags = ("--project", str(self.lab.project), "--model", CHAT.model, "--output-format", "json")
        self._result_has(rule, text, (await self.lab.command("cli", "agent", "run", *flags, "hello")).json())

    async def _fail(self, name: str, reply: list[Step]) -> None:
        self.model.clear()
        self.model.reply(*reply, times=None)
        self.rule("end")
        run = await Run.start(self.lab, duplex=False)
        result = await run.ended()
        if name == "error body":
            # No rule says how much of the error a run passes on.
            self.run.equal(self.rule(name), "`is_error` after a long error", result.get("is_error"), True, run.ending)
        else:
            self._result_has(self.rule(name), self.text(name), result, run.ending)
