"""Hand-made stream-json transcripts, and what the monitor finds in them."""

from made_recordings import recording_of, sent

from jan_conformance.monitor.check import check


def record(tag, **fields):
    return {"type": tag, **fields}


def request(id_):
    return record("tool_request", request_id=id_, tool_name="look", args={})


def cancelled(id_, reason):
    return record("tool_request_cancelled", request_id=id_, reason=reason)


ABORT = sent(record("abort"))
KINDS = ["user", "abort", "permission", "tool_result"]
INIT = record("init", protocol_version=1, session_id="0123456789abcdef", model="m", tools=[], input_kinds=KINDS)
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
    """A stream-json schema that lists these types, and in which any `text` is a string."""
    union = {"oneOf": [{"properties": {"type": {"const": tag}, "text": {"type": "string"}}} for tag in tags]}
    return {"properties": {"output": union}}


def findings_in(steps, *flags, output=None, duplex=True):
    args = ["cli", "agent", "run", "--output-format=stream-json", *flags]
    if duplex:
        args += ["--input-format", "stream-json"]
    return check(recording_of(args, steps, stream_json_schema=output))
