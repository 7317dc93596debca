"""The RPC monitor on hand-made transcripts: each flaw breaks its own rule alone, and no race breaks any."""

import json

import pytest
from made_recordings import STAYS, STDIN_CLOSED, Step, exits, raw, sent, signalled, unended
from rpc_transcripts import (
    CLOSE,
    FINISH,
    GREETING,
    HANDSHAKE,
    INITIALIZE,
    SCHEMA,
    TURN,
    answer,
    call,
    cancelled,
    decide,
    ending,
    error,
    event,
    findings_in,
    interrupt,
    not_pending,
    notify,
    opened,
    request,
    result,
    start,
)
from support import upstream_file

from jan_conformance.monitor import WHOLE
from jan_conformance.monitor.sightings import Sightings
from jan_conformance.spec.schemas import BinarySchemas

LIST, LISTED = request(9, "session/list"), result(9, sessions=[])
PROMPT = event("permission_request", request_id="p")
STOPPED = [ending("interrupted"), result(5)]
RESET = request(3, "session/reset", sessionId="s")
OTHER = {"turn": "u", "session": "z"}
OTHER_TURN = [start(6, "z"), result(6, turnId="u")]
NEXT_TURN = [start(6), result(6, turnId="u")]
ASKED, CALLED = event("request_provenance"), event("tool_call", name="host__look")


def step(index, limit=0):
    return event("step", index=index, max=limit)


