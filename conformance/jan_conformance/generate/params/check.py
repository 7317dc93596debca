"""Params that break the binary's own schema, for every method in it."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator
from typing import Any

from jan_conformance.generate.draw import values_of
from jan_conformance.generate.params import oracle
from jan_conformance.generate.params.oracle import PROJECT, REQUEST, SAMPLES, SESSION
from jan_conformance.generate.params.strategy import flawed_params, params_of
from jan_conformance.generate.property import Property, PropertyRun, show
from jan_conformance.generate.values import JSON_TYPES, renamed
from jan_conformance.protocol.reply import Reply
from jan_conformance.protocol.session import Session
from jan_conformance.protocol.turn import Turn
from jan_conformance.protocol.values import Json, reader, tool
from jan_conformance.provider import call
from jan_conformance.spec.errors import INVALID_PARAMS, METHOD_NOT_FOUND
from jan_conformance.spec.methods import METHODS
from jan_conformance.spec.schemas import MAX_SECONDS, Schema, UnusableSchema, dig, is_well_formed
from jan_conformance.spec.time_limit import OutOfTime, on_main_thread, time_limit

_MAX_METHODS, _MAX_UNUSABLE = 100, 3
_EXAMPLES_PER_ROUND = 300
_NO_CONTROL = "outcome: not judged, since the request is refused without its flaw too"
_DURING_A_TURN = [name for name, method in METHODS.items() if method.needs_turn]
_FLAWS = (
    *("missing key", "unknown key", "negative number", "string that is not listed"),
    *(f"{name} of the wrong type" for name in JSON_TYPES),
)


def _kind(method: str) -> str:
    return f"method: {method}" if method in METHODS else f"method with no rules yet: {method[:80]}"


class BrokenParams(Property):
    """An example is `{"method": ..., "params": ...}`."""

    def __init__(self, schemas: dict[str, Any]) -> None:
        self._schemas = dict(list(schemas.items())[:_MAX_METHODS])
        self._validators = {method: Schema(schema) for method, schema in self._schemas.items()}
        self.kinds = (*map(_kind, self._schemas), *(f"flaw: {flaw}" for flaw in _FLAWS))
        self.unusable: dict[str, str] = {}
        """The methods that got no examples because of their schema, each with the cause."""

    def draw(self, count: int, seed: str) -> Iterator[Any]:
        """Each round tries every flaw at every place. A count below one round takes some for each method."""
        rounds, stride = max(round(count / _EXAMPLES_PER_ROUND), 1), max(_EXAMPLES_PER_ROUND // count, 1)
        for method, schema in self._schemas.items():
            if len(self.unusable) == _MAX_UNUSABLE:
                return
            try:
                examples = on_main_thread(functools.partial(self._examples, method, rounds, f"{seed}/{method}"))
            except (OutOfTime, UnusableSchema) as error:
                self.unusable[method] = str(error)
            except Exception as error:
                if all(name in SAMPLES for name in params_of(schema) if name) and is_well_formed(schema):
                    raise  # Such a schema needs nothing but this suite's own code.
                self.unusable[method] = f"{type(error).__name__}: {error}"
            else:
                yield from examples[:: max(stride, len(examples) // (rounds * _EXAMPLES_PER_ROUND))]

    def _examples(self, method: str, rounds: int, seed: str) -> list[Json]:
        schema = self._schemas[method]
        drawn = (values_of(flawed_params(schema, param))(rounds, f"{seed}/{param}") for param in params_of(schema))
        with time_limit(rounds * MAX_SECONDS):
            distinct = {json.dumps(params): params for each in drawn for ways in each for params in ways}
            return [{"method": method, "params": params} for params in distinct.values() if self._flaw(method, params)]

    def _flaw(self, method: str, params: Any) -> oracle.ParamFlaw | None:
        """The one flaw of these params, if the others are such as Jan accepts."""
        flaw = oracle.flaw_of(self._validators[method], params)
        if flaw is None or flaw.path[:1] == ("tools",) != flaw.path:
            return None
        others = [key for key in params if key in SAMPLES and key != flaw.path[0]] if flaw.path else []
        return flaw if method not in METHODS or all(params[key] == SAMPLES[key] for key in others) else None

    def admits(self, example: Any) -> bool:
        method = dig(example, "method")
        if not (isinstance(method, str) and method in self._schemas and example.keys() == {"method", "params"}):
            return False
        try:
            return self._flaw(method, example["params"]) is not None
        except UnusableSchema:
            return False

    def describe(self, example: Any) -> str:
        return f"{example['method']} with {show(example['params'])}"

    async def check(self, run: PropertyRun, example: Any) -> None:
        method, params, schema = example["method"], example["params"], self._schemas[example["method"]]
        try:
            flaw = self._flaw(method, params)
        except UnusableSchema as error:
            self.unusable[method] = str(error)
            return
        assert flaw
        run.kinds.update([_kind(method), f"flaw: {flaw.kind}"])
        run.rule = flaw.rule
        setup = await _MethodSetup.prepared(run, method)
        reply = await setup.try_flawed(params)
        if reply == METHOD_NOT_FOUND:
            run.fail("RPC-SCHEMA-004", "a listed method", f"{method} to exist, as listed", repr(reply), reply.entry)
        elif reply.accepted or method not in METHODS:
            # What a new method does with good params cannot be known, so it is sent none.
            run.replied(flaw.rule, f"the reply to params with {flaw.kind}", reply, INVALID_PARAMS)
            if not reply.accepted:
                await setup.session.rpc.fence()
        else:
            await _against_control(run, setup, oracle.repaired(schema, params, flaw), flaw, reply)


async def _against_control(
    run: PropertyRun, setup: _MethodSetup, good: Json, flaw: oracle.ParamFlaw, reply: Reply
) -> None:
    """A refusal counts only if the same request without the flaw is served, and it must leave that request possible."""
    after = await setup.try_good(good)
    if not after.accepted:
        await run.clean_up()
        if not (await (await _MethodSetup.prepared(run, setup.method)).try_good(good)).accepted:
            run.kinds[_NO_CONTROL] += 1
            return
    if run.replied(flaw.rule, f"the reply to params with {flaw.kind}", reply, INVALID_PARAMS):
        run.check(flaw.rule, after.accepted, "good params to be served after a refusal", after, after.entry)


class _MethodSetup:
    """A process in the state in which a method has something to act on."""

    def __init__(self, run: PropertyRun, method: str, session: Session, turn: Turn | None = None) -> None:
        self.method, self.session, self._turn = method, session, turn
        request_id = [*turn.requests, *turn.prompts][0].id if turn else "never-issued"
        self._live = {SESSION: session.id, REQUEST: request_id, PROJECT: str(run.lab.project)}

    @classmethod
    async def prepared(cls, run: PropertyRun, method: str) -> _MethodSetup:
        rpc = await run.rpc()
        if method not in _DURING_A_TURN:
            return cls(run, method, await rpc.start_session())
        prompts = method == "permission/respond"
        session = await rpc.start_session(tools=[tool("look", capability="actuator") if prompts else reader("look")])
        run.lab.model.reply(call("look"))
        turn = await run.start_turn(session)
        await (turn.prompt() if prompts else turn.tool_request())
        return cls(run, method, session, turn)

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
