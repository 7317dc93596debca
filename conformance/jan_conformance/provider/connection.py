"""One request and one response per connection, with a bound on all that a peer controls.

h11 reads the request. The response is written as raw bytes, since a script holds it, cuts it and splits characters.
"""

import json
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, NoReturn

import anyio
import h11

MAX_HEAD = 64 << 10
MAX_BODY = 64 << 20
_KEPT = 4096

STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"
"""With no length, closing ends the body, so a cut stream is sound HTTP and only its events are incomplete."""

_REASONS = {status.value: status.phrase for status in HTTPStatus}


class PeerGone(Exception):
    """The other end closed or reset the connection."""


class RejectedRequest(Exception):
    """A request that gets an error status instead of a scripted reply."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status

    def response(self) -> bytes:
        """The whole HTTP response."""
        return json_response(self.status, {"error": {"message": str(self), "type": "invalid_request_error"}})


@dataclass(frozen=True, slots=True)
class Head:
    """A request without its body."""

    method: str
    path: str
    headers: dict[str, str]


def json_response(status: int, body: object) -> bytes:
    """A whole HTTP response with a JSON body."""
    return response(status, "application/json", json.dumps(body).encode())


def response(status: int, content_type: str, data: bytes) -> bytes:
    """A whole HTTP response."""
    head = (
        f"HTTP/1.1 {status} {_REASONS.get(status, 'Error')}\r\n"
        f"Content-Type: {content_type}\r\nContent-Length: {len(data)}\r\nConnection: close\r\n\r\n"
    )
    return head.encode() + data


def parse_body(raw: bytes) -> dict[str, Any]:
    """The JSON object in a request's body."""
    try:
        body = json.loads(raw.decode(), parse_constant=_refuse_constant)
    except RecursionError:
        raise RejectedRequest(400, "the body is nested too deeply") from None
    except ValueError as error:
        raise RejectedRequest(400, f"the body is not JSON in UTF-8: {error}") from None
    if not isinstance(body, dict):
        raise RejectedRequest(400, "the body is not a JSON object")
    return body


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


class Connection:
    """An accepted, non-blocking socket. Its owner closes it."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._parser = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD)
        self.start = b""
        """The first bytes that arrived, to show what a bad request was."""

    async def read_head(self) -> Head:
        """Read up to the blank line."""
        request = await self._next_event()
        if not isinstance(request, h11.Request):
            raise PeerGone
        headers: dict[str, str] = {}
        for name, value in ((name.decode(), value.decode("latin-1")) for name, value in request.headers):
            # Joined, so that a second key cannot hide behind the first.
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        return Head(request.method.decode(), request.target.decode(), headers)

    async def read_body(self, reserve: Callable[[int], None]) -> bytes:
        """Read the body. `reserve` is told the size of each part, and may refuse it."""
        if self._parser.they_are_waiting_for_100_continue:
            await self.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = bytearray()
        while isinstance(part := await self._next_event(), h11.Data):
            if len(body) + len(part.data) > MAX_BODY:
                raise RejectedRequest(413, f"the body is longer than {MAX_BODY} bytes")
            reserve(len(part.data))
            body += part.data
        return bytes(body)

    async def _next_event(self) -> object:
        try:
            while (event := self._parser.next_event()) is h11.NEED_DATA:
                self._parser.receive_data(data := await self._receive())
                self.start += data[: _KEPT - len(self.start)]
        except h11.RemoteProtocolError as error:
            # h11 quotes the line at fault, which may hold the key.
            cause = str(error).partition(": b")[0]
            raise RejectedRequest(error.error_status_hint, f"the request is not valid HTTP: {cause}") from None
        return event

    async def send(self, data: bytes) -> None:
        """Hand all of `data` to the kernel, in one write if it fits."""
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self._socket.send(rest) :]
            except BlockingIOError:
                await anyio.wait_writable(self._socket.fileno())
            except OSError as error:
                raise PeerGone from error

    async def watch(self) -> NoReturn:
        """Discard input until the peer closes, then raise `PeerGone`."""
        while True:
            await self._receive()

    async def linger(self) -> None:
        """Let the peer finish sending: closing on unread input resets the connection, which can destroy the answer."""
        with suppress(OSError, PeerGone):
            self._socket.shutdown(socket.SHUT_WR)
            discarded = 0
            while discarded <= 2 * MAX_BODY:
                discarded += len(await self._receive())

    async def _receive(self) -> bytes:
        while True:
            # Waiting first, even with data ready, keeps a flooding peer from starving the case and its deadline.
            await anyio.wait_readable(self._socket.fileno())
            try:
                data = self._socket.recv(256 << 10)
            except BlockingIOError:
                continue
            except OSError as error:
                raise PeerGone from error
            if not data:
                raise PeerGone
            return data
