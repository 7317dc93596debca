"""The stream-json monitor on hand-made transcripts: each flaw breaks its own rule alone, and legal runs break none."""

import json

import pytest
from made_recordings import STAYS, STDIN_CLOSED, Step, exits, raw, sent, signalled, unended
from stream_transcripts import (
    ABORT,
    ABORTED,
    DONE,
    ERROR,
    INIT,
    RESULT,
    STEP,
    TOKEN,
    cancelled,
    failed,
    findings_in,
    record,
    request,
    schema_of,
)
from support import upstream_file

from jan_conformance.monitor import WHOLE

END = [DONE, RESULT, exits()]
ABORTED_END = [{**DONE, "stop_reason": "aborted"}, ABORTED, exits()]
PLAIN = [INIT, STEP, TOKEN, *END]
TWO_PENDING = [INIT, STEP, request("a"), request("b")]
ANSWER_A = sent(record("tool_result", request_id="a", content="done"))
ALLOW = sent(record("permission", request_id="p", decision="allow_once"))
PROMPT = record(
    "permission_request", request_id="p", tool_name="t", capability="run", prompt_kind="mcp", offers_always=True
)
REFUSAL = record("input_error", message="not JSON", line="x", line_truncated=False)


def decision(value, id_="p"):
    return record("permission_decision", request_id=id_, decision=value)


LEGAL = {
    "plain": PLAIN,
    "provider failure": [INIT, STEP, ERROR, failed("upstream_error"), exits(1)],
    "no provider for the model": [INIT, ERROR, failed("error"), exits(1)],
    "failed setup": [failed("setup_error"), exits(1)],
    "extra fields": [{**INIT, "method": "new"}, {**TOKEN, "params": {}}, *END],
    "a child's events": [INIT, record("subagent", run_id="r", name="n", event=DONE), *END],
    "a refused line": [INIT, raw(b"x", "client"), REFUSAL, *END],
    "a decision": [INIT, ALLOW, decision("allow_once"), *END],
    "denials once the client has left": [INIT, STDIN_CLOSED, decision("deny"), decision("deny"), *END],
    "a denial on abort": [INIT, ABORT, decision("deny"), *ABORTED_END],
    "abort": [*TWO_PENDING, ANSWER_A, ABORT, cancelled("b", "aborted"), *ABORTED_END],
    "a call that crosses the abort": [INIT, ABORT, request("a"), cancelled("a", "client_gone"), *ABORTED_END],
    "a call just ahead of the abort": [INIT, request("a"), ABORT, cancelled("a", "client_gone"), *ABORTED_END],
    "an abort that comes too late": [INIT, ABORT, *END],
    "closed stdin": [*TWO_PENDING, STDIN_CLOSED, cancelled("b", "client_gone"), cancelled("a", "client_gone"), *END],
    "a failure that strands a call": [*TWO_PENDING, ERROR, cancelled("a", "aborted"), failed("error"), exits(1)],
    "an id used again after its answer": [INIT, request("a"), ANSWER_A, request("a"), ANSWER_A, *END],
    "a recording that stops": [*TWO_PENDING, STDIN_CLOSED],
    "a signal": [*TWO_PENDING, signalled(), unended(b"{"), exits(-15)],
    "a reader that has gone": [INIT, Step("client", "close", "stdout"), exits(1)],
    "an abort that crosses the closing event": [INIT, DONE, ABORT, *ABORTED_END],
    "an abort with no line ending": [
        INIT,
        request("a"),
        unended(b'{"type":"abort"}', "client"),
        STDIN_CLOSED,
        cancelled("a", "aborted"),
        *ABORTED_END,
    ],
    "closed stdin that crosses a failure": [
        INIT,
        request("a"),
        STDIN_CLOSED,
        ERROR,
        cancelled("a", "aborted"),
        failed("error"),
        exits(1),
    ],
    "a refused decision": [INIT, PROMPT, ALLOW, REFUSAL, STDIN_CLOSED, decision("deny"), *END],
}

