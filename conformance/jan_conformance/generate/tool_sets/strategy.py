"""Sets of host-tool declarations, valid or with one flaw.

Long lists are rare in Hypothesis and slow to draw, so a set is a few rich tools among runs of plain ones.
"""

from __future__ import annotations

import string
from collections.abc import Callable
from random import Random
from typing import Any

from hypothesis import strategies as st

from jan_conformance.generate import strategies
from jan_conformance.generate.strategies import OF_TYPE, RANDOMS, TEXT, Draw, joined, seeded
from jan_conformance.generate.tool_sets.oracle import CAPABILITIES, KEYS, MAX_TOOLS, PLAIN, RESERVED
from jan_conformance.generate.values import JSON_TYPES
from jan_conformance.spec.tool_names import WHITE_SPACE, advertised

Json = dict[str, Any]

_SAFE = ("a", "b", "look", "Move", "Z", "0", "42", "-", "-", "-", "_", "_", "_", "host", "tool", "read")
_UNSAFE = (".", ".", " ", " ", "__", "/", ":", "!", "'", '"', "\\", "\u2028", "é", "e\u0301", "٣", "名前", "😀")
_NEARLY_SPECIAL = ("Read", "read_", "_read", "re-ad", "null", "true", "name", "constructor", "function")


def _made_simple(text: str) -> str:
    while "__" in text:
        text = text.replace("__", "_")
    return f"{text}er" if text in RESERVED else text


def _short(random: Random) -> str:
    return _made_simple(joined(random, _SAFE, 1, 5))


def _long(random: Random, end: str, *lengths: int) -> str:
    """A name whose last characters lie around a limit."""
    length = random.choice(lengths)
    return end.rjust(length, "x")[-length:]


def _padding(random: Random) -> str:
    return joined(random, WHITE_SPACE, 1, 2)


def _mixed(random: Random) -> str:
    return joined(random, (*_SAFE, *_UNSAFE), 1, 6)


_NameMaker = Callable[[Random], str]
_SIMPLE: tuple[_NameMaker, ...] = (
    _short,
    _short,
    lambda random: joined(random, f"{string.ascii_letters}{string.digits}-", 1, 20),
    lambda random: _long(random, _short(random), 32, 49, 50, 57, 58, 58),
    lambda random: random.choice(_NEARLY_SPECIAL),
)
_ANY_NAME: tuple[_NameMaker, ...] = (
    _mixed,
    lambda random: _short(random) + random.choice(_UNSAFE) + _short(random),
    lambda random: _long(random, _short(random), 59, 59, 64, 65, 300),
    lambda random: _long(random, _mixed(random), 48, 49, 50, 51) + random.choice(_UNSAFE) + _short(random),
    lambda random: random.choice(("", _padding(random))) + _short(random) + _padding(random),
    lambda random: random.choice(("plugin__p__x", "mcp__s__t", "host__a", "__", "!!!", "\u200b")),
)
_SHORT, _PADDING = seeded(_short), seeded(_padding)

_SIMILAR_SIMPLE: tuple[Callable[[str], str], ...] = (
    str.swapcase,
    lambda name: name.replace("-", "_", 1) if "-" in name else name.replace("_", "-", 1),
    lambda name: name.translate(str.maketrans("-_", "_-")),
    lambda name: name.replace("-", "").replace("_", ""),
    lambda name: name[:-1] + "q",
    lambda name: name[:57] + "_",
    lambda name: "_" + name[:57],
    lambda name: "host_" + name[:53],
)
_SIMILAR_MAPPED: tuple[Callable[[str], str], ...] = (
    lambda name: name.translate(str.maketrans(". _-", " ...")),
    lambda name: name + ".",
    lambda name: name.replace("é", "e\u0301"),
    lambda name: advertised(name)[len("host__") : -9],
    advertised,
)


def _tool(random: Random, name: str, rich: bool) -> Json:
    details, tool = random.randrange(8), dict[str, Any](name=name)
    if details & 1:
        tool["capability"] = random.choice((*CAPABILITIES, None))
    if details & 2:
        tool["description"] = strategies.text(random)
    if details & 4 or rich:
        tool["parameters"] = strategies.object_schema(random) if rich else random.choice((None, {}, {"type": "object"}))
    return dict(reversed(tool.items())) if details == 7 else tool


def tool_list(draw: Draw, count: int, mapped: bool, rich: int = 0) -> list[Json]:
    """Up to `count` valid tools, the first `rich` with schemas. A name is often a near miss of the one before."""
    random, names, name = draw(RANDOMS), dict[str, str](), ""
    for _ in range(count):
        if name and random.random() < 0.5:
            name = random.choice((*_SIMILAR_MAPPED, *_SIMILAR_SIMPLE) if mapped else _SIMILAR_SIMPLE)(name)
            name = name if mapped else _made_simple(name)
        else:
            name = random.choice(_ANY_NAME if mapped else _SIMPLE)(random)
        if name.strip(WHITE_SPACE) not in ("", *RESERVED):
            names.setdefault(advertised(name), name)
    return [_tool(random, name, index < rich) for index, name in enumerate(names.values())]


