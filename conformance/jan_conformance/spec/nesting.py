"""Walking a JSON value without recursion, since the peer chooses its depth."""

from collections.abc import Iterator
from itertools import islice
from typing import Any


def levels(value: Any) -> Iterator[list[Any]]:
    """The value, then the keys and values inside it, and so on inwards."""
    level = [value]
    while level:
        yield level
        containers = [each for each in level if isinstance(each, dict | list)]
        level = [item for each in containers for item in ([*each, *each.values()] if isinstance(each, dict) else each)]


def is_deeper(value: Any, depth: int) -> bool:
    """Whether more than `depth` arrays and objects lie inside one another."""
    return any(isinstance(item, dict | list) for item in next(islice(levels(value), depth, None), ()))
