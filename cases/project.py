"""The files that configure a binary: a project's `agent.toml`, the user's `config.toml`, and its MCP servers."""

import json
import os
import sys
from pathlib import Path

import anyio

from jan_conformance.api import Lab, NotSeen, Session

POLL_SECONDS = 0.05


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


def add_mcp_server(jan: Lab) -> Path:
    """Configure `mcp_server.py`. It connects as soon as the returned file exists."""
    data = Path(jan.env["JAN_DATA_FOLDER"])
    args = ["-I", "-S", str(Path(__file__).with_name("mcp_server.py")), str(data / "connect")]
    server = {"command": sys.executable, "args": args, "env": {}, "active": True}
    (data / "mcp_config.json").write_text(json.dumps({"mcpServers": {"stub-mcp": server}}))
    return data / "connect"


async def servers_tool(session: Session) -> str:
    """The name under which the server's `probe` is listed. Nothing announces that it has connected, so this polls."""
    for _ in range(int(session.rpc.lab.worker.deadlines.seconds() / 2 / POLL_SECONDS)):
        for name in map(str, (await session.call("session/tools/get"))["tools"]):
            if name.endswith("probe") and not name.startswith("host__"):
                return name
        await anyio.sleep(POLL_SECONDS)
    raise NotSeen("the MCP server's tool was never listed")
