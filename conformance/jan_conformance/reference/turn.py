"""What the two transports share about a running turn: pending requests, waiting and stopping.

One lock guards the whole runtime. A thread holds it except while it is blocked, so each input line is handled between
two steps of the turn, never in the middle of one, and a reply is always queued before the events that it causes.
"""

from __future__ import annotations

import time
from _thread import allocate_lock, get_ident, start_new_thread

from . import Failure, parts
from .session import new_id, next_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from .agent import Run
    from .jsonio import Json, Object
    from .session import Session

    T = TypeVar("T")

LOCK = allocate_lock()
DECISIONS = ("allow_once", "allow_always", "deny")


class Stopped(BaseException):
    """Unwinds a thread whose turn is over, or whose worker was cancelled."""


class NotPending(Failure):
    def __init__(self, request_id: str) -> None:
        super().__init__(f"the request '{request_id}' is not pending")


class Answer:
    """The outcome of a tool call."""

    def __init__(self, content: Json, is_error: bool = False, details: Object | None = None) -> None:
        self.content = self.flagged(content) if is_error else content
        self.details = details

    def flagged(self, content: Json) -> Json:
        if isinstance(content, str):
            return f"ERROR: {content}"
        for index, part in enumerate(content):
            if part["type"] == "text":
                return [*content[:index], {**part, "text": f"ERROR: {part['text']}"}, *content[index + 1 :]]
        return [parts.text_part("ERROR"), *content]


class Worker:
    """A thread of a turn, which can be cancelled without the others."""

    cancelled = False


class Pending:
    """A host request or a permission prompt that waits for the client."""

    def __init__(self, kind: str) -> None:
        self.id = next_id(kind)
        self.outcome: Json = None
        self.asker: Worker | None = None


class Turn:
    def __init__(self, session: Session, max_steps: int = 0) -> None:
        from .agent import Run

        self.id = new_id()
        self.session = session
        self.max_steps = max_steps
        self.requests: dict[str, Pending] = {}
        self.prompts: dict[str, Pending] = {}
        self.granted: set[str] = set()
        self.over = False
        self.client_gone = False
        self.sleepers: list[Callable[[], None]] = []
        self.workers: dict[int, Worker] = {}
        # What ends each open connection, and who opened it.
        self.closers: dict[Callable[[], None], Worker | None] = {}
        self.main: Run = Run(self)

    def deliver(self, event: Object) -> None:
        """Hands an event to the client."""
        raise NotImplementedError

    def finish(self, error: str | None) -> None:
        """Ends the turn after the main run's last event."""
        raise NotImplementedError

    def finish_unsaved(self, problem: str) -> None:
        """Ends a turn that went well but could not be saved."""
        self.finish(problem)

    def emit(self, event: Object) -> None:
        self.deliver(event)

    def start(self, content: Json) -> None:
        self.session.history.append({"role": "user", "content": content})
        self.spawn(self.main.conduct)

    def spawn(self, work: Callable[[], None]) -> Worker:
        worker = Worker()

        def guarded() -> None:
            with LOCK:
                self.workers[get_ident()] = worker
                try:
                    self.check()
                    work()
                except Stopped:
                    return
                finally:
                    del self.workers[get_ident()]

        start_new_thread(guarded, ())
        return worker

    def worker(self) -> Worker | None:
        """That of the calling thread."""
        return self.workers.get(get_ident())

    def cancel(self, worker: Worker) -> None:
        worker.cancelled = True
        for close, opener in list(self.closers.items()):
            if opener is worker:
                close()
        self.wake()

    def check(self) -> None:
        worker = self.worker()
        if self.over or (worker and worker.cancelled):
            raise Stopped

    def blocking(self, action: Callable[[], T]) -> T:
        LOCK.release()
        try:
            return action()
        finally:
            LOCK.acquire()
            self.check()

    def pause(self, seconds: float = -1) -> None:
        signal = allocate_lock()
        signal.acquire()
        self.sleepers.append(signal.release)
        self.blocking(lambda: signal.acquire(timeout=seconds))

    def wake(self) -> None:
        while self.sleepers:
            self.sleepers.pop()()

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.pause(left)

    def outcome(self, pending: Pending) -> Json:
        while pending.outcome is None:
            self.pause()
        return pending.outcome

    def stop(self) -> None:
        self.over = True
        for close in list(self.closers):
            close()
        self.wake()

    def request(self, fields: Object) -> Pending:
        pending = Pending("host")
        pending.asker = self.worker()
        self.requests[pending.id] = pending
        self.emit({"type": "tool_request", "request_id": pending.id, **fields})
        if self.client_gone:
            self.withdraw("client_gone")
        return pending

    def prompt(self, run: Run, fields: Object) -> str:
        pending = Pending("perm")
        self.prompts[pending.id] = pending
        run.emit({"type": "permission_request", "request_id": pending.id, "offers_always": True, **fields})
        if self.client_gone:
            self.deny_prompts()
        return str(self.outcome(pending))

    def settle(self, table: dict[str, Pending], request_id: str, outcome: Json) -> None:
        if request_id not in table:
            raise NotPending(request_id)
        table.pop(request_id).outcome = outcome
        self.wake()

    def answer(self, request_id: str, answer: Answer) -> None:
        asker = self.requests[request_id].asker if request_id in self.requests else None
        self.settle(self.requests, request_id, answer)
        if asker and asker.cancelled:
            raise NotPending(request_id)

    def decide(self, request_id: str, decision: str) -> None:
        if decision not in DECISIONS:
            raise Failure(f"unknown decision '{decision}'")
        self.settle(self.prompts, request_id, decision)

    def deny_prompts(self) -> None:
        for request_id in list(self.prompts):
            self.settle(self.prompts, request_id, "deny")

    def withdraw(self, reason: str) -> None:
        for request_id in sorted(self.requests):
            self.settle(self.requests, request_id, Answer(f"the host call was withdrawn ({reason})", is_error=True))
            self.announce({"type": "tool_request_cancelled", "request_id": request_id, "reason": reason})

    def announce(self, event: Object) -> None:
        """Emits an event that waits for room in the output queue."""
        self.emit(event)

    def steer(self, content: Json) -> None:
        self.main.post(content)