def _among_plain(draw: Draw, tools: list[Any], total: int) -> list[Any]:
    """The tools in their order, at any positions of a set of `total`."""
    random, spare = draw(RANDOMS), max(total - len(tools), 0)
    cuts = sorted(random.randint(0, spare) for _ in tools)
    if cuts and random.randrange(8) == 0:
        cuts[-1] = spare
    spread: list[Any] = []
    for start, end, tool in zip([0, *cuts], [*cuts, spare], [*([each] for each in tools), []], strict=True):
        if end > start:
            spread.append({PLAIN: end - start})
        spread += tool
    return spread


_TOTALS = st.sampled_from((*(0,) * 20, 9, 16, 17, 33, 50, 64, 65, 100, 127, MAX_TOOLS, MAX_TOOLS))
"""A valid set is echoed four times, so a long one costs ten times what a short one does."""
_LONG_TOTALS = st.sampled_from((0, 0, 0, 16, 33, 65, 100, MAX_TOOLS, MAX_TOOLS))


@st.composite
def valid_sets(draw: Draw, mapped: bool) -> list[Any]:
    """With `mapped`, the names go beyond those that the docs describe."""
    tools = tool_list(draw, draw(st.integers(mapped, 5)), mapped, rich=draw(st.integers(0, 1 if mapped else 2)))
    return _among_plain(draw, tools, draw(_TOTALS))


_FlawMaker = Callable[[Draw, Json], list[Any]]
"""From a valid tool to the entries that make a set invalid."""


def _setting(key: str, strategy: st.SearchStrategy[Any]) -> _FlawMaker:
    return lambda draw, tool: [{**tool, key: draw(strategy)}]


def _instead(strategy: st.SearchStrategy[Any]) -> _FlawMaker:
    return lambda draw, _: [draw(strategy)]


def _alias(draw: Draw, tool: Json) -> list[Any]:
    name = tool["name"]
    pair = [name, name + draw(_PADDING)] if draw(st.booleans()) else [f"{name}.", advertised(f"{name}.")[6:]]
    return [{**tool, "name": each} for each in draw(st.permutations(pair))]


_UNKNOWN_KEYS = st.one_of(
    st.sampled_from(("Name", "params", "inputSchema", "input_schema", "type", "strict", "capabilities", "_meta")),
    strategies.KEYS.filter(lambda key: key not in KEYS),
)
_CONTROLS = st.sampled_from("\x00\t\n\r\x1b\x1f\x7f\x85\x9f")
_WRONG_TYPES = {
    "name": [name for name in JSON_TYPES if name != "string"],
    "description": [name for name in JSON_TYPES if name != "string"],
    "parameters": ["boolean", "number", "string", "array"],
    "capability": ["boolean", "number", "array", "object"],
}
FLAW_MAKERS: dict[str, _FlawMaker] = {
    "reserved name": _setting("name", st.sampled_from(RESERVED)),
    "duplicate name": lambda draw, tool: [tool, _tool(draw(RANDOMS), tool["name"], rich=False)],
    "unknown key": lambda draw, tool: [{**tool, draw(_UNKNOWN_KEYS): draw(strategies.ANYTHING)}],
    "unknown capability": _setting("capability", st.sampled_from(("write", "Read", "opaque", "", " read")) | TEXT),
    "no name": lambda _, tool: [{key: value for key, value in tool.items() if key != "name"}],
    "blank name": _setting("name", st.just("") | _PADDING),
    "control character in the name": _setting("name", st.builds("{}{}{}".format, _SHORT, _CONTROLS, _SHORT)),
    "reserved name, once trimmed": _setting("name", st.builds("{}{}".format, _PADDING, st.sampled_from(RESERVED))),
    "duplicate name, once trimmed or mapped": _alias,
    "too many tools": lambda _, tool: [tool],
    **{f"declaration is {name}": _instead(OF_TYPE[name]) for name in JSON_TYPES if name != "object"},
    **{f"{key} is {name}": _setting(key, OF_TYPE[name]) for key, wrong in _WRONG_TYPES.items() for name in wrong},
}


@st.composite
def flawed_sets(draw: Draw, flaw: str) -> list[Any]:
    """Simple names throughout, so that the flaw is all there is to object to."""
    first, *others = tool_list(draw, draw(st.integers(1, 3)), mapped=False) or [{"name": "a"}]
    cut = draw(st.integers(0, len(others)))
    tools = [*others[:cut], *FLAW_MAKERS[flaw](draw, first), *others[cut:]]
    total = MAX_TOOLS + draw(st.sampled_from((1, 1, 2, MAX_TOOLS))) if flaw == "too many tools" else draw(_LONG_TOTALS)
    return _among_plain(draw, tools, total)
