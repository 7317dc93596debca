"""What changed between two binaries' schemas."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import upstream_file

from jan_conformance.report.compare.schema_diff import diff

STRING, INTEGER, NULLABLE = {"type": "string"}, {"type": "integer"}, {"type": ["string", "null"]}


def record(required=(), **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def on_every_side(schema):
    """`schema` as a method's params, an event, and a stream-json record in each direction."""
    tagged = {"oneOf": [{**schema, "properties": {**schema["properties"], "type": {"const": "x"}}}]}
    definitions = {"$defs": schema.get("$defs", {})}
    return {
        "rpc": {"requests": {"x": schema}, "events": {**tagged, **definitions}},
        "stream_json": {**record(input=tagged, output=tagged), **definitions},
    }


@pytest.mark.parametrize(
    ("old", "new", "words", "breaks_sender", "breaks_reader"),
    [
        (record(a=STRING), record(), "a removed", True, True),
        (record(), record(a=STRING), "a added", False, False),
        (record(), record("a", a=STRING), "a added", True, False),
        (record(a=STRING), record("a", a=STRING), "a is now required", True, False),
        (record("a", a=STRING), record(a=STRING), "a is now optional", False, True),
        (record(a=STRING), record(a=INTEGER), "a: type changed from string to integer", True, True),
        (record(a=STRING), record(a=NULLABLE), "a: type changed", False, True),
        (record(a=record(b=STRING)), record(a=record()), "a.b removed", True, True),
        (record(a={"enum": [1, 2]}), record(a={"enum": [1]}), "a: value 2 removed", True, True),
        (record(a={"enum": [1]}), record(a={"enum": [1, 2]}), "a: value 2 added", False, False),
        (record(a={"maxItems": 9}), record(a={"maxItems": 3}), "a: maxItems changed from 9 to 3", True, False),
        (record(), {**record(), "additionalProperties": False}, "unknown keys are now refused", True, False),
        (*(record(a={"type": "array", "items": item}) for item in (STRING, INTEGER)), "a[]: type changed", True, True),
    ],
)
def test_a_schema_change_is_judged_by_who_writes_the_value(old, new, words, breaks_sender, breaks_reader):
    changes = diff(on_every_side(old), on_every_side(new))
    assert all(words in change.what for change in changes)
    assert {change.subject: change.breaking for change in changes} == {
        "method x": breaks_sender,
        "stream-json input x": breaks_sender,
        "event x": breaks_reader,
        "stream-json output x": breaks_reader,
    }


def test_another_spelling_of_a_schema_is_no_change():
    spelled_out = record(a={"anyOf": [{"type": "null"}, {"$ref": "#/$defs/Name"}], "description": "new words"})
    assert diff(on_every_side(record(a=NULLABLE)), on_every_side({**spelled_out, "$defs": {"Name": STRING}})) == []


def test_a_lost_schema_is_breaking():
    assert [change.breaking for change in diff(on_every_side(record()), {"rpc": None, "stream_json": 3})] == [True] * 2


KEYWORDS = st.sampled_from(
    ["type", "properties", "required", "items", "oneOf", "enum", "const", "$ref", "minimum", "a"]
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["#", "#/items", "object", "array", "a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYWORDS, inner, max_size=4),
    max_leaves=12,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(ANY_JSON, ANY_JSON)
def test_any_json_can_be_compared_and_equals_itself(first, second):
    old, new = ({"rpc": {"requests": {"x": each}, "events": each}, "stream_json": each} for each in (first, second))
    diff(old, new)
    assert diff(new, json.loads(json.dumps(new))) == []


def test_upstreams_early_schema_against_its_current_one():
    early, current = (
        {"rpc": json.loads(upstream_file(f"protocol/schemas/{age}/rpc-schema.json").read_bytes())}
        for age in ("early", "current")
    )
    added = [change.subject for change in diff(early, current) if change.what == "added"]
    assert sorted(subject.split()[0] for subject in added) == ["event"] * 6 + ["method"] * 5
    assert {"method tool/respond", "event tool_request"} <= set(added)
    assert not any(change.breaking for change in diff(early, current))
    assert [change.subject for change in diff(current, early) if change.what == "removed" and change.breaking] == added


def test_an_addition_that_the_suite_has_no_row_for_says_so():
    old, new = (
        {"rpc": {"requests": {name: {} for name in names}}} for names in (["a"], ["a", "turn/steer", "turn/pause"])
    )

    assert [(change.subject, change.what) for change in diff(old, new)] == [
        ("method turn/steer", "added"),
        ("method turn/pause", "added, and new to this suite"),
    ]
