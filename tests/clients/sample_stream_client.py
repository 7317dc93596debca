"""A stream-json client that keeps every rule, with its driver. Each argument turns on one fault or legal variant."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time

ON = set(sys.argv[1:])


class Client:
    def __init__(self, tools_file):
        self.tokens, self.init = [], None
        flags = ["--output-format", "stream-json"]
        if "reads-only" not in ON:
            flags += ["--host-tools", tools_file]
        if not ON & {"reads-only", "tools-without-input"}:
            flags += ["--input-format=stream-json"]
        if "other-flags" in ON:
            flags += ["--safe", "--host-gate", "--sandbox", "--max-turns", "1", "--max-budget-usd", "1"]
            flags += ["--provider", "own", "--api-key", "own-secret-key", "--model", "own/model"]
        self.jan = subprocess.Popen(
            [os.environ["JAN_BIN"], "cli", "agent", "run", *flags, "go"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if "never-drains-stderr" in ON else None,
        )
        if ON & {"closes-stdin-at-once", "reads-only"}:
            self.jan.stdin.close()

    def send(self, **record):
        padding = b" " * (16 << 20) if "pads-lines" in ON else b""
        with contextlib.suppress(OSError, ValueError):
            os.write(self.jan.stdin.fileno(), json.dumps(record).encode() + padding + b"\n")

    def lines(self):
        rest = b""
        while chunk := self.jan.stdout.read1(1 << 20):
            rest += chunk.decode(errors="replace").encode() if "decodes-each-read" in ON else chunk
            if "limits-lines" in ON and len(rest) > 4 << 20:
                raise ValueError("the line is too long")
            if b"\n" in chunk:
                *lines, rest = rest.split(b"\n")
                for line in map(bytes.decode, lines):
                    yield from line.splitlines() if "splits-at-separators" in ON else [line]

    def run(self):
        for record in map(json.loads, self.lines()):
            if record["type"] == "init":
                self.begin(record)
            elif self.init is None and "needs-init" in ON:
                raise ValueError("the first record is not init")
            elif record["type"] == "result":
                return self.outcome(record)
            else:
                self.event(record)
        if "completes-without-result" in ON:
            return "completed", None
        raise EOFError("the run ended without a result")

    def begin(self, init):
        self.init = init["tools"] if "needs-init-tools" in ON else init
        if init["protocol_version"] != 1 and "falls-back" not in ON:
            time.sleep(600 if "hangs-on-other-versions" in ON else 0)
            raise ValueError("another protocol version")

    def outcome(self, result):
        if "text-from-result" in ON:
            self.tokens = [result["result"]]
        if result["is_error"] and "ignores-is-error" not in ON:
            return "error", result["error"]["message"]
        return "interrupted" if result["stop_reason"] == "aborted" else "completed", None

    def event(self, event):
        kind, inner = event["type"], event.get("event", event)
        refused = {"refuses-unknown-records": "added_later", "ends-at-input-error": "input_error"}
        refused["ends-at-cancellation"] = "tool_request_cancelled"
        if kind in (refused[name] for name in ON & set(refused)):
            raise ValueError(f"unexpected {kind}")
        if kind == "token":
            self.tokens.append(event["text"])
        if kind == "tool_request" and not (event.get("run_id") and "ignores-subagent-calls" in ON):
            for _ in range(0 if "never-answers" in ON else 2 if "answers-twice" in ON else 1):
                self.send(type="tool_result", request_id=event["request_id"], **self.probe(**pick(event["args"])))
        if kind == "input_error" and "answers-again-when-refused" in ON and "is_error" not in event["line"]:
            self.send(**json.loads(event["line"]), is_error=True)
        if inner["type"] == "permission_request" and not (inner is not event and "ignores-wrapped-prompts" in ON):
            self.send(type="permission", request_id=inner["request_id"], decision="deny")

    def probe(self, do, text):
        if do == "stop":
            self.send(**{"jsonrpc": "2.0", "method": "turn/interrupt"} if "sends-rpc" in ON else {"type": "abort"})
        if do == "image":
            url = text.replace("png", "bmp") if "wrong-image-type" in ON else text
            return {"content": [{"type": "image_url", "image_url": {"url": url}}]}
        if do == "fail":
            return {"is_error": True} | ({} if "no-content-for-errors" in ON else {"content": text})
        return {"content": text}


def pick(args):
    return {key: args[key] for key in ("do", "text")}


with tempfile.NamedTemporaryFile("w", suffix=".json") as tools:
    json.dump([{"name": "probe", "capability": "read"}], tools)
    tools.flush()
    client = Client(tools.name)
    try:
        outcome, error = client.run()
    except Exception as failure:
        outcome, error = "failed", str(failure)
    client.jan.kill()
    client.jan.wait()
print(json.dumps({"outcome": outcome, "text": "".join(client.tokens), "error": error}))
