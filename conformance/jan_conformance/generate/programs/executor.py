"""Running one program on the binary, step by step, until it differs from what the oracle predicts."""

from __future__ import annotations

import contextlib
from typing import Any

from jan_conformance.generate.programs.oracle import Oracle
from jan_conformance.generate.programs.state import (
    FIRST_BLAME,
    CallsRequested,
    Event,
    HoldReached,
    ModelAsked,
    PredictedSession,
    Prediction,
    PromptRaised,
    TurnEnded,
)
from jan_conformance.generate.programs.steps import MODELS, TOOLS, VERBS, ProgramStep
from jan_conformance.generate.property import PropertyRun, first_entry, plain_result
from jan_conformance.generate.tool_sets.common import echoed, host_names, own_tools
from jan_conformance.generate.values import difference
from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.protocol.reply import ACCEPTED, Reply
from jan_conformance.protocol.rpc import Rpc
from jan_conformance.protocol.session import Session
from jan_conformance.protocol.turn import Prompt, ToolRequest, Turn
from jan_conformance.protocol.values import Json, tool
from jan_conformance.provider import Call, Hold, Request, call, hold, http_error, stream_error
from jan_conformance.provider.apis.base import objects
from jan_conformance.spec.errors import TURN_ACTIVE, Refusal
from jan_conformance.spec.methods import METHODS
from jan_conformance.spec.schemas import dig

_MUTATING = {name for name, method in METHODS.items() if method.mutating}
_QUERIES = {
    "fork": ("get tools", "resume"),
    "set model": ("get tools",),
    "set tools": ("resume",),
    "reset": ("resume",),
    "archive": ("resume",),
}
"""After a change, a query for what its reply does not show, before a later change can hide it."""
_FAILURES: dict[str, list[Any]] = {"error": [http_error("refused")], "broken stream": ["half", stream_error("broke")]}


class _Diverged(Exception):
    """The binary's state is no longer the oracle's, so later steps would prove nothing."""


def _require(holds: bool) -> None:
    if not holds:
        raise _Diverged


def _declarations(names: list[str]) -> list[Json]:
    return [tool(name, capability=TOOLS[name]) if TOOLS.get(name) else tool(name) for name in names]


def _advertised(session: PredictedSession) -> list[str]:
    return sorted(f"host__{name}" for name in session.tools)