LEGAL = {
    "two steps, the second asked twice": [*TURN, step(1), ASKED, CALLED, call("a"), step(2), ASKED, ASKED, *FINISH],
    "a plain turn": [*opened(7, "s"), *opened(8, "z"), *TURN, event("token", text="hi"), *FINISH],
    "a failed turn": [*TURN, event("error", message="m"), ending("error", error="m")],
    "an overload": [*TURN, call("a"), ending("error", error="overloaded")],
    "everything in one write": [
        INITIALIZE,
        notify("initialized"),
        start(),
        interrupt(5),
        HANDSHAKE[1],
        TURN[-1],
        *STOPPED,
    ],
    "an interrupt": [
        *(*TURN, call("a"), call("b"), answer(3, "a"), result(3)),
        *(interrupt(5), cancelled("b"), cancelled("unseen"), *STOPPED, answer(6, "b"), not_pending(6)),
    ],
    "an interrupt that crosses the end": [*TURN, call("a"), interrupt(5), *FINISH, error(5, -32602)],
    "an interrupt that crosses a failure": [*TURN, event("error", message="m"), interrupt(5), *STOPPED],
    "an interrupt with a bad key": [*TURN, request(5, "turn/interrupt", sessionId="s", x=1), error(5, -32602), *FINISH],
    "two interrupts": [*TURN, interrupt(5), interrupt(6), *STOPPED, error(6, -32602)],
    "a start behind an interrupt": [
        *(*TURN, call("a"), interrupt(5), NEXT_TURN[0], cancelled("a"), *STOPPED),
        *(NEXT_TURN[1], ending("completed", "u")),
    ],
    "a start that crosses the end": [*TURN, OTHER_TURN[0], *FINISH, OTHER_TURN[1], ending("completed", **OTHER)],
    "a reset that crosses the end": [*TURN, RESET, *FINISH, result(3, tools=[], toolSpecs=[])],
    "refusals while busy": [
        *(*TURN, RESET, error(3, -32001, retryable=True, kind="turn_active")),
        *(start(4, "z"), error(4, -32001, retryable=True), *FINISH),
    ],
    "an answer that crosses its cancellation": [
        *(*TURN, call("a"), interrupt(5), answer(6, "a"), cancelled("a"), *STOPPED, not_pending(6)),
    ],
    "two answers in one write": [*TURN, call("a"), answer(3, "a"), answer(4, "a"), result(3), not_pending(4), *FINISH],
    "an answer after a refused one": [
        *(*TURN, call("a"), answer(3, "a", []), answer(4, "a"), error(3, -32602), result(4), *FINISH),
    ],
    "bad content for a made-up id": [*HANDSHAKE, answer(3, "x", []), error(3, -32602), answer(4, "x"), not_pending(4)],
    "a decision twice": [*TURN, PROMPT, decide(3, "p"), result(3), decide(4, "p"), not_pending(4), *FINISH],
    "a subagent's prompt": [
        *TURN,
        event("subagent", event=PROMPT["params"]["event"]),
        decide(3, "p"),
        result(3),
        *FINISH,
    ],
    "a decision that crosses the end": [*TURN, decide(3, "x"), *FINISH, error(3, -32602)],
    "a call left by a failed turn": [
        *(*TURN, call("a"), ending("error"), *NEXT_TURN, interrupt(5), cancelled("a", turn="u")),
        *(ending("interrupted", "u"), result(5)),
    ],
    "calls of two sessions": [*TURN, call("a"), *FINISH, *OTHER_TURN, call("b", **OTHER), ending("error", **OTHER)],
    "closed stdin": [*TURN, call("a"), STDIN_CLOSED, cancelled("a", "client_gone"), ending("interrupted")],
    "closed stdin that crosses the end": [*TURN, STDIN_CLOSED, *FINISH],
    "an unknown method": [*HANDSHAKE, request(3, "no/such"), error(3, -32601), notify("no/such"), LIST, LISTED],
    "one id for two requests": [*HANDSHAKE, LIST, LIST, LISTED, LISTED],
    "an id past 64 bits": [*HANDSHAKE, request(2**70 + 1, "session/list"), result(float(2**70), sessions=[])],
    "a null id": [*HANDSHAKE, request(None, "session/list"), result(None, sessions=[])],
    "a turn started by a notification": [*HANDSHAKE, notify("turn/start", sessionId="s"), event("token"), *FINISH],
    "an interrupt by a notification": [*TURN, notify("turn/interrupt", sessionId="s"), ending("interrupted")],
    "a notification before the handshake": [notify("no/such"), error(None, -32002)],
    "bad lines": [
        *(raw(b"{", "client"), raw(b"", "client"), sent({"id": 3}), sent([]), sent({"type": "abort"})),
        *(error(None, -32700), error(None, -32700), error(3, -32600), error(None, -32600), error(None, -32600)),
    ],
    "a lone surrogate, then a second try": [
        *(*TURN, call("a"), answer(3, "a", "\ud800"), error(None, -32700), answer(3, "a"), result(3), *FINISH),
    ],
    "a null id for one bad line while the next awaits its own": [
        *(sent([]), sent({"id": "x"}), error(None, -32600), error("x", -32600)),
    ],
    "a line past the cap": [Step("client", "frame", LIST.value, bytes(16 << 20)), error(None, -32600)],
    "a last line with no ending": [*HANDSHAKE, unended(b'{"id": 9}', "client"), STDIN_CLOSED, LISTED],
    "a signal": [*TURN, call("a"), LIST, signalled(), ending("interrupted"), unended(b"{"), exits(-15)],
    "a reader that has gone": [*TURN, Step("client", "close", "stdout"), STDIN_CLOSED, exits(1)],
    "a refused command line": [INITIALIZE, exits(2)],
}

