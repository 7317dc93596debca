"""Arbitrary bytes and frames give violations, never an exception; and the caps are where the manual says."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jan_conformance.monitor.base import Findings
from jan_conformance.monitor.rpc import RpcMonitor
from jan_conformance.spec.catalogue import catalogue
from jan_conformance.spec.methods import METHODS
from jan_conformance.spec.schemas import Records
from jan_conformance.transcript.entries import Transcript
from jan_conformance.transcript.excerpt import trace
from jan_conformance.transcript.framing import MIB, Flood, LineSplitter, decode, encode

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

TOKEN = {"properties": {"type": {"const": "token"}, "text": {"type": "string"}}, "required": ["text"]}
EVENTS = Records({"oneOf": [TOKEN]}, {})
ODD = [None, True, 0, -1, 1.5, 1e300, "", "t", "\ud800", [], [[]], ["s"], {}, {"type": {}}, {"kind": []}]


def event(tag, **fields):
    params = {"sessionId": "s", "turnId": "t", "event": {"type": tag, **fields}}
    return "binary", {"jsonrpc": "2.0", "method": f"item/{tag}", "params": params}


def request(id_, method, **params):
    return "client", {"jsonrpc": "2.0", "id": id_, "method": method, "params": params}


def response(id_, **outcome):
    return "binary", {"jsonrpc": "2.0", "id": id_, **outcome}


def ending(reason, **more):
    params = {"sessionId": "s", "turnId": "t", "stopReason": reason, **more}
    return "binary", {"jsonrpc": "2.0", "method": "turn/completed", "params": params}


CONVERSATION = [
    request(1, "initialize"),
    response(1, result={"protocolVersion": 1, "capabilities": {}}),
    request(2, "turn/start", sessionId="s"),
    response(2, result={"turnId": "t"}),
    event("token", text="a"),
    event("permission_request", request_id="p"),
    event("subagent", event={"type": "permission_request", "request_id": "q"}),
    event("tool_request", request_id="h"),
    event("tool_request", request_id="i"),
    request(3, "tool/respond", requestId="h"),
    response(3, result={}),
    request(4, "tool/respond", requestId="h"),
    response(4, error={"code": -32602, "message": "no", "data": {"kind": "not_pending"}}),
    request(5, "turn/interrupt", sessionId="s"),
    event("tool_request_cancelled", request_id="i", reason="interrupted"),
    event("error", message="m"),
    ending("error", error="m"),
    response(5, result={}),
    *(step for method in METHODS for step in (request(method, method), response(method, result={}))),
]
STORY_LENGTH = 18


def monitor(lines, status=0):
    """What the monitor finds in these lines, each with its sender. Every finding has to be fit for a report."""
    transcript, findings = Transcript(), Findings()
    for sender, line in lines:
        transcript.add(sender, "client" if sender == "binary" else "binary", *decode(line), line)
    transcript.add("client", "binary", "eof", None)
    transcript.add("binary", "client", "exit", status)
    watcher = RpcMonitor(findings, EVENTS)
    for entry in transcript.entries:
        watcher.feed(entry)
    for rule, violation in findings.violations.items():
        assert catalogue()[rule].id == rule
        assert violation.expected
        assert violation.got
    assert trace(transcript.entries, None)
    return findings.violations


def mutations(value):
    """`value` with one part of it replaced by an odd value, or left out."""
    yield from ODD
    for key in value if isinstance(value, dict) else ():
        yield {name: part for name, part in value.items() if name != key}
        yield from ({**value, key: part} for part in mutations(value[key]))


@seeded
@given(st.lists(st.binary(max_size=20) | st.sampled_from([b"\n", b"\r\n", "\u2028".encode()])))
def test_lines_are_cut_at_lf_alone_however_the_bytes_arrive(chunks):
    splitter = LineSplitter()

    lines = [line for chunk in chunks for line in splitter.feed(chunk)]

    assert [*lines, splitter.take_unfinished()] == b"".join(chunks).split(b"\n")


@seeded
@given(st.binary() | st.text('{}[]",:0-e.\\ud8truenlNa ').map(str.encode))
def test_any_bytes_that_are_no_frame_break_the_framing_rule(line):
    assert "RPC-FRAMING-001" in monitor([("binary", line)])


def test_no_odd_value_anywhere_in_a_conversation_breaks_the_monitor():
    lines = [(sender, encode(frame)) for sender, frame in CONVERSATION[:STORY_LENGTH]]
    found = set()
    for position, (sender, frame) in enumerate(CONVERSATION[:STORY_LENGTH]):
        for changed in mutations(frame):
            found |= monitor([*lines[:position], (sender, encode(changed)), *lines[position + 1 :]]).keys()

    assert found >= {"RPC-FRAMING-001", "RPC-FRAMING-017", "RPC-ERROR-007", "RPC-TURN-003", "RPC-TURN-004"}


STEPS = [(sender, encode(frame)) for sender, frame in CONVERSATION]
ODD_STEPS = [(sender, encode(changed)) for sender, frame in CONVERSATION for changed in mutations(frame)]


@seeded
@given(
    st.lists(st.sampled_from(STEPS[:STORY_LENGTH]) | st.sampled_from(STEPS) | st.sampled_from(ODD_STEPS), min_size=20)
)
def test_frames_in_any_order_give_violations_and_never_an_exception(lines):
    assert "RPC-SHUTDOWN-002" in monitor(lines, status=1)


@pytest.mark.parametrize(
    "line", [b"NaN", b"[Infinity]", b"\xef\xbb\xbf{}", b"", b"{}{}", b'"\xed\xa0\x80"', b"9" * 5000]
)
def test_what_only_python_would_read_is_unreadable(line):
    assert decode(line)[0] == "unreadable"


def test_a_lone_surrogate_from_the_binary_can_be_sent_back():
    assert json.loads(encode(decode(b'"\\ud800"')[1]).decode()) == "\ud800"


@pytest.mark.parametrize(("depth", "kind"), [(256, "frame"), (257, "unreadable"), (100_000, "unreadable")])
@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"a":', b"}")])
def test_nesting_is_capped_at_256(depth, kind, opening, closing):
    assert decode(opening * depth + b"0" + closing * depth)[0] == kind


def test_brackets_side_by_side_or_in_a_string_are_not_nesting():
    assert decode(encode(["[" * 1000, *[[]] * 1000]))[0] == "frame"


def test_a_line_is_capped_at_64_mib():
    assert [len(line) for line in LineSplitter().feed(b"x" * 64 * MIB + b"\n")] == [64 * MIB]
    splitter = LineSplitter()
    splitter.feed(b"x" * 64 * MIB)
    with pytest.raises(Flood, match="a line longer than 64 MiB"):
        splitter.feed(b"x\n")


def test_the_kept_transcript_holds_150_000_events_but_not_twice_that():
    splitter, lines = LineSplitter(), (STEPS[4][1] + b"\n") * 150_000

    splitter.feed(lines)
    with pytest.raises(Flood, match="256 MiB"):
        splitter.feed(lines)
