"""`cli agent run`: one turn, reported as text, as one JSON result, or as a stream of records."""

from __future__ import annotations

import os
import sys
import time
from _queue import SimpleQueue
from _thread import start_new_thread

from . import PROTOCOL_VERSION, Failure, hosttools, jsonio, overrides, parts, pipes
from .agent import attach_note
from .exchange import OVERFLOW_MARK
from .inputs import KINDS, Inputs
from .options import Options, UsageError
from .session import Session, names
from .turn import LOCK, Turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jsonio import Object

STEP_CAP_STATUS = 53
PANIC_STATUS = 101
FLAG_NEEDS = {"host-gate": "host-tools", "base-url": "provider"}


class Printer(pipes.Output):
    def lose_reader(self) -> None:
        """A run ignores a write that fails, and goes on."""


class Report:
    """Prints the records of a run in the chosen format, and adds them up to its result."""

    def __init__(self, output_format: str) -> None:
        self.format = output_format
        self.output = Printer()
        self.began = time.monotonic()
        self.model = self.text = ""
        self.stop_reason = "error"
        self.steps = 0
        self.usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}

    def send(self, record: Object) -> None:
        if self.format == "stream-json":
            self.output.send(record)

    def observe(self, event: Object) -> None:
        if event["type"] == "step":
            self.steps += 1
            self.text = ""
        elif event["type"] == "token":
            self.text += event["text"]
        elif event["type"] == "done":
            self.stop_reason = event["stop_reason"]
        self.add_usage(event["event"] if event["type"] == "subagent" else event)

    def add_usage(self, event: Object) -> None:
        if event["type"] == "turn_usage":
            for key, tokens in event["usage"].items():
                if tokens is not None:
                    self.usage[key] = self.usage.get(key, 0) + tokens

    def result(self, session_id: str | None, error: Object | None) -> Object:
        return {
            "type": "result",
            "protocol_version": PROTOCOL_VERSION,
            "is_error": error is not None,
            "result": jsonio.trim(self.text),
            "stop_reason": "error" if error else self.stop_reason,
            "session_id": session_id and session_id[:8],
            "model": self.model,
            "num_turns": self.steps,
            "duration_ms": int((time.monotonic() - self.began) * 1000),
            "usage": self.usage,
            **jsonio.present(error=error),
        }

    def close(self, session_id: str | None, error: Object | None) -> None:
        result = self.result(session_id, error)
        self.send(result)
        if self.format == "json" or (self.format == "text" and self.text):
            self.output.put(f"{jsonio.pretty(result) if self.format == 'json' else result['result']}\n".encode())
        self.output.drain()
        if error:
            try:
                print(f"Error: {error['message']}", file=sys.stderr)
            except OSError:
                os._exit(PANIC_STATUS)


