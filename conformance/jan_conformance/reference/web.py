"""Just enough HTTP/1.1 to stream a reply from a model on loopback."""

from __future__ import annotations

import _socket
import os

from . import Failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .turn import Turn


def split_url(url: str) -> tuple[str, str, int, str]:
    """The authority, host, port and path of a URL. Anything but plain HTTP on loopback is refused."""
    scheme, _, rest = url.partition("://")
    authority, _, path = rest.partition("/")
    host, _, port = authority.rpartition(":") if ":" in authority.rpartition("]")[2] else (authority, "", "80")
    if scheme != "http" or host not in ("127.0.0.1", "localhost", "[::1]") or not port.isdecimal() or int(port) >> 16:
        raise Failure(f"Upstream request failed: the reference runtime calls only http on loopback, not '{url}'")
    return authority, host.strip("[]"), int(port), f"/{path}"


def proxy_for(host: str) -> str | None:
    """As in Jan, loopback is not exempt from a proxy unless NO_PROXY names the host."""
    settings = {name.lower(): value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    if host in settings.get("no_proxy", "").replace(" ", "").split(","):
        return None
    return settings.get("http_proxy") or settings.get("all_proxy")


class Connection:
    """One request and its response. Every wait gives up the runtime's lock, and ends when the turn is stopped."""

    def __init__(self, turn: Turn, url: str) -> None:
        self.turn = turn
        self.authority, self.host, self.port, self.target = split_url(url)
        if proxy := proxy_for(self.host):
            _, self.host, self.port, _ = split_url(proxy)
            self.target = url
        self.socket = _socket.socket(_socket.AF_INET6 if ":" in self.host else _socket.AF_INET)
        self.buffer = b""
        self.headers: dict[str, str] = {}

    def __enter__(self) -> Connection:
        self.turn.closers[self.drop] = self.turn.worker()
        return self

    def __exit__(self, *exception: object) -> None:
        del self.turn.closers[self.drop]
        self.socket.close()

    def drop(self) -> None:
        try:
            self.socket.shutdown(_socket.SHUT_RDWR)
        except OSError:
            return

    def request(self, method: str, headers: dict[str, str], body: bytes = b"") -> int:
        """Sends the request and returns the response's status."""
        fields = {"Host": self.authority, **headers, "Content-Length": str(len(body))}
        head = [f"{method} {self.target} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items()), "", ""]
        self.turn.blocking(lambda: self.socket.connect((self.host, self.port)))
        self.turn.blocking(lambda: self.socket.sendall("\r\n".join(head).encode() + body))
        status = self.line().partition(" ")[2][:3]
        while line := self.line():
            name, _, value = line.partition(":")
            self.headers[name.lower()] = value.strip()
        if not status.isdecimal():
            raise ConnectionError("the response is not HTTP")
        return int(status)

    def receive(self) -> bytes:
        return self.turn.blocking(lambda: self.socket.recv(1 << 16))

    def fill(self) -> None:
        data = self.receive()
        if not data:
            raise ConnectionError("the connection closed before the response was complete")
        self.buffer += data

    def line(self) -> str:
        while b"\n" not in self.buffer:
            self.fill()
        line, _, self.buffer = self.buffer.partition(b"\n")
        return line.decode(errors="replace").strip()

    def exactly(self, size: int) -> Iterator[bytes]:
        while size:
            if not self.buffer:
                self.fill()
            piece, self.buffer = self.buffer[:size], self.buffer[size:]
            size -= len(piece)
            yield piece

    def body(self) -> Iterator[bytes]:
        """Yields the response's body in the pieces in which it arrives."""
        if "chunked" in self.headers.get("transfer-encoding", "").lower():
            while size := int(self.line().partition(";")[0], 16):
                yield from self.exactly(size)
                self.line()
        elif "content-length" in self.headers:
            yield from self.exactly(int(self.headers["content-length"]))
        else:
            yield self.buffer
            yield from iter(self.receive, b"")


def unify_line_ends(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Turns CRLF and a bare CR into LF, also where a piece ends between the CR and the LF."""
    after_return = False
    for piece in filter(None, pieces):
        yield (piece.removeprefix(b"\n") if after_return else piece).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        after_return = piece.endswith(b"\r")


def _lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """The end of the body ends the last line and the last event."""
    rest = b""
    for piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        yield from lines
    yield from (rest, b"")


def server_events(pieces: Iterator[bytes]) -> Iterator[str]:
    """Yields the data of each server-sent event."""
    data: list[bytes] = []
    for line in _lines(pieces):
        if line.startswith(b"data:"):
            data.append(line[5:].strip())
        elif data and not line.strip():
            yield b"\n".join(data).decode(errors="replace")
            data = []
