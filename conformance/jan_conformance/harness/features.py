"""Asking a binary, once for each run, for the signs of its features."""

from __future__ import annotations

from typing import Any

from jan_conformance.harness.configure import Configurer
from jan_conformance.process.child import Process
from jan_conformance.process.supervisor import Supervisor
from jan_conformance.provider import CHAT, Model, hold
from jan_conformance.spec.schemas import dig
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.framing import decode


async def tools_and_status(
    supervisor: Supervisor, configurer: Configurer, hello: Any, seconds: float
) -> tuple[list[dict[str, Any]] | None, Any]:
    """What a default session offers to the model, and what `status` prints. None for what the binary does not show."""
    model = Model(supervisor.transcript, supervisor.tasks)
    model.reply(hold())
    urls, project = {CHAT: model.listen(CHAT)}, str(supervisor.sandbox.project)
    await configurer.add(supervisor, urls, seconds)
    status = supervisor.launch("cli", "agent", "status", "--project", project, framed=False)
    status.close_stdin()
    rpc = supervisor.launch("cli", "agent", "rpc", framed=True)

    async def call(method: str, params: Any) -> Any:
        """A request to the model ends the wait too: a binary might answer `turn/start` only once the turn is over."""
        rpc.send({"jsonrpc": "2.0", "id": method, "method": method, "params": params})
        await supervisor.wait(lambda: _response(rpc, method) or model.requests or rpc.finished, seconds)
        return dig((response := _response(rpc, method)) and response.value, "result")

    await call("initialize", hello)
    rpc.send({"jsonrpc": "2.0", "method": "initialized", "params": {}})
    # Both would create the project's store.
    await supervisor.stop(status, seconds)
    session = dig(await call("session/start", {"cwd": project, "model": CHAT.model, "ephemeral": True}), "sessionId")
    if session and await call("turn/start", {"sessionId": session, "input": "hello"}):
        await supervisor.wait(lambda: model.requests or rpc.finished, seconds)
    await configurer.undo(supervisor, urls, seconds)
    kind, printed = decode(bytes(status.stdout))
    return model.last.tools if model.requests else None, printed if kind == "frame" else None


def _response(rpc: Process, id_: str) -> Entry | None:
    return next(
        (entry for entry in rpc.entries[:50] if entry.sender == "binary" and dig(entry.value, "id") == id_), None
    )
