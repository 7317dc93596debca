"""One request to the model: its provenance record, its attempts, and the wording of its failure."""

from __future__ import annotations

import sys
from hashlib import sha256

from . import VERSION, Failure, jsonio, parts, web
from .apis import Reply, StreamError, api_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .agent import Run
    from .jsonio import Json, Object

BACKOFF_MS = (250, 500, 1000, 2000, 4000, 8000, 8000, 8000, 8000)
MAX_WAIT_MS = 45_000
OVERFLOW_MARK = "[context-overflow]"
# A provider's configured headers can neither replace nor repeat these.
OWN_HEADERS = {
    *("content-type", "accept", "accept-encoding", "user-agent", "x-client-request-id", "x-session-id"),
    *("authorization", "x-api-key", "x-goog-api-key", "anthropic-version"),
}
_IMAGE_TOKENS = 1600
_REJECTIONS = (
    *("unsupported", "unrecognized", "unknown", "unexpected", "invalid", "not allowed", "not permitted"),
    *("additional", "extra input", "extra field"),
)
_OVERFLOW_PHRASES = (
    *("context_length_exceeded", "maximum context length", "prompt is too long", "context window", "exceed context"),
    *("exceeds the maximum number of tokens", "exceeds the available context", "exceed_context_size_error"),
)


class Transient(Failure):
    """A failure that another attempt may cure."""

    def __init__(self, message: str, wait_ms: int = 0) -> None:
        super().__init__(message)
        self.wait_ms = wait_ms


def is_overflow(text: str) -> bool:
    text = text.lower()
    return any(phrase in text for phrase in _OVERFLOW_PHRASES) or ("context" in text and "too long" in text)


def rejects_reasoning(text: str) -> bool:
    text = text.lower()
    return "reasoning_content" in text and any(phrase in text for phrase in _REJECTIONS)


def _text_bytes(value: Json) -> int:
    if isinstance(value, dict):
        return 4 * _IMAGE_TOKENS if value.get("type") == "image_url" else sum(map(_text_bytes, value.values()))
    if isinstance(value, list):
        return sum(map(_text_bytes, value))
    return len(value.encode(errors="replace")) if isinstance(value, str) else 0


def estimate_tokens(value: Json) -> int:
    """One token for four bytes of the strings, and a fixed number for an image of any size."""
    return _text_bytes(value) // 4


def image_record(part: Object, call_id: str | None) -> Object | None:
    """None for an image that passed the lax check on input and yet does not decode."""
    mime, payload = parts.split_image(part)
    if not (data := parts.decode(payload)):
        return None
    return {"sha256": sha256(data).hexdigest(), "mime_type": mime, "bytes": len(data), "tool_call_id": call_id}


def requested_wait_ms(headers: dict[str, str]) -> int:
    for name, scale in (("retry-after-ms", 1), ("retry-after", 1000)):
        if headers.get(name, "").isdecimal():
            return int(headers[name]) * scale
    return 0


