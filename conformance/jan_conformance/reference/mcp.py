"""An MCP server: a child process that speaks JSON-RPC, one message per line."""

from __future__ import annotations

import os
import subprocess
import sys
from threading import Lock, Thread

from . import VERSION, Failure, jsonio, parts
from .hosttools import function_spec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jsonio import Json, Object


class Server:
    """Connects in the background, and has no tools until it is connected."""

    def __init__(self, name: str, entry: Object) -> None:
        self.name = name
        self.specs: list[Object] = []
        self.lock = Lock()
        self.requests = 0
        self.process = subprocess.Popen(
            [entry["command"], *entry["args"]],
            env={**os.environ, **entry.get("env", {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.connecting = Thread(target=self.connect)
        self.connecting.start()

    def connect(self) -> None:
        client = {"name": "jan", "version": VERSION}
        try:
            self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
            self.send({"method": "notifications/initialized"})
            tools = self.request("tools/list", {})["tools"]
        except Failure as failure:
            print(f"warning: {failure}", file=sys.stderr)
            return
        self.specs = [function_spec(tool["name"], tool.get("description", ""), tool["inputSchema"]) for tool in tools]

    def wait(self) -> None:
        self.connecting.join()

    def close(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def send(self, message: Object) -> None:
        assert self.process.stdin
        try:
            self.process.stdin.write(jsonio.encode({"jsonrpc": "2.0", **message}) + b"\n")
            self.process.stdin.flush()
        except (OSError, ValueError):
            raise Failure(f"the MCP server '{self.name}' is not connected") from None

    def request(self, method: str, params: Object) -> Json:
        with self.lock:
            self.requests += 1
            self.send({"id": self.requests, "method": method, "params": params})
            for line in self.process.stdout or ():
                message = jsonio.loads_object(line.decode(errors="replace")) or {}
                if message.get("id") == self.requests and "result" in message:
                    return message["result"]
                if message.get("id") == self.requests and "error" in message:
                    raise Failure(f"the MCP server '{self.name}' refused {method}: {jsonio.dumps(message['error'])}")
        raise Failure(f"the MCP server '{self.name}' exited before it answered {method}")

    def call(self, tool: str, arguments: Object) -> str:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        text = parts.text_of(result.get("content", []))
        if result.get("isError"):
            raise Failure(text)
        return text


def start(path: str) -> list[Server]:
    """The active servers of a configuration file. One that cannot be started fails no session."""
    with open(path, "rb") as file:
        entries = (jsonio.loads_object(file.read().decode(errors="replace")) or {}).get("mcpServers", {})
    servers = []
    for name, entry in entries.items():
        try:
            if entry.get("active"):
                servers.append(Server(name, entry))
        except (OSError, KeyError) as error:
            print(f"warning: cannot start the MCP server '{name}': {error!r}", file=sys.stderr)
    return servers
