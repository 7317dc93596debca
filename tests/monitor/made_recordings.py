"""Recordings made by hand. A step is a frame from the binary, unless it is a `Step`."""

from dataclasses import dataclass

from jan_conformance.transcript.entries import EXIT_AFTER_EOF, Transcript
from jan_conformance.transcript.framing import decode
from jan_conformance.transcript.recording import Header, Recording


@dataclass(frozen=True)
class Step:
    sender: str
    kind: str
    value: object = None
    raw: bytes = b""
    process: int = 1


def sent(value):
    return Step("client", "frame", value)


def raw(line, sender="binary"):
    return Step(sender, *decode(line), line)


def unended(line, sender="binary"):
    return Step(sender, "fragment", "a last line with no line ending", line)


def exits(status=0):
    return Step("binary", "exit", status)


def signalled(name="SIGTERM", sender="client"):
    return Step(sender, "signal", name)


STDIN_CLOSED = Step("client", "eof")
STAYS = Step("suite", "timeout", EXIT_AFTER_EOF)


def recording_of(args, steps, **header):
    transcript = Transcript()
    for step in (Step("client", "launch", args), *steps):
        made = step if isinstance(step, Step) else Step("binary", "frame", step)
        receiver = "client" if made.sender == "binary" else "binary"
        transcript.add(made.sender, receiver, made.kind, made.value, made.raw, made.process)
    return Recording(Header(**header), transcript.entries)
