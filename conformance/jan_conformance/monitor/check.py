"""From a recording to findings. A live case, `tap` and `check` all come through here."""

from __future__ import annotations

from jan_conformance.monitor.base import Findings, Monitor
from jan_conformance.monitor.client.rpc import RpcClientMonitor
from jan_conformance.monitor.client.stream import StreamClientMonitor
from jan_conformance.monitor.provider.monitor import ProviderMonitor
from jan_conformance.monitor.rpc import RpcMonitor
from jan_conformance.monitor.stream import StreamMonitor
from jan_conformance.spec.command_line import CommandLine
from jan_conformance.spec.schemas import BinarySchemas
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.recording import Header, Recording

RUNTIME_MONITORS: tuple[type[Monitor], ...] = (RpcMonitor, StreamMonitor)
CLIENT_MONITORS: tuple[type[Monitor], ...] = (RpcClientMonitor, StreamClientMonitor)


class Checker:
    """Judges a recording entry by entry. `findings` is up to date after each."""

    def __init__(self, header: Header, schemas: BinarySchemas | None = None) -> None:
        """`schemas` are the header's, for a caller that has already prepared them."""
        self.findings = Findings(excused=header.broken_on_purpose)
        self._schemas = schemas or BinarySchemas(header.rpc_schema, header.stream_json_schema)
        self._kinds = RUNTIME_MONITORS + CLIENT_MONITORS if header.client == "program" else RUNTIME_MONITORS
        self._monitors: dict[int | None, list[Monitor]] = {}
        """By process, until it has exited."""
        self._provider = ProviderMonitor(self.findings) if header.client == "suite" else None
        """Only a case has the scripted model."""

    def feed(self, entry: Entry) -> None:
        if entry.kind == "launch":
            command = CommandLine(entry.value)
            watching = (kind for kind in self._kinds if kind.watches(command))
            self._monitors[entry.process] = [kind(self.findings, command, self._schemas) for kind in watching]
        if entry.kind == "timeout" and entry.process is None:
            monitors = [monitor for each in self._monitors.values() for monitor in each]
        else:
            monitors = self._monitors.get(entry.process, [])
        for monitor in monitors:
            monitor.feed(entry)
        if self._provider:
            self._provider.feed(entry)
        if entry.kind == "exit":
            self._monitors.pop(entry.process, None)


def check(recording: Recording) -> Findings:
    """What the monitors find in a recording, which may end anywhere. It does no I/O and keeps no state."""
    checker = Checker(recording.header)
    for entry in recording.entries:
        checker.feed(entry)
    return checker.findings