FLAWED = {
    "a step left out": ("RPC-TURN-018", [*TURN, step(1), ASKED, CALLED, ASKED, CALLED, step(3), ASKED, *FINISH]),
    "a step counted twice": ("RPC-TURN-023", [*TURN, step(1), step(1), *FINISH]),
    "a limit out of nowhere": ("RPC-TURN-023", [*TURN, step(1, 8), *FINISH]),
    "text": ("RPC-FRAMING-001", [raw(b"Loading...")]),
    "half a line": ("RPC-FRAMING-001", [unended(b"{")]),
    "a bare record": ("RPC-FRAMING-002", [*TURN, {"type": "token"}, *FINISH]),
    "no parse error": ("RPC-FRAMING-004", [raw(b"{", "client"), LIST, LISTED]),
    "another code for a parse error": ("RPC-FRAMING-004", [raw(b"{", "client"), error(None, -32600)]),
    "an invalid frame served": ("RPC-FRAMING-006", [sent({**LIST.value, "jsonrpc": 2}), LISTED]),
    "an answered notification": ("RPC-FRAMING-007", [*HANDSHAKE, notify("no/such"), error(0, -32601)]),
    "a null id ignored": ("RPC-FRAMING-008", [*HANDSHAKE, request(None, "session/list")]),
    "an id of another type": ("RPC-FRAMING-009", [request("9", "session/list"), LISTED]),
    "out of order": ("RPC-FRAMING-015", [LIST, request(3, "no/such"), error(3, -32601), LISTED]),
    "two responses": ("RPC-FRAMING-017", [LIST, LISTED, LISTED]),
    "no response": ("RPC-FRAMING-017", [LIST]),
    "no response to a change": ("RPC-ERROR-006", [*HANDSHAKE, RESET]),
    "an unknown code": ("RPC-ERROR-007", [LIST, error(9, -32000)]),
    "a known kind with another code": ("RPC-ERROR-007", [LIST, error(9, -32602, kind="turn_active")]),
    "a misshapen event": ("RPC-SCHEMA-003", [*TURN, event("token", text=7), *FINISH]),
    "a listed method missing": ("RPC-SCHEMA-004", [LIST, error(9, -32601)]),
    "a refused greeting": ("RPC-HANDSHAKE-001", [INITIALIZE, error(1, -32602)]),
    "another version": ("RPC-HANDSHAKE-005", [INITIALIZE, result(1, **GREETING | {"protocolVersion": 2})]),
    "no capabilities": ("RPC-HANDSHAKE-010", [INITIALIZE, result(1, **GREETING | {"capabilities": {}})]),
    "a session with no model": ("RPC-SESSION-001", [request(3, "session/start"), result(3, sessionId="s")]),
    "one id for two sessions": ("RPC-SESSION-003", [*opened(3, "s"), *opened(4, "s")]),
    "an early event": ("RPC-TURN-002", [start(), event("token"), TURN[-1], *FINISH]),
    "a misnamed event": ("RPC-TURN-003", [*TURN, event("token") | {"method": "item/text"}, *FINISH]),
    "another session's id": ("RPC-TURN-004", [*TURN, event("token", session="z"), *FINISH]),
    "a late token": ("RPC-TURN-006", [*TURN, *FINISH, event("token")]),
    "stopped by nothing": ("RPC-TURN-007", [*TURN, ending("interrupted")]),
    "completed after an error": ("RPC-TURN-009", [*TURN, event("error", message="m"), ending("completed")]),
    "another message": ("RPC-TURN-011", [*TURN, event("error", message="m"), ending("error", error="n")]),
    "a token after a failure": ("RPC-TURN-012", [*TURN, ending("error"), event("token")]),
    "one id for two calls": ("RPC-CALL-001", [*TURN, call("a"), call("a"), *FINISH]),
    "a null result": ("RPC-CALL-005", [*TURN, call("a"), answer(3, "a"), result(3) | {"result": None}, *FINISH]),
    "two answers taken": (
        "RPC-CALL-013",
        [*TURN, call("a"), answer(3, "a"), answer(4, "a"), result(3), result(4), *FINISH],
    ),
    "a late answer taken": ("RPC-CALL-014", [*LEGAL["an interrupt"][:-1], result(6)]),
    "no kind for a made-up id": ("RPC-CALL-015", [*HANDSHAKE, answer(3, "x"), error(3, -32602)]),
    "an id of another session": (
        "RPC-CALL-017",
        [*TURN, call("a"), *FINISH, *OTHER_TURN, call("a", **OTHER), signalled()],
    ),
    "a made-up decision taken": ("RPC-PERMISSION-010", [*TURN, decide(3, "x"), result(3), *FINISH]),
    "a reset in mid-turn": ("RPC-BUSY-001", [*TURN, RESET, result(3, tools=[], toolSpecs=[]), *FINISH]),
    "busy for good": ("RPC-BUSY-006", [*TURN, start(4, "z"), error(4, -32001), *FINISH]),
    "two endings": ("RPC-INTERRUPT-001", [*TURN, interrupt(5), *STOPPED, ending("interrupted")]),
    "the reply first": ("RPC-INTERRUPT-002", [*TURN, interrupt(5), *reversed(STOPPED)]),
    "a refused interrupt": ("RPC-INTERRUPT-002", [*TURN, interrupt(5), error(5, -32602), *FINISH]),
    "a call not withdrawn": ("RPC-INTERRUPT-003", [*TURN, call("a"), interrupt(5), *STOPPED]),
    "a late cancellation": ("RPC-INTERRUPT-004", [*TURN, call("a"), interrupt(5), *STOPPED, cancelled("a")]),
    "an answered call withdrawn": (
        "RPC-INTERRUPT-005",
        [*TURN, call("a"), answer(3, "a"), result(3), interrupt(5), cancelled("a"), *STOPPED],
    ),
    "no exit": ("RPC-SHUTDOWN-001", [*HANDSHAKE, STDIN_CLOSED, STAYS, signalled(sender="suite"), exits(-15)]),
    "status 1": ("RPC-SHUTDOWN-002", [*HANDSHAKE, STDIN_CLOSED, exits(1)]),
    "no ending at the end of stdin": ("RPC-SHUTDOWN-003", TURN),
    "another reason": ("RPC-SHUTDOWN-004", [*TURN, call("a"), STDIN_CLOSED, cancelled("a"), ending("interrupted")]),
}


