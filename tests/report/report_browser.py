"""Headless Chromium, driven over its DevTools pipe: no port, no driver and no download."""

import contextlib
import itertools
import json
import os
import select
import shutil
import subprocess

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = (
    "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --hide-scrollbars"
)
DEADLINE_S = 60


class Page:
    """One tab. `events` holds what the browser reported since the last `open`."""

    def __init__(self, process):
        self._process = process
        self._ids = itertools.count(1)
        self._buffer = b""
        self._session = {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        answer = self._until(lambda message: message.get("id") == request["id"])
        assert "error" not in answer, answer
        return answer["result"]

    def open(self, url, width=1280, height=800, scheme="light"):
        self._load("about:blank")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self._load(url)

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def press(self, key, code, text=""):
        for kind, more in (("keyDown", {"text": text}), ("keyUp", {})):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code, **more)

    def reported(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def _load(self, url):
        self.events.clear()
        self.call("Page.navigate", url=url)
        if not self.reported("Page.loadEventFired"):
            self._until(lambda message: message.get("method") == "Page.loadEventFired")

    def _until(self, wanted):
        while True:
            while b"\0" not in self._buffer:
                assert select.select([self._process.stdout], [], [], DEADLINE_S)[0], "Chromium does not answer"
                chunk = self._process.stdout.read(1 << 20)
                assert chunk, "Chromium exited"
                self._buffer += chunk
            raw, _, self._buffer = self._buffer.partition(b"\0")
            self.events.append(json.loads(raw))
            if wanted(self.events[-1]):
                return self.events[-1]


@contextlib.contextmanager
def browser(profile):
    flags = [*FLAGS.split(), f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    # Chromium reads commands from descriptor 3 and answers on 4.
    argv = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM, *flags]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield Page(process)
        finally:
            process.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
