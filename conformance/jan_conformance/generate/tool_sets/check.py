"""Host-tool declarations through `session/start` and `session/tools/set`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from jan_conformance.generate.draw import distinct, values_of
from jan_conformance.generate.property import Property, PropertyRun, plain_result
from jan_conformance.generate.tool_sets import common, oracle
from jan_conformance.generate.tool_sets.common import ORDINARY_SIZE, echoed, host_names, own_tools, schemas_sent
from jan_conformance.generate.tool_sets.oracle import LIMITS, MALFORMED, Flaw
from jan_conformance.generate.tool_sets.strategy import FLAW_MAKERS, flawed_sets, valid_sets
from jan_conformance.protocol.reply import ACCEPTED, Reply
from jan_conformance.protocol.rpc import Rpc
from jan_conformance.protocol.session import Session
from jan_conformance.protocol.values import Json, reader
from jan_conformance.spec.errors import INVALID_PARAMS, INVALID_TOOLS
from jan_conformance.spec.schemas import dig
from jan_conformance.spec.tool_names import WHITE_SPACE, advertised, is_simple

START, SET = "session/start", "session/tools/set"
_EARLIER, _OLD_SCHEMA = "declared-earlier", {"type": "object", "title": "old"}
_DOCUMENTED_FLAWS = ("RPC-TOOLS-009", "RPC-TOOLS-010", "RPC-TOOLS-011", "RPC-TOOLS-012")
_EXTRA_WEIGHT = {"reserved name": 5, "duplicate name": 10, "unknown key": 10}
_NO_CONTROL = "outcome: not judged, since the set is refused without its flaw too"


class _Declarations(Property):
    """An example is `{"method": ..., "tools": [...]}`, with `"builtins": true` for a session that has Jan's own too."""

    flawed: bool

    def __init__(self, method: str) -> None:
        self._method = method

    def admits(self, example: Any) -> bool:
        if dig(example, "method") not in (START, SET) or not oracle.predictable(example.get("tools")):
            return False
        known = example.keys() <= {"method", "tools", "builtins"} and example.get("builtins", True) is True
        return known and bool(oracle.flaws(oracle.expand(example["tools"]))) == self.flawed

    def describe(self, example: Any) -> str:
        builtins = "" if "builtins" in example else " (builtins: false)"
        return f"{example['method']}{builtins} with these tools:{common.listing(example['tools'])}"

    def shortcuts(self, example: Any) -> Iterator[Any]:
        yield {**example, "method": START}
        yield from ({**example, "tools": tools} for tools in common.simpler_sets(example["tools"]))

    def _drawn(self, sets: Any, count: int, seed: str) -> Iterator[Json]:
        examples = sets.map(lambda tools: {"method": self._method, "tools": tools})
        return distinct(values_of(examples), count, seed, self.admits)


async def _session_before(rpc: Rpc, example: Json, entries: list[Any]) -> Session | None:
    """The session whose tools the example replaces: one that is to go, and one that is to be declared anew."""
    if example["method"] == START:
        return None
    described = oracle.names([each for each in entries if dig(each, "parameters") is not None])
    again = [name for name in described if is_simple(name) and name not in oracle.RESERVED][-1:]
    tools = [reader(name, description="old", parameters=_OLD_SCHEMA) for name in dict.fromkeys([_EARLIER, *again])]
    return await rpc.start_session(builtins="builtins" in example, tools=tools)


async def _declare(rpc: Rpc, session: Session | None, example: Json, entries: list[Any]) -> Reply:
    if session:
        return await session.request(SET, tools=entries)
    return await rpc.request_session(builtins="builtins" in example, tools=entries)


