"""One module per output format. Each reads a `Summary` of the report and nothing else.

A new format is a module here with `render(summary) -> str`, and one line in `FORMATS`.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from types import ModuleType

from jan_conformance.report.summary import Summary

ALLURE_FOLDER = "allure-results"
ALLURE_NAME_PATTERN = r"jan-conformance-[0-9a-f]{32}-(result\.json|attachment\.txt)"

FORMATS = {
    "report.html": "html",
    "report.md": "markdown",
    "summary.md": "job_summary",
    "junit.xml": "junit",
    "badge.svg": "badge",
    "annotations.txt": "annotations",
    f"{ALLURE_FOLDER}/environment.properties": "allure",
}
"""Each file of the output folder, and the module that renders it. Its text has `SIGNATURE` in the first 200 bytes."""


def files(summary: Summary) -> Iterator[tuple[str, str]]:
    """The path and content of each file."""
    for path, name in FORMATS.items():
        yield path, _module(name).render(summary)
    yield from _module("allure").results(summary)


def _module(name: str) -> ModuleType:
    """Imported on use: some need a library that is slow to load, and a worker writes no report."""
    return importlib.import_module(f"{__name__}.{name}")
