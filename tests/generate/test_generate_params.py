"""Params are generated from the binary's schema, so no schema may hang the case or let it pass unchecked."""

import anyio
import pytest

from jan_conformance.api import Explorer, NotSeen
from jan_conformance.generate.params import check
from jan_conformance.generate.params.check import BrokenParams
from jan_conformance.judge.case import Case, Explored
from jan_conformance.spec.schemas import BinarySchemas

DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)} | {"d60": True}
WIDE = {"properties": {f"p{n}": {"$ref": "#/$defs/wide"} for n in range(2000)}}
UNUSABLE = {
    "pattern": {"properties": {"systemPrompt": {"pattern": "^((((.*)*)*)*)*x"}}},
    "fan-out": {"properties": {"new": {"$ref": "#/$defs/d0"}}, "$defs": DOUBLING},
    "cycle": {"$ref": "#"},
    "huge bound": {"properties": {"new": {"type": "array", "minItems": 10**12}}},
    "wide": {**WIDE, "$defs": {"wide": WIDE}},
    "malformed": {"properties": {"cwd": {}}, "required": 7},
}


@pytest.fixture(autouse=True)
def _short_limit(monkeypatch):
    monkeypatch.setattr(check, "MAX_SECONDS", 0.4)


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_schema_is_named_and_costs_no_other_method(name):
    params = BrokenParams({"odd": UNUSABLE[name], "plain": {"properties": {"cwd": {"type": "string"}}}})

    assert {example["method"] for example in params.draw(300, "seed")} == {"plain"}
    assert list(params.unusable) == ["odd"]


def test_the_case_does_not_pass_with_one(new_worker):
    worker = new_worker()
    worker.schemas = BinarySchemas({"requests": {"odd": UNUSABLE["cycle"]}}, None)
    explorer = Explorer(worker, Case("case", ["RPC-ERROR-002"]), Explored(), "default", 0, None)

    with pytest.raises(NotSeen, match="from the schema of odd"):
        anyio.run(explorer.broken_params, 300)