@pytest.mark.parametrize("name", LEGAL)
def test_legal_traffic_breaks_no_rule_wherever_it_is_cut(name):
    steps = [*LEGAL[name], *CLOSE]

    for length in range(len(steps) + 1):
        assert findings_in(steps[:length]).violations == {}


@pytest.mark.parametrize("name", FLAWED)
def test_a_flaw_breaks_its_own_rule_and_no_other(name):
    rule, steps = FLAWED[name]

    violations = findings_in([*steps, *CLOSE]).violations

    assert [(violation.rule, violation.party) for violation in violations.values()] == [(rule, "binary")]


def test_the_whole_rules_and_no_others_pass_from_traffic_and_each_can_fail():
    whole = {rule for rule in WHOLE if rule.startswith("RPC")}

    assert {rule for steps in LEGAL.values() for rule in findings_in([*steps, *CLOSE]).checks} == whole
    assert {rule for rule, _ in FLAWED.values()} >= whole


def test_what_is_new_is_named_and_breaks_no_rule():
    wrapped = event("subagent", event={"type": "token", "colour": "red"})
    steps = [
        LIST,
        error(9, -32602, kind="quota"),
        {"jsonrpc": "2.0", "method": "log"},
        *TURN,
        event("heartbeat"),
        wrapped,
    ]

    findings = findings_in([*steps, ending("completed", cost=1)])

    assert findings.violations == {}
    assert findings.seen.event_types == ["heartbeat", "subagent", "token"]
    assert findings.seen.new == {
        "error kinds": ["quota"],
        "events": ["heartbeat"],
        "fields": ["token.colour", "turn/completed.cost"],
        "notifications": ["log"],
    }


def test_what_is_new_in_a_schema_is_named_too():
    schemas = BinarySchemas(SCHEMA | {"requests": {"session/list": {}, "session/rename": {}}}, None)

    new = Sightings.in_schemas(schemas).new

    assert (new["methods"], new["events"]) == (["session/rename"], ["heartbeat"])
    assert "done.text" in new["fields"]
    assert "token.text" not in new["fields"]


def test_nothing_in_upstreams_schemas_is_new():
    files = (upstream_file(f"protocol/schemas/current/{name}.json") for name in ("rpc-schema", "schema"))

    assert Sightings.in_schemas(BinarySchemas(*(json.loads(file.read_bytes()) for file in files))).new == {}


def test_a_rule_that_is_broken_on_purpose_neither_fails_nor_passes():
    findings = findings_in([*HANDSHAKE, raw(b"noise")], broken_on_purpose=["RPC-FRAMING-001"])

    assert (findings.violations, findings.checks["RPC-FRAMING-001"]) == ({}, 0)


def test_a_call_is_remembered_for_as_long_as_it_is_pending():
    others = [step for number in range(2500) for step in (call(f"n{number}"), answer(3, f"n{number}"), result(3))]

    assert findings_in([*TURN, call("a"), *others, answer(4, "a"), result(4), *FINISH, *CLOSE]).violations == {}
