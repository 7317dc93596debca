"""Whose fault it is when the scripted model cannot play its script."""

from __future__ import annotations

import json
import traceback
from pathlib import Path

from jan_conformance import provider
from jan_conformance.judge.expected_got import SHAPE_ERRORS

_NOT_CALLBACKS = (Path(provider.__file__).parent, Path(json.__file__).parent)
_JSON_VALUES = (dict, list, str, int, float, type(None))


def _misread_the_request(error: Exception) -> bool:
    """A callback ran, and tripped over a value in it: the same that fails a case which reads a frame."""
    files = (Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__))
    if all(any(map(file.is_relative_to, _NOT_CALLBACKS)) for file in files):
        return False
    if isinstance(error, AttributeError):
        return isinstance(error.obj, _JSON_VALUES)
    return isinstance(error, (AssertionError, *SHAPE_ERRORS))


def script_failure(error: Exception, rule: str | None) -> Exception:
    """What to judge the case by: a finding about the binary, to be blamed on `rule`, or a fault of the case itself."""
    if _misread_the_request(error):
        error.rule = rule  # type: ignore[attr-defined]
        return error
    fault = RuntimeError("the case's script for the model cannot be played")
    fault.__cause__ = error
    return fault
