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
    """The case with exactly that id, or else those that it names in any letter case and as a glob; never none."""
    if pattern in ids:
        return [pattern]
    glob = pattern.lower().removeprefix("./").replace("[", "[[]")
    if found := [id_ for id_ in ids if fnmatch.filter(_names(id_.lower().removeprefix("./")), glob)]:
        return found
    nearest = difflib.get_close_matches(pattern, ids, n=1, cutoff=0)
    raise UnknownRequirement("; the nearest is ".join([f"no case matches {pattern!r}", *nearest]))


def _names(id_: str) -> list[str]:
    """The id, its file and its function, with and without parameters, and as pytest writes them in a checkout."""
    file, _, function = id_.partition("::")
    in_full = [id_, without_parameters(id_), file]
    return [*in_full, *(f"cases/{name}" for name in in_full), function, without_parameters(function)]
