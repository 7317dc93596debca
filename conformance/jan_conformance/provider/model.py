"""The server: it accepts connections, records requests and plays the script."""

import socket
from collections.abc import Callable
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from jan_conformance.provider.connection import Connection, Head, PeerGone, RejectedRequest, json_response, parse_body
from jan_conformance.provider.providers import Provider
from jan_conformance.provider.render import Write, render
from jan_conformance.provider.request import Request
from jan_conformance.provider.script import UNSCRIPTED, Script
from jan_conformance.provider.steps import Call, Step, http_error
from jan_conformance.provider.tool_names import ToolNames
from jan_conformance.transcript.entries import HOLDS, PEER_CLOSED, Entry, ModelRequest, Party, Transcript
from jan_conformance.transcript.received import ReceivedList, ShapeError
from jan_conformance.transcript.secrets import REDACTED, redact_headers

MAX_CONNECTIONS = 128

# These three count from the last `clear()`. They stop a binary that is caught in a loop from filling the memory.
MAX_REQUESTS = 5000
MAX_RECORDED_BYTES = 256 << 20
MAX_ASIDES = 200
_KEPT_OF_ASIDE = 4096

_SUMMARY_MARK = b"[Compaction request from the harness]"
"""Later builds ask for a summary by adding this to the request that was due."""

_REVOKED = "this key has been revoked"


def _may_start_a_turn(entry: Entry) -> bool:
    """A `turn/start`, or the launch of a process."""
    starts = isinstance(entry.value, dict) and entry.value.get("method") == "turn/start"
    return entry.sender == "client" and (starts or entry.kind == "launch")


def _start_of(connection: Connection, provider: Provider) -> bytes:
    return connection.start.replace(provider.key.encode(), REDACTED.encode())


