"""A model, its transcript and a bare TCP peer."""

import json
from urllib.parse import urlsplit

import anyio

from jan_conformance.provider import CHAT, Model
from jan_conformance.transcript.entries import Transcript

DEADLINE = 30


def post(body=b"{}"):
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"POST /v1/chat/completions HTTP/1.1\r\nHost: stub\r\nContent-Length: %d\r\n\r\n%s" % (len(raw), raw)


def status(response):
    return int(response.split(b" ", 2)[1])


def events(response):
    lines = response.split(b"\n")
    return [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]


def deltas(response):
    return [event["choices"][0]["delta"] for event in events(response)]


def text(response):
    return "".join(delta.get("content", "") for delta in deltas(response))


async def read_all(peer):
    with anyio.fail_after(DEADLINE):
        async with peer:
            return b"".join([chunk async for chunk in peer])


class ModelServer:
    def __init__(self, tasks):
        self._changed = anyio.Event()
        self.transcript = Transcript(lambda: self._changed.set())
        self.model = Model(self.transcript, tasks)

    @property
    def notes(self):
        return [str(entry.value) for entry in self.transcript.entries]

    async def until(self, condition):
        """Wake only on transcript entries, as the suite's clients do: a change without a note hangs here."""
        with anyio.fail_after(DEADLINE):
            while not condition():
                self._changed = anyio.Event()
                await self._changed.wait()

    async def connect(self, data=b"", provider=CHAT):
        peer = await anyio.connect_tcp("127.0.0.1", urlsplit(self.model.listen(provider)).port)
        if data:
            await peer.send(data)
        return peer

    async def exchange(self, data, provider=CHAT):
        return await read_all(await self.connect(data, provider))

    async def ask(self, body=b"{}", provider=CHAT):
        return await self.exchange(post(body), provider)
