"""The table of basics."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from jan_conformance.harness.lab import Lab

Story = Callable[[Lab], Awaitable[None]]


@dataclass(frozen=True)
class Basic:
    name: str
    """What steps call it. A method's name stands for "a plain request of this method is accepted"."""
    rule: str
    story: Story
    partial: bool = False
    """Its story can fail the rule, and shows too little to pass it."""

    @property
    def slug(self) -> str:
        return self.name.replace(" ", "-").replace("/", "-")

    @property
    def case_id(self) -> str:
        """The case that runs it, so that a baseline reads the same whichever way it was run."""
        return f"test_basics.py::test_basic[{self.slug}]"


BASICS: dict[str, Basic] = {}
"""Simplest first: a story takes for granted only what stands before it."""


def basic(name: str, rule: str, *, partial: bool = False) -> Callable[[Story], Story]:
    def register(story: Story) -> Story:
        BASICS[name] = Basic(name, rule, story, partial)
        return story

    return register
