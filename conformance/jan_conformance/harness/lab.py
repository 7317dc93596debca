"""The `jan` fixture: one case's sandbox, model and processes."""

from __future__ import annotations

import contextlib
import copy
import functools
import gc
import itertools
import signal
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from jan_conformance.harness.outcomes import Blocked, Mismatch, MissingFeature
from jan_conformance.harness.worker_state import WorkerState
from jan_conformance.monitor import MONITORED
from jan_conformance.monitor.base import Findings
from jan_conformance.monitor.check import Checker
from jan_conformance.process.child import Process, describe_end
from jan_conformance.process.supervisor import Supervisor, open_supervisor
from jan_conformance.provider import CHAT, Model, Provider
from jan_conformance.results import CaseResult
from jan_conformance.spec.features import FEATURES, needed_for_rule
from jan_conformance.spec.schemas import BinarySchemas
from jan_conformance.transcript.entries import EXIT_AFTER_EOF, STORE_OPENED, Entry
from jan_conformance.transcript.framing import MAX_KEPT_BYTES, MIB, decode
from jan_conformance.transcript.received import READS, Read, received
from jan_conformance.transcript.recording import Header, Recording

Stop = tuple[str, Entry | None]
"""Why what a case waits for can no longer come, and the frame that shows it."""

_BRIEF_GRACE = 0.1
_WORTH_COLLECTING = 8 * MIB
_TOO_MANY_HANGS = (
    "the binary had hung so often that the suite stopped waiting for it; run this requirement alone, with --only"
)


@dataclass(frozen=True)
class Output:
    """A command that has ended."""

    status: int
    stdout: bytes
    stderr: str

    def json(self) -> Any:
        """Its stdout as one JSON document."""
        kind, value = decode(self.stdout)
        if kind != "frame":
            raise Mismatch(
                "one JSON document on stdout", f"{value if self.stdout else 'nothing'}, and exit status {self.status}"
            )
        return received(value)


class CheckedBlock(NamedTuple):
    reads: list[Read]
    end: int
    """The length of the transcript when the block ended."""


