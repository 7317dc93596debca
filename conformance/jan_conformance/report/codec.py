"""Data classes to JSON values and back."""

from __future__ import annotations

import dataclasses
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
_SCALARS = (str, int, float)


def to_json(instance: object) -> dict[str, Any]:
    """The fields of a data class, in their order, as JSON values. Dicts of plain values are shared, not copied."""
    return {name: _encode(value) for name, value in vars(instance).items()}


def from_json(cls: type[T], data: dict[str, Any]) -> T:
    """The inverse of `to_json`. A value of the wrong type is a ValueError; an unknown key is ignored."""
    return msgspec.convert(data, cls)


def _encode(value: Any) -> Any:
    if value is None or isinstance(value, _SCALARS):
        return value
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    if isinstance(value, dict) and any(map(dataclasses.is_dataclass, value.values())):
        return {key: to_json(item) for key, item in value.items()}
    return to_json(value) if dataclasses.is_dataclass(value) else value
