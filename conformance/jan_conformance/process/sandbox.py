"""A throwaway home, project and environment, so that a binary never meets the user's own."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from jan_conformance.errors import NoVerdict

_INHERITED = ("PATH", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES")

_FOLDERS = {
    "HOME": "home",
    "USERPROFILE": "home",
    "JAN_DATA_FOLDER": "data",
    "JAN_DATA_ROOT": "data",
    "XDG_CONFIG_HOME": "home/.config",
    "XDG_DATA_HOME": "home/.local/share",
    "XDG_CACHE_HOME": "home/.cache",
    "TMPDIR": "tmp",
    "TMP": "tmp",
    "TEMP": "tmp",
}

# Some HTTP libraries match NO_PROXY by name only, so each loopback form is listed.
_LOOPBACK = "127.0.0.1,localhost,::1"
_SWITCHES = {
    "JAN_CLI_NO_UPDATE_CHECK": "1",
    "JAN_AGENT_ENABLE_TELEMETRY": "0",
    "OTEL_SDK_DISABLED": "true",
    "JAN_HIDE_SECRETS": "0",
    "NO_PROXY": _LOOPBACK,
    "no_proxy": _LOOPBACK,
}

RESERVED_VARIABLES = frozenset(_FOLDERS)
"""Isolation rests on these, so `--env` cannot set them."""

# Jan copies these from any ancestor of the project into its prompt, and a subagent may branch an enclosing repository.
_PROJECT_MARKS = (".git", "JAN.md", "AGENTS.md")


def make_scratch() -> Path:
    """A new folder to hold a run's sandboxes, outside any repository."""
    candidates = [Path(name).resolve() for name in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
    for folder in candidates:
        marks = (ancestor / mark for ancestor in (folder, *folder.parents) for mark in _PROJECT_MARKS)
        if os.access(folder, os.W_OK) and not any(map(os.path.exists, marks)):
            return Path(tempfile.mkdtemp(prefix="jan-conformance-", dir=folder))
    raise NoVerdict(
        f"{candidates[0]} is inside a git repository or under a JAN.md or AGENTS.md, which Jan would read. "
        "Set TMPDIR to a folder outside any project."
    )


def remove(folder: Path) -> None:
    """Delete a folder, even one that the binary has made read-only in places."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        folder.chmod(0o700)
        for parent, names, _ in os.walk(folder):
            for child in (Path(parent, name) for name in names):
                if not child.is_symlink():
                    child.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


class Sandbox:
    """The folders and the environment of one case."""

    def __init__(self, scratch: Path, extra_env: Mapping[str, str]) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="case-", dir=scratch))
        for name in ("home", "data", "tmp", "project"):
            (self.root / name).mkdir()
        self.home = self.root / "home"
        self.project = self.root / "project"
        self.env = {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            **_SWITCHES,
            **extra_env,
            **{name: f"{self.root}/{folder}" for name, folder in _FOLDERS.items()},
        }

    def stores(self) -> list[Path]:
        """The folders where Jan keeps a project's `agent.toml` and threads; older builds keep one in the project."""
        return [*sorted(self.home.glob(".jan/projects/*/")), *self.project.glob(".jan/agent/")]
