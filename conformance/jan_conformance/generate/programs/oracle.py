"""From a program's steps: what each reply and each request to the model must be.

It predicts only what is settled. Between steps the runtime is always waiting for the client or for a held
reply, so nothing here depends on how Jan's threads interleave.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from jan_conformance.generate.programs.state import (
    FIRST_BLAME,
    REFUSED_MARKER,
    CallsRequested,
    Event,
    HoldReached,
    ModelAsked,
    PredictedCall,
    PredictedSession,
    PredictedTurn,
    Prediction,
    PromptRaised,
    TurnEnded,
)
from jan_conformance.generate.programs.steps import ENDINGS, FLAWED_TOOL, MODELS, TOOLS, UNLISTED, ProgramStep
from jan_conformance.protocol.reply import ACCEPTED
from jan_conformance.spec.errors import BUSY, INVALID_PARAMS, INVALID_TOOLS, NOT_PENDING, TURN_ACTIVE

_BESIDE_A_TURN = "RPC-BUSY-007"


class Oracle:
    def __init__(self, parallel_calls: bool = True, salt: int = 0) -> None:
        """`salt` keeps this program's markers apart from those of others in the same process."""
        self.sessions: dict[str, PredictedSession] = {}
        self.archived: list[str] = []
        self.calls: dict[str, PredictedCall] = {}
        self.turn: PredictedTurn | None = None
        self.closed = False
        self.markers = [REFUSED_MARKER]
        """Every marker that has been sent, in any session."""
        self._parallel_calls, self._salt = parallel_calls, salt

    def apply(self, step: ProgramStep) -> Prediction | None:
        """Take a step. None, with no change, if it makes no sense now or two errors would compete for its reply."""
        if self.closed:
            return None
        name = step.get("session")
        if name is None or step["do"] == "start":
            act: Callable[[ProgramStep], Prediction | None] = getattr(self, f"_{step['do']}")
            return act(step)
        if name not in self.sessions:
            return self._no_session(step)
        session = self.sessions[name]
        if self.turn and self.turn.session is session:
            return self._busy(step, self.turn)
        act_on: Callable[..., Prediction | None] = getattr(self, f"_{step['do'].replace(' ', '_')}")
        turn, predicted = self.turn, act_on(step, session)
        if predicted and predicted.reply is ACCEPTED:
            retried = "RPC-BUSY-003" if step["do"] in session.refused else predicted.rule
            session.refused.discard(step["do"])
            predicted.rule = _BESIDE_A_TURN if turn else retried
        elif predicted and turn and step["do"] in ("set tools", "set model"):
            predicted.rule = _BESIDE_A_TURN
        return predicted

    def _new_marker(self, what: str) -> str:
        """A text that no other contains, and that shares nothing with another for memory recall to find."""
        self.markers.append(f"{what}{len(self.markers)}x{self._salt}x")
        return self.markers[-1]

    def _is_new(self, name: str) -> bool:
        return name not in self.sessions and name not in self.archived

    def _no_session(self, step: ProgramStep) -> Prediction | None:
        if self.turn and step["do"] == "turn":
            return None
        archived = step["session"] in self.archived
        if step["do"] in ("turn", "steer", "interrupt") or (step["do"] == "resume" and not archived):
            rule = "RPC-ERROR-005"
        else:
            rule = _BESIDE_A_TURN if self.turn else "RPC-SESSION-009" if archived else "RPC-ERROR-004"
        if _is_flawed(step):
            return None
        return Prediction("a session that is archived or was never started", rule, INVALID_PARAMS)

    def _busy(self, step: ProgramStep, turn: PredictedTurn) -> Prediction | None:
        situation, session = "a session whose turn is running", turn.session
        match step["do"]:
            case "set tools" | "set model" | "reset" if not _is_flawed(step):
                session.refused.add(step["do"])
                session.kept_by("RPC-BUSY-001", {"set tools": "tools", "set model": "model"}.get(step["do"], "history"))
                return Prediction(situation, "RPC-BUSY-001", TURN_ACTIVE)
            case "fork" | "archive":
                return Prediction(situation, "RPC-BUSY-004", BUSY)
            case "turn":
                return Prediction(situation, "RPC-BUSY-005", BUSY)
            case "get tools":
                return Prediction(situation, "RPC-SESSION-011", None)  # The docs and Jan disagree.
            case "resume":
                return Prediction(situation, _BESIDE_A_TURN)
            case "steer":
                return self._steered(turn)
            case "interrupt":
                session.interrupted = True
                return Prediction(
                    situation, "RPC-INTERRUPT-001", events=[self._end("interrupted", "RPC-INTERRUPT-001")]
                )
        return None

    def _steered(self, turn: PredictedTurn) -> Prediction:
        turn.session.optional_markers.add(marker := self._new_marker("steer"))
        if any(each.state == "pending" for each in turn.calls):
            turn.new_markers[marker] = "RPC-TURN-015"
            return Prediction("a turn that waits for the host", "RPC-TURN-015", marker=marker)
        turn.disturbed = True
        return Prediction("a turn that waits for the model or a decision", "RPC-TURN-020", marker=marker)

    def _start(self, step: ProgramStep) -> Prediction | None:
        name, rule = step["session"], "RPC-TOOLS-009" if _is_flawed(step) else "RPC-SESSION-002"
        if not self._is_new(name):
            return None
        if _is_flawed(step):
            return Prediction("a flawed declaration", _BESIDE_A_TURN if self.turn else rule, INVALID_TOOLS)
        self.sessions[name] = PredictedSession(name, name, step.get("tools", []), step)
        return Prediction("a new session", _BESIDE_A_TURN if self.turn else rule)

    def _list(self, _: ProgramStep) -> Prediction:
        return Prediction("the process", _BESIDE_A_TURN if self.turn else "RPC-SESSION-030")

    def _resume(self, _: ProgramStep, session: PredictedSession) -> Prediction:
        return Prediction("an idle session", "RPC-SESSION-007")

    def _get_tools(self, _: ProgramStep, session: PredictedSession) -> Prediction:
        return Prediction("an idle session", "RPC-SESSION-011")

    def _fork(self, step: ProgramStep, session: PredictedSession) -> Prediction | None:
        if not self._is_new(step["as"]):
            return None
        fork = self.sessions[step["as"]] = copy.deepcopy(session)
        fork.name, fork.interrupted, fork.refused = step["as"], False, set()
        fork.kept_by("RPC-SESSION-022", "tools", "systemPrompt", "builtins", "permissions")
        fork.kept_by("RPC-SESSION-023", "model", "history")
        session.kept_by("RPC-SESSION-023", *FIRST_BLAME)
        return Prediction("an idle session", "RPC-SESSION-022")

    def _archive(self, _: ProgramStep, session: PredictedSession) -> Prediction:
        self.archived.append(self.sessions.pop(session.name).name)
        return Prediction("an idle session", "RPC-SESSION-009")

    def _set_tools(self, step: ProgramStep, session: PredictedSession) -> Prediction:
        if _is_flawed(step):
            session.blame["tools"] = "RPC-SESSION-014"
            return Prediction("a flawed declaration", "RPC-SESSION-013", INVALID_TOOLS)
        session.tools = step.get("tools", [])
        builtins = "RPC-TOOLS-003" if "builtins" in session.options else "RPC-TOOLS-004"
        session.blame.update(tools="RPC-SESSION-012", builtins=builtins)
        return Prediction("an idle session", "RPC-SESSION-012")

    def _set_model(self, step: ProgramStep, session: PredictedSession) -> Prediction:
        if _is_flawed(step):
            session.blame["model"] = "RPC-SESSION-018"
            return Prediction("a model that no provider lists", "RPC-SESSION-017", INVALID_PARAMS)
        session.model, rule = step["model"], MODELS[step["model"]][1]
        session.kept_by("RPC-SESSION-016", *FIRST_BLAME)
        session.blame["model"] = rule
        return Prediction("an idle session", rule)

    def _reset(self, _: ProgramStep, session: PredictedSession) -> Prediction:
        session.history, session.optional_markers = [], set()
        session.kept_by("RPC-SESSION-021", "tools", "model", "history", "builtins")
        return Prediction("an idle session", "RPC-SESSION-021")

    def _steer(self, _: ProgramStep, session: PredictedSession) -> Prediction:
        return Prediction("an idle session", "RPC-TURN-016", INVALID_PARAMS)

    _interrupt = _steer

    def _turn(self, step: ProgramStep, session: PredictedSession) -> Prediction | None:
        if self.turn:
            return Prediction("a session beside the one whose turn is running", "RPC-BUSY-006", BUSY)
        script = self._possible_replies(step.get("model", []), session)
        question = self._new_marker("ask")
        turn = self.turn = PredictedTurn(session, list(script), question, self._new_marker("reply"))
        turn.new_markers[question] = "RPC-TURN-001"
        if session.interrupted:
            turn.rule = "RPC-INTERRUPT-006"
        rule = "RPC-INTERRUPT-006" if session.interrupted else "RPC-TURN-001"
        session.interrupted = False
        session.optional_markers.add(question)
        return Prediction(
            "an idle session", rule, events=self._ask(turn), marker=question, script=[*script, turn.answer]
        )

    def _possible_replies(self, replies: list[Any], session: PredictedSession) -> list[Any]:
        """Only `read` tools are called together, since only the source says in which order other calls are made."""
        script: list[Any] = []
        used = set(self.calls)
        for reply in replies:
            if isinstance(reply, dict):
                calls = [(name, tool) for name, tool in reply.items() if tool in session.tools and name not in used]
                together = self._parallel_calls and all(TOOLS[tool] == "read" for _, tool in calls)
                reply = dict(calls if together else calls[:1])
                used |= reply.keys()
            if reply and not (reply == "hold" and script[-1:] == ["hold"]):
                script.append(reply)
            if reply in ENDINGS:
                break
        return script

    def _ask(self, turn: PredictedTurn) -> list[Event]:
        results = {each.name: each.result for each in turn.calls if each.state == "answered"}
        asks = ModelAsked(copy.deepcopy(turn.session), turn.new_markers, results)
        turn.new_markers, turn.calls = {}, []
        return [asks, *self._reply(turn)]

    def _reply(self, turn: PredictedTurn) -> list[Event]:
        if not turn.replies:
            turn.session.optional_markers.add(turn.answer)
            turn.session.history.append(turn.question)
            if not turn.disturbed:
                turn.session.history.append(turn.answer)
            return [self._end("completed", turn.rule)]
        reply = turn.replies.pop(0)
        turn.held = reply == "hold"
        if turn.held:
            return [HoldReached()]
        if not isinstance(reply, dict):
            return [self._end("error", "RPC-TURN-009")]
        turn.calls = [PredictedCall(name, turn.session.name, tool, "pending") for name, tool in reply.items()]
        self.calls.update({each.name: each for each in turn.calls})
        return [self._gate(turn.session, turn.calls)]

    def _gate(self, session: PredictedSession, calls: list[PredictedCall]) -> Event:
        first, kept = calls[0], session.blame["permissions"]
        if TOOLS[first.tool] == "read":
            return CallsRequested(calls, "RPC-CALL-001", "RPC-PERMISSION-003")
        if "permissions" in session.options:
            return CallsRequested(calls, "RPC-CALL-001", kept or "RPC-PERMISSION-004")
        if first.tool in session.granted:
            return CallsRequested(calls, "RPC-CALL-001", None)
        first.state, first.had_prompt, first.requested = "prompted", True, False
        return PromptRaised(first, (kept or "RPC-PERMISSION-001") if TOOLS[first.tool] else "RPC-PERMISSION-002")

    def _end(self, stop_reason: str, rule: str) -> TurnEnded:
        assert self.turn
        for each in self.turn.calls:
            each.state = "withdrawn" if each.state in ("prompted", "pending") else each.state
        self.turn = None
        return TurnEnded(stop_reason, rule)

    def _release(self, _: ProgramStep) -> Prediction | None:
        if not (self.turn and self.turn.held):
            return None
        return Prediction("a held reply", self.turn.rule, None, self._reply(self.turn))

    def _answer(self, step: ProgramStep) -> Prediction:
        made, turn = self.calls.get(step["call"]), self.turn
        if made and turn and made.state == "pending":
            made.state, made.result = "answered", self._new_marker("result")
            turn.session.optional_markers.add(made.result)
            settled = all(each.state == "answered" for each in turn.calls)
            return Prediction(
                "a pending call", "RPC-CALL-004", events=self._ask(turn) if settled else [], marker=made.result
            )
        if not (made and made.requested):
            return Prediction("a call that was never issued", "RPC-CALL-015", NOT_PENDING)
        if turn and made.session != turn.session.name:
            return Prediction("another session's call", "RPC-CALL-016", NOT_PENDING)
        rule = "RPC-CALL-013" if made.state == "answered" else "RPC-CALL-014"
        return Prediction(f"a call that was {made.state}", rule, NOT_PENDING)

    def _decide(self, step: ProgramStep) -> Prediction:
        made, turn = self.calls.get(step["call"]), self.turn
        if not turn:
            return Prediction("a prompt while no turn runs", "RPC-PERMISSION-012", INVALID_PARAMS)
        if made and made.had_prompt and made.session != turn.session.name:
            return Prediction("another session's prompt", "RPC-PERMISSION-011", NOT_PENDING)
        if not (made and made.state == "prompted"):
            return Prediction("a prompt that is not open", "RPC-PERMISSION-010", NOT_PENDING)
        if step.get("decision") == "deny":
            made.state, turn.rule = "denied", "RPC-PERMISSION-008"
            return Prediction("an open prompt", turn.rule, events=self._ask(turn))
        if step.get("decision") == "allow_always":
            turn.session.granted.add(made.tool)
        made.state, made.requested, rule = "pending", True, "RPC-PERMISSION-007"
        return Prediction("an open prompt", rule, events=[CallsRequested([made], rule, rule)])

    def _close(self, _: ProgramStep) -> Prediction:
        self.closed = True
        if not self.turn:
            return Prediction("an idle process", "RPC-SHUTDOWN-001", None)
        return Prediction("a running turn", "RPC-SHUTDOWN-001", None, [self._end("interrupted", "RPC-SHUTDOWN-003")])


def _is_flawed(step: ProgramStep) -> bool:
    return FLAWED_TOOL in step.get("tools", ()) or step.get("model") == UNLISTED
