"""Turning whatever a case raised into "expected" and "got"."""

from __future__ import annotations

import traceback
from typing import Any

from jan_conformance.harness.outcomes import Comparison, Mismatch
from jan_conformance.protocol.reply import Reply

_LIMIT = 600
_LONG = 160
"""Of two objects longer than this, only the keys that differ are shown."""
_JSON_TYPES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "a boolean",
    int: "an integer",
    float: "a number",
    type(None): "null",
}

SHAPE_ERRORS = (LookupError, TypeError, AttributeError, ValueError)
"""What a case raises when it reads a field that the binary left out or gave another type."""

_PHRASES = {
    "==": "{right}",
    "is": "{right}",
    "!=": "anything but {right}",
    "is not": "anything but {right}",
    "<=": "at most {right}",
    "<": "less than {right}",
    ">=": "at least {right}",
    ">": "more than {right}",
}


def _show(value: Any) -> str:
    text = repr(sorted(value, key=repr) if isinstance(value, set | frozenset) else value)
    for kind, name in _JSON_TYPES.items():
        text = text.replace(repr(kind), name)
    return text if len(text) <= _LIMIT else f"{text[:_LIMIT]}... ({len(text) - _LIMIT} more characters)"


def _compared(operator: str, left: Any, right: Any) -> tuple[str, str]:
    """Cases write what they got on the left."""
    if operator in ("in", "not in"):
        if isinstance(right, tuple):
            return f"{'one' if operator == 'in' else 'none'} of {_show(right)}", _show(left)
        return f"{_show(left)} to be {'present' if operator == 'in' else 'absent'}", _show(right)
    if isinstance(left, set) and operator in ("<=", ">="):
        return f"{'nothing beyond' if operator == '<=' else 'at least'} {_show(right)}", _show(left)
    if operator == "==" and isinstance(left, dict) and isinstance(right, dict) and len(repr(right)) > _LONG:
        same = {key for key in left if key in right and left[key] == right[key]}
        left, right = ({key: side[key] for key in side if key not in same} for side in (left, right))
    return _PHRASES.get(operator, operator + " {right}").format(right=_show(right)), _show(left)


def _source_line(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    return (frames[-1].line or "") if frames else ""


def explain(error: BaseException) -> Mismatch | None:
    """The finding behind an exception, or None if the suite itself broke."""
    comparison, Comparison.last = Comparison.last, None
    rule = getattr(error, "rule", None)
    if isinstance(error, Mismatch):
        return error
    if isinstance(error, AssertionError):
        # pytest puts the assertion's own message, if it has one, before its explanation.
        message = "" if str(error).startswith("assert ") else str(error).partition("\n")[0][:_LIMIT]
        if comparison is None:
            return Mismatch(message or _source_line(error).removeprefix("assert "), "it was not so", rule=rule)
        expected, got = _compared(*comparison)
        entry = comparison[1].entry if isinstance(comparison[1], Reply) else None
        return Mismatch(f"{message}: {expected}" if message else expected, got, rule=rule, entry=entry)
    if isinstance(error, AttributeError) and not isinstance(error.obj, tuple(_JSON_TYPES)):
        return None  # No output of a binary can take an attribute from one of the suite's own objects.
    if isinstance(error, SHAPE_ERRORS):
        expected = f"output of the documented shape, to be read as `{_source_line(error)}`"
        return Mismatch(expected, f"{type(error).__name__}: {str(error)[:_LIMIT]}", rule=rule)
    return None
