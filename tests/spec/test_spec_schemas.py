"""Whatever schema a binary prints, applying it ends, and one that could not be applied accepts nothing."""

import signal
import time

import pytest
from harness_tools import failures

from jan_conformance.spec import schemas
from jan_conformance.spec.schemas import Records, Schema, referent

BACKTRACKS, TEXT = "^(a+)+$|!", "a" * 60 + "!"
DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)} | {"d60": True}
SLOW = {
    "pattern": ({"pattern": BACKTRACKS}, TEXT),
    "patternProperties": ({"patternProperties": {BACKTRACKS: True}}, {TEXT: 1}),
    "fan-out": ({"$ref": "#/$defs/d0"}, 1),
    "cycle": ({"$ref": "#/properties/value"}, 1),
    "huge enum": ({"items": {"enum": list(range(100_000))}}, [99_999] * 10_000),
    "uniqueItems": ({"uniqueItems": True}, [{"n": n} for n in range(30_000)]),
}


@pytest.fixture(autouse=True)
def _short_limit(monkeypatch):
    monkeypatch.setattr(schemas, "MAX_SECONDS", 0.1)


def record_schema(rule):
    return {"properties": {"type": {"const": "note"}, "value": rule}, "$defs": DOUBLING}


@pytest.mark.parametrize("name", SLOW)
def test_a_valid_value_does_not_pass_a_schema_that_cannot_be_applied(name):
    rule, value = SLOW[name]
    document, record = record_schema(rule), {"type": "note", "value": value}

    assert "cannot be applied" in Schema(document).problem(record)
    assert "cannot be applied" in Records(document, document).problem(record)
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)


@pytest.mark.parametrize("depth", range(8))
def test_a_cycle_is_reported_wherever_the_stack_ends(depth):
    def nested(left):
        return nested(left - 1) if left else Schema({"$ref": "#"}).problem(1)

    assert "cannot be applied" in nested(depth)


def test_many_slow_uses_share_one_limit(monkeypatch):
    clock = iter(range(1000))
    monkeypatch.setattr(time, "thread_time", lambda: next(clock) * 0.05)
    schema = Schema({"type": "integer"})

    problems = [schema.problem(1) for _ in range(10)]

    assert problems[0] is None
    assert "cannot be applied" in problems[-1]


def test_a_union_that_refers_to_itself_many_times_lists_each_record_once():
    union = {"oneOf": [*({"$ref": "#"} for _ in range(300)), record_schema(True)]}

    assert Records(union, union).branches == {"note": [record_schema(True)]}


@pytest.mark.parametrize(
    ("reference", "target"),
    [
        ("#/$defs/a~1b", {"title": "slash"}),
        ("#/$defs/a%20b", {"title": "space"}),
        ("#/oneOf/0", {"$anchor": "first"}),
        ("#first", {"$anchor": "first"}),
        ("#/$defs/none", None),
        ("#/oneOf/x", None),
        ("https://example.invalid/schema", None),
        (7, None),
    ],
)
def test_a_reference_is_followed_within_its_document(reference, target):
    root = {"$defs": {"a/b": {"title": "slash"}, "a b": {"title": "space"}}, "oneOf": [{"$anchor": "first"}]}

    assert referent({"$ref": reference}, root) == target


def test_a_run_on_a_binary_whose_schema_backtracks_ends_and_the_rule_on_events_fails(place):
    only = ("--only", "RPC-TURN-007,RPC-SCHEMA-003", "--", "-k", "test_basic")
    outcome = place.run("--binary", place.fake("backtracking_schema"), "-n", "0", *only)

    assert outcome.status == 1, outcome.output
    assert "cannot be applied within" in failures(outcome)["RPC-SCHEMA-003"]