class Exchange:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.provider, self.model = run.session.setup.route(run.session.model)
        self.api = api_for(self.provider.api_type)

    def ask(self, body: Object) -> Reply:
        self.run.emit(self.provenance(body))
        return self.persist(body, self.run.emit)

    def ask_silently(self, body: Object) -> Reply:
        """A request that is no step: the client sees its provenance and nothing of the reply."""
        self.run.emit(self.provenance(body))
        return self.persist(body, lambda event: None)

    def provenance(self, body: Object) -> Object:
        """Describes the built body, not the one on the wire: Jan hashes before its adapters rewrite."""
        canonical = jsonio.encode(body)
        images = [
            image_record(part, message.get("tool_call_id"))
            for message in body["messages"]
            for part in parts.images_of(message["content"])
        ]
        return jsonio.present(
            type="request_provenance",
            run_id=self.run.id,
            session_id=self.run.session.id,
            provider=self.provider.name,
            model=self.model,
            api_type=self.provider.api_type,
            request_sha256=sha256(canonical).hexdigest(),
            body_bytes=len(canonical),
            tools_sha256=sha256(jsonio.encode(body["tools"])).hexdigest() if "tools" in body else None,
            images=list(filter(None, images)) or None,
        )

    def persist(self, body: Object, emit: Callable[[Object], None]) -> Reply:
        waits = list(BACKOFF_MS)
        budget = MAX_WAIT_MS
        attempts = len(waits) + 1
        while True:
            reply = Reply(emit)
            try:
                self.attempt(body, reply)
            except Failure as failure:
                reason = str(failure)
                if not (waits and budget and self.may_retry(failure, reply)):
                    raise Failure(reason) from None
                delay = min(max(waits.pop(0), getattr(failure, "wait_ms", 0)), budget)
            else:
                return reply
            budget -= delay
            number, reason = attempts - len(waits), " ".join(reason.split())
            emit({"type": "retry", "attempt": number, "max_attempts": attempts, "delay_ms": delay, "reason": reason})
            self.run.turn.sleep(delay / 1000)

    def may_retry(self, failure: Failure, reply: Reply) -> bool:
        return self.api.retries and isinstance(failure, Transient) and not reply.started()

    def headers(self) -> dict[str, str]:
        return {
            "Content-Type": "application/json",
            "Accept": "text/event-stream",
            "Accept-Encoding": "identity",
            "User-Agent": f"Jan-Agent/{VERSION} ({sys.platform}; python)",
            "X-Client-Request-Id": f"jan-{self.run.session.id}",
            "X-Session-Id": self.run.session.id,
            **self.api.headers(self.provider.key),
            **self.configured_headers(),
        }

    def configured_headers(self) -> dict[str, str]:
        return {name: value for name, value in self.provider.headers.items() if name.lower() not in OWN_HEADERS}

    def attempt(self, body: Object, reply: Reply) -> None:
        wire = jsonio.encode(self.api.rewrite(body))
        try:
            with web.Connection(self.run.turn, self.provider.base_url + self.api.path(self.model)) as connection:
                status = connection.request("POST", self.headers(), wire)
                if not 200 <= status < 300:
                    text = b"".join(connection.body()).decode(errors="replace")
                    raise self.refusal(status, text, requested_wait_ms(connection.headers))
                self.consume(connection, reply)
        except StreamError as error:
            raise self.breakdown(str(error), streaming=True) from None
        except (OSError, ValueError) as error:
            raise self.breakdown(str(error), reply.started()) from None

    def breakdown(self, text: str, streaming: bool) -> Failure:
        """A failure with no HTTP status. The chat path words them all alike."""
        message = f"Upstream {'stream error' if streaming and not self.api.retries else 'request failed'}: {text}"
        return Failure(f"{OVERFLOW_MARK} {message}") if is_overflow(text) else Transient(message)

    def refusal(self, status: int, text: str, wait_ms: int) -> Failure:
        message = f"Upstream returned HTTP {status}{self.api.error_lead}{text}"
        if is_overflow(text):
            return Failure(f"{OVERFLOW_MARK} {message}")
        return Transient(message, wait_ms) if status in (408, 409, 425, 429) or status >= 500 else Failure(message)

    def consume(self, connection: web.Connection, reply: Reply) -> None:
        if self.api.reads_whole_replies and "json" in connection.headers.get("content-type", ""):
            reply.emit = lambda event: None
            for event in self.api.as_events(jsonio.loads(b"".join(connection.body()))):
                self.api.read(event, reply)
            return
        for data in web.server_events(self.api.pieces(connection.body())):
            self.api.feed(data, reply)
            if reply.ended and self.api.heeds_marker:
                return
        if not reply.ended:
            self.cut_short(reply)

    def cut_short(self, reply: Reply) -> None:
        """A stream with no end marker is a normal stop. What is handed over only at that marker is lost."""
        if self.api.heeds_marker:
            reply.calls.clear()
            reply.usage = None
