"""A tool, a model's call of it, and the host's answer."""

from __future__ import annotations

from random import Random

from hypothesis import strategies as st

from jan_conformance.generate import strategies
from jan_conformance.generate.strategies import Draw, text
from jan_conformance.generate.tool_sets.strategy import tool_list
from jan_conformance.protocol.values import Json, image, text_part

_MIME_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def _image_part(random: Random) -> Json:
    return image(random.randrange(256), mime_type=random.choice(_MIME_TYPES)).part


def _content(random: Random) -> str | list[Json]:
    if random.random() < 0.5:
        return "".join(text(random) for _ in range(random.choice((1, 3))))
    parts = [text_part(text(random)) for _ in range(random.randint(0, 3))]
    for _ in range(random.choice((0, 0, 1, 2) if parts else (1, 3))):
        parts.insert(random.randint(0, len(parts)), _image_part(random))
    return parts


def _call_and_answer(random: Random) -> Json:
    schema = strategies.object_schema(random)
    arguments = strategies.instance(random, schema)
    example: Json = {
        "parameters": schema,
        "arguments": strategies.mutated(random, arguments) if random.random() < 0.4 else arguments,
        "content": _content(random),
    }
    if random.random() < 0.5:
        example["details"] = strategies.of_type(random, "object")
    if random.random() < 0.2:
        example["isError"] = True
    return example


_CALLS = strategies.seeded(_call_and_answer)
_ONE_IN_FIVE = st.sampled_from((False, False, False, False, True))


@st.composite
def round_trips(draw: Draw) -> Json:
    """The called tool has neighbours with similar names, which its call must not be mistaken for."""
    tools = tool_list(draw, draw(st.integers(1, 3)), mapped=draw(_ONE_IN_FIVE)) or [{"name": "a"}]
    called, example = draw(st.integers(0, len(tools) - 1)), draw(_CALLS)
    tool = {**tools[called], "parameters": example.pop("parameters")}
    return {"before": tools[:called], "tool": tool, "after": tools[called + 1 :], **example}
