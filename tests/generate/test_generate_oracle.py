"""The oracle, against values worked out from the contract, and against what the strategies mean to draw."""

import json

import pytest
from support import upstream_file

from jan_conformance.api import ACCEPTED, BUSY, INVALID_PARAMS, NOT_PENDING, TURN_ACTIVE, Schema
from jan_conformance.generate.draw import distinct, values_of
from jan_conformance.generate.params import oracle as params
from jan_conformance.generate.params.check import BrokenParams
from jan_conformance.generate.programs.oracle import Oracle
from jan_conformance.generate.programs.state import CallsRequested, ModelAsked, PromptRaised, TurnEnded
from jan_conformance.generate.round_trips.oracle import delivery
from jan_conformance.generate.tool_sets import oracle as declarations
from jan_conformance.generate.tool_sets.strategy import FLAW_MAKERS, flawed_sets
from jan_conformance.generate.values import difference, portable
from jan_conformance.spec.tool_names import advertised


@pytest.mark.parametrize(
    ("name", "offered"),
    [
        ("yam.move_ee_ik", "host__yam_move_ee_ik_c68bc455"),
        ("a__b", "host__a_b_63e5c1c4"),
        ("!!!", "host__tool_e84c538e"),
        ("\u2003look\n", "host__look"),
        ("_-" * 29, "host__" + "_-" * 29),
    ],
)
def test_advertised_names(name, offered):
    assert advertised(name) == offered


def test_a_cut_never_leaves_a_double_underscore():
    assert advertised("x" * 48 + ".y")[:-8] == "host__" + "x" * 48 + "_"


@pytest.mark.parametrize("flaw", FLAW_MAKERS)
def test_a_flawed_set_has_its_one_flaw_and_can_be_repaired(flaw):
    sets = list(distinct(values_of(flawed_sets(flaw)), 5, "test", declarations.predictable))

    assert len(sets) == 5
    for entries in map(declarations.expand, sets):
        [found] = declarations.flaws(entries)
        assert found.kind == flaw
        assert declarations.flaws(declarations.repaired(entries, found)) == []


@pytest.mark.parametrize(
    "tools",
    [
        [{"name": "bash"}],
        [{"name": " shell"}],
        [["look"]],
        [{"name": "a", "capability": {"read": None}}],
        [{"name": "read", "colour": 1}],
        [{"name": "a", "parameters": {"maximum": 2**64}}],
    ],
)
def test_a_set_whose_fate_is_unsure_is_not_judged(tools):
    assert not declarations.predictable(tools)


def test_only_rusts_white_space_is_trimmed():
    assert declarations.flaws([{"name": "a\x85"}]) == []
    assert [flaw.kind for flaw in declarations.flaws([{"name": "a\x1f"}])] == ["control character in the name"]


@pytest.mark.parametrize(
    "value", [2**64, -(2**63) - 1, 0.1 + 0.2, 1e23, 1e-30, "\ud800", {"<SYSTEM>": 1}, float("nan")]
)
def test_what_jans_parser_may_change_is_not_portable(value):
    assert not portable([value])
    assert portable([2**64 - 1, -(2**63), 0.25, 1e21, "<b>😀"])


def test_values_compare_as_json():
    assert difference({"a": 1, "b": [2.0]}, {"b": [2], "a": 1.0}) is None
    assert difference({"a": [0, 1]}, {"a": [0, True]}) == ("1 at /a/1", "true at /a/1")


@pytest.mark.parametrize(
    ("rule", "value", "expected"),
    [
        ({"type": "integer", "maximum": 3}, 3.0, "delivered"),
        ({"type": "array", "items": {"maxLength": 1}}, ["😀", "ab"], "withheld"),
        ({"anyOf": [{"type": "null"}]}, 1, None),
        ({"multipleOf": 2}, 1, None),
        ({"exclusiveMinimum": 2**63}, 2**63 + 1, None),
        ({"pattern": "^a$"}, "a\n", None),
        ({"required": "b"}, {}, None),
    ],
)
def test_arguments_are_judged_only_where_jans_check_and_json_schema_agree(rule, value, expected):
    assert delivery({"properties": {"a": rule}}, {"a": value}) == expected


@pytest.fixture(scope="module")
def upstream_requests():
    return json.loads(upstream_file("protocol/schemas/current/rpc-schema.json").read_text())["requests"]


@pytest.mark.parametrize(
    ("method", "sent", "kind"),
    [
        ("session/reset", {}, "missing key"),
        ("session/reset", {"sessionId": "s", "x": 1}, "unknown key"),
        ("session/start", {"cwd": ".", "ephemeral": None}, "null of the wrong type"),
        ("session/start", {"cwd": ".", "permissions": "me"}, "string that is not listed"),
        ("session/start", {"cwd": ".", "model": None}, None),
        ("session/start", {"cwd": ".", "permissions": {"host": None}}, None),
        ("session/reset", ["s"], None),
        ("session/reset", {"x": 1}, None),
        ("session/list", None, None),
        ("initialize", {"protocolVersion": 1, "clientInfo": ["name", "1"]}, None),
    ],
)
def test_params_count_as_broken_only_if_serde_refuses_them_for_one_reason(upstream_requests, method, sent, kind):
    found = params.flaw_of(Schema(upstream_requests[method]), sent)

    assert (found and found.kind) == kind


