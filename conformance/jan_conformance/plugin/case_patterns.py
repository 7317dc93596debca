"""The values of `--only` that name cases."""

from __future__ import annotations

import difflib
import fnmatch
from collections.abc import Sequence

from jan_conformance.results import without_parameters
from jan_conformance.spec.catalogue import UnknownRequirement


def names_cases(pattern: str) -> bool:
    return "::" in pattern or pattern.lower().endswith(".py") or pattern.lower().startswith("test_")


def matching(pattern: str, ids: Sequence[str]) -> list[str]:
    """The case with exactly that id, or else those that it names in any letter case and as a glob."""
    if pattern in ids:
        return [pattern]
    glob = pattern.lower().removeprefix("./").replace("[", "[[]")
    return [id_ for id_ in ids if fnmatch.filter(_names(id_.lower().removeprefix("./")), glob)]


def at_least_one(pattern: str, ids: Sequence[str]) -> list[str]:
    if found := matching(pattern, ids):
        return found
    nearest = difflib.get_close_matches(pattern, ids, n=1, cutoff=0)
    raise UnknownRequirement("; the nearest is ".join([f"no case matches {pattern!r}", *nearest]))


def _names(id_: str) -> list[str]:
    """Its file, its function and both, with or without parameters and folder. A checkout has the suite's in cases/."""
    path, _, function = id_.partition("::")
    files, functions = [path, path.rpartition("/")[2], f"cases/{path}"], [function, without_parameters(function)]
    return [*files, *functions, *(f"{file}::{each}" for file in files for each in functions)]
