"""Making a failing JSON value smaller, one edit at a time.

Hypothesis shrinks its own choices, in thousands of calls and with no limit that a caller can set. Every call here runs
a binary that may hang, so this works on the example itself, needs far fewer, and stops on time.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any

from jan_conformance.generate.values import JsonPath, renamed, replaced

_Edit = Callable[[Any], Any]
"""Takes a new value for one place, and returns the whole with that value in it."""


class _DeadlinePassed(Exception):
    pass


def _size(value: Any) -> tuple[int, int, int, str]:
    """Shorter is smaller; then plainer, with `a` as the plainest letter and `.` as the plainest sign."""
    text = json.dumps(value, ensure_ascii=False)
    return len(text.encode()), -text.count("a"), -text.count("."), text


def _keys(value: Any) -> Iterator[str | int]:
    yield from range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()


class _Shrinker:
    def __init__(self, value: Any, fails: Callable[[Any], Awaitable[bool]], seconds: float) -> None:
        self.best = value
        self._fails = fails
        self._deadline = time.monotonic() + seconds
        self._tried: set[int] = set()

    async def adopt(self, candidate: Any) -> bool:
        """Make `candidate` the best, if it is smaller and still fails."""
        if time.monotonic() > self._deadline:
            raise _DeadlinePassed
        size = _size(candidate)
        if size >= _size(self.best) or hash(size) in self._tried:
            return False
        self._tried.add(hash(size))
        if found := await self._fails(candidate):
            self.best = candidate
        return found

    async def adopt_any(self, candidates: Iterable[Any]) -> bool:
        for candidate in candidates:
            if await self.adopt(candidate):
                return True
        return False

    async def visit(self, simplify: Callable[[Any, _Edit], Awaitable[None]], path: JsonPath = ()) -> None:
        """Simplify the value at `path`, then all that is left inside it."""
        await simplify(self._at(path), lambda value: replaced(self.best, path, value))
        for key in list(_keys(self._at(path))):
            if key in _keys(self._at(path)):
                await self.visit(simplify, (*path, key))

    def _at(self, path: JsonPath) -> Any:
        value = self.best
        for key in path:
            if key not in _keys(value):  # Renaming a string everywhere can rename a key on the way.
                return None
            value = value[key]
        return value

    async def prune(self, value: Any, edit: _Edit) -> None:
        """Put a container's child in its place, or else take children out."""
        if await self.adopt_any(edit(value[key]) for key in _keys(value)):
            return
        if isinstance(value, list):
            await self._drop_runs(value, edit)
        elif isinstance(value, dict):
            await self._drop_runs(list(value.items()), lambda items: edit(dict(items)))

    async def simplify_scalars(self, value: Any, edit: _Edit) -> None:
        """Shorten strings and keys, and move numbers towards zero."""
        if isinstance(value, str):
            whole = self.best
            await self._simplify_text(value, lambda text: renamed(whole, value, text))
            if self.best is whole:
                await self._simplify_text(value, edit)
        elif isinstance(value, dict):
            for key in value:
                await self._rename(key)
        elif isinstance(value, float):
            await self.adopt_any(map(edit, (0, int(value), 0.5)))
        elif type(value) is int and not await self.adopt(edit(0)):
            passes = 0
            while abs(value - passes) > 1:
                middle = (value + passes) // 2
                value, passes = (middle, passes) if await self.adopt(edit(middle)) else (value, middle)

    async def _rename(self, key: str) -> None:
        whole = self.best
        await self._simplify_text(key, lambda text: renamed(whole, key, text))

    async def _simplify_text(self, text: str, edit: _Edit) -> None:
        if await self.adopt(edit("a")):
            return
        text = await self._drop_runs(text, edit)
        if await self.adopt(edit("a" * len(text))):
            return
        for index, plain in itertools.product(range(len(text)), "a. "):
            if plain != "a" and text[index].isascii() and text[index].isalnum():
                continue
            plainer = text[:index] + plain + text[index + 1 :]
            text = plainer if await self.adopt(edit(plainer)) else text

    async def _drop_runs(self, items: Any, edit: _Edit) -> Any:
        """Remove long runs before short ones, and late ones first: nothing depends on what comes after it."""
        width = len(items)
        while width:
            end = len(items)
            while end > 0:
                start = max(end - width, 0)
                shorter = items[:start] + items[end:]
                items = shorter if await self.adopt(edit(shorter)) else items
                end = start
            width //= 2
        return items


async def shrink(
    value: Any, fails: Callable[[Any], Awaitable[bool]], shortcuts: Callable[[Any], Iterable[Any]], seconds: float
) -> Any:
    """The smallest value that `fails` and can be reached within `seconds`.

    `shortcuts` offers edits of several places at once, which only the value's owner can know of.
    """
    shrinker, before = _Shrinker(value, fails, seconds), None
    with contextlib.suppress(_DeadlinePassed):
        while shrinker.best is not before:
            before = shrinker.best
            await shrinker.visit(shrinker.prune)
            while await shrinker.adopt_any(shortcuts(shrinker.best)):
                pass
            if shrinker.best is before:
                await shrinker.visit(shrinker.simplify_scalars)
    return shrinker.best
