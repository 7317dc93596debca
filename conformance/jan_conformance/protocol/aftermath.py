"""What a process does once its client has stopped talking to it: whether it idles, and what it leaves behind."""

from __future__ import annotations

import signal

from jan_conformance.harness.lab import Lab
from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.monitor.base import brief
from jan_conformance.process import usage
from jan_conformance.process.child import Process
from jan_conformance.process.orphans import orphans_of

_CHILDREN_SHARE = 0.4
_USUAL_EXIT_SECONDS = 0.1


async def expect_idle(lab: Lab, process: Process) -> None:
    """Wait until a process with nothing to do has paused or exited."""
    if process.status is not None:
        return
    if await usage.is_busy(process.pid, lab.worker.deadlines.seconds()):
        process.end(signal.SIGKILL)
        got = f"it used {usage.BUSY_SECONDS} s of CPU time without a pause"
        raise Mismatch("a process with nothing to do to be idle", got, rule="PROCESS-002", costly=True)
    lab.checked["PROCESS-002"] += 1


class Departure:
    """The end of a process. Make it before whatever ends the process, while its children can still be told."""

    def __init__(self, lab: Lab, process: Process) -> None:
        self._lab, self._process = lab, process
        self._children = usage.descendants(process.pid)
        self._left: list[str] = []
        process.before_cleanup = self._look

    async def _look(self) -> None:
        supervisor = self._lab.supervisor
        adopted = orphans_of(supervisor.sandbox.root, {each.pid for each in supervisor.processes})
        seconds = self._lab.worker.deadlines.seconds() * _CHILDREN_SHARE
        self._left = await usage.survivors([*self._children, *usage.with_ids(adopted)], seconds)

    async def wait(self, rule: str) -> None:
        """The process must exit, as `rule` says, with no busy loop before and no child left after."""
        lab, process = self._lab, self._process
        if not await lab.supervisor.wait(lambda: process.finished, _USUAL_EXIT_SECONDS):
            await expect_idle(lab, process)
        with lab.checking(rule):
            await lab.until(lambda: process.finished, "the process to end")
        if self._left:
            got = f"still running: {brief(self._left)}"
            raise Mismatch("its children to end with the process", got, rule="PROCESS-003", costly=True)
