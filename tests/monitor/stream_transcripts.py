"""Hand-made stream-json transcripts, and what the monitor finds in them."""

from dataclasses import dataclass

from jan_conformance.monitor.base import Findings
from jan_conformance.monitor.stream import StreamMonitor
from jan_conformance.spec.schemas import Records
from jan_conformance.transcript.entries import Transcript
from jan_conformance.transcript.framing import decode


@dataclass(frozen=True)
class Said:
    """An entry other than a record from the binary."""

    sender: str
    kind: str
    value: object = None


def sent(value):
    return Said("client", "frame", value)


def raw(line, sender="binary"):
    return Said(sender, *decode(line))


def exits(status=0):
    return Said("binary", "exit", status)


def record(tag, **fields):
    return {"type": tag, **fields}


def request(id_):
    return record("tool_request", request_id=id_, tool_name="look", args={})


def cancelled(id_, reason):
    return record("tool_request_cancelled", request_id=id_, reason=reason)


STDIN_CLOSED = Said("client", "eof")
ABORT = sent(record("abort"))
INIT = record("init", protocol_version=1, session_id="0123456789abcdef", model="m", tools=[], input_kinds=[])
STEP = record("step", index=1, max=0)
TOKEN = record("token", text="hi")
DONE = record("done", stop_reason="stop")
ERROR = record("error", code="error", message="refused")
RESULT = record(
    "result",
    protocol_version=1,
    is_error=False,
    result="hi",
    stop_reason="stop",
    session_id="01234567",
    model="m",
    num_turns=1,
    duration_ms=5,
    usage={"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
)
ABORTED = {**RESULT, "stop_reason": "aborted", "session_id": None}


def failed(code):
    return {
        **RESULT,
        "is_error": True,
        "stop_reason": "error",
        "session_id": None,
        "error": {"code": code, "message": "no"},
    }


def schema_of(*tags):
    """A schema that lists these types, and in which any `text` is a string."""
    union = {"oneOf": [{"properties": {"type": {"const": tag}, "text": {"type": "string"}}} for tag in tags]}
    return Records(union, union)


NO_SCHEMA = schema_of()


def findings_in(steps, *, output=NO_SCHEMA, duplex=True):
    findings, transcript = Findings(), Transcript()
    monitor = StreamMonitor(findings, output, duplex=duplex)
    for step in steps:
        said = step if isinstance(step, Said) else Said("binary", "frame", step)
        monitor.feed(
            transcript.add(said.sender, "binary" if said.sender == "client" else "client", said.kind, said.value)
        )
    return findings
