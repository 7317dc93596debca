"""Drives the reference runtime with nothing from the suite, so that a defect in one cannot hide one in the other."""

import json
import queue
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import ROOT, upstream_file

PACKAGE = ROOT / "conformance" / "jan_conformance" / "reference"
COMMAND = [sys.executable, "-I", "-S", str(PACKAGE / "__main__.py")]
DEADLINE = 30
USAGE = {"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 5}
MODELS = {"chat-model": None, "claude": "anthropic", "responder": "openai-responses", "gemini-3": "google"}


def latest_schema(name):
    """Upstream's schema, with the one event that its later builds add."""
    schema = json.loads(upstream_file(f"protocol/schemas/current/{name}.json").read_text(encoding="utf-8"))
    fields = {key: {"type": "string"} for key in ("type", "from", "to", "text")}
    fields["type"]["const"] = "agent_message"
    union = schema["events"] if name == "rpc-schema" else schema["$defs"]["StreamEvent"]
    union["oneOf"].append({"type": "object", "properties": fields, "required": list(fields)})
    return schema


def events(*payloads):
    lines = (payload if isinstance(payload, str) else json.dumps(payload) for payload in payloads)
    return 200, "".join(f"data: {line}\n\n" for line in lines)


def chat(*deltas, finish="stop"):
    last = {"choices": [{"delta": {}, "finish_reason": finish}], "usage": USAGE}
    return events(*({"choices": [{"delta": delta}]} for delta in deltas), last, "[DONE]")


def says(text):
    return chat({"content": text})


def calls(*wanted, finish="tool_calls"):
    """Each call is a name and its arguments, as text or as a value. The ids are `c0`, `c1` and so on."""
    deltas = []
    for index, (name, arguments) in enumerate(wanted):
        function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        deltas.append({"tool_calls": [{"index": index, "id": f"c{index}", "function": function}]})
    return chat(*deltas, finish=finish)


def dispatches(*tasks):
    return calls(("dispatch_subagent", {"subagents": [{"agent": "general", "task": task} for task in tasks]}))


def refuses(message, status=400):
    return status, json.dumps({"error": {"message": message}})


def image(payload="QUJD", mime="image/png"):
    return {"type": "image_url", "image_url": {"url": f"data:{mime};base64,{payload}"}}


def text(words):
    return {"type": "text", "text": words}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({"path": self.path, **body})
        from_child = "You are the subagent" in json.dumps(body)
        reply = (self.server.child_replies if from_child else self.server.replies).get(timeout=DEADLINE)
        if reply is not None:
            self.send_response(reply[0])
            self.send_header("Content-Type", reply[2] if len(reply) > 2 else "text/event-stream")
            self.end_headers()
            self.wfile.write(reply[1].encode())

    def log_message(self, *arguments):
        pass


class Provider(ThreadingHTTPServer):
    """Answers each request with the next reply, and holds it until there is one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = []
        self.replies, self.child_replies = queue.SimpleQueue(), queue.SimpleQueue()

    def reply(self, *replies):
        for reply in replies:
            self.replies.put(reply)

    def release(self):
        for _ in self.requests:
            self.replies.put(None)
            self.child_replies.put(None)


class Process:
    """Keeps every line of both directions."""

    def __init__(self, arguments, home, project):
        pipe = subprocess.PIPE
        self.child = subprocess.Popen([*COMMAND, *arguments], stdin=pipe, stdout=pipe, env=home, cwd=project)
        self.watchdog = threading.Timer(DEADLINE, self.child.kill)
        self.watchdog.start()
        self.sent, self.received = [], []
        self.seen = 0

    def write(self, data):
        self.child.stdin.write(data)
        self.child.stdin.flush()

    def send(self, **line):
        self.sent.append(line)
        self.write(json.dumps(line).encode() + b"\n")

    def read(self):
        line = self.child.stdout.readline()
        assert line, f"the output ended after {self.received[-3:]}"
        self.received.append(json.loads(line))
        return self.received[-1]

    @property
    def records(self):
        return self.received

    def of_type(self, tag):
        return [record for record in self.records if record["type"] == tag]

    def next(self, tag):
        """The first record of this type after the one that was last returned."""
        while True:
            for record in self.records[self.seen :]:
                self.seen += 1
                if record["type"] == tag:
                    return record
            self.read()

    def finish(self):
        """Closes stdin, reads the rest and returns the exit status."""
        self.child.stdin.close()
        self.received += map(json.loads, self.child.stdout)
        return self.child.wait()

    def end(self):
        self.watchdog.cancel()
        with self.child:
            self.child.kill()


class Rpc(Process):
    @property
    def records(self):
        """The events, and each `turn/completed` as a record of that type."""
        notifications = (frame for frame in self.received if "method" in frame)
        return [frame["params"].get("event") or {"type": frame["method"], **frame["params"]} for frame in notifications]

    def ask(self, method, **params):
        number = len(self.sent)
        self.send(jsonrpc="2.0", id=number, method=method, params=params)
        while (frame := self.read()).get("id") != number:
            pass
        return frame

    def call(self, method, **params):
        frame = self.ask(method, **params)
        assert "result" in frame, frame
        return frame["result"]

    def start(self, **params):
        return self.call("session/start", **{"cwd": ".", "model": "chat-model", **params})["sessionId"]

    def turn(self, session, content="go"):
        self.call("turn/start", sessionId=session, input=content)
        return self.next("turn/completed")


class Jan:
    def __init__(self, folder, provider):
        self.model = provider
        self.project, self.store = folder / "project", folder / "home" / ".jan"
        self.env = {"HOME": str(folder / "home")}
        self.processes = []
        self.project.mkdir()
        self.store.mkdir(parents=True)
        (self.store / "config.toml").write_text("".join(map(self.provider_entry, MODELS)))

    def provider_entry(self, model):
        url = f"http://127.0.0.1:{self.model.server_port}/v1"
        api = f'api_type = "{MODELS[model]}"\n' if MODELS[model] else ""
        return f'[providers.for-{model}]\napi_key = "test-key"\nbase_url = "{url}"\nmodels = ["{model}"]\n{api}'

    def launch(self, kind, *arguments):
        self.processes.append(kind(["cli", "agent", *arguments], self.env, self.project))
        return self.processes[-1]

    def rpc(self):
        rpc = self.launch(Rpc, "rpc")
        rpc.call("initialize", protocolVersion=1, clientInfo={"name": "test", "version": "1"}, capabilities={})
        rpc.send(jsonrpc="2.0", method="initialized")
        return rpc

    def run(self, *flags, tools=None):
        if tools is not None:
            (self.project / "tools.json").write_text(json.dumps(tools))
            flags = (*flags, "--host-tools", "tools.json")
        formats = ("--input-format", "stream-json", "--output-format", "stream-json")
        return self.launch(Process, "run", "--model", "chat-model", *formats, *flags, "go")

    def project_store(self):
        assert self.launch(Process, "status").finish() == 0
        [store] = (self.store / "projects").iterdir()
        return store

    def configure(self, settings):
        (self.project_store() / "agent.toml").write_text(settings)

    def block_saving(self):
        """Puts a file where the folder of saved threads belongs."""
        (self.project_store() / "threads").touch()
