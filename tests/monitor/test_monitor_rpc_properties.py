"""Arbitrary bytes and frames give the RPC monitor violations, never an exception."""

from hypothesis import given, settings
from hypothesis import strategies as st
from made_recordings import STDIN_CLOSED, Step, exits, raw, recording_of, sent
from rpc_transcripts import (
    CLOSE,
    RPC,
    SCHEMA,
    TURN,
    answer,
    call,
    cancelled,
    decide,
    ending,
    event,
    interrupt,
    not_pending,
    request,
    result,
)

from jan_conformance.monitor import PARTIAL, WHOLE
from jan_conformance.monitor.check import Checker
from jan_conformance.spec.methods import METHODS
from jan_conformance.spec.schemas import BinarySchemas
from jan_conformance.transcript.excerpt import trace

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

SCHEMAS = BinarySchemas(SCHEMA, None)
ODD = [None, True, 0, -1, 1.5, 1e300, 10**400, "", "t", "\ud800", [], [[]], ["s"], {}, {"type": {}}, {"kind": []}]
STORY = [
    *(*TURN, event("token", text="a"), event("subagent", event={"type": "permission_request", "request_id": "q"})),
    *(decide(6, "q"), result(6), call("h"), call("i"), answer(3, "h"), result(3), answer(4, "h"), not_pending(4)),
    *(interrupt(5), cancelled("i"), event("error", message="m"), ending("error", error="m"), result(5)),
]
STEPS = [*STORY, *(step for method in METHODS for step in (request(method, method), result(method)))]


def broken_by(steps):
    """Every finding has to be fit for a report."""
    recording = recording_of(RPC, steps)
    checker = Checker(recording.header, SCHEMAS)
    for entry in recording.entries:
        checker.feed(entry)
    for rule, violation in checker.findings.violations.items():
        assert rule in WHOLE | PARTIAL
        assert violation.expected
        assert violation.got
        assert trace(recording.entries, violation.entry)
    return checker.findings.violations.keys()


def mutations(value):
    """`value` with one part of it replaced by an odd value, or left out."""
    if isinstance(value, Step):
        yield from map(sent, mutations(value.value))
        return
    yield from ODD
    for key in value if isinstance(value, dict) else ():
        yield {name: part for name, part in value.items() if name != key}
        yield from ({**value, key: part} for part in mutations(value[key]))


ODD_STEPS = [changed for step in STEPS for changed in mutations(step)]


@seeded
@given(st.binary() | st.text('{}[]",:0-e.\\ud8truenlNa ').map(str.encode))
def test_any_bytes_that_are_no_frame_break_the_framing_rule(line):
    assert "RPC-FRAMING-001" in broken_by([raw(line)])


def test_no_odd_value_anywhere_in_a_conversation_breaks_the_monitor():
    found = set()
    for position, step in enumerate(STORY):
        for changed in mutations(step):
            found |= broken_by([*STORY[:position], changed, *STORY[position + 1 :], *CLOSE])

    assert found >= {"RPC-FRAMING-001", "RPC-FRAMING-017", "RPC-ERROR-007", "RPC-TURN-003", "RPC-TURN-004"}


@seeded
@given(st.lists(st.sampled_from(STORY) | st.sampled_from(STEPS) | st.sampled_from(ODD_STEPS), min_size=20))
def test_frames_in_any_order_give_violations_and_never_an_exception(steps):
    assert "RPC-SHUTDOWN-002" in broken_by([*steps, STDIN_CLOSED, exits(1)])
