"""Host-tool declarations: what is wrong with a set, and what the model is offered if nothing is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jan_conformance.generate.values import portable, type_of
from jan_conformance.spec.tool_names import WHITE_SPACE, advertised, is_simple

PLAIN = "plain tools"
"""In an example, `{PLAIN: 40}` stands for 40 tools that have only a name. It keeps a long set readable."""
MAX_TOOLS = 128
KEYS = ("name", "description", "parameters", "capability")
CAPABILITIES = ("read", "actuator")
RESERVED = ("read", "write", "edit")
"""Built-in tools of every build."""
_PERHAPS_RESERVED = re.compile(
    r"ls|find|grep|shell|bash|monitor|ask|todo|memory|skill|(memory|skill|web)_[a-z]+|[a-z_]+_(sub)?agents?"
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

MALFORMED, LIMITS, MAPPING = "RPC-TOOLS-013", "RPC-TOOLS-018", "RPC-TOOLS-019"


@dataclass(frozen=True)
class Flaw:
    kind: str
    rule: str
    index: int
    key: str | None = None
    """The key at fault, if the entry as a whole is not."""


def is_plain(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.keys() == {PLAIN} and type(entry[PLAIN]) is int


def expand(tools: list[Any]) -> list[Any]:
    """The declarations that go on the wire."""
    entries: list[Any] = []
    for entry in tools:
        start = len(entries)
        entries += [{"name": f"plain_{start + n}"} for n in range(entry[PLAIN])] if is_plain(entry) else [entry]
    return entries


def names(entries: list[Any]) -> list[str]:
    return [entry["name"] for entry in entries if isinstance(entry, dict) and isinstance(entry.get("name"), str)]


def undocumented_rule(entries: list[Any]) -> str | None:
    """The one rule under which a set is judged if the docs do not speak of all its names."""
    return None if all(map(is_simple, names(entries))) else MAPPING


def _name_flaw(name: Any, earlier: dict[str, str]) -> tuple[str, str] | None:
    if not isinstance(name, str):
        return f"name is {type_of(name)}", MALFORMED
    trimmed = name.strip(WHITE_SPACE)
    if not trimmed:
        return "blank name", LIMITS
    if _CONTROL.search(trimmed):
        return "control character in the name", LIMITS
    if trimmed in RESERVED:
        return ("reserved name", "RPC-TOOLS-009") if trimmed == name else ("reserved name, once trimmed", MAPPING)
    earlier_name = earlier.get(offered := advertised(name))
    earlier[offered] = name
    if earlier_name is None:
        return None
    if earlier_name == name:
        return "duplicate name", "RPC-TOOLS-010"
    return "duplicate name, once trimmed or mapped", MAPPING


def _entry_flaws(index: int, entry: Any, earlier: dict[str, str]) -> Iterator[Flaw]:
    if not isinstance(entry, dict):
        yield Flaw(f"declaration is {type_of(entry)}", MALFORMED, index)
        return
    if found := _name_flaw(entry["name"], earlier) if "name" in entry else ("no name", MALFORMED):
        yield Flaw(*found, index, "name")
    if entry.keys() == {"name"}:
        return
    yield from (Flaw("unknown key", "RPC-TOOLS-011", index, key) for key in entry if key not in KEYS)
    if not isinstance(description := entry.get("description", ""), str):
        yield Flaw(f"description is {type_of(description)}", MALFORMED, index, "description")
    if not isinstance(parameters := entry.get("parameters"), dict | None):
        yield Flaw(f"parameters is {type_of(parameters)}", "RPC-TOOLS-012", index, "parameters")
    if (capability := entry.get("capability")) not in (None, *CAPABILITIES):
        kind = "unknown capability" if isinstance(capability, str) else f"capability is {type_of(capability)}"
        yield Flaw(kind, "RPC-TOOLS-017", index, "capability")


def flaws(entries: list[Any]) -> list[Flaw]:
    earlier: dict[str, str] = {}
    found = [flaw for index, entry in enumerate(entries) for flaw in _entry_flaws(index, entry, earlier)]
    return [*found, Flaw("too many tools", LIMITS, MAX_TOOLS)] if len(entries) > MAX_TOOLS else found


def repaired(entries: list[Any], flaw: Flaw) -> list[Any]:
    """The same set without its flaw."""
    if flaw.index == MAX_TOOLS:
        return entries[:MAX_TOOLS]
    kept = {key: value for key, value in entries[flaw.index].items() if key != flaw.key} if flaw.key else {}
    return [*entries[: flaw.index], {"name": "repaired", **kept}, *entries[flaw.index + 1 :]]


def names_the_problem(message: str, entries: list[Any], flaw: Flaw) -> bool:
    """Wording is free: any pointer to the tool, its position, the key or the kind of mistake will do."""
    pointers = (*names([entries[flaw.index]]), flaw.key if flaw.key != "name" else None, f"tools[{flaw.index}]")
    words = ("reserved", "duplicate", "twice", "unknown", "parameters")
    # Any message may be quoting an empty key.
    return flaw.key == "" or any(each and each.lower() in message.lower() for each in (*pointers, *words))


def _ambiguous(entry: Any) -> bool:
    """Serde also reads a struct from an array, and an enum from an object of one key."""
    if not isinstance(entry, dict):
        return isinstance(entry, list) and bool(entry) and isinstance(entry[0], str)
    capability = entry.get("capability")
    return isinstance(capability, dict) and any(name in capability for name in CAPABILITIES)


def predictable(tools: Any) -> bool:
    """Whether every build of Jan treats this set alike, and it has at most one flaw."""
    if not (isinstance(tools, list) and portable(tools)) or any(map(_ambiguous, tools)):
        return False
    if any(_PERHAPS_RESERVED.fullmatch(name.strip(WHITE_SPACE)) for name in names(tools)):
        return False
    return all(0 < each[PLAIN] <= 2 * MAX_TOOLS for each in tools if is_plain(each)) and len(flaws(expand(tools))) <= 1
