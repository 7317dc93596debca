"""Whatever a binary or a case writes, the stream-json monitor answers with violations and never with an exception."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from made_recordings import STDIN_CLOSED, exits, raw, sent
from stream_transcripts import (
    ABORT,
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

from jan_conformance.spec.catalogue import catalogue

seeded = settings(
    max_examples=120, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

OUTPUT = [
    INIT,
    STEP,
    TOKEN,
    request("a"),
    record("permission_decision", request_id="p", decision="deny"),
    cancelled("a", "aborted"),
    record("input_error", message="no", line="x", line_truncated=False),
    DONE,
    ERROR,
    RESULT,
    failed("upstream_error"),
    {"jsonrpc": "2.0", "method": "item/token", "params": {"event": TOKEN}},
]
INPUT = [record("tool_result", request_id="a", content="x"), record("permission", request_id="p", decision="deny")]
SCHEMA = schema_of(*(each["type"] for each in OUTPUT[:-1]))
ODD_VALUES = [None, True, 0, 1.5, "", "a", "\ud800", [], ["a"], {}, {"type": []}, {"code": {}}]

values = st.recursive(
    st.sampled_from(ODD_VALUES) | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "event", "params", "result", "method"]), inner, max_size=3)
    ),
    max_leaves=4,
)


def variations(whole):
    """The record with one field left out, or given each odd value."""
    for key in whole:
        yield {name: value for name, value in whole.items() if name != key}
        yield from ({**whole, key: value} for value in ODD_VALUES)


steps = st.one_of(
    st.sampled_from(OUTPUT),
    st.sampled_from([each for whole in OUTPUT for each in variations(whole)]),
    st.sampled_from([*INPUT, *(each for whole in INPUT for each in variations(whole))]).map(sent),
    st.sampled_from([ABORT, STDIN_CLOSED, exits(0), exits(-9)]),
    values,
    values.map(sent),
    st.builds(raw, st.binary(max_size=8), st.sampled_from(["binary", "client"])),
)


def assert_sound(findings):
    for rule, violation in findings.violations.items():
        assert catalogue()[rule].id == rule
        assert violation.expected
        assert violation.got


@seeded
@given(st.lists(steps, min_size=8, max_size=20), st.booleans())
def test_any_sequence_of_entries_is_judged(sequence, duplex):
    assert_sound(findings_in(sequence, output=SCHEMA, duplex=duplex))


def test_any_field_of_any_record_may_be_missing_or_odd():
    run = [INIT, request("a"), *map(sent, INPUT), request("b"), ABORT, *OUTPUT[3:8], RESULT, exits()]

    for position, step in enumerate(run):
        whole = getattr(step, "value", step)
        for odd in variations(whole) if isinstance(whole, dict) else ():
            replaced = odd if whole is step else sent(odd)
            assert_sound(findings_in([*run[:position], replaced, *run[position + 1 :]], output=SCHEMA))


@seeded
@given(values | st.binary(max_size=20).map(raw), st.integers(0, 3))
def test_a_line_that_is_no_valid_record_is_always_a_violation(line, position):
    run = [INIT, DONE, RESULT, exits()]
    run.insert(position, line)

    broken = findings_in(run, output=SCHEMA).violations.keys()

    assert broken & {"SJ-FRAME-001", "SJ-FRAME-002", "SCHEMA-005"}
