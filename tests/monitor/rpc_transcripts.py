"""Hand-made RPC transcripts, and what the monitor finds in them."""

from made_recordings import STDIN_CLOSED, exits, recording_of, sent

from jan_conformance.monitor.check import check
from jan_conformance.spec.events import EVENTS

RPC = ["cli", "agent", "rpc"]


def request(id_, method, **params):
    return sent({"jsonrpc": "2.0", "id": id_, "method": method, "params": params})


def notify(method, **params):
    return sent({"jsonrpc": "2.0", "method": method, "params": params})


def result(id_, **fields):
    return {"jsonrpc": "2.0", "id": id_, "result": fields}


def error(id_, code, **data):
    return {"jsonrpc": "2.0", "id": id_, "error": {"code": code, "message": "no", "data": data or None}}


def not_pending(id_):
    return error(id_, -32602, kind="not_pending")


def event(tag, turn="t", session="s", **fields):
    params = {"sessionId": session, "turnId": turn, "event": {"type": tag, **fields}}
    return {"jsonrpc": "2.0", "method": f"item/{tag}", "params": params}


def ending(reason, turn="t", session="s", **more):
    params = {"sessionId": session, "turnId": turn, "stopReason": reason, **more}
    return {"jsonrpc": "2.0", "method": "turn/completed", "params": params}


def start(id_=2, session="s"):
    return request(id_, "turn/start", sessionId=session, input="go")


def interrupt(id_, session="s"):
    return request(id_, "turn/interrupt", sessionId=session)


def call(id_, **ids):
    return event("tool_request", request_id=id_, **ids)


def answer(id_, call_id, content="done"):
    return request(id_, "tool/respond", requestId=call_id, content=content)


def decide(id_, prompt_id, decision="deny"):
    return request(id_, "permission/respond", requestId=prompt_id, decision=decision)


def cancelled(id_, reason="interrupted", **ids):
    return event("tool_request_cancelled", request_id=id_, reason=reason, **ids)


def opened(id_, session):
    return [request(id_, "session/start"), result(id_, sessionId=session, model="m", tools=[], toolSpecs=[])]


GREETING = {"protocolVersion": 1, "capabilities": {"session": True, "turn": True}, "serverInfo": {"name": "jan"}}
INITIALIZE = request(1, "initialize", protocolVersion=1, clientInfo={"name": "app", "version": "1"})
HANDSHAKE = [INITIALIZE, result(1, **GREETING), notify("initialized")]
TURN = [*HANDSHAKE, start(), result(2, turnId="t")]
FINISH = [event("done"), ending("completed")]
CLOSE = [STDIN_CLOSED, exits()]
TAGS = [*EVENTS, "heartbeat"]
SCHEMA = {
    "protocol_version": 1,
    "requests": {"session/list": {}},
    "events": {"oneOf": [{"properties": {"type": {"const": tag}, "text": {"type": "string"}}} for tag in TAGS]},
}


def findings_in(steps, **header):
    return check(recording_of(RPC, steps, rpc_schema=SCHEMA, **header))
