"""Where the suite's cases are."""

from __future__ import annotations

import filecmp
import functools
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
INSTALLED_NAME = "jan_conformance_cases"

CASES = PACKAGE.parent.parent / "cases" if PACKAGE.parent.name == "conformance" else PACKAGE.parent / INSTALLED_NAME
"""In a checkout they stand beside the source root; a wheel installs them beside the package."""
OWN_TOOLS = CASES / "own_tools.py"
"""Its name keeps pytest from collecting it unasked."""


@functools.cache
def is_suite_file(path: Path) -> bool:
    """Whether it is one of the suite's own, here or as the copy that a remote worker gets."""
    ours = CASES / path.name
    return path.parent.name in ("cases", INSTALLED_NAME) and ours.is_file() and filecmp.cmp(path, ours)
