"""The least that a case could cost: a client that runs one turn on a fresh process, and checks nothing."""

import json
import shutil
import socket
import subprocess
import time

from jan_conformance.harness.configure import set_command
from jan_conformance.harness.preflight import HELLO
from jan_conformance.process.sandbox import Sandbox
from jan_conformance.provider import CHAT

_CHUNKS = [
    {"choices": [{"index": 0, "delta": {"content": "ok"}}]},
    {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
]
_BODY = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in _CHUNKS) + "data: [DONE]\n\n"
_ANSWER = f"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {len(_BODY)}\r\n\r\n{_BODY}".encode()
_URL = "http://127.0.0.1:1/v1"


def _answer_model_request(listener):
    connection, _ = listener.accept()
    with connection, connection.makefile("rb") as request:
        headers = dict(line.lower().partition(b":")[::2] for line in iter(request.readline, b"\r\n"))
        request.read(int(headers[b"content-length"]))
        connection.sendall(_ANSWER)


def _one_turn(argv, scratch, config):
    sandbox = Sandbox(scratch, {})
    listener = socket.create_server(("127.0.0.1", 0))
    (sandbox.home / ".jan").mkdir()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    (sandbox.home / ".jan/config.toml").write_text(config.replace(_URL, url))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    options = {"cwd": sandbox.project, "env": sandbox.env, "start_new_session": True}
    with listener, subprocess.Popen([*argv, "cli", "agent", "rpc"], **pipes, **options) as child:

        def send(method, params, **id_):
            child.stdin.write(
                json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **id_}).encode() + b"\n"
            )
            child.stdin.flush()
            return json.loads(child.stdout.readline())["result"] if id_ else None

        send("initialize", HELLO, id=1)
        send("initialized", {})
        session = send("session/start", {"cwd": str(sandbox.project), "model": CHAT.model, "ephemeral": True}, id=2)
        send("turn/start", {"sessionId": session["sessionId"], "input": "hello"}, id=3)
        _answer_model_request(listener)
        ending = next(frame for frame in map(json.loads, child.stdout) if frame["method"] == "turn/completed")
        assert ending["params"]["stopReason"] == "completed", ending
        child.stdin.close()
        child.stdout.read()
    shutil.rmtree(sandbox.root)


def seconds_per_turn(argv, scratch, times):
    """A fresh sandbox, model and process for each turn. `config set` runs once, as in the suite."""
    first = Sandbox(scratch, {})
    subprocess.run([*argv, *set_command(CHAT, _URL)], env=first.env, capture_output=True, check=True)
    config = (first.home / ".jan/config.toml").read_text()
    _one_turn(argv, scratch, config)
    began = time.perf_counter()
    for _ in range(times):
        _one_turn(argv, scratch, config)
    return (time.perf_counter() - began) / times
