"""One session of an RPC process."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jan_conformance.protocol.reply import Reply
from jan_conformance.protocol.turn import Turn
from jan_conformance.protocol.values import Json
from jan_conformance.provider import Hold, hold

if TYPE_CHECKING:
    from jan_conformance.protocol.rpc import Rpc


class Session:
    def __init__(self, rpc: Rpc, started: Json) -> None:
        self.rpc = rpc
        self.id: str = started["sessionId"]
        self.started = started
        """The result of `session/start` or `session/fork`."""

    async def request(self, method: str, **params: Any) -> Reply:
        """A request about this session, accepted or refused."""
        return await self.rpc.request(method, {"sessionId": self.id, **params})

    async def call(self, method: str, **params: Any) -> Json:
        """A request about this session that must be accepted; its result."""
        basics = ["host tools"] if "tools" in params else []
        return self.rpc.result_of(method, await self.request(method, **params), basics)

    async def fork(self) -> Session:
        reply = await self.request("session/fork")
        return Session(self.rpc, self.rpc.result_of("session/fork", reply, id_key="sessionId"))

    async def start_turn(self, input: Any = "hello") -> Turn:
        """Start a turn and return as soon as it is accepted."""
        reply, turn = await self.rpc.request_turn(self, input)
        self.rpc.result_of("turn/start", reply)
        return turn

    async def run_turn(self, input: Any = "hello") -> Turn:
        """Start a turn that makes no host call, and wait for it to complete."""
        turn = await self.start_turn(input)
        await turn.completed()
        return turn

    async def serve_turn(self, input: Any = "hello", content: Any = "done", **params: Any) -> Turn:
        """Run a turn to completion, allowing each prompt and answering each host call with `content`."""
        turn = await self.start_turn(input)
        await turn.serve(content, **params)
        await turn.completed()
        return turn

    async def park_turn(self, input: Any = "hello") -> tuple[Turn, Hold]:
        """Start a turn and leave it waiting for the model, which says "ok" once the hold is released."""
        held = hold()
        self.rpc.lab.model.reply(held, "ok")
        turn = await self.start_turn(input)
        await turn.reaches(held)
        return turn, held
