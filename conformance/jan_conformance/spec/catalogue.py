"""The requirement catalogue, read from the TOML files in `requirements/`."""

from __future__ import annotations

import difflib
import fnmatch
import functools
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from jan_conformance.errors import BadInput

Level = Literal["documented", "tested", "observed", "advisory"]
LEVELS: tuple[Level, ...] = get_args(Level)
"""Strongest evidence first."""

_FOLDER = Path(__file__).with_name("requirements")


@dataclass(frozen=True)
class Dispute:
    """Both sides of a rule that Jan's source is read to break, so that a failure is expected of Jan today."""

    docs: str
    """What the docs say, or what good practice asks."""
    source: str
    """What the source does."""
    good_practice: bool = False
    """Jan's docs promise nothing here."""
    inferred: bool = False
    """The outcome was reasoned from the source, which does not show it directly."""
    latest_passes: bool = False
    """The newest source that was read keeps the rule, and earlier builds do not."""

    @property
    def claimant(self) -> str:
        """The label for `docs`."""
        return "Good practice" if self.good_practice else "The docs"


@dataclass(frozen=True)
class Requirement:
    """One rule of the protocol."""

    id: str
    statement: str
    level: Level
    source: str
    """The upstream page or file that the rule rests on."""
    aliases: tuple[str, ...] = ()
    optional: str | None = None
    """Why a correct binary may never show the rule's subject."""
    untestable: str | None = None
    """Why no client can test the rule."""
    dispute: Dispute | None = None
    replaced_by: str | None = None
    """The id of its successor, if the rule is retired. A retired rule has no case, and its id is never reused."""

    def __post_init__(self) -> None:
        if self.level not in LEVELS:
            raise ValueError(f"{self.id}: level {self.level!r} is not one of {', '.join(LEVELS)}")

    @property
    def area(self) -> str:
        """The id without its number, such as `RPC-BUSY`."""
        return self.id.rpartition("-")[0] or self.id

    @property
    def retirement(self) -> str | None:
        """What to tell whoever names a retired rule."""
        return f"{self.id} is retired, and {self.replaced_by} replaces it." if self.replaced_by else None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Requirement:
        dispute = data.get("dispute")
        return cls(**{**data, "aliases": tuple(data.get("aliases", ())), "dispute": dispute and Dispute(**dispute)})


class UnknownRequirement(BadInput, LookupError):
    """An id or glob that matches nothing in the catalogue."""


class Catalogue:
    """Requirements in their published order, found by id or alias in any letter case."""

    def __init__(self, requirements: Iterable[Requirement]) -> None:
        self._requirements = tuple(requirements)
        self._by_name: dict[str, Requirement] = {}
        for requirement in self._requirements:
            for name in (requirement.id, *requirement.aliases):
                if self._by_name.setdefault(name.upper(), requirement) is not requirement:
                    raise ValueError(f"two requirements are named {name}")

    def __iter__(self) -> Iterator[Requirement]:
        return iter(self._requirements)

    def __len__(self) -> int:
        return len(self._requirements)

    def __contains__(self, name: str) -> bool:
        return name.strip().upper() in self._by_name

    def __getitem__(self, name: str) -> Requirement:
        if name not in self:
            raise UnknownRequirement(f"no requirement is named {name!r}; the nearest is {self.nearest(name)}")
        return self._by_name[name.strip().upper()]

    def nearest(self, name: str) -> str:
        """The id or alias that looks most like `name`."""
        return difflib.get_close_matches(name.strip().upper(), self._by_name, n=1, cutoff=0)[0]

    def matching(self, pattern: str) -> list[Requirement]:
        """The requirements named by an id, an alias, a glob or an area such as `RPC-BUSY`; never none.

        A retired rule brings its successor with it.
        """
        glob = pattern.strip().upper()
        names = fnmatch.filter(self._by_name, glob) or fnmatch.filter(self._by_name, f"{glob}-*")
        if not names:
            raise UnknownRequirement(f"no requirement matches {pattern!r}; the nearest is {self.nearest(pattern)}")
        wanted = {self._by_name[name].id for name in names}
        wanted |= {successor for name in names if (successor := self._by_name[name].replaced_by)}
        return [requirement for requirement in self if requirement.id in wanted]

    def extended(self, extra: Iterable[Requirement]) -> Catalogue:
        """This catalogue plus rules from a user's own cases."""
        return Catalogue(dict.fromkeys((*self, *extra)))


@functools.cache
def catalogue() -> Catalogue:
    """What a runtime owes."""
    return _read(_FOLDER)


@functools.cache
def client_catalogue() -> Catalogue:
    """What a client owes."""
    return _read(_FOLDER / "client")


@functools.cache
def own_tools_catalogue() -> Catalogue:
    """What a runtime owes to the tools of `--tools`. A run without that option lists none of these."""
    return _read(_FOLDER / "own_tools")


def _read(folder: Path) -> Catalogue:
    tables = (tomllib.loads(file.read_text(encoding="utf-8")) for file in sorted(folder.glob("*.toml")))
    return Catalogue(Requirement.from_json({"id": id_, **row}) for table in tables for id_, row in table.items())