def test_every_param_in_upstreams_schema_is_spoiled(upstream_requests):
    examples = list(BrokenParams(upstream_requests).draw(300, "test"))

    schemas = {method: Schema(schema) for method, schema in upstream_requests.items()}
    broken = {(each["method"], params.flaw_of(schemas[each["method"]], each["params"]).path) for each in examples}
    every = {(method, (key,)) for method, schema in upstream_requests.items() for key in schema["properties"]}
    assert every - broken == {("initialize", ("capabilities",))}  # It takes any value.
    assert ("initialize", ("clientInfo", "version")) in broken


@pytest.mark.parametrize(
    "schema", [None, True, [], {"properties": 3}, {"required": 3}, {"properties": {"a": {"$ref": "#"}}}]
)
def test_a_malformed_schema_gives_no_example_and_no_exception(schema):
    assert list(BrokenParams({"odd/method": schema}).draw(300, "test")) == []


def play(*steps):
    """The prediction for the last step. A step is its verb, its session or call, and any further fields."""
    runtime, predicted = Oracle(), None
    for verb, name, *fields in steps:
        key = "call" if verb in ("answer", "decide") else "session"
        predicted = runtime.apply({"do": verb, key: name, **dict(*fields)})
    return predicted


START = ("start", "A", {"tools": ["look", "move"]})
FORK = ("fork", "A", {"as": "B"})
PARK = ("turn", "A", {"model": [{"c1": "look", "c2": "look"}]})
PROMPT = ("turn", "A", {"model": [{"c1": "move"}]})
STOP = ("interrupt", "A")


@pytest.mark.parametrize(
    ("steps", "reply", "rule"),
    [
        ([PARK, ("reset", "A")], TURN_ACTIVE, "RPC-BUSY-001"),
        ([PARK, ("archive", "A")], BUSY, "RPC-BUSY-004"),
        ([FORK, PARK, ("turn", "B")], BUSY, "RPC-BUSY-006"),
        ([FORK, PARK, ("reset", "B")], ACCEPTED, "RPC-BUSY-007"),
        ([PARK, ("reset", "A"), STOP, ("reset", "A")], ACCEPTED, "RPC-BUSY-003"),
        ([PARK, ("get tools", "A")], None, "RPC-SESSION-011"),
        ([PARK, ("answer", "c2"), ("answer", "c2")], NOT_PENDING, "RPC-CALL-013"),
        ([PARK, STOP, ("answer", "c1")], NOT_PENDING, "RPC-CALL-014"),
        ([FORK, PARK, STOP, ("turn", "B", {"model": ["hold"]}), ("answer", "c1")], NOT_PENDING, "RPC-CALL-016"),
        ([PROMPT, ("answer", "c1")], NOT_PENDING, "RPC-CALL-015"),
        ([PROMPT, STOP, ("decide", "c1")], INVALID_PARAMS, "RPC-PERMISSION-012"),
        ([("archive", "A"), ("resume", "A")], INVALID_PARAMS, "RPC-SESSION-009"),
    ],
)
def test_the_model_predicts_code_kind_and_rule(steps, reply, rule):
    predicted = play(START, *steps)

    assert (predicted.reply, predicted.rule) == (reply, rule)


def test_a_request_with_two_errors_is_never_sent():
    assert play(START, PARK, ("turn", "Z")) is None
    assert play(START, PARK, ("set tools", "A", {"tools": ["read"]})) is None


def test_the_turn_goes_on_with_the_last_answer():
    assert play(START, PARK, ("answer", "c2")).events == []
    asks, ends = play(START, PARK, ("answer", "c2"), ("answer", "c1")).events

    assert list(asks.results) == ["c1", "c2"]
    assert ends == TurnEnded("completed", "RPC-TURN-007")


def test_allow_always_leaves_later_prompts_open_in_that_session_only():
    granted = (START, ("start", "B", {"tools": ["move"]}), PROMPT, ("decide", "c1", {"decision": "allow_always"}), STOP)
    again = {"model": [{"c9": "move"}]}

    same, other = play(*granted, ("turn", "A", again)).events[-1], play(*granted, ("turn", "B", again)).events[-1]

    assert (type(same), same.unprompted) == (CallsRequested, None)
    assert type(other) is PromptRaised


def test_what_only_the_source_keeps_never_convicts_a_documented_rule():
    def blamed(*steps):
        asks = play(START, *steps, FORK, ("turn", "B")).events[0]
        assert isinstance(asks, ModelAsked)
        return asks.session.blame["tools"]

    assert blamed() == "RPC-SESSION-022"
    assert blamed(("set tools", "A", {"tools": ["read"]})) == "RPC-SESSION-014"
