"""Params that break the binary's own schema, for every method in it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from jan_conformance.generate.oracle import params as oracle
from jan_conformance.generate.oracle.params import PROJECT, REQUEST, SAMPLES, SESSION
from jan_conformance.generate.oracle.values import JSON_TYPES
from jan_conformance.generate.shrink import renamed
from jan_conformance.generate.strategies.draw import values_of
from jan_conformance.generate.strategies.params import params_of, spoiled_params
from jan_conformance.generate.trial import Subject, Trial, show
from jan_conformance.protocol.reply import Reply
from jan_conformance.protocol.session import Session
from jan_conformance.protocol.turn import Turn
from jan_conformance.protocol.values import Json, reader, tool
from jan_conformance.provider import call
from jan_conformance.spec.errors import INVALID_PARAMS, METHOD_NOT_FOUND
from jan_conformance.spec.methods import METHODS
from jan_conformance.spec.schemas import dig

_MAX_METHODS = 100
_EXAMPLES_PER_ROUND = 300
_NO_CONTROL = "outcome: not judged, since the request is refused without its flaw too"
_DURING_A_TURN = ("turn/steer", "turn/interrupt", "tool/respond", "permission/respond")
_FLAWS = (
    *("missing key", "unknown key", "negative number", "string that is not listed"),
    *(f"{name} of the wrong type" for name in JSON_TYPES),
)


def _kind(method: str) -> str:
    return f"method: {method}" if method in METHODS else f"method with no rules yet: {method[:80]}"


class BrokenParams(Subject):
    """An example is `{"method": ..., "params": ...}`."""

    def __init__(self, schemas: dict[str, Any]) -> None:
        self._schemas = dict(list(schemas.items())[:_MAX_METHODS])
        self.kinds = (*map(_kind, self._schemas), *(f"flaw: {flaw}" for flaw in _FLAWS))

    def draw(self, count: int, seed: str) -> Iterator[Any]:
        """Each round tries every flaw at every place. A count below one round takes some for each method."""
        rounds, stride = max(round(count / _EXAMPLES_PER_ROUND), 1), max(_EXAMPLES_PER_ROUND // count, 1)
        for method, schema in self._schemas.items():
            drawn = (
                each for param in params_of(schema) for each in self._spoiled(schema, param, rounds, f"{seed}/{method}")
            )
            examples = {json.dumps(params): {"method": method, "params": params} for params in drawn}
            yield from list(filter(self.admits, examples.values()))[::stride]

    def _spoiled(self, schema: Any, param: str | None, rounds: int, seed: str) -> list[Any]:
        try:
            return [
                each for ways in values_of(spoiled_params(schema, param))(rounds, f"{seed}/{param}") for each in ways
            ]
        except Exception:
            # Only a schema that this suite has not met is the binary's to answer for; its count in the report is 0.
            if all(name in SAMPLES for name in params_of(schema) if name):
                raise
            return []

    def admits(self, example: Any) -> bool:
        method = dig(example, "method")
        if not (isinstance(method, str) and method in self._schemas and example.keys() == {"method", "params"}):
            return False
        params = example["params"]
        if (flaw := oracle.breach(self._schemas[method], params)) is None or flaw.path[:1] == ("tools",) != flaw.path:
            return False
        others = [key for key in params if key in SAMPLES and key != flaw.path[0]] if flaw.path else []
        return method not in METHODS or all(params[key] == SAMPLES[key] for key in others)

    def describe(self, example: Any) -> str:
        return f"{example['method']} with {show(example['params'])}"

    async def run(self, trial: Trial, example: Any) -> None:
        method, params, schema = example["method"], example["params"], self._schemas[example["method"]]
        flaw = oracle.breach(schema, params)
        assert flaw
        trial.kinds.update([_kind(method), f"flaw: {flaw.kind}"])
        trial.rule = flaw.rule
        scene = await _Scene.prepared(trial, method)
        reply = await scene.try_flawed(params)
        if reply == METHOD_NOT_FOUND:
            trial.fail("RPC-SCHEMA-004", "a listed method", f"{method} to exist, as listed", repr(reply), reply.entry)
        elif reply.accepted or method not in METHODS:
            # What a new method does with good params cannot be known, so it is sent none.
            trial.replied(flaw.rule, f"the reply to params with {flaw.kind}", reply, INVALID_PARAMS)
            if not reply.accepted:
                await scene.session.rpc.fence()
        else:
            await _against_control(trial, scene, oracle.repaired(schema, params, flaw), flaw, reply)


async def _against_control(trial: Trial, scene: _Scene, good: Json, flaw: oracle.Breach, reply: Reply) -> None:
    """A refusal counts only if the same request without the flaw is served, and it must leave that request possible."""
    after = await scene.try_good(good)
    if not after.accepted:
        await trial.tidy()
        if not (await (await _Scene.prepared(trial, scene.method)).try_good(good)).accepted:
            trial.kinds[_NO_CONTROL] += 1
            return
    if trial.replied(flaw.rule, f"the reply to params with {flaw.kind}", reply, INVALID_PARAMS):
        trial.check(flaw.rule, after.accepted, "good params to be served after a refusal", after, after.entry)


class _Scene:
    """A process in the state in which a method has something to act on."""

    def __init__(self, trial: Trial, method: str, session: Session, turn: Turn | None = None) -> None:
        self.method, self.session, self._turn = method, session, turn
        request_id = [*turn.requests, *turn.prompts][0].id if turn else "never-issued"
        self._live = {SESSION: session.id, REQUEST: request_id, PROJECT: str(trial.lab.project)}

    @classmethod
    async def prepared(cls, trial: Trial, method: str) -> _Scene:
        rpc = await trial.rpc()
        if method not in _DURING_A_TURN:
            return cls(trial, method, await rpc.start_session())
        prompts = method == "permission/respond"
        session = await rpc.start_session(tools=[tool("look", capability="actuator") if prompts else reader("look")])
        trial.lab.model.reply(call("look"))
        turn = await trial.start_turn(session)
        await (turn.prompt() if prompts else turn.tool_request())
        return cls(trial, method, session, turn)

    async def try_flawed(self, params: Any) -> Reply:
        reply = await self._request(params)
        if reply.accepted and (self._turn or self.method == "turn/start"):
            await self.session.rpc.close()  # There is no telling what the turn is doing now.
        return reply

    async def try_good(self, params: Json) -> Reply:
        """A turn that this sets going is seen to its end."""
        if self.method == "turn/start":
            reply, self._turn = await self.session.rpc.request_turn(self.session, params["input"])
        else:
            reply = await self._request(params)
        if self._turn and reply.accepted and self.method != "turn/steer":
            await self._turn.serve()
        return reply

    async def _request(self, params: Any) -> Reply:
        for name, value in self._live.items():
            params = renamed(params, name, value)
        reply = await self.session.rpc.request(self.method, params)
        if self.method == "initialize":
            await self.session.rpc.handshake()  # Any `initialize` ends the handshake before it.
        return reply
