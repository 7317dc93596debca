"""For every check that declares tools: classifying a set, simplifying it, and reading it back from a reply."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from jan_conformance.generate.property import show
from jan_conformance.generate.tool_sets.oracle import MAX_TOOLS, PLAIN, is_plain, names
from jan_conformance.spec.schemas import dig
from jan_conformance.spec.tool_names import WHITE_SPACE, advertised, is_simple

ORDINARY_SIZE = 16
"""The docs set no limit, so whether a larger set is accepted is judged with Jan's own limit, as `observed`."""

_NAME_SHAPES: dict[str, Callable[[str], bool]] = {
    "plain": is_simple,
    "dotted": lambda name: "." in name,
    "spaced": lambda name: " " in name.strip(),
    "padded": lambda name: name != name.strip(WHITE_SPACE),
    "with __": lambda name: "__" in name,
    "longest plain": lambda name: len(name) == 58 and is_simple(name),
    "long": lambda name: len(name) > 58,
    "non-ASCII": lambda name: not name.isascii(),
}
_SIZES = {0: "none", ORDINARY_SIZE: f"up to {ORDINARY_SIZE}", MAX_TOOLS - 1: "up to 127", MAX_TOOLS: str(MAX_TOOLS)}
VALID_KINDS = (
    *(f"name: {shape}" for shape in (*_NAME_SHAPES, "near-colliding")),
    *(f"tools: {size}" for size in _SIZES.values()),
    *(f"capability: {each}" for each in ("read", "actuator", "none")),
    *(f"parameters: {each}" for each in ("none", "flat", "nested")),
)


def kinds_of(entries: list[Any]) -> set[str]:
    """What a valid set has in it."""
    declared = names(entries)
    kinds = {f"name: {shape}" for shape, has in _NAME_SHAPES.items() if any(map(has, declared))}
    if len({re.sub(r"[\W_]", "", name.lower())[:49] for name in declared}) < len(declared):
        kinds.add("name: near-colliding")
    kinds.add(f"tools: {next(size for most, size in _SIZES.items() if len(entries) <= most)}")
    for entry in entries:
        parameters, inner = entry.get("parameters"), dig(entry, "parameters", "properties")
        nested = isinstance(inner, dict) and any(dig(each, "type") in ("object", "array") for each in inner.values())
        kinds.add(f"parameters: {'none' if parameters is None else 'nested' if nested else 'flat'}")
        kinds.add(f"capability: {entry.get('capability') or 'none'}")
    return kinds


def listing(tools: list[Any]) -> str:
    lines = (f"({each[PLAIN]} with only a name: plain_<index>)" if is_plain(each) else show(each) for each in tools)
    return "".join(f"\n  {line}" for line in lines) or " none"


def _merged(tools: list[Any]) -> list[Any]:
    merged: list[Any] = []
    for entry in tools:
        if merged and is_plain(entry) and is_plain(merged[-1]):
            merged[-1] = {PLAIN: merged[-1][PLAIN] + entry[PLAIN]}
        else:
            merged.append(entry)
    return merged


def simpler_sets(tools: list[Any]) -> Iterator[list[Any]]:
    """A plain tool for a rich one, a flaw moved to the end, and names that lose a character together."""
    for index in range(len(tools)):
        if not is_plain(tools[index]):
            yield _merged([*tools[:index], {PLAIN: 1}, *tools[index + 1 :]])
            yield _merged([*tools[:index], *tools[index + 1 :], tools[index]])
    for part in (slice(1, None), slice(-1)):
        yield [{**each, "name": each["name"][part]} if names([each]) else each for each in tools]
    for character in dict.fromkeys("".join(names(tools))):
        yield [{**each, "name": each["name"].replace(character, "", 1)} if names([each]) else each for each in tools]


def echoed(specs: Any, entries: list[Any]) -> dict[str, list[Any]]:
    """The specs under each advertised name. Where a spec keeps its name, and which one, is a rule of its own."""
    found: dict[str, list[Any]] = {}
    offered = {name: advertised(name) for name in names(entries)}
    known = set(offered.values())
    offered = {name.removeprefix("host__"): name for name in known} | offered
    for spec in specs if isinstance(specs, list) else ():
        function = dig(spec, "function") or spec
        name = str(dig(function, "name"))
        found.setdefault(name if name in known else offered.get(name, name), []).append(function)
    return found


def schemas_sent(entries: list[Any]) -> dict[str, Any]:
    return {advertised(each["name"]): each["parameters"] for each in entries if each.get("parameters") is not None}


def host_names(tools: Any) -> list[str]:
    """Sorted, since the docs promise no order."""
    return sorted(name for name in map(str, tools if isinstance(tools, list) else ()) if name.startswith("host__"))


def own_tools(tools: Any) -> list[str]:
    """Those that are not the host's."""
    return sorted(name for name in map(str, tools if isinstance(tools, list) else ()) if not name.startswith("host__"))
