"""Faults that need an unusual spelling of a reply, a cut at a certain byte, or a reader that falls behind."""

from __future__ import annotations

import codecs
import io
import os

from .. import pipes
from ..exchange import Exchange
from ..headless import Report
from .registry import fault, known_bug
from .seams import after, around, instead, record, rpc_event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apis import Reply
    from ..jsonio import Json, Object
    from .seams import Hook

_SPELLINGS, _TEXT = "test_generated_spellings.py", "test_generated_text.py"
_PIPE_BYTES = 65_536


@known_bug("RPC-CALL-001", after(Exchange, "consume"), cases=f"{_SPELLINGS}::*[chat]")
def empty_arguments_dropped(result: None, exchange: Exchange, connection: object, reply: Reply) -> None:
    """Discards a tool call whose arguments are the empty string."""
    reply.calls = {key: call for key, call in reply.calls.items() if call.text}


class _LossyStdin(io.RawIOBase):
    """Each read is decoded alone. Bytes that are not UTF-8 for another reason are left for the parser to refuse."""

    def __init__(self) -> None:
        self.decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Json) -> int:
        data = os.read(0, max(len(buffer) - 8, 1))
        spoiled = bool(self.decoder.getstate()[0])
        text = self.decoder.decode(data, final=not data)
        whole = (f"\ufffd{text[1:]}" if spoiled and text else text).encode(errors="surrogateescape")
        if data and not whole:
            return self.readinto(buffer)
        buffer[: len(whole)] = whole
        return len(whole)


@known_bug("RPC-CALL-004", also="RPC-CALL-018 RPC-TURN-015 RPC-SESSION-010 PROV-HISTORY-006", cases=f"{_TEXT}::*rpc")
def stdin_split_character() -> None:
    """Turns a character that falls across two reads of stdin into U+FFFD."""
    vars(pipes)["open"] = lambda *_, **named: io.BufferedReader(_LossyStdin(), _PIPE_BYTES)


@known_bug("SJ-RESULT-001", around(Report, "send"), also="SJ-FRAME-001", cases=f"{_TEXT}::*stream_json")
def exit_before_flush(proceed: Hook, report: Report, sent: Object) -> None:
    """Exits with status 0 when only the first 64 KiB of the `result` line have been written."""
    if sent["type"] == "result" and report.format == "stream-json":
        report.output.put(report.output.encode(sent)[:_PIPE_BYTES])
    else:
        proceed()


@fault("PROV-WIRE-016", rpc_event("tool_result"), record("tool_result"), cases=f"{_TEXT}::*rpc")
def preview_cut_inside_character(event: Object, sender: object) -> None:
    """Shows the client the first 5,000 bytes of a tool's result, whether or not a character ends there."""
    event["content"] = event["content"].encode()[:5000].decode(errors="replace")


@fault("RPC-FRAMING-019", instead(pipes.Output, "full"), cases=f"{_TEXT}::*rpc")
def short_output_queue(output: pipes.Output) -> bool:
    """Gives up on a reader that is 512 records behind."""
    return output.queued - output.written >= 512