class HeadlessTurn(Turn):
    def __init__(self, session: Session, report: Report, max_steps: int) -> None:
        super().__init__(session, max_steps)
        self.report = report
        self.resumed = bool(session.history)
        self.status: SimpleQueue[int] = SimpleQueue()

    def init_record(self, duplex: bool) -> Object:
        return {
            "type": "init",
            "protocol_version": PROTOCOL_VERSION,
            "session_id": self.session.id,
            "model": self.session.model,
            "cwd": self.session.setup.project,
            "tools": names(self.session.specs()),
            "input_kinds": list(KINDS) if duplex else [],
            "input_content_parts": parts.caps() if duplex else None,
            **jsonio.present(tool_specs=self.session.host_specs() or None),
        }

    def deliver(self, event: Object) -> None:
        self.report.observe(event)
        self.report.send(event)

    def error_code(self, message: str) -> str:
        if message.startswith(OVERFLOW_MARK):
            return "context_overflow"
        return "upstream_error" if message.startswith("Upstream ") else "error"

    def finish(self, error: str | None) -> None:
        self.withdraw("aborted")
        if error is None:
            self.close(saved=True, error=None, status=0)
        else:
            status = STEP_CAP_STATUS if error.startswith("reached the ") else 1
            self.close(saved=False, error={"code": self.error_code(error), "message": error}, status=status)

    def finish_unsaved(self, problem: str) -> None:
        print(f"warning: {problem}", file=sys.stderr)
        self.close(saved=False, error=None, status=0)

    def deny_prompts(self) -> None:
        for request_id in self.prompts:
            self.report.send({"type": "permission_decision", "request_id": request_id, "decision": "deny"})
        super().deny_prompts()

    def abort(self) -> None:
        self.deny_prompts()
        self.main.dismiss_children()
        self.withdraw("aborted")
        self.emit({"type": "done", "stop_reason": "aborted", "usage": None})
        self.close(saved=False, error=None, status=0)

    def lose_client(self) -> None:
        """Stdin closed. The run goes on, but nothing can be answered any more."""
        self.client_gone = True
        self.deny_prompts()
        self.withdraw("client_gone")

    def report_unread(self) -> None:
        for content in self.main.inbox:
            Inputs(self).refuse("the run ended before this message was read", parts.text_of(content, "").encode())

    def close(self, saved: bool, error: Object | None, status: int) -> None:
        self.stop()
        self.report_unread()
        # A reply that came as one JSON body had no tokens.
        self.report.text = self.report.text or self.main.answer
        self.report.close(self.session.id if saved or self.resumed else None, error)
        self.status.put(status)


def read_host_tools(path: str) -> list[hosttools.HostTool]:
    try:
        with open(path, "rb") as file:
            entries = jsonio.loads(file.read())
    except (OSError, ValueError) as error:
        raise Failure(f"cannot read the host tools in {path}: {error}") from None
    if not isinstance(entries, list):
        raise Failure(f"{path} must hold an array of host tools")
    return hosttools.declare(entries)


def check_price(session: Session) -> None:
    """A ceiling on money needs a published price, and no model on loopback has one."""
    raise Failure(f"--max-budget-usd cannot be enforced: the model '{session.model}' has no published price")


def prepare(options: Options, duplex: bool) -> Session:
    if "host-tools" in options and not duplex:
        raise Failure("--host-tools needs --input-format stream-json")
    tools = read_host_tools(options.get("host-tools")) if "host-tools" in options else []
    if not os.path.isdir(options.get("project", ".")):
        raise Failure("--project is not a directory")
    session = Session(options.get("project", "."), options.get("model") or None)
    session.host_tools = tools
    session.host_gate = "host-gate" in options
    session.auto_approve = "safe" not in options
    if "max-session-tokens" in options:
        session.setup.token_ceiling = options.count("max-session-tokens")
    if "max-budget-usd" in options:
        check_price(session)
    if any(flag in options for flag in ("resume", "continue", "fork-session")):
        from . import threads

        threads.resume(session, options)
    session.wait_for_servers()
    return session


def check_flags(options: Options) -> None:
    for flag, needed in FLAG_NEEDS.items():
        if flag in options and needed not in options:
            raise UsageError(f"--{flag} needs --{needed}")


def fail_setup(report: Report, message: str) -> int:
    report.close(None, {"code": "setup_error", "message": message})
    return 1


def run(options: Options) -> int:
    output_format = options.choice("output-format", "text", "json", "stream-json")
    duplex = options.choice("input-format", "text", "stream-json") == "stream-json"
    max_steps = options.count("max-turns")
    check_flags(options)
    report = Report(output_format)
    if duplex and output_format != "stream-json":
        return fail_setup(report, "--input-format stream-json needs --output-format stream-json")
    try:
        session = prepare(options, duplex)
    except (Failure, OSError, ValueError) as failure:
        return fail_setup(report, str(failure))
    report.model = session.model
    turn = HeadlessTurn(session, report, max_steps)
    with LOCK:
        overrides.apply(turn, options)
        report.send(turn.init_record(duplex))
        turn.client_gone = not duplex
        turn.start(options.get("TASK"))
        if turn.resumed:
            attach_note(session.history, "This session was saved earlier and has been resumed.")
    if duplex:
        start_new_thread(Inputs(turn).serve, ())
    return turn.status.get()
