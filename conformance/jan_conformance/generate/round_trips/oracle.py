"""Whether a model's arguments reach the host."""

from __future__ import annotations

from typing import Any, Literal

from jsonschema import Draft202012Validator, SchemaError, ValidationError

from jan_conformance.generate.values import leaves, type_of
from jan_conformance.spec.schemas import Schema, UnusableSchema

CHECKED = frozenset(
    {
        *("type", "required", "additionalProperties", "enum", "const", "pattern"),
        *("minItems", "maxItems", "minLength", "maxLength"),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    }
)
_UNLIKE_JAN = frozenset({"patternProperties", "prefixItems"})
"""Jan skips these, and so reads `additionalProperties` and `items` beside them in a way of its own."""


def _jan_sees(error: ValidationError) -> bool:
    """It follows only `properties`, `items` and `additionalProperties`, and not through a `$ref`."""
    steps = iter(list(error.absolute_schema_path)[:-1])
    for keyword in steps:
        if keyword == "properties":
            next(steps, None)
        elif keyword not in ("items", "additionalProperties"):
            return False
    return error.validator in CHECKED


def delivery(schema: dict[str, Any], arguments: dict[str, Any]) -> Literal["delivered", "withheld"] | None:
    """None where Jan's own check and JSON Schema may disagree."""
    values = [leaf for leaf, _ in leaves([schema, arguments])]
    numbers = {value for value in values if type_of(value) == "number"}
    # Jan compares numbers as doubles.
    if len(set(map(float, numbers))) < len(numbers) or not _UNLIKE_JAN.isdisjoint(values):
        return None
    # Python's `$` also matches before a final line feed, and Rust's does not.
    if "pattern" in values and any(isinstance(value, str) and value.endswith("\n") for value in values):
        return None
    try:
        if errors := Schema(schema).errors(arguments):
            Draft202012Validator.check_schema(schema)
    except (SchemaError, UnusableSchema):
        return None
    if not errors:
        return "delivered"
    return "withheld" if "$ref" not in values and any(map(_jan_sees, errors)) else None