class ValidSets(_Declarations):
    flawed = False
    kinds = common.VALID_KINDS

    def draw(self, count: int, seed: str) -> Iterator[Any]:
        mapped = count * 2 // 5
        for is_mapped, share in ((False, count - mapped), (True, mapped)):
            for number, example in enumerate(self._drawn(valid_sets(is_mapped), share, seed)):
                yield {**example, "builtins": True} if number % 5 == 4 else example

    async def check(self, run: PropertyRun, example: Any) -> None:
        rpc, entries = await run.rpc(), oracle.expand(example["tools"])
        run.kinds.update(common.kinds_of(entries))
        session, undocumented = await _session_before(rpc, example, entries), oracle.undocumented_rule(entries)
        large = LIMITS if len(entries) > ORDINARY_SIZE else None
        run.rule = undocumented or large or ("RPC-SESSION-012" if session else "RPC-TOOLS-015")
        reply = await _declare(rpc, session, example, entries)
        if not run.replied(run.rule, "the reply to a valid set", reply, ACCEPTED):
            return
        accepted = _AcceptedSet(run, entries, reply, replaced=session is not None)
        session = session or run.session_in(START, reply)
        if accepted.in_the_result("builtins" in example) and await accepted.with_the_provider(session):
            await accepted.in_later_replies(session)
            accepted.in_detail()


class _AcceptedSet:
    """Everything that shows an accepted set must show what was sent."""

    def __init__(self, run: PropertyRun, entries: list[Json], reply: Reply, replaced: bool) -> None:
        self._run, self._entries, self._reply = run, entries, reply
        self._undocumented = oracle.undocumented_rule(entries)
        # Shrinking tries `session/start` instead, so what is left for `session/tools/set` is that method's alone.
        self._rule = self._undocumented or ("RPC-SESSION-012" if replaced else None)
        self._tools, self._specs = dig(plain_result(reply), "tools"), dig(plain_result(reply), "toolSpecs")
        self._names = sorted(map(advertised, oracle.names(entries)))
        self._schemas = schemas_sent(entries)
        self._echoed = echoed(self._specs, entries)

    def _equal(self, rule: str, what: str, got: Any, expected: Any) -> bool:
        return self._run.equal(self._rule or rule, what, got, expected, self._reply.entry)

    def in_the_result(self, builtins: bool) -> bool:
        specified = sorted(name for name, specs in self._echoed.items() for _ in specs)
        if not (
            self._equal("RPC-TOOLS-001", "the host tools in `tools`", host_names(self._tools), self._names)
            and self._equal("RPC-TOOLS-005", "the tools in `toolSpecs`", specified, self._names)
        ):
            return False
        if not (builtins or self._undocumented):
            self._run.equal("RPC-TOOLS-003", "Jan's own tools", own_tools(self._tools), [], self._reply.entry)
        schemas = {name: dig(self._echoed[name][0], "parameters") for name in self._schemas}
        return self._equal("RPC-TOOLS-005", "`parameters` in `toolSpecs`", schemas, self._schemas)

    async def with_the_provider(self, session: Session) -> bool:
        run, model = self._run, self._run.lab.model
        run.rule = rule = self._rule or "RPC-TOOLS-002"
        await (await run.start_turn(session)).completed()
        request = model.last
        entry = request.entry
        schemas = {str(tool["name"]): tool["parameters"] for tool in request.plain_tools}
        offered, listed = sorted(request.tool_names), sorted(host_names(self._tools) + own_tools(self._tools))
        return run.equal(rule, "the tools offered to the model", offered, listed, entry) and run.equal(
            rule, "`parameters` at the model", {name: schemas[name] for name in self._schemas}, self._schemas, entry
        )

    async def in_later_replies(self, session: Session) -> None:
        run, undocumented = self._run, self._undocumented
        run.rule = undocumented or "RPC-SESSION-005"
        count = dig(await session.rpc.sessions(), session.id, "hostTools")
        run.equal(run.rule, "`hostTools` in session/list", count, len(self._entries), session.rpc.replies[-1].entry)
        run.rule = undocumented or "RPC-SESSION-011"
        current = await _tools_of(session)
        got = {
            "tools": host_names(dig(current, "tools")),
            "toolSpecs": echoed(dig(current, "toolSpecs"), self._entries),
        }
        expected = {"tools": self._names, "toolSpecs": self._echoed}
        run.equal(run.rule, "session/tools/get", got, expected, session.rpc.replies[-1].entry)

    def in_detail(self) -> None:
        """What only upstream's tests and source say about a spec."""
        run, entry = self._run, self._reply.entry
        if not self._entries:
            return
        where = sorted(str(dig(spec, "function", "name")) for spec in self._specs or ())
        if not self._undocumented:
            run.equal("RPC-TOOLS-006", "`function.name` in `toolSpecs`", where, self._names, entry)
        expected = {
            advertised(each["name"]): {
                "description": each.get("description", "").strip(WHITE_SPACE),
                "parameters": self._schemas.get(advertised(each["name"]), {"type": "object", "properties": {}}),
            }
            for each in self._entries
        }
        specs = {name: {key: self._echoed[name][0].get(key) for key in fields} for name, fields in expected.items()}
        if run.equal("RPC-TOOLS-020", "descriptions and defaults in `toolSpecs`", specs, expected, entry):
            request = run.lab.model.last
            told = {tool["name"]: tool["description"] or "" for tool in request.plain_tools}
            said = {name: fields["description"] for name, fields in expected.items()}
            run.equal(
                "RPC-TOOLS-020", "descriptions at the model", {name: told[name] for name in said}, said, request.entry
            )


