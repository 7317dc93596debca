"""The RPC methods. Each makes its checks in the order that Jan does, since the first failure decides the error."""

from __future__ import annotations

import os

from . import PROTOCOL_VERSION, VERSION, Failure, hosttools, jsonio, params, parts
from .session import Session
from .turn import Answer, NotPending, Stopped, Turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jsonio import Json, Object
    from .rpc import Server


class Busy(Failure):
    """A turn is in the way."""


class TurnActive(Busy):
    """The session's own turn is in the way of changing it."""


class RpcTurn(Turn):
    def __init__(self, methods: Methods, session: Session) -> None:
        super().__init__(session)
        self.methods = methods
        self.server = methods.server

    def deliver(self, event: Object) -> None:
        if self.server.output.full():
            self.overload()
        self.announce(event)

    def overload(self) -> None:
        self.finish("RPC output queue overloaded")
        raise Stopped

    def announce(self, event: Object) -> None:
        self.notify(f"item/{event['type']}", {"event": event})

    def notify(self, method: str, fields: Object) -> None:
        self.server.send({"method": method, "params": {"sessionId": self.session.id, "turnId": self.id, **fields}})

    def finish(self, error: str | None) -> None:
        self.complete("completed" if error is None else "error", error)

    def interrupt(self, reason: str) -> None:
        self.requests |= self.session.orphans
        self.session.orphans = {}
        self.withdraw(reason)
        self.complete("interrupted", None)

    def complete(self, stop_reason: str, error: str | None) -> None:
        self.stop()
        self.methods.turn = None
        self.session.turns += 1
        self.session.orphans |= self.requests
        self.notify("turn/completed", {"stopReason": stop_reason, "error": error})

    def abandon(self) -> None:
        """Stdin closed. Unlike an interrupt, this saves the thread."""
        try:
            self.session.save()
        except OSError as error:
            self.withdraw("client_gone")
            self.finish_unsaved(f"cannot save the thread: {error}")
        else:
            self.interrupt("client_gone")


class Methods:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.sessions: dict[str, Session] = {}
        self.turn: RpcTurn | None = None

    def knows(self, method: str) -> bool:
        return method == "session/list" or method in params.SHAPES

    def call(self, method: str, given: Json) -> Object:
        if method == "turn/start":
            self.require_no_turn(given)
        result: Object = getattr(self, method.replace("/", "_"))(params.read(method, given))
        return result

    def session(self, request: Object) -> Session:
        if request["sessionId"] not in self.sessions:
            raise Failure(f"unknown session '{request['sessionId']}'")
        return self.sessions[request["sessionId"]]

    def is_busy(self, request: Object) -> bool:
        return self.turn is not None and self.turn.session.id == request["sessionId"]

    def idle_session(self, request: Object, refusal: type[Busy]) -> Session:
        if self.is_busy(request):
            raise refusal("the session has a running turn")
        return self.session(request)

    def running_turn(self, request: Object) -> RpcTurn:
        if self.turn is None or not self.is_busy(request):
            raise Failure("the session has no running turn")
        return self.turn

    def require_no_turn(self, given: Json) -> None:
        if self.turn is not None:
            raise Busy("a turn is already running")

    def register(self, session: Session) -> Object:
        self.sessions[session.id] = session
        return {"sessionId": session.id}

    def initialize(self, request: Object) -> Object:
        client = params.fit(params.CLIENT_INFO, request["clientInfo"])
        if request["protocolVersion"] != PROTOCOL_VERSION or not all(client.values()):
            raise Failure(f"initialize needs protocolVersion {PROTOCOL_VERSION} and a client name and version")
        return {
            "protocolVersion": PROTOCOL_VERSION,
            "serverInfo": {"name": "jan", "version": VERSION},
            "capabilities": {"session": True, "turn": True},
            "input_content_parts": parts.caps(),
        }

    def session_start(self, request: Object) -> Object:
        if request["permissions"] not in ("jan", "host"):
            raise Failure("permissions must be jan or host")
        if not os.path.isdir(request["cwd"]):
            raise Failure("cwd is not a directory")
        if request["systemPrompt"] is not None and not jsonio.trim(request["systemPrompt"]):
            raise Failure("systemPrompt is blank")
        tools = hosttools.declare(request["tools"])
        session = Session(request["cwd"], request["model"])
        session.host_tools = tools
        session.ephemeral = request["ephemeral"]
        session.builtins = request["builtins"]
        session.subagents = request["builtins"] if request["subagents"] is None else request["subagents"]
        session.system_prompt = request["systemPrompt"]
        session.host_gate = request["permissions"] == "host"
        return {**self.register(session), "model": session.model, **session.tools_view()}

    def session_list(self, request: Object) -> Object:
        # Sorted by random id, so that a client cannot come to rely on the order of creation.
        return {"sessions": [self.listing(self.sessions[key]) for key in sorted(self.sessions)]}

    def listing(self, session: Session) -> Object:
        return {"id": session.id, "model": session.model, "turns": session.turns, "hostTools": len(session.host_tools)}

    def session_resume(self, request: Object) -> Object:
        session = self.session(request)
        return {"sessionId": session.id, "model": session.model, "turns": session.turns}

    def session_fork(self, request: Object) -> Object:
        return self.register(self.idle_session(request, Busy).fork())

    def session_archive(self, request: Object) -> Object:
        self.sessions.pop(self.idle_session(request, Busy).id).disconnect()
        return {}

    def session_tools_get(self, request: Object) -> Object:
        return self.session(request).tools_view()

    def session_tools_set(self, request: Object) -> Object:
        session = self.idle_session(request, TurnActive)
        session.host_tools = hosttools.declare(request["tools"])
        return session.tools_view()

    def session_model_set(self, request: Object) -> Object:
        session = self.idle_session(request, TurnActive)
        if not jsonio.trim(request["model"]):
            raise Failure("model is blank")
        session.set_model(request["model"])
        return {"model": session.model}

    def session_reset(self, request: Object) -> Object:
        session = self.idle_session(request, TurnActive)
        session.reset()
        return session.tools_view()

    def turn_start(self, request: Object) -> Object:
        session = self.session(request)
        parts.check_input(request["input"])
        if self.server.output.full():
            raise Busy("the output queue is full")
        self.turn = RpcTurn(self, session)
        self.turn.start(request["input"])
        return {"turnId": self.turn.id}

    def turn_steer(self, request: Object) -> Object:
        parts.check_input(request["input"])
        self.running_turn(request).steer(request["input"])
        return {}

    def turn_interrupt(self, request: Object) -> Object:
        self.running_turn(request).interrupt("interrupted")
        return {}

    def tool_respond(self, request: Object) -> Object:
        parts.check_result(request["content"])
        if self.turn is None:
            raise NotPending(request["requestId"])
        self.turn.session.orphans.pop(request["requestId"], None)
        self.turn.answer(request["requestId"], Answer(request["content"], request["isError"], request["details"]))
        return {}

    def permission_respond(self, request: Object) -> Object:
        if self.turn is None:
            raise Failure("no turn is running")
        self.turn.decide(request["requestId"], request["decision"])
        return {}
