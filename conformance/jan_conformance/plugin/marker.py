"""How a case names its requirements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import pytest

from jan_conformance.judge.basics import BASICS
from jan_conformance.plugin import MARK
from jan_conformance.results import Failure
from jan_conformance.spec.catalogue import Requirement, catalogue, own_tools_catalogue
from jan_conformance.spec.features import FEATURES

Function = TypeVar("Function", bound=Callable[..., Any])
_SKIP_REASONS = pytest.StashKey[list[str | None]]()


@dataclass(frozen=True)
class Marked:
    requirements: tuple[Requirement, ...]
    needs: tuple[str, ...] = ()
    heavy: bool = False
    generated: bool = False
    basic: str | None = None
    deep: bool = False

    @property
    def ids(self) -> list[str]:
        return [rule.id for rule in self.requirements]

    def blaming(self, failures: Sequence[Failure]) -> Marked:
        """With the further rules that a generated case has found broken."""
        found = [
            catalogue()[each.requirement] for each in failures if each.example and each.requirement not in self.ids
        ]
        return replace(self, requirements=(*self.requirements, *found))

    def mark(self) -> pytest.MarkDecorator:
        decorator: pytest.MarkDecorator = getattr(pytest.mark, MARK)(marked=self)
        return decorator


def _resolve(rule: str | Requirement) -> Requirement:
    if isinstance(rule, str):
        return (own_tools_catalogue() if rule in own_tools_catalogue() else catalogue())[rule]
    if rule.id in catalogue():
        raise ValueError(f"{rule.id} is one of the suite's own ids; name it by string, or give your rule another id")
    return rule


def _basics_of(name: str) -> list[str]:
    if name in FEATURES:
        return [name]
    rule = catalogue()[name].id
    if found := [basic.name for basic in BASICS.values() if basic.rule == rule]:
        return found
    raise ValueError(
        f"a case cannot need {rule}; these can be needed: {', '.join(sorted({b.rule for b in BASICS.values()}))}"
    )


def requirement(
    rule: str | Requirement,
    *more: str | Requirement,
    needs: str | Sequence[str] = (),
    heavy: bool = False,
    generated: bool = False,
    deep: bool = False,
) -> Callable[[Function], Function]:
    """Mark a case with the rule that it tests: an id from the catalogue, or a `Requirement` of your own.

    With `more` rules, each is judged in a `jan.checking(id)` block. If the case fails while a rule that it `needs` is
    broken, it is blocked instead; without a feature that it `needs` it does not run. A `heavy` case moves megabytes or
    waits for a retry; the quick profile runs one of the suite's only for a rule that has no other, and none of yours.
    A `generated` case uses the `explore` fixture, and is started early since it runs long. A `deep` case runs in the
    deep profile, or when `--only` names it or its first rule.
    """
    needed = [name for need in ([needs] if isinstance(needs, str) else needs) for name in _basics_of(need)]
    marked = Marked(tuple(map(_resolve, (rule, *more))), tuple(needed), heavy, generated, deep=deep)

    def decorate(function: Function) -> Function:
        if MARK in vars(function):
            raise ValueError(f"{function.__name__} is marked twice; name all of its rules in one `requirement`")
        setattr(function, MARK, marked)
        marked.mark()(function)
        return function

    return decorate


def marked(item: pytest.Item) -> Marked | None:
    """A parameter's mark overrides its function's."""
    marks = [mark.kwargs["marked"] for mark in item.iter_markers(MARK)]
    return marks[-1] if marks else None


def remember_skip_reasons(item: pytest.Item) -> None:
    """Call it before other plugins have added their marks."""
    item.stash[_SKIP_REASONS] = [mark.kwargs.get("reason") for mark in item.iter_markers("skipif")]


def skip_reasons(item: pytest.Item) -> list[str | None]:
    """Those of the `skipif` marks that the case was written with."""
    return item.stash.get(_SKIP_REASONS, [])
