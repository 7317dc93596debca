"""The basics of the RPC transport."""

from __future__ import annotations

from jan_conformance.harness.lab import Lab
from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.judge.basics.registry import basic
from jan_conformance.monitor.base import brief
from jan_conformance.protocol.delegation import Child, dispatch
from jan_conformance.protocol.rpc import Rpc
from jan_conformance.protocol.session import Session
from jan_conformance.protocol.turn import Turn
from jan_conformance.protocol.values import Json, reader, tool
from jan_conformance.provider import CHAT, call, http_error
from jan_conformance.spec.errors import NOT_INITIALIZED


async def _session(lab: Lab, *tools: Json) -> Session:
    rpc = await Rpc.connect(lab)
    return await (rpc.start_session(tools=list(tools)) if tools else rpc.start_session())


async def _calling_turn(lab: Lab, declaration: Json, calls: int = 1) -> Turn:
    session = await _session(lab, declaration)
    lab.model.reply(*(call(declaration["name"], {"n": n}) for n in range(calls)))
    return await session.start_turn()


@basic("rpc-schema", "RPC-SCHEMA-001")
async def rpc_schema_is_printed(lab: Lab) -> None:
    if not (lab.schemas.events.tags and lab.schemas.requests):
        output = await lab.command("cli", "agent", "rpc-schema")
        raise Mismatch("an rpc-schema that lists requests and events", brief(output.json()))


@basic("initialize", "RPC-HANDSHAKE-001")
async def initialize_is_accepted(lab: Lab) -> None:
    await Rpc.connect(lab)


@basic("initialized", "RPC-HANDSHAKE-002")
async def the_handshake_opens_the_server(lab: Lab) -> None:
    reply = await (await Rpc.connect(lab)).fence()
    if reply == NOT_INITIALIZED:
        raise Mismatch("a request to be served after the handshake", repr(reply), entry=reply.entry)


@basic("exit", "RPC-SHUTDOWN-001")
async def closing_stdin_ends_the_process(lab: Lab) -> None:
    rpc = await Rpc.connect(lab)
    await rpc.fence()
    await rpc.close()


@basic("session/start", "RPC-SESSION-001")
async def a_session_starts(lab: Lab) -> None:
    await _session(lab)


@basic("session options", "RPC-SESSION-002")
async def session_options_are_accepted(lab: Lab) -> None:
    rpc = await Rpc.connect(lab)
    await rpc.start_session(builtins=False, subagents=False, systemPrompt="Be brief.", permissions="host")


@basic("host tools", "RPC-TOOLS-015")
async def host_tools_are_accepted(lab: Lab) -> None:
    await _session(lab, tool("plain"), reader("look"), tool("move", capability="actuator"))


@basic("session/list", "RPC-SESSION-030")
async def a_session_is_listed(lab: Lab) -> None:
    session = await _session(lab)
    if session.id not in (listed := await session.rpc.sessions()):
        raise Mismatch(f"session {session.id} in the list", brief(list(listed)))


def _accepted_while_idle(method: str, rule: str, **params: object) -> None:
    @basic(method, rule)
    async def story(lab: Lab) -> None:
        await (await _session(lab)).call(method, **params)


_accepted_while_idle("session/resume", "RPC-SESSION-007")
_accepted_while_idle("session/archive", "RPC-SESSION-009")
_accepted_while_idle("session/tools/get", "RPC-SESSION-011")
_accepted_while_idle("session/tools/set", "RPC-SESSION-012", tools=[reader("look")])
_accepted_while_idle("session/model/set", "RPC-SESSION-015", model=CHAT.model)
_accepted_while_idle("session/reset", "RPC-SESSION-021")


@basic("session/fork", "RPC-SESSION-022")
async def a_session_forks(lab: Lab) -> None:
    await (await _session(lab)).fork()


@basic("turn/start", "RPC-TURN-001")
async def a_turn_starts(lab: Lab) -> None:
    await (await _session(lab)).start_turn()


@basic("model request", "RPC-TURN-001")
async def a_turn_is_accepted_while_the_model_thinks(lab: Lab) -> None:
    await (await _session(lab)).park_turn()


