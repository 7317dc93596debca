"""The files that configure a binary: a project's `agent.toml`, and the user's `config.toml`."""

import json
import os
from pathlib import Path

from jan_conformance.api import Lab


def another_project(jan: Lab) -> Path:
    """A second project under the same home."""
    project = jan.project.with_name("another")
    project.mkdir()
    return project


async def write_settings(jan: Lab, text: str, project: Path | None = None) -> None:
    """Replace a project's `agent.toml`, for what starts from now on. `text` begins inside the `[agent]` table."""
    store = await (_store_of(jan, project) if project else jan.store())
    store.joinpath("agent.toml").write_text(f"[agent]\n{text}\n", encoding="utf-8")


async def deny(jan: Lab, *globs: str) -> None:
    """Put these patterns on the project's deny list."""
    await write_settings(jan, f"[tools]\ndeny = {json.dumps(globs)}")


async def config_file(jan: Lab) -> Path:
    path = Path(os.fsdecode((await jan.command("config", "path")).stdout).strip())
    assert os.path.isfile(path), "`jan config path` to print the path of a file"
    return path


async def _store_of(jan: Lab, project: Path) -> Path:
    await jan.command("cli", "agent", "status", "--project", str(project))
    stores = [*jan.home.glob(f".jan/projects/{project.name}-*/"), *project.glob(".jan/agent/")]
    assert stores, "`jan cli agent status` to create the project's store"
    return stores[0]
