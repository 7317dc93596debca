"""Arguments for schemas that a user wrote."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from jsonschema import Draft7Validator, Draft202012Validator

from jan_conformance.generate.own_tools import arguments
from jan_conformance.generate.values import difference, portable
from jan_conformance.reference.argcheck import problems


def made(schema, seed="0"):
    return arguments.arguments_for.__wrapped__(json.dumps(schema), 10, seed)


def needing(rule, **more):
    return {"type": "object", "properties": {"a": rule}, "required": ["a"], **more}


TREE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
USABLE = {
    "bounds with many digits": needing({"type": "number", "minimum": -3.141592653589793, "exclusiveMaximum": 0.001}),
    "64 bits": needing({"type": "integer", "minimum": 0, "maximum": 2**64 - 1}),
    "pattern": needing({"type": "string", "pattern": r"^\w+-\d{2}\s$"}),
    "escapes in a class": needing({"type": "string", "pattern": r"^[\[\-\]]+\\<[a-c]--$"}),
    "pattern beyond ASCII": needing({"type": "string", "pattern": "^[α-ω]+°$"}),
    "nullable enum": needing({"anyOf": [{"enum": ["on", "off"]}, {"type": "null"}], "default": None}),
    "recursion": needing({"$ref": "#/$defs/tree"}, **{"$defs": {"tree": TREE}}),
    "recursion to the root": {"properties": {"next": {"$ref": "#"}}},
    "tuple": needing({"type": "array", "prefixItems": [{"const": 1}, {"type": "boolean"}], "minItems": 2}),
    "map": needing({"type": "object", "additionalProperties": {"type": "integer"}}),
    "keywords as names": {"properties": {"$ref": {}, "pattern": {"type": "string"}, "items": True}},
    "format": needing({"type": "string", "format": "date-time"}),
    "an unread pattern that is optional": {"properties": {"a": {"pattern": r"\p{L}"}, "b": {"type": "integer"}}},
    "root in $defs": {"$ref": "#/$defs/a", "$defs": {"a": needing({"type": "integer", "multipleOf": 7})}},
}


@pytest.mark.parametrize("name", USABLE)
def test_they_fit_the_schema_and_pass_jans_check(name):
    values = made(schema := USABLE[name]).values

    assert len({json.dumps(value) for value in values}) == len(values) > 1
    for value in values:
        Draft202012Validator(schema).validate(value)
        assert problems(value, schema) == []
        assert portable(value)


def test_a_tuple_of_draft_7_is_understood():
    schema = needing({"type": "array", "items": [{"const": 1}, {"const": 2}], "minItems": 2, "maxItems": 2})

    assert made(schema).values == [{"a": [1, 2]}]
    assert Draft7Validator(schema).is_valid({"a": [1, 2]})


def test_every_optional_property_is_sent_and_the_seed_decides_the_rest():
    schema = {"type": "object", "properties": {name: {"type": "integer"} for name in "abcdefgh"}}

    assert made(schema).values[0].keys() == set("abcdefgh")
    assert made(schema) == made(schema) != made(schema, seed="1")


FAN_OUT = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)} | {"40": {}}
UNUSABLE = {
    "contradiction": (needing({"type": "integer", "minimum": 2, "maximum": 1}), "no object"),
    "not for an object": ({"type": "string"}, "no object"),
    "malformed": (needing({"type": "text"}), "not a JSON Schema: at $.properties.a.type"),
    "endless recursion": (needing({"$ref": "#"}), "no object"),
    "cycle": ({"$ref": "#"}, "no object"),
    "fan-out": (needing({"$ref": "#/$defs/0"}, **{"$defs": FAN_OUT}), ""),
    "dangling": (needing({"$ref": "#/$defs/gone"}), "leads to nothing"),
    "backtracking": (needing({"const": "a" * 60 + "!", "pattern": "^(a+)+$"}), "CPU time"),
    "unread pattern": (needing({"type": "string", "pattern": r"^\p{L}+$"}), "cannot read its pattern"),
    **{
        f"another meaning in Rust: {pattern}": (needing({"type": "string", "pattern": pattern}), "as Jan does")
        for pattern in ("^[[:alpha:]]+$", r"^\<[a-z]+\>$", "^[a-z&&b]$", "^[a-z[0-9]]$")
    },
    "huge": (needing({"type": "array", "minItems": 10**9}), ""),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_a_schema_that_yields_nothing_says_why(monkeypatch, name):
    schema, why = UNUSABLE[name]
    if why in ("", "CPU time"):
        monkeypatch.setattr(arguments, "MAX_SECONDS", 0.2)

    result = made(schema)

    assert result.values == []
    assert result.why_none
    assert why in result.why_none


def test_a_remote_reference_is_not_fetched_and_examples_stand_in():
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        connections = []
        server.verify_request = lambda *request: connections.append(request)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        schema = needing({"$ref": f"http://127.0.0.1:{server.server_port}/pose.json"})
        without, with_examples = made(schema), made({**schema, "examples": [{"a": 1}, {"b": 2}, 3]})
        server.shutdown()

    assert without.values == []
    assert "none is downloaded" in without.why_none
    assert with_examples.values == [{"a": 1}]
    assert connections == []


def test_only_a_number_that_jan_cannot_hold_may_come_back_changed_in_its_last_digit():
    assert difference([3.1415926535897936, 1e20], [3.141592653589793, 10**20 + 1]) is None
    assert difference(3.14159, 3.141592653589793)
    assert difference(0.10000000000000002, 0.1)
    assert difference(2**63 - 2, 2**63 - 1)