class Model:
    """A scripted model for one case.

    It never waits on a case's behalf. Every change of its state is followed by an entry in the transcript, which wakes
    whoever waits there.
    """

    def __init__(self, transcript: Transcript, task_group: TaskGroup) -> None:
        self.requests: list[Request] = ReceivedList()
        """Every POST of a JSON object, in order. A wrong path or key is served too, and left for a case to judge."""
        self.side_requests: list[Request] = ReceivedList()
        """Requests that are no step of a turn, such as for a summary. They are not in `requests`."""
        self.side_reply: tuple[Step, ...] = UNSCRIPTED
        """What every side request gets."""
        self.script_errors: list[Exception] = []
        """What went wrong in the script itself, such as a `when` that raised. Each such request got a 400."""
        self._transcript = transcript
        self._tasks = task_group
        self._script = Script()
        self._tool_names = ToolNames(transcript)
        self._urls: dict[Provider, str] = {}
        self._revoked: set[Provider] = set()
        self._delegated = False
        self._connections = 0
        self._recorded_bytes = 0
        self._asides = 0

    @property
    def last(self) -> Request:
        """The latest request. If there is none, that is a finding about the binary, and fails the case."""
        if not self.requests:
            raise ShapeError("a request to the model", "none")
        return self.requests[-1]

    def listen(self, provider: Provider) -> str:
        """Serve `provider` on a port of its own until the task group is cancelled, and return its base URL."""
        if provider not in self._urls:
            listener = socket.create_server(("127.0.0.1", 0), backlog=MAX_CONNECTIONS)
            listener.setblocking(False)
            try:
                self._tasks.start_soon(self._accept, listener, provider)
            except RuntimeError:
                listener.close()
                raise
            self._urls[provider] = f"http://127.0.0.1:{listener.getsockname()[1]}{provider.base_path}"
        return self._urls[provider]

    def reply(self, *steps: Step, when: Callable[[Request], bool] | None = None, times: int | None = 1) -> None:
        """Queue a reply for the next `times` requests that `when` accepts; None means all of them.

        A request takes the first queued reply that accepts it, or else gets the text "ok". A reply that is played
        several times repeats its call ids and shares its holds.
        """
        self._script.add(steps, when, times)

    def revoke_key(self, provider: Provider) -> None:
        """Answer everything that is sent to `provider` with HTTP 401, its list of models too."""
        self._revoked.add(provider)
        self.reply(http_error(_REVOKED, 401), when=lambda request: request.provider == provider, times=None)

    def clear(self) -> None:
        """Forget the script and the recorded requests. Replies under way go on."""
        self._script = Script()
        self._revoked.clear()
        self.requests.clear()
        self.side_requests.clear()
        self.side_reply = UNSCRIPTED
        self._delegated = False
        self._recorded_bytes = self._asides = 0

    async def _accept(self, listener: socket.socket, provider: Provider) -> None:
        with listener:
            while True:
                await anyio.wait_readable(listener.fileno())
                try:
                    sock, _ = listener.accept()
                except (BlockingIOError, ConnectionError):
                    continue
                except OSError as error:
                    self._aside("model", f"cannot accept a connection: {error}")
                    # Out of descriptors, the listener stays readable and this loop would spin.
                    await anyio.sleep(0.05)
                else:
                    self._admit(sock, provider)

    def _admit(self, sock: socket.socket, provider: Provider) -> None:
        sock.setblocking(False)
        with suppress(OSError):  # macOS refuses the option once the peer has gone.
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._connections < MAX_CONNECTIONS:
            self._connections += 1
            self._tasks.start_soon(self._serve, sock, provider)
            return
        rejected = RejectedRequest(400, f"more than {MAX_CONNECTIONS} connections are open")
        with sock, suppress(OSError):
            sock.send(rejected.response())
        self._aside("model", f"HTTP {rejected.status}: {rejected}")

    async def _serve(self, sock: socket.socket, provider: Provider) -> None:
        connection = Connection(sock)
        try:
            await self._answer(connection, provider)
        except PeerGone:
            self._aside("binary", "closed a connection in the middle of a request", _start_of(connection, provider))
        except RejectedRequest as rejected:
            with suppress(PeerGone):
                await connection.send(rejected.response())
            self._aside("model", f"HTTP {rejected.status}: {rejected}", _start_of(connection, provider))
            await connection.linger()
        finally:
            self._connections -= 1
            sock.close()

    async def _answer(self, connection: Connection, provider: Provider) -> None:
        head = await connection.read_head()
        line = f"{head.method} {head.path.replace(provider.key, REDACTED)[:120]}"
        if head.method == "GET" and head.path.partition("?")[0].endswith("/models"):
            if provider in self._revoked:
                raise RejectedRequest(401, _REVOKED)
            listing = [{"id": model, "object": "model"} for model in provider.models]
            await connection.send(json_response(200, {"object": "list", "data": listing}))
            self._aside("binary", line)
        elif head.method == "POST":
            request = self._record(provider, head, await connection.read_body(self._reserve), line)
            await self._play(connection, self._writes_for(request), request.index)
        else:
            raise RejectedRequest(404, f"nothing answers {line}")

    def _reserve(self, size: int) -> None:
        if self._recorded_bytes + size > MAX_RECORDED_BYTES:
            raise RejectedRequest(413, f"the requests of one case add up to more than {MAX_RECORDED_BYTES} bytes")
        self._recorded_bytes += size

    def _record(self, provider: Provider, head: Head, raw: bytes, line: str) -> Request:
        if len(self.requests) + len(self.side_requests) >= MAX_REQUESTS:
            raise RejectedRequest(400, f"more than {MAX_REQUESTS} requests in one case")
        try:
            body = parse_body(raw)
        except RejectedRequest:
            self._aside("binary", line, raw)
            raise
        request = Request(provider, head.path, head.headers, body, raw, len(self._transcript.entries))
        side = self._is_side_request(request)
        (self.side_requests if side else self.requests).append(request)
        path, headers = head.path.replace(provider.key, REDACTED), redact_headers(head.headers, provider.key)
        recorded = ModelRequest(provider.id, path, headers, side, body)
        request.entry = self._transcript.add("binary", "model", "request", recorded, raw)
        return request

    def _is_side_request(self, request: Request) -> bool:
        """Within a turn, the main run keeps its tools and its system prompt. A subagent need not have either."""
        if _SUMMARY_MARK in request.raw:
            return True
        if not self.requests or self._delegated or request.tool_names or request.tool_calls:
            return False
        previous = self.requests[-1]
        if not previous.tool_names or request.system == previous.system:
            return False
        return not any(map(_may_start_a_turn, self._transcript.entries[previous.index :]))

    def _writes_for(self, request: Request) -> list[Write]:
        try:
            steps = self.side_reply if request in self.side_requests else self._script.take(request)
            self._delegated |= any(isinstance(step, Call) and step.name == "dispatch_subagent" for step in steps)
            return render(steps, request, self._tool_names)
        except Exception as error:
            # A case's callbacks run on what the peer sent, so the peer can make them raise.
            self.script_errors.append(error)
            raise RejectedRequest(400, f"the script failed on this request: {error!a:.200}") from error

    async def _play(self, connection: Connection, writes: list[Write], reply_to: int) -> None:
        for number, write in enumerate(writes):
            try:
                await self._write(connection, write, reply_to)
            except PeerGone:
                for rest in writes[number:]:
                    if rest.hold:
                        rest.hold.dropped = True
                self._note("binary", PEER_CLOSED, reply_to=reply_to)
                return

    async def _write(self, connection: Connection, write: Write, reply_to: int) -> None:
        await connection.send(write.data)
        if write.data or not write.hold:
            self._transcript.add("model", "binary", "reply", write.label, write.data, reply_to=reply_to)
        if write.hold:
            write.hold.reached = True
            self._note("model", HOLDS, reply_to=reply_to)
            with write.hold.until_released():
                await connection.watch()

    def _note(self, sender: Party, label: str, raw: bytes = b"", reply_to: int | None = None) -> None:
        self._transcript.add(sender, "binary" if sender == "model" else "model", "note", label, raw, reply_to=reply_to)

    def _aside(self, sender: Party, label: str, raw: bytes = b"") -> None:
        """Note traffic that the script has no part in, of which a peer can make any amount."""
        self._asides += 1
        if self._asides <= MAX_ASIDES:
            self._note(sender, label, raw[:_KEPT_OF_ASIDE])
        elif self._asides == MAX_ASIDES + 1:
            self._note("model", "further traffic outside the script is not noted")
