"""The suite's cases by file, remembered so that a narrow run can list them all and import only the files it needs.

Like bytecode, the index lies in `__pycache__` and is used only while the sources are unchanged. Without it a run
imports every file, and comes to the same report.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os

import pytest

from jan_conformance.plugin.locations import CASES, PACKAGE
from jan_conformance.report.files import write_atomically

_FILE = CASES / "__pycache__" / "case-index.json"


class CaseIndex:
    """Make it before any case is imported, so that an edit during the run cannot pass for what was collected."""

    def __init__(self) -> None:
        self.files: dict[str, dict[str, list[str]]] = {}
        """By file and case id, the ids of the case's rules. Empty if there is no index of these sources."""
        self._sources = None
        with contextlib.suppress(OSError, ValueError):
            self._sources = _digest_of_sources()
            sources, _, listed = _FILE.read_text(encoding="ascii").partition("\n")
            if sources == self._sources:
                self.files = json.loads(listed)

    def save(self) -> None:
        with contextlib.suppress(OSError):
            write_atomically(_FILE, f"{self._sources}\n{json.dumps(self.files)}".encode())


def _digest_of_sources() -> str:
    states = []
    for folder, _, names in (*os.walk(CASES), *os.walk(PACKAGE)):
        for name in names:
            if name.endswith((".py", ".toml", ".ini")):
                state = os.stat(os.path.join(folder, name))
                states.append((folder, name, state.st_size, state.st_mtime_ns))
    return hashlib.sha256(ascii([pytest.__version__, sorted(states)]).encode()).hexdigest()
