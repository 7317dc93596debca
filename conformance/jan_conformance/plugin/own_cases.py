"""The import path of the project that a folder of the user's cases belongs to."""

from __future__ import annotations

import configparser
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from jan_conformance.spec.schemas import dig
from jan_conformance.text import line

_SECTIONS = {
    "pytest.toml": ("pytest",),
    ".pytest.toml": ("pytest",),
    "pytest.ini": ("pytest",),
    ".pytest.ini": ("pytest",),
    "pyproject.toml": ("tool", "pytest"),
    "tox.ini": ("pytest",),
    "setup.cfg": ("tool:pytest",),
}
"""Where pytest looks for its configuration, in its order."""


def extend_python_path(folders: list[str]) -> None:
    """Apply the `pythonpath` of the pytest configuration in or above each folder, and none of its other settings."""
    for folder in folders:
        sys.path[:0] = [entry for entry in _python_path(Path(folder).absolute()) if entry not in sys.path]


def _python_path(folder: Path) -> list[str]:
    for file in (parent / name for parent in (folder, *folder.parents) for name in _SECTIONS):
        if file.is_file() and (section := _section(file)) is not None:
            listed = dig(section, "pythonpath") or dig(section, "ini_options", "pythonpath") or []
            return [str(file.parent / entry) for entry in (shlex.split(listed) if isinstance(listed, str) else listed)]
    return []


def _section(file: Path) -> object:
    try:
        source = file.read_text(encoding="utf-8-sig")
        if file.suffix == ".toml":
            return dig(tomllib.loads(source), *_SECTIONS[file.name])
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(source, str(file))
        return dig({name: dict(parser[name]) for name in parser}, *_SECTIONS[file.name])
    except (OSError, ValueError, configparser.Error) as error:
        raise pytest.UsageError(line(f"--cases cannot read the project's {file}: {error}")) from None
