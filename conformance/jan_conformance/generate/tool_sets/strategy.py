"""Sets of host-tool declarations, valid or with one flaw.

Long lists are rare in Hypothesis and slow to draw, so a set is a few rich tools among runs of plain ones.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from hypothesis import strategies as st

from jan_conformance.generate import strategies
from jan_conformance.generate.strategies import OF_TYPE, TEXT, Draw, joined
from jan_conformance.generate.tool_sets.oracle import CAPABILITIES, KEYS, MAX_TOOLS, PLAIN, RESERVED
from jan_conformance.generate.values import JSON_TYPES
from jan_conformance.spec.tool_names import WHITE_SPACE, advertised

Json = dict[str, Any]

_SAFE = ("a", "b", "look", "Move", "Z", "0", "42", "-", "-", "-", "_", "_", "_", "host", "tool", "read")
_UNSAFE = (".", ".", " ", " ", "__", "/", ":", "!", "'", '"', "\\", "\u2028", "é", "e\u0301", "٣", "名前", "😀")


def _made_simple(text: str) -> str:
    while "__" in text:
        text = text.replace("__", "_")
    return f"{text}er" if text in RESERVED else text


def _long(ends: st.SearchStrategy[str], *lengths: int) -> st.SearchStrategy[str]:
    """Names whose last characters lie around a limit."""
    return st.builds(lambda end, length: end.rjust(length, "x")[-length:], ends, st.sampled_from(lengths))


_SHORT = joined(_SAFE, 1, 5).map(_made_simple)
_SIMPLE = st.one_of(
    _SHORT,
    joined("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-", 1, 20),
    _long(_SHORT, 32, 49, 50, 57, 58, 58),
    st.sampled_from(("Read", "read_", "_read", "re-ad", "null", "true", "name", "constructor", "function")),
)
_MIXED = joined((*_SAFE, *_UNSAFE), 1, 6).filter(lambda name: name.strip(WHITE_SPACE) not in ("", *RESERVED))
_PADDING = joined(WHITE_SPACE, 1, 2)
_ANY_NAME = st.one_of(
    _MIXED,
    st.builds("{}{}{}".format, _SHORT, st.sampled_from(_UNSAFE), _SHORT),
    _long(_SHORT, 59, 59, 64, 65, 300),
    st.builds("{}{}{}".format, _long(_MIXED, 48, 49, 50, 51), st.sampled_from(_UNSAFE), _SHORT),
    st.builds("{}{}{}".format, st.just("") | _PADDING, _SHORT, _PADDING),
    st.sampled_from(("plugin__p__x", "mcp__s__t", "host__a", "__", "!!!", "\u200b")),
)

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

_DETAILS = st.integers(0, 7)
_CAPABILITY = st.sampled_from((*CAPABILITIES, None))


def _tool(draw: Draw, name: str, rich: bool) -> Json:
    details, tool = draw(_DETAILS), dict[str, Any](name=name)
    if details & 1:
        tool["capability"] = draw(_CAPABILITY)
    if details & 2:
        tool["description"] = draw(TEXT)
    if details & 4 or rich:
        tool["parameters"] = (
            strategies.object_schema(draw) if rich else draw(st.sampled_from((None, {}, {"type": "object"})))
        )
    return dict(reversed(tool.items())) if details == 7 else tool


def tool_list(draw: Draw, count: int, mapped: bool, rich: int = 0) -> list[Json]:
    """Up to `count` valid tools, the first `rich` with schemas. A name is often a near miss of the one before."""
    names: dict[str, str] = {}
    name = ""
    for _ in range(count):
        if name and draw(_DETAILS) > 3:
            name = draw(st.sampled_from((*_SIMILAR_MAPPED, *_SIMILAR_SIMPLE) if mapped else _SIMILAR_SIMPLE))(name)
            name = name if mapped else _made_simple(name)
        else:
            name = draw(_ANY_NAME if mapped else _SIMPLE)
        if name.strip(WHITE_SPACE) not in ("", *RESERVED):
            names.setdefault(advertised(name), name)
    return [_tool(draw, name, index < rich) for index, name in enumerate(names.values())]


def _among_plain(draw: Draw, tools: list[Any], total: int) -> list[Any]:
    """The tools in their order, at any positions of a set of `total`."""
    spare = max(total - len(tools), 0)
    # A slice of 256 is close to uniform, where Hypothesis's integers favour the small.
    cuts = sorted(byte * (spare + 1) // 256 for byte in draw(st.binary(min_size=len(tools), max_size=len(tools))))
    if cuts and draw(_DETAILS) == 7:
        cuts[-1] = spare
    spread: list[Any] = []
    for start, end, tool in zip([0, *cuts], [*cuts, spare], [*([each] for each in tools), []], strict=True):
        if end > start:
            spread.append({PLAIN: end - start})
        spread += tool
    return spread


_TOTALS = st.sampled_from((0, 0, 0, 0, 0, 0, 9, 16, 17, 33, 50, 64, 65, 100, 127, MAX_TOOLS, MAX_TOOLS))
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
    "duplicate name": lambda draw, tool: [tool, _tool(draw, tool["name"], rich=False)],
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
