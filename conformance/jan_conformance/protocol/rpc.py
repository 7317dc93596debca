"""A raw JSON-RPC client for `jan cli agent rpc`. It sends whatever a case asks, right or wrong."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from jan_conformance.harness.lab import Lab
from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.harness.preflight import HELLO
from jan_conformance.monitor.base import brief
from jan_conformance.protocol.reply import Reply
from jan_conformance.protocol.session import Session
from jan_conformance.protocol.turn import Turn
from jan_conformance.protocol.values import Json
from jan_conformance.provider import CHAT, Provider
from jan_conformance.spec.features import needed_for_request
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import EXIT_AFTER_EOF, Entry
from jan_conformance.transcript.received import ReceivedList, received

_SESSION_OPTIONS = {"builtins", "subagents", "systemPrompt", "permissions"}
_OPTIONAL_SHARE = 0.4


class Rpc:
    """One `rpc` process."""

    def __init__(self, lab: Lab) -> None:
        lab.rely_on(["initialize"])
        self.lab = lab
        self.process = lab.launch("cli", "agent", "rpc")
        self.process.on_output = self._route
        self.hello: Json = {}
        """The result of `initialize`."""
        self.replies: list[Reply] = ReceivedList()
        """Every response, in the order it came."""
        self._by_id: dict[str, Reply] = {}
        self._ids = itertools.count(1)
        self._turns: dict[str, Turn] = {}
        self._latest: Turn | None = None
        self._starting: dict[str, Turn] = {}
        """By the id of a `turn/start` whose response has not been read. The model may hear of a turn before that."""

    @classmethod
    async def launch(cls, lab: Lab, *providers: Provider) -> Rpc:
        """A process with `CHAT` and these providers configured, before any handshake."""
        await lab.configure(*providers)
        return cls(lab)

    @classmethod
    async def connect(cls, lab: Lab, *providers: Provider) -> Rpc:
        """A process that has completed the handshake."""
        rpc = await cls.launch(lab, *providers)
        await rpc.handshake()
        return rpc

    async def handshake(self) -> None:
        self.hello = await self.call("initialize", HELLO)
        self.notify("initialized", {})

    def notify(self, method: str, params: Any) -> None:
        self.process.send({"jsonrpc": "2.0", "method": method, "params": params})

    def frame(self, method: str, params: Any) -> Json:
        """A request with a fresh id, for a case to alter and send through `exchange`."""
        return {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}

    async def request(self, method: str, params: Any) -> Reply:
        """Send a request and wait for its response, accepted or refused."""
        return await self.exchange(self.frame(method, params))

    async def exchange(self, frame: Json, basics: Sequence[str] = ()) -> Reply:
        """Send any frame that has an id, and wait for the response with that id."""
        self.lab.require(*needed_for_request(str(frame.get("method")), frame.get("params")))
        self._by_id.pop(str(frame["id"]), None)
        self.process.send(frame)
        return await self.reply_to(frame, basics)

    async def reply_to(self, frame: Json, basics: Sequence[str] = ()) -> Reply:
        """The response to a frame that has been sent."""
        # By text, so that an id which comes back as another type fails the rule on ids and no other.
        key, method = str(frame["id"]), str(frame.get("method"))
        await self.lab.until(
            lambda: key in self._by_id,
            f"a response to {method}, id {brief(frame['id'])}",
            process=self.process,
            basics=(*self._basics_of_request(method), *basics),
        )
        return self._by_id[key]

    async def call(self, method: str, params: Any, basics: Sequence[str] = ()) -> Json:
        """Send a request that must be accepted, and return its result."""
        return self.result_of(method, await self.exchange(self.frame(method, params), basics), basics)

    def result_of(self, method: str, reply: Reply, basics: Sequence[str] = (), *, id_key: str | None = None) -> Json:
        """The result in `reply`, which must be there, with a string under `id_key`."""
        if not reply.accepted or (id_key and not isinstance(dig(reply.result, id_key), str)):
            expected = f"{method} to return {id_key}" if id_key else f"{method} to be accepted"
            raise Mismatch(expected, repr(reply), basics=(*self._basics_of_request(method), *basics), entry=reply.entry)
        return reply.result if isinstance(reply.result, dict) else received({}, reply.entry)

    async def fence(self) -> Reply:
        """Make a harmless request. Whatever earlier lines were going to cause by themselves has then arrived."""
        return await self.request("session/list", {})

    async def answers_to(self, line: bytes) -> list[Reply]:
        """Send any bytes as a line, and return the responses that it alone caused."""
        before = len(self.replies)
        self.process.send_line(line)
        fence = await self.fence()
        return ReceivedList(reply for reply in self.replies[before:] if reply is not fence)

    async def allow_time(self, condition: Callable[[], object]) -> bool:
        """Give the binary part of a deadline to do something that it need not do. Whether it did."""
        seconds = self.lab.worker.deadlines.seconds() * _OPTIONAL_SHARE
        await self.lab.supervisor.wait(lambda: condition() or self.process.stdout_closed, seconds)
        return bool(condition())

    def session_params(self, **params: Any) -> Json:
        """Params for `session/start`. Unless told otherwise the session is ephemeral, so no memory leaks into it."""
        return {"cwd": str(self.lab.project), "model": CHAT.model, "ephemeral": True, **params}

    async def request_session(self, **params: Any) -> Reply:
        """`session/start`, accepted or refused."""
        return await self.request("session/start", self.session_params(**params))

    async def start_session(self, **params: Any) -> Session:
        """`session/start`, which must be accepted."""
        basics = ["host tools"] if "tools" in params else []
        if params.keys() & _SESSION_OPTIONS:
            basics.append("session options")
        reply = await self.exchange(self.frame("session/start", self.session_params(**params)), basics)
        return Session(self, self.result_of("session/start", reply, basics, id_key="sessionId"))

    async def sessions(self) -> dict[str, Json]:
        """The entries of `session/list`, by id."""
        reply = await self.request("session/list", {})
        listed = self.result_of("session/list", reply).get("sessions")
        if not isinstance(listed, list) or not all(isinstance(dig(entry, "id"), str) for entry in listed):
            raise Mismatch("a list of sessions with ids", brief(listed), basics=["session/list"], entry=reply.entry)
        return received({entry["id"]: entry for entry in listed}, reply.entry)

    async def request_turn(self, session: Session, input: Any) -> tuple[Reply, Turn]:
        """`turn/start`, accepted or refused. A refused turn stays empty."""
        frame, turn = self.turn_frame(session, input)
        return await self.exchange(frame), turn

    def turn_frame(self, session: Session, input: Any) -> tuple[Json, Turn]:
        """A `turn/start` for the caller to send, and the turn that it will begin."""
        frame = self.frame("turn/start", {"sessionId": session.id, "input": input})
        turn = self._starting[str(frame["id"])] = Turn(self, session.id)
        return frame, turn

    async def close(self) -> int:
        """Close stdin, read to the end, and return the exit status."""
        self.process.close_stdin()
        await self.lab.until(lambda: self.process.finished, EXIT_AFTER_EOF, basics=["exit"])
        assert self.process.status is not None
        return self.process.status

    def _basics_of_request(self, method: str) -> list[str]:
        """The basics behind any request of this method."""
        return ["initialize", "initialized", method] if self.hello and method != "initialize" else ["initialize"]

    def _route(self, entry: Entry) -> None:
        frame = entry.value
        if entry.kind != "frame" or not isinstance(frame, dict):
            return
        if "method" in frame:
            self._route_notification(entry, frame.get("params"))
        elif frame.keys() & {"result", "error"}:
            reply = Reply(entry)
            self.replies.append(reply)
            self._by_id.setdefault(str(reply.id), reply)
            if (turn := self._starting.pop(str(reply.id), None)) and reply.accepted:
                turn.id = dig(frame, "result", "turnId")
                self._turns[str(turn.id)] = self._latest = turn

    def _route_notification(self, entry: Entry, params: Any) -> None:
        # A mislabelled or early notification is the monitor's to report; the case goes on as if it were right.
        turn = self._turns.get(str(dig(params, "turnId")))
        if turn is None:
            running = self._latest and not self._latest.ending
            turn = self._latest if running else next(iter(self._starting.values()), self._latest)
        if turn:
            turn.take(entry)
