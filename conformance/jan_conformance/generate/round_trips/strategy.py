"""A tool, a model's call of it, and the host's answer."""

from __future__ import annotations

from typing import Any

from hypothesis import strategies as st

from jan_conformance.generate import strategies
from jan_conformance.generate.strategies import OBJECTS, TEXT, Draw
from jan_conformance.generate.tool_sets.strategy import tool_list
from jan_conformance.protocol.values import Json, image, text_part

_IMAGES = st.builds(
    lambda shade, mime_type: image(shade, mime_type=mime_type).part,
    st.integers(0, 255),
    st.sampled_from(("image/png", "image/jpeg", "image/gif", "image/webp")),
)
_TEXT_PARTS = TEXT.map(text_part)
_SOME_PARTS = st.lists(_TEXT_PARTS | _IMAGES, max_size=2)
_CONTENT = strategies.either(
    TEXT,
    st.builds("{}{}{}".format, TEXT, TEXT, TEXT),
    st.lists(_TEXT_PARTS, min_size=1, max_size=3),
    st.builds(lambda before, part, after: [*before, part, *after], _SOME_PARTS, _IMAGES, _SOME_PARTS),
)
_ONE_IN_FIVE = st.sampled_from((False, False, False, False, True))


@st.composite
def round_trips(draw: Draw) -> Json:
    """The called tool has neighbours with similar names, which its call must not be mistaken for."""
    tools = tool_list(draw, draw(st.integers(1, 3)), mapped=draw(_ONE_IN_FIVE)) or [{"name": "a"}]
    called = draw(st.integers(0, len(tools) - 1))
    schema = strategies.object_schema(draw)
    arguments = strategies.instance(draw, schema)
    example: dict[str, Any] = {
        "before": tools[:called],
        "tool": {**tools[called], "parameters": schema},
        "after": tools[called + 1 :],
        "arguments": strategies.mutated(draw, arguments) if draw(st.integers(0, 2)) == 2 else arguments,
        "content": draw(_CONTENT),
    }
    if draw(st.booleans()):
        example["details"] = draw(OBJECTS)
    if draw(_ONE_IN_FIVE):
        example["isError"] = True
    return example