FLAWED = {
    "another model in the result": ("SJ-INIT-011", [INIT, DONE, {**RESULT, "model": "n"}, exits()]),
    "an abort that exits 1": ("SJ-STOP-003", [INIT, ABORT, *ABORTED_END[:-1], exits(1)]),
    "a step counted twice": ("RPC-TURN-023", [INIT, STEP, STEP, *END]),
    "text": ("SJ-FRAME-001", [INIT, raw(b"Loading..."), *END]),
    "a blank line": ("SJ-FRAME-001", [INIT, raw(b""), *END]),
    "text after the result": ("SJ-FRAME-001", [INIT, DONE, RESULT, raw(b"Bye"), exits()]),
    "an array": ("SJ-FRAME-001", [INIT, [TOKEN], *END]),
    "no type": ("SJ-FRAME-001", [INIT, {"text": "hi"}, *END]),
    "a numeric type": ("SJ-FRAME-001", [INIT, record(7), *END]),
    "a notification": ("SJ-FRAME-002", [INIT, {"method": "item/done", "params": {"event": DONE}}, RESULT, exits()]),
    "a response": ("SJ-FRAME-002", [INIT, DONE, {"jsonrpc": "2.0", "id": 1, "result": RESULT}, exits()]),
    "a wrapped copy": ("SJ-FRAME-002", [INIT, DONE, {"jsonrpc": "2.0", "params": DONE}, RESULT, exits()]),
    "a jsonrpc key": ("SJ-FRAME-002", [{**INIT, "jsonrpc": "2.0"}, *END]),
    "no init": ("SJ-INIT-001", [STEP, *END]),
    "a late init": ("SJ-INIT-001", [record("notice", text="hi"), INIT, *END]),
    "no init before a provider failure": ("SJ-INIT-001", [failed("upstream_error"), exits(1)]),
    "a second init": ("SJ-INIT-002", [INIT, STEP, INIT, *END]),
    "version true": ("SJ-INIT-003", [{**INIT, "protocol_version": True}, *END]),
    "an empty session id": ("SJ-INIT-003", [{**INIT, "session_id": ""}, *END]),
    "no model": ("SJ-INIT-003", [{**INIT, "model": None}, *END]),
    "no result": ("SJ-RESULT-001", [INIT, DONE, exits()]),
    "no output": ("SJ-RESULT-001", [exits()]),
    "two results": ("SJ-RESULT-001", [INIT, DONE, RESULT, RESULT, exits()]),
    "a token after the result": ("SJ-RESULT-001", [INIT, DONE, RESULT, TOKEN, exits()]),
    "a result of version 2": ("SJ-RESULT-001", [INIT, DONE, {**RESULT, "protocol_version": 2}, exits()]),
    "a success that exits 1": ("SJ-RESULT-002", [INIT, DONE, RESULT, STDIN_CLOSED, exits(1)]),
    "the whole session id": ("SJ-RESULT-003", [INIT, DONE, {**RESULT, "session_id": INIT["session_id"]}, exits()]),
    "no closing event": ("SJ-RESULT-011", [INIT, RESULT, exits()]),
    "both closing events": ("SJ-RESULT-011", [INIT, ERROR, DONE, failed("upstream_error"), exits(1)]),
    "one id for two calls": ("SJ-CALL-001", [INIT, request("a"), request("a")]),
    "another decision": ("SJ-PERM-003", [INIT, ALLOW, decision("deny"), *END]),
    "another prompt's decision": ("SJ-PERM-003", [INIT, ALLOW, decision("allow_once", "q"), *END]),
    "one of two withdrawn": ("SJ-STOP-002", [*TWO_PENDING, ABORT, cancelled("a", "aborted"), *ABORTED_END]),
    "the wrong reason on abort": (
        "SJ-STOP-002",
        [*TWO_PENDING, ABORT, cancelled("a", "client_gone"), cancelled("b", "aborted"), *ABORTED_END],
    ),
    "withdrawn twice": ("SJ-STOP-002", [INIT, request("a"), ABORT, *[cancelled("a", "aborted")] * 2, *ABORTED_END]),
    "none withdrawn": ("SJ-STOP-005", [*TWO_PENDING, STDIN_CLOSED, *END]),
    "the wrong reason on leaving": ("SJ-STOP-005", [INIT, request("a"), STDIN_CLOSED, cancelled("a", "aborted"), *END]),
    "no confirmation": ("SJ-PERM-003", [INIT, PROMPT, ALLOW, *END]),
    "an input kind missing": ("SJ-INIT-007", [{**INIT, "input_kinds": ["user"]}, *END]),
    "no exit": ("SJ-STOP-007", [INIT, DONE, RESULT, STDIN_CLOSED, STAYS]),
}