class Lab:
    """A fresh home and project, a scripted model, and whatever the case launches there."""

    def __init__(self, worker: WorkerState, supervisor: Supervisor) -> None:
        self.worker, self.supervisor = worker, supervisor
        if worker.floods and not worker.deadlines.slow_case:
            supervisor.kept_bytes_cap //= 4
        self.model = Model(supervisor.transcript, supervisor.tasks)
        self.home, self.project = supervisor.sandbox.home, supervisor.sandbox.project
        self.env = supervisor.sandbox.env
        """The environment of the processes that are launched from now on."""
        self._checker = Checker(self.recording().header, worker.schemas)
        self.findings = self._checker.findings
        """What the monitors have found; call `review` first. Only the `MONITORED` rules have their checks counted."""
        self.findings.seen = worker.seen
        self.checked: Counter[str] = Counter()
        """The `checking` blocks that have passed."""
        self.blocks: dict[str, CheckedBlock] = {}
        """The last of them for each rule."""
        self.urls: dict[Provider, str] = {}
        """The base URL of each configured provider."""
        self.shows_failure = False
        """A failure has been drawn from its transcript."""
        self._relied_on: list[str] = []
        self._timed_out_on: list[str] = []
        self._launched: dict[Process, Callable[[], None]] = {}
        self._reviewed = 0

    @functools.cached_property
    def schemas(self) -> BinarySchemas:
        """What this binary's `rpc-schema` and `schema` printed."""
        schemas = copy.copy(self.worker.schemas)
        schemas.rpc, schemas.stream_json = received(schemas.rpc), received(schemas.stream_json)
        schemas.requests = received(schemas.requests)
        return schemas

    def lacks(self, feature: str) -> bool:
        """Whether the binary is known to be a build without this feature."""
        return not self.worker.features.get(feature, True)

    def require(self, *features: str) -> None:
        """End the case, blocked or untested, if the binary lacks one of these features."""
        for name in filter(self.lacks, features):
            self._abandon()
            raise MissingFeature(FEATURES[name])

    async def configure(self, *providers: Provider) -> None:
        """Add providers to the binary's configuration. `CHAT` comes first, and is added by any launch."""
        for provider in (CHAT, *providers):
            if provider not in self.urls:
                self.urls[provider] = self.model.listen(provider)
                await self.worker.configurer.add(self.supervisor, self.urls, self.worker.deadlines.timeout)

    async def command(self, *args: str) -> Output:
        """Run `jan` with these arguments and an empty stdin, to its end."""
        process = self.supervisor.launch(*args, framed=False)
        process.close_stdin()
        await self.until(lambda: process.finished, f"`jan {' '.join(args)[:200]}` to end")
        if process.status is None or process.flood:
            raise Mismatch("a command that ends", f"it {describe_end(process)}", costly=True)
        return Output(process.status, bytes(process.stdout), process.stderr)

    def elsewhere(self) -> contextlib.AbstractAsyncContextManager[Lab]:
        """Another home and project, in which to run commands of the same binary."""
        return open_lab(self.worker)

    async def store(self) -> Path:
        """The project's folder for `agent.toml` and threads, made by the binary if it is not there yet."""
        if not self.supervisor.sandbox.stores():
            await self.command("cli", "agent", "status", "--project", str(self.project))
        if not (stores := self.supervisor.sandbox.stores()):
            raise Mismatch("`jan cli agent status` to create the project's store", "nothing in ~/.jan/projects")
        self.supervisor.transcript.add("suite", "binary", "note", STORE_OPENED)
        return stores[0]

    @contextlib.contextmanager
    def checking(self, rule: str) -> Iterator[None]:
        """In a case with several requirements: blame this block's failure on `rule`, and count its success for it."""
        self.require(*needed_for_rule(rule))
        earlier = [*READS.recent][-1:]
        try:
            yield
        except Exception as error:
            if getattr(error, "rule", None) is None:
                error.rule = rule  # type: ignore[attr-defined]
            raise
        if READS.count:
            self.checked[rule] += 1
            reads = itertools.takewhile(lambda read: not (earlier and read is earlier[0]), reversed(READS.recent))
            self.blocks[rule] = CheckedBlock([*reads][::-1], len(self.supervisor.transcript.entries))

    def rely_on(self, basics: Sequence[str]) -> None:
        """Block the case now if a step would only hang on something known to be broken."""
        self._relied_on += basics
        self._block_if_hanging(basics)

    @property
    def all_wrote(self) -> bool:
        """Each process that speaks a protocol has written a frame."""
        entries = (process.entries for process in self._launched)
        return all(any(each.sender == "binary" and each.kind == "frame" for each in written) for written in entries)

    @property
    def basics_to_recheck(self) -> list[str]:
        """Basics to check again however the case ended: after a timeout, or if a process never wrote a frame."""
        return self._timed_out_on if self.all_wrote else self._timed_out_on + self._relied_on

    def _block_if_hanging(self, basics: Sequence[str]) -> None:
        for name in basics:
            if probe := self.worker.hanging.get(name):
                self._abandon()
                raise Blocked(probe)

    async def until(
        self,
        condition: Callable[[], object],
        expected: str,
        *,
        process: Process | None = None,
        basics: Sequence[str] = (),
        stop: Callable[[], Stop | None] = lambda: None,
        share: float = 1,
    ) -> None:
        """Wait for `condition`, or raise a `Mismatch` that says what was awaited and why it did not come.

        The wait ends at once when `process` does, or when `stop` gives a reason. A `share` of the deadline below 1
        is for what a correct binary may leave undone, and does not count as a hang.
        """
        READS.count += 1
        if condition():
            return
        self._block_if_hanging(basics)
        deadlines, sent = self.worker.deadlines, process.bytes_sent if process else 0
        seconds, shortened, began = deadlines.seconds(sent) * share, deadlines.exhausted, time.monotonic()
        in_time = await self.supervisor.wait(
            lambda: condition() or stop() or (process and process.stdout_closed), seconds
        )
        if condition():
            deadlines.answered(time.monotonic() - began)
        elif stopped := stop():
            raise Mismatch(expected, stopped[0], basics=basics, entry=stopped[1])
        elif in_time and process:
            ended = await self.supervisor.wait(lambda: process.finished, seconds / 10)
            if costly := bool(process.flood) or not ended:
                deadlines.hung(time.monotonic() - began)
            got = f"the binary {describe_end(process)}"
            raise Mismatch(expected, got, basics=basics, entry=process.entries[-1], costly=costly)
        else:
            if share == 1:
                deadlines.hung(seconds)
            mismatch = self._timed_out(expected, seconds, process, basics, whole_deadline=share == 1 and not shortened)
            raise Blocked(CaseResult("", [], "blocked", reason=_TOO_MANY_HANGS)) if shortened else mismatch

    def _timed_out(
        self, expected: str, seconds: float, process: Process | None, basics: Sequence[str], *, whole_deadline: bool
    ) -> Mismatch:
        got = f"timeout: it had not come after {seconds:.3g} s"
        if process and process.unread_input:
            got += f", and the binary had stopped reading stdin with {process.unread_input} bytes to go"
        if whole_deadline:
            entry = self.supervisor.transcript.add("suite", "binary", "timeout", expected)
        else:
            entry = self.supervisor.transcript.add("suite", "binary", "note", f"gave up waiting for {expected}")
        self._abandon()
        self._timed_out_on += basics
        return Mismatch(expected, got, basics=basics, entry=entry, costly=True)

    def _abandon(self) -> None:
        """How a hung process takes the closing of its stdin would only add findings with the same cause."""
        for hung in self.supervisor.processes:
            hung.end(signal.SIGKILL)

    def launch(self, *args: str, before_close: Callable[[], None] = lambda: None) -> Process:
        """Start a process that speaks a protocol. Once the case is over, `before_close` is called and stdin closed."""
        process = self.supervisor.launch(*args, framed=True)
        self._launched[process] = before_close
        return process

    def recording(self, name: str = "") -> Recording:
        """The transcript so far, with what `check` needs to judge it apart from this lab."""
        schemas = self.worker.schemas
        header = Header(
            name, binary_version=self.worker.version, rpc_schema=schemas.rpc, stream_json_schema=schemas.stream_json
        )
        return Recording(header, self.supervisor.transcript.entries)

    def review(self) -> Findings:
        """Bring the monitors up to date. They run here and not in the reader, which must keep ahead of the binary."""
        entries = self.supervisor.transcript.entries
        for entry in entries[self._reviewed :]:
            self._checker.feed(entry)
        self._reviewed = len(entries)
        for rule in self.findings.checks.keys() - MONITORED:
            del self.findings.checks[rule]
        return self.findings

    async def close(self) -> None:
        """End every process as a client should, and read what each still has to say."""
        for process, before_close in self._launched.items():
            before_close()
            waits = self.worker.exits_on_eof and not (process.killed or self.worker.deadlines.exhausted)
            process.close_stdin()
            if waits and not await self._ends_in_time(process):
                process.timed_out(EXIT_AFTER_EOF)
            await self.supervisor.stop(process, 0 if waits else _BRIEF_GRACE)
            self.worker.floods |= process.killed and process.bytes_kept > MAX_KEPT_BYTES // 2
            if waits and process.killed:
                self.worker.exits_on_eof = False
        await self.worker.configurer.undo(self.supervisor, self.urls, self.worker.deadlines.timeout)
        self.review()

    async def _ends_in_time(self, process: Process) -> bool:
        process.resume_reading()
        await self.supervisor.wait(lambda: process.finished, self.worker.deadlines.seconds(process.bytes_sent))
        return process.status is not None

    @property
    def stderr(self) -> str:
        """What the processes have written to stderr lately."""
        return "".join(process.stderr for process in self.supervisor.processes)


@contextlib.asynccontextmanager
async def open_lab(worker: WorkerState, case_id: str | None = None) -> AsyncIterator[Lab]:
    """`case_id` is for a basic that is tried in the course of another case."""
    if worker.garbage > _WORTH_COLLECTING:
        worker.garbage = 0
        gc.collect()
    with contextlib.ExitStack() as afterwards:
        async with open_supervisor(worker.launcher) as supervisor:
            lab = Lab(worker, supervisor)
            if worker.keeper:
                afterwards.enter_context(worker.keeper.watching(lab, case_id))
            try:
                yield lab
            finally:
                worker.garbage += sum(process.bytes_kept for process in supervisor.processes)
