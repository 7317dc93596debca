"""Whose fault an exception from a case is and, if it is the binary's, what was expected and what was found."""

from __future__ import annotations

import ast
import linecache
import re
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jan_conformance
from jan_conformance.harness.outcomes import FailedComparison, Mismatch
from jan_conformance.provider.tool_names import ToolNotOffered
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.received import READS, Read, ReceivedDict, ReceivedList, ShapeError

_SUITE = Path(jan_conformance.__file__).parent
_LIMIT = 600
_LONG = 160
"""Of two objects longer than this, only the keys that differ are shown."""
_JSON_TYPES: dict[type, str] = {
    dict: "an object",
    ReceivedDict: "an object",
    list: "an array",
    ReceivedList: "an array",
    str: "a string",
    bool: "a boolean",
    int: "an integer",
    float: "a number",
    type(None): "null",
}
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


def explain(error: BaseException) -> Mismatch | None:
    """What the binary did wrong, or None if the exception is the case's own, the suite's or anyone else's."""
    comparison, FailedComparison.last = FailedComparison.last, None
    if isinstance(error, Mismatch):
        return error
    rule, stack = getattr(error, "rule", None), traceback.extract_tb(error.__traceback__)
    outside = [place for place in stack if not Path(place.filename).is_relative_to(_SUITE)]
    source = f"`{(outside or stack)[-1].line}`" if stack else "the case"
    if isinstance(error, ToolNotOffered):
        return Mismatch(error.expected, error.got, rule=rule, basics=error.basics, entry=error.entry)
    if isinstance(error, ShapeError):
        return Mismatch(f"{error.expected}, for {source}", error.got, rule=rule, entry=error.entry)
    if isinstance(error, AssertionError) and stack[-1:] == outside[-1:]:
        if comparison and _compares_exact_types(*comparison[1:]):
            error.add_note("The binary's objects and arrays are subclasses of dict and list: use isinstance.")
            return None
        return _failed_assertion(error, stack[-1] if stack else None, comparison, rule)
    if read := _wrong_type(error, stack):
        got = f"{_JSON_TYPES[type(read.value)]}: {_show(read.value)}".replace("null: None", "null")
        return Mismatch(f"a value of another type, for {source}", got, rule=rule, entry=read.entry)
    return None


def _compares_exact_types(left: Any, right: Any) -> bool:
    return any(repr(kind) in repr(left) for kind in (ReceivedDict, ReceivedList)) and _show(left) == _show(right)


def _wrong_type(error: BaseException, stack: traceback.StackSummary) -> Read | None:
    """The binary's value that an operation failed on. A null or a number cannot raise an error of its own.

    It was read on the line that failed, or it is a null that the case had no reason to expect.
    """
    lines = {(place.filename, place.lineno) for place in stack}
    for read in list(READS.recent)[::-1]:
        near = (read.file, read.line) in lines or (read.required and read.value is None)
        if type(read.value) not in _JSON_TYPES or not (near or isinstance(read.value, ReceivedDict | ReceivedList)):
            continue
        if isinstance(error, AttributeError):
            if error.obj is read.value and any(hasattr(kind, error.name or "") for kind in (dict, list, str)):
                return read
        elif near and isinstance(error, TypeError) and re.search(_name_of(read.value), str(error)):
            return read
    return None


def _name_of(value: Any) -> str:
    """A pattern for the type of `value` in one of Python's own messages."""
    return r"\b(str|string)\b" if isinstance(value, str) else rf"\b{type(value).__name__}\b"


def _failed_assertion(
    error: AssertionError,
    place: traceback.FrameSummary | None,
    comparison: tuple[str, Any, Any] | None,
    rule: str | None,
) -> Mismatch:
    # pytest puts the assertion's own message, if it has one, before its explanation.
    message, _, explanation = f"\n{error}".partition("\nassert ")
    message = message.strip().partition("\n")[0][:_LIMIT]
    statement = _assert_at(place) if place else None
    if place is None or statement is None:
        return Mismatch("the case's check to pass", message or "an AssertionError", rule=rule)
    lines = range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
    reads = [read for read in reversed(READS.recent) if read.file == place.filename and read.line in lines]
    if comparison and isinstance(statement.test, ast.Compare):
        expected, got = _compared(*comparison)
        found = [read.entry for read in reads if read.value is comparison[1]]
        entries = [*found, *_entries_in(comparison[1]), *(read.entry for read in reads), *_entries_in(comparison[2])]
        expected = f"{message}: {expected}" if message else expected
    else:
        test, value = ast.unparse(statement.test), explanation.partition("\n")[0][:_LIMIT] or "false"
        if isinstance(statement.test, ast.UnaryOp) and isinstance(statement.test.op, ast.Not):
            expected, got = f"`{test}`", f"`{ast.unparse(statement.test.operand)}` is {value.removeprefix('not ')}"
        else:
            expected, got = f"`{test}` to hold", f"`{test}` is {value}"
        expected, entries = message or expected, [read.entry for read in reads]
    return Mismatch(expected, got, rule=rule, entry=next(filter(None, entries), None))


def _assert_at(place: traceback.FrameSummary) -> ast.Assert | None:
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(place.filename))))
    except SyntaxError:
        return None
    asserts = (node for node in nodes if isinstance(node, ast.Assert))
    return next((node for node in asserts if node.lineno <= (place.lineno or 0) <= (node.end_lineno or 0)), None)


def _entries_in(value: Any) -> Iterator[Entry | None]:
    """The frames behind an operand, or behind its items."""
    for each in (value, *(value if isinstance(value, list | tuple) else ())):
        entry = getattr(each, "entry", None)
        yield entry if isinstance(entry, Entry) else None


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