@pytest.mark.parametrize("name", LEGAL)
def test_a_legal_run_breaks_no_rule(name):
    assert findings_in(LEGAL[name]).violations == {}


@pytest.mark.parametrize("name", LEGAL)
def test_the_legal_runs_fit_upstreams_schema(name):
    document = json.loads(upstream_file("protocol/schemas/current/schema.json").read_text(encoding="utf-8"))

    findings = findings_in(LEGAL[name], output=document)

    assert findings.violations == {}
    assert findings.checks["SCHEMA-005"] > 0


@pytest.mark.parametrize("name", FLAWED)
def test_a_flaw_breaks_its_own_rule_and_no_other(name):
    rule, steps = FLAWED[name]

    assert list(findings_in(steps).violations) == [rule]


def test_a_run_without_input_may_deny_its_own_prompts_and_do_no_more():
    init = {**INIT, "input_kinds": []}

    assert findings_in([init, ABORT, decision("deny"), *END], duplex=False).violations == {}
    assert list(findings_in([init, decision("allow_once"), *END], duplex=False).violations) == ["SJ-PERM-003"]
    assert list(findings_in(PLAIN, duplex=False).violations) == ["SJ-INIT-008"]


@pytest.mark.parametrize(("given", "broken"), [("m", []), ("stub/m", []), ("other", ["SJ-INIT-003"])])
def test_init_names_the_model_of_the_command_line(given, broken):
    assert list(findings_in(PLAIN, "--model", given).violations) == broken


@pytest.mark.parametrize("flags", [["--output-format", "json"], ["--output-format=text"], ["--help"]])
def test_a_run_with_other_output_is_not_held_to_the_stream(flags):
    findings = findings_in([raw(b"Hello"), exits()], *flags)

    assert (findings.violations, findings.checks) == ({}, {})


def test_a_refused_command_line_owes_no_result():
    assert findings_in([exits(2)], "--no-such-flag").violations == {}


@pytest.mark.parametrize(
    ("flawed", "named"), [({**TOKEN, "text": 7}, "text"), (record("unlisted"), "unlisted")], ids=["field", "type"]
)
def test_a_record_is_held_to_the_binarys_schema(flawed, named):
    findings = findings_in([INIT, TOKEN, flawed, *END], output=schema_of("init", "token", "done", "result"))

    assert list(findings.violations) == ["SCHEMA-005"]
    assert named in findings.violations["SCHEMA-005"].got
    assert findings.violations["SCHEMA-005"].entry.value is flawed


def test_the_whole_rules_and_no_others_pass_from_traffic():
    findings = findings_in(PLAIN, "--model=m", output=schema_of("init", "step", "token", "done", "result"))
    others = [findings_in([INIT], duplex=False), *map(findings_in, LEGAL.values())]

    counted = {rule for each in (findings, *others) for rule in each.checks}
    assert counted == {rule for rule in WHOLE if not rule.startswith(("RPC", "PROV"))}
    assert findings.checks["SCHEMA-005"] == 5


@pytest.mark.parametrize(
    ("steps", "counted"),
    [
        ([], set()),
        ([raw(b"noise")], set()),
        ([INIT, STEP], {"SJ-FRAME-001", "SJ-FRAME-002", "SJ-INIT-001", "SJ-INIT-007"}),
        ([failed("setup_error"), exits(1)], {"SJ-FRAME-001", "SJ-FRAME-002", "SJ-RESULT-001"}),
    ],
    ids=["silence", "noise", "unfinished", "failed-setup"],
)
def test_a_rule_is_counted_only_when_its_subject_occurred(steps, counted):
    assert set(findings_in(steps).checks) == counted