@basic("turn ends", "RPC-TURN-006")
async def a_turn_ends(lab: Lab) -> None:
    await (await (await _session(lab)).start_turn()).ended()


@basic("turn completes", "RPC-TURN-007")
async def a_turn_completes(lab: Lab) -> None:
    await (await _session(lab)).run_turn()


@basic("tokens", "RPC-TURN-005")
async def text_arrives(lab: Lab) -> None:
    session = await _session(lab)
    lab.model.reply("pong")
    if "pong" not in (text := (await session.run_turn()).text):
        raise Mismatch('"pong" as item/token', brief(text))


@basic("provenance", "RPC-TURN-008")
async def a_request_is_reported(lab: Lab) -> None:
    await (await (await _session(lab)).start_turn()).event("request_provenance", ["turn completes"])


@basic("failed turn", "RPC-TURN-009")
async def a_refused_request_fails_the_turn(lab: Lab) -> None:
    session = await _session(lab)
    lab.model.reply(http_error("refused"), times=None)
    turn = await session.start_turn()
    await turn.ended()
    if (got := [*turn.order("error"), turn.stop_reason])[-2:] != ["error", "error"]:
        raise Mismatch('item/error, then stopReason "error"', f"{len(got) - 1} item/error, then {brief(got[-1])}")


@basic("turn/interrupt", "RPC-INTERRUPT-001")
async def a_turn_waiting_for_the_model_is_interrupted(lab: Lab) -> None:
    turn, _ = await (await _session(lab)).park_turn()
    await turn.interrupt()


@basic("offered tools", "RPC-TOOLS-002", partial=True)
async def a_listed_tool_is_offered(lab: Lab) -> None:
    session = await _session(lab, reader("look"))
    await session.run_turn()
    if "host__look" in (session.started.get("tools") or ()) and "host__look" not in lab.model.last.tool_names:
        raise Mismatch("host__look, which is in `tools`, at the model", brief(lab.model.last.tool_names))


@basic("host call", "RPC-CALL-001")
async def a_call_reaches_the_host(lab: Lab) -> None:
    await (await _calling_turn(lab, reader("look"))).tool_request()


@basic("tool/respond", "RPC-CALL-004")
async def an_answer_reaches_the_model(lab: Lab) -> None:
    turn = await _calling_turn(lab, reader("look"))
    await (await turn.tool_request()).respond("the-answer")
    await turn.until(lambda: len(lab.model.requests) > 1, "a second request to the model")
    if not lab.model.last.mentions("the-answer"):
        raise Mismatch("the host's answer in the next request to the model", brief(lab.model.last.body.get("messages")))


@basic("turn with a call ends", "RPC-TURN-006")
async def a_turn_with_a_call_ends(lab: Lab) -> None:
    turn = await _calling_turn(lab, reader("look"))
    await (await turn.tool_request()).respond()
    await turn.ended()


@basic("interrupt of a call", "RPC-INTERRUPT-001")
async def a_turn_waiting_for_the_host_is_interrupted(lab: Lab) -> None:
    turn = await _calling_turn(lab, reader("look"))
    await turn.tool_request()
    await turn.interrupt()


@basic("parallel calls", "RPC-CALL-021")
async def read_calls_are_pending_together(lab: Lab) -> None:
    await (await _calling_turn(lab, reader("look"), calls=3)).tool_requests(3)


@basic("prompt", "RPC-PERMISSION-001")
async def an_actuator_prompts(lab: Lab) -> None:
    await (await _calling_turn(lab, tool("move", capability="actuator"))).prompt()


@basic("permission/respond", "RPC-PERMISSION-007")
async def a_prompt_is_answered(lab: Lab) -> None:
    turn = await _calling_turn(lab, tool("move", capability="actuator"))
    await (await turn.prompt()).decide("allow_once")
    await turn.tool_request()


@basic("delegation", "RPC-SUBAGENT-001")
async def a_subagent_is_dispatched(lab: Lab) -> None:
    session = await (await Rpc.connect(lab)).start_session(builtins=False, subagents=True)
    child = Child(lab.model)
    lab.model.reply(dispatch(child))
    await child.asks(await session.start_turn())