class FlawedSets(_Declarations):
    flawed = True
    kinds = (*(f"flaw: {kind}" for kind in FLAW_MAKERS), *(f"position: {each}" for each in ("first", "middle", "last")))

    def draw(self, count: int, seed: str) -> Iterator[Any]:
        """Every flaw gets a share, and the documented ones a larger."""
        weights = {flaw: _EXTRA_WEIGHT.get(flaw, 1) for flaw in FLAW_MAKERS}
        for flaw, weight in weights.items():
            share = math.ceil(count * weight / sum(weights.values()))
            yield from self._drawn(flawed_sets(flaw), share, f"{seed}/{flaw}")

    async def check(self, run: PropertyRun, example: Any) -> None:
        rpc, entries = await run.rpc(), oracle.expand(example["tools"])
        [flaw] = oracle.flaws(entries)
        position = "first" if flaw.index == 0 else "last" if flaw.index == len(entries) - 1 else "middle"
        run.kinds.update([f"flaw: {flaw.kind}", f"position: {position}"])
        session = await _session_before(rpc, example, entries)
        undocumented = oracle.undocumented_rule(oracle.repaired(entries, flaw))
        documented = flaw.rule in (MALFORMED, *_DOCUMENTED_FLAWS)
        run.rule = rule = undocumented or ("RPC-SESSION-013" if session and documented else flaw.rule)
        before = await _state(rpc, session)
        reply = await _declare(rpc, session, example, entries)
        if not reply.accepted:
            after, entry = await _state(rpc, session), rpc.replies[-1].entry
            if not (await _declare(rpc, session, example, oracle.repaired(entries, flaw))).accepted:
                run.kinds[_NO_CONTROL] += 1
                return
            unchanged = "RPC-SESSION-014" if session else undocumented or (MALFORMED if documented else rule)
            run.equal(unchanged, "the state after a refusal", after, before, entry)
        symptom = "the reply to a flawed set"
        # The schema rules out a misshapen entry; that its refusal has a kind, only the source shows.
        if run.replied(rule, symptom, reply, INVALID_PARAMS if flaw.rule == MALFORMED else INVALID_TOOLS):
            _check_wording(run, entries, flaw, reply, undocumented)


async def _tools_of(session: Session) -> Any:
    reply = await session.request("session/tools/get")
    return plain_result(reply) if reply.accepted else session.rpc.result_of("session/tools/get", reply)


async def _state(rpc: Rpc, session: Session | None) -> Any:
    return dig(await _tools_of(session), "toolSpecs") if session else sorted(await rpc.sessions())


def _check_wording(run: PropertyRun, entries: list[Any], flaw: Flaw, reply: Reply, undocumented: str | None) -> None:
    if flaw.rule in _DOCUMENTED_FLAWS:
        named = oracle.names_the_problem(reply.message, entries, flaw)
        run.check(undocumented or "RPC-TOOLS-014", named, "a message that names the problem", reply, reply.entry)
    elif flaw.rule == MALFORMED:
        run.replied(LIMITS, "the reply to a flawed set", reply, INVALID_TOOLS)
    elif flaw.key == "capability":
        located = f"tools[{flaw.index}]" in reply.message
        run.check(undocumented or flaw.rule, located, "a message with tools[<index>]", reply, reply.entry)
