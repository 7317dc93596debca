"""The client's part in a turn, said once for both transports, with lines written in unusual ways."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jan_conformance.harness.lab import Lab
from jan_conformance.protocol.reply import Reply
from jan_conformance.protocol.rpc import Rpc
from jan_conformance.protocol.session import Session
from jan_conformance.protocol.stream import Run, user, user_parts
from jan_conformance.protocol.stream_pending import RunCall, RunPrompt
from jan_conformance.protocol.turn import ToolRequest, Turn
from jan_conformance.protocol.values import Json
from jan_conformance.transcript.framing import encode

_NOT_ASCII = re.compile(rb"[\x80-\xff]")


@dataclass(frozen=True)
class Writes:
    """How to write a line that is not all ASCII."""

    parted: int = 0
    """In two writes, the first of which ends this many bytes into a character."""
    line_bytes: int = 0
    """Padded with spaces to this length, its line feed included."""

    def pieces(self, value: Json) -> tuple[bytes, bytes]:
        """What goes out ahead, if anything, and the rest."""
        line = encode(value) + b"\n"
        if not (found := _NOT_ASCII.search(line)):
            return b"", line
        line = line[:-2] + b" " * (self.line_bytes - len(line)) + line[-2:]
        middle = found.start() + self.parted if self.parted else 0
        return line[:middle], line[middle:]


class SavingRpc(Rpc):
    """Its sessions are saved, and its requests are written as `writes` says."""

    writes = Writes()
    latest: Session | None = None
    """The session that was last given a turn."""

    def session_params(self, **params: Any) -> Json:
        return super().session_params(**{"ephemeral": False, **params})

    async def request_turn(self, session: Session, input: Any) -> tuple[Reply, Turn]:
        reply, turn = await super().request_turn(session, input)
        self.latest = session if reply.accepted else self.latest
        return reply, turn

    async def exchange(self, frame: Json, basics: Sequence[str] = ()) -> Reply:
        if self.writes == Writes():
            return await super().exchange(frame, basics)
        ahead, rest = self.writes.pieces(frame)
        if ahead:
            # One short write is read whole, so the answer to the request before it shows that the piece was read.
            fence = self.frame("session/list", {})
            self.process.write(encode(fence) + b"\n" + ahead)
            await self.reply_to(fence)
        self.process.write(rest)
        return await self.reply_to(frame, basics)


class RpcClient:
    """Acts in one turn of an RPC session."""

    def __init__(self, session: Session, turn: Turn) -> None:
        self.session, self.turn, self.process = session, turn, session.rpc.process

    def events(self, *tags: str) -> list[Json]:
        return self.turn.events(*tags)

    async def respond(self, request: ToolRequest | RunCall, content: Any, error: bool = False, **more: Any) -> None:
        assert isinstance(request, ToolRequest)
        await request.respond(content, **({"isError": True} if error else {}), **more)

    async def steer(self, text: str) -> None:
        await self.session.call("turn/steer", input=text)

    async def deny(self) -> None:
        await (await self.turn.prompt()).decide("deny")

    async def stop(self) -> None:
        await self.turn.interrupt()

    async def succeeded(self) -> None:
        await self.turn.completed()


class RunClient:
    """Acts in one stream-json run."""

    def __init__(self, lab: Lab, run: Run, writes: Writes | None = None) -> None:
        self.lab, self.turn, self.process, self._writes = lab, run, run.process, writes or Writes()

    def events(self, *tags: str) -> list[Json]:
        return self.turn.records(*tags)

    async def respond(self, request: ToolRequest | RunCall, content: Any, error: bool = False, **more: Any) -> None:
        assert isinstance(request, RunCall)
        await self._send(request.answer(content, **({"is_error": True} if error else {}), **more))

    async def steer(self, content: str | list[Json]) -> None:
        """Lines are handled in order, so it is queued before any answer that follows it."""
        await self._send(user(content) if isinstance(content, str) else user_parts(*content))

    async def deny(self) -> None:
        prompt: RunPrompt = await self.turn.prompt()
        prompt.decide("deny")

    async def stop(self) -> None:
        await self.turn.abort()

    async def succeeded(self) -> None:
        await self.turn.succeeded()

    async def _send(self, record: Json) -> None:
        ahead, rest = self._writes.pieces(record)
        if ahead:
            # As in `SavingRpc`, with a junk line for the request.
            refused = len(self.events("input_error"))
            self.process.write(b"junk\n" + ahead)
            await self.turn.until(
                lambda: self.events("input_error")[refused:], "an input_error for a junk line", ["input_error"]
            )
        self.process.write(rest)


Client = RpcClient | RunClient