class Executor:
    def __init__(self, run: PropertyRun, rpc: Rpc, oracle: Oracle) -> None:
        self._run, self._rpc, self._oracle, self._model = run, rpc, oracle, run.lab.model
        self._sessions: dict[str, Session] = {}
        self._earlier_sessions: set[str] = set()
        """Sessions that earlier programs left in the process."""
        self._requests: dict[str, ToolRequest] = {}
        self._prompts: dict[str, Prompt] = {}
        self._calls: dict[str, Call] = {}
        self._holds: list[Hold] = []
        self._turn = Turn(rpc, "")
        self._asked = 0
        """How many of the turn's requests to the model have been checked."""

    async def execute(self, steps: list[ProgramStep]) -> None:
        self._earlier_sessions = set(await self._rpc.sessions()) if self._run.number else set()
        with contextlib.suppress(_Diverged):
            for step in steps:
                if await self._take(step) is ACCEPTED:
                    for look in _QUERIES.get(step["do"], ()):
                        await self._take({"do": look, "session": step.get("as", step["session"])})

    async def _take(self, step: ProgramStep) -> object:
        """Returns the reply that was predicted, and came."""
        if (predicted := self._oracle.apply(step)) is None:
            return None
        run, verb = self._run, step["do"]
        run.rule = predicted.rule
        run.kinds[f"step: {verb}"] += 1
        if verb in ("answer", "decide"):
            run.kinds[f"answered: {predicted.situation}"] += 1
        reply = await self._send(step, predicted)
        if reply and VERBS[verb] in _MUTATING:
            run.lab.checked["RPC-ERROR-006"] += 1
        if reply and predicted.reply:
            expected = predicted.reply
            outcome = f"{expected.code} {expected.kind or ''}".strip() if isinstance(expected, Refusal) else "result"
            run.kinds[f"reply: {outcome}"] += 1
            # Shrinking is free to ask about a missing session with another method.
            what = "a request" if outcome == "-32602" else VERBS[verb]
            stuck = not self._oracle.turn and expected is ACCEPTED and reply == TURN_ACTIVE
            rule = "RPC-BUSY-003" if stuck else predicted.rule
            if rule == "RPC-SESSION-009" and expected is not ACCEPTED and not reply.accepted:
                # The archived session is gone. With which error is a matter of unknown sessions.
                rule = "RPC-ERROR-005" if verb == "resume" else "RPC-ERROR-004"
            _require(run.replied(rule, f"the reply to {what} for {predicted.situation}", reply, expected))
        if reply and reply.accepted:
            await self._read(step, reply)
        for event in predicted.events:
            await self._await(event)
        return predicted.reply

    async def _send(self, step: ProgramStep, predicted: Prediction) -> Reply | None:
        verb, name = step["do"], step.get("session")
        session = self._sessions.get(name or "") or Session(self._rpc, {"sessionId": f"never-started-{name}"})
        match verb:
            case "start":
                options = {key: value for key, value in step.items() if key not in ("do", "session", "tools")}
                return await self._rpc.request_session(tools=_declarations(step.get("tools", [])), **options)
            case "list":
                return await self._rpc.request(VERBS[verb], {})
            case "turn":
                return await self._start_turn(session, predicted)
            case "answer" | "decide":
                return await self._respond(step, predicted)
            case "interrupt" if predicted.reply is ACCEPTED:
                return await self._turn.interrupt()
            case "release":
                self._holds.pop(0).release()
            case "close":
                await self._rpc.close()
            case _:
                params: dict[str, Json] = {
                    "set tools": {"tools": _declarations(step.get("tools", []))},
                    "set model": {"model": step.get("model")},
                    "steer": {"input": predicted.marker},
                }
                return await session.request(VERBS[verb], **params.get(verb, {}))
        return None

    async def _start_turn(self, session: Session, predicted: Prediction) -> Reply:
        if predicted.reply is not ACCEPTED:
            return (await self._run.request_turn(session, predicted.marker))[0]
        self._model.clear()
        self._holds, self._asked = [], 0
        steps: list[Any] = []
        for reply in predicted.script:
            if reply == "hold":
                self._holds.append(hold())
                steps.append(self._holds[-1])
            elif isinstance(reply, dict):
                self._calls.update(
                    {name: call(f"host__{used}", {"call": name}, exact=True) for name, used in reply.items()}
                )
                steps += [self._calls[name] for name in reply]
            else:
                steps += _FAILURES.get(reply, [reply])
            if reply != "hold":
                # A failure lasts: that it is not retried is a rule of its own.
                self._model.reply(*steps, times=None if isinstance(reply, str) and reply in _FAILURES else 1)
                steps = []
        answer, self._turn = await self._run.request_turn(session, predicted.marker)
        return answer

    async def _respond(self, step: ProgramStep, predicted: Prediction) -> Reply | None:
        """Where a call has no id of the right sort, its other id is sent."""
        name, answers = step["call"], step["do"] == "answer"
        own, other = (self._requests, self._prompts) if answers else (self._prompts, self._requests)
        ask = own.get(name) or other.get(name)
        id_ = ask.id if ask else f"never-issued-{name}"
        state = "pending" if answers else "prompted"
        open_ids = [
            own[each.name].id for each in self._oracle.calls.values() if each.state == state and each.name in own
        ]
        if predicted.reply is not ACCEPTED and id_ in open_ids:
            return None  # Ids are opaque, and one session may be given the same one again.
        params = {"content": predicted.marker} if answers else {"decision": step.get("decision", "allow_once")}
        return await self._rpc.request(VERBS[step["do"]], {"requestId": id_, **params})

    async def _read(self, step: ProgramStep, reply: Reply) -> None:
        """Check what an accepted request says about the state."""
        verb, state = step["do"], self._oracle.sessions.get(step.get("session", ""))
        if verb in ("start", "fork"):
            session = self._run.session_in(VERBS[verb], reply)
            fresh = session.id not in {each.id for each in self._sessions.values()}
            rule = "RPC-SESSION-003" if verb == "start" else "RPC-SESSION-022"
            _require(self._run.check(rule, fresh, "an id that no other session has had", session.id, reply.entry))
            self._sessions[step["as" if verb == "fork" else "session"]] = session
        elif verb == "list":
            await self._read_list(reply)
        if state and verb in ("start", "get tools", "set tools", "reset"):
            rules = {"start": "RPC-TOOLS-001", "get tools": "RPC-SESSION-011", "reset": "RPC-SESSION-021"}
            tools, specs = (
                dig(plain_result(reply), "tools"),
                echoed(dig(plain_result(reply), "toolSpecs"), _declarations(state.tools)),
            )
            got = {"tools": host_names(tools), "toolSpecs": sorted(specs), "others": own_tools(tools)}
            expected = {
                "tools": _advertised(state),
                "toolSpecs": _advertised(state),
                "others": self._builtins_of(state),
            }
            await self._compare(rules.get(verb, "RPC-SESSION-012"), f"the tools in {VERBS[verb]}", got, expected, state)
        elif state and verb in ("resume", "set model"):
            rule = "RPC-SESSION-007" if verb == "resume" else "RPC-SESSION-015"
            await self._compare(
                rule, f"the model in {VERBS[verb]}", dig(plain_result(reply), "model"), state.model, state
            )

    async def _read_list(self, reply: Reply) -> None:
        listed = dig(plain_result(reply), "sessions")
        entries = [each for each in objects(listed) if str(each.get("id")) not in self._earlier_sessions]
        names = {session.id: name for name, session in self._sessions.items()}
        got = sorted(names.get(str(dig(each, "id")), "an unknown one") for each in entries)
        if got != sorted(self._oracle.sessions):
            await self._interrupt_any_turn()
            for name in self._sessions:  # Is the list wrong, or the state?
                await self._take({"do": "resume", "session": name})
        rule = "RPC-SESSION-030"
        _require(self._run.equal(rule, "the sessions listed", got, sorted(self._oracle.sessions), reply.entry))
        for entry in entries:
            state = self._oracle.sessions[names[str(entry["id"])]]
            await self._compare("RPC-SESSION-005", "`hostTools`", entry.get("hostTools"), len(state.tools), state)

    async def _compare(self, rule: str, what: str, got: Any, expected: Any, state: PredictedSession) -> None:
        """A reply that misreports a session is to blame only if a turn shows that the session itself is right."""
        entry = self._rpc.replies[-1].entry
        if difference(got, expected):
            await self._interrupt_any_turn()
            await self._take({"do": "turn", "session": state.name})
        _require(self._run.equal(rule, what, got, expected, entry))

    async def _interrupt_any_turn(self) -> None:
        if self._oracle.turn:
            await self._take({"do": "interrupt", "session": self._oracle.turn.session.name})

    def _builtins_of(self, state: PredictedSession) -> list[str]:
        """Jan's own tools differ between builds, so they are whatever `session/start` said."""
        return own_tools(self._sessions[state.root].started.get("tools"))

    async def _await(self, event: Event) -> None:
        run, turn = self._run, self._turn
        match event:
            case ModelAsked():
                self._check_request(await self._model_request(event.session), event)
            case HoldReached():
                await turn.reaches(self._holds[0])
            case PromptRaised():
                run.rule = event.rule
                self._prompts[event.call.name] = await turn.prompt()
                run.lab.checked[event.rule] += 1
            case CallsRequested():
                await self._await_requests(event)
            case TurnEnded():
                run.rule = event.rule
                run.kinds[f"turn: {event.stop_reason}"] += 1
                await turn.ended()
                _require(run.equal(event.rule, "`stopReason`", turn.stop_reason, event.stop_reason, turn.ending))
                if self._oracle.closed:
                    late = self._unexpected()
                    run.check(
                        "RPC-SHUTDOWN-005", not late, "no tool_request once stdin is closed", late, first_entry(late)
                    )

    def _unexpected(self) -> list[ToolRequest]:
        """Calls that no step has led to, and that nothing is going to answer."""
        return [each for each in self._turn.requests if each not in self._requests.values()]

    async def _model_request(self, state: PredictedSession) -> Request:
        number, requests, expected = self._asked, self._model.requests, "a request to the model"
        if number == 0 and state.blame["model"] != FIRST_BLAME["model"]:
            self._run.rule = state.blame["model"]  # A model that nothing serves fails the turn before any request.
        await self._turn.until(lambda: requests[number:] or self._unexpected(), expected, ["model request"])
        if not requests[number:]:
            raise Mismatch(expected, repr(self._unexpected()[0]), entry=self._unexpected()[0].entry)
        self._asked += 1
        return requests[number]

    async def _await_requests(self, event: CallsRequested) -> None:
        run, turn = self._run, self._turn
        run.rule, earlier = event.rule, {*self._prompts.values(), *(each for each in turn.prompts if each.settled)}
        requests = await turn.tool_requests(len(event.calls))
        allowed = [each for each in turn.prompts if each.settled and each not in earlier]
        if event.unprompted:
            _require(run.check(event.unprompted, not allowed, "a call without a prompt", allowed, first_entry(allowed)))
        made = {str(dig(request.args, "call")): request for request in requests}
        got = {name: request.tool_name for name, request in made.items()}
        expected = {each.name: each.tool for each in event.calls}
        wrong = first_entry([made[name] for name in got if got[name] != expected.get(name)])
        _require(run.equal("RPC-CALL-001", "the calls made", sorted(got), sorted(expected), wrong))
        _require(run.equal("RPC-CALL-002", "`tool_name`", got, expected, wrong))
        self._requests.update(made)

    def _check_request(self, request: Request, event: ModelAsked) -> None:
        run, state = self._run, event.session
        entry, text = request.entry, request.raw.decode(errors="replace")
        heard = sorted((marker for marker in self._oracle.markers if marker in text), key=text.index)
        history = [marker for marker in heard if marker in state.history or marker not in state.optional_markers]
        asked = f"{request.provider.id}/{str(request.model).rpartition('/')[2]}"  # The prefix has a rule of its own.
        parts: dict[str, tuple[str, Any, Any]] = {
            "tools": ("the host tools offered to the model", host_names(request.tool_names), _advertised(state)),
            "builtins": (
                "Jan's own tools offered to the model",
                own_tools(request.tool_names),
                self._builtins_of(state),
            ),
            "model": (
                "the provider and model that are asked",
                asked,
                f"{MODELS[state.model][0].id}/{state.model.rpartition('/')[2]}",
            ),
            "history": ("the earlier messages sent to the model", history, state.history),
        }
        if "systemPrompt" in state.options:
            parts["systemPrompt"] = ("the system prompt", request.system, state.options["systemPrompt"])
        for part, comparison in parts.items():
            _require(run.equal(state.blame[part], *comparison, entry))
        for marker, rule in event.new_markers.items():
            said = any(marker in each for each in request.user_texts)
            _require(run.check(rule, said, "the client's text in a user message", f"no {marker}", entry))
        for name, marker in event.results.items():
            told = request.tool_result(self._calls[name])
            _require(
                run.check("RPC-CALL-004", marker in (told or ""), "each answer with its own call", repr(told), entry)
            )
