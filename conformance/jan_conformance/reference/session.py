"""A conversation: its model, tools, history and saved thread."""

from __future__ import annotations

import os
import time

from . import Failure, builtin, config, jsonio

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .hosttools import HostTool
    from .jsonio import Object
    from .mcp import Server
    from .turn import Pending

_counters: dict[str, int] = {}


def new_id() -> str:
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:]}"


def next_id(kind: str) -> str:
    """`host-1`, `host-2` and so on, counted over the whole process."""
    _counters[kind] = _counters.get(kind, 0) + 1
    return f"{kind}-{_counters[kind]}"


def names(specs: list[Object]) -> list[str]:
    return [spec["function"]["name"] for spec in specs]


class Session:
    history_file = "session.jsonl"

    def __init__(self, project: str, model: str | None) -> None:
        self.id = new_id()
        self.setup = config.Setup(project)
        self.model = self.setup.default_model() if model is None else model
        if not self.model:
            raise Failure("no model is named")
        self.host_tools: list[HostTool] = []
        self.history: list[Object] = []
        self.turns = 0
        # Host requests that a failed turn left open. Nothing withdraws them until the session's next interrupt.
        self.orphans: dict[str, Pending] = {}
        self.ephemeral = False
        self.builtins = self.subagents = True
        self.system_prompt: str | None = None
        # The host approves its own tools.
        self.host_gate = False
        # Only actuators prompt, as in a one-shot run without --safe.
        self.auto_approve = False
        # The models whose provider has refused a history with reasoning in it.
        self.reject_reasoning: set[str] = set()
        self.servers: list[Server] = []
        self.connect()

    def connect(self) -> None:
        """Starts the MCP servers anew, and does not wait for them. Only `JAN_DATA_FOLDER` is searched for any."""
        self.disconnect()
        folder = os.environ.get("JAN_DATA_FOLDER")
        if folder and os.path.exists(path := os.path.join(folder, "mcp_config.json")):
            from . import mcp

            self.servers = mcp.start(path)

    def disconnect(self) -> None:
        while self.servers:
            self.servers.pop().close()

    def wait_for_servers(self) -> None:
        for server in self.servers:
            server.wait()

    def fork(self) -> Session:
        copy = Session(self.setup.project, self.model)
        own = {name: getattr(copy, name) for name in ("id", "setup", "turns", "orphans", "servers")}
        vars(copy).update(vars(self), **own, history=list(self.history))
        return copy

    def set_model(self, model: str) -> None:
        self.setup.route(model)
        self.setup = config.Setup(self.setup.project)
        self.model = model
        self.connect()

    def reset(self) -> None:
        self.history = []

    def host_tool(self, advertised: str) -> HostTool | None:
        return next((tool for tool in self.host_tools if tool.advertised == advertised), None)

    def allowed(self, specs: list[Object]) -> list[Object]:
        return [spec for spec in specs if not self.setup.denies(spec["function"]["name"])]

    def host_specs(self) -> list[Object]:
        return self.allowed([tool.spec() for tool in self.host_tools])

    def builtin_specs(self) -> list[Object]:
        return self.allowed(builtin.specs()) if self.builtins else []

    def mcp_specs(self) -> list[Object]:
        return self.allowed([spec for server in self.servers for spec in server.specs]) if self.builtins else []

    def delegation_specs(self) -> list[Object]:
        return self.allowed(builtin.delegation_specs()) if self.subagents else []

    def specs(self) -> list[Object]:
        return self.mcp_specs() + self.builtin_specs() + self.delegation_specs() + self.host_specs()

    def tools_view(self) -> Object:
        return {"tools": names(self.specs()), "toolSpecs": self.host_specs()}

    def default_prompt(self) -> str:
        return (
            "You are the reference runtime of jan-conformance, standing in for an agent.\n"
            f"Project: {self.setup.project}\nDate: {time.strftime('%Y-%m-%d')}"
        )

    def recalls(self) -> bool:
        return not self.ephemeral and self.system_prompt is None

    def thread_folder(self) -> str:
        return os.path.join(self.setup.store, "threads", self.id)

    def saved_messages(self) -> list[Object]:
        return self.history

    def save(self) -> None:
        if self.ephemeral:
            return
        folder = self.thread_folder()
        lines = map(jsonio.encode, self.saved_messages())
        config.write_file(os.path.join(folder, self.history_file), b"".join(line + b"\n" for line in lines))
        config.write_file(os.path.join(folder, "thread.json"), jsonio.encode({"id": self.id, "model": self.model}))
