"""A program for `tap` to record. It runs one turn over RPC, which fails for want of a model. Arguments add steps."""

import json
import os
import signal
import subprocess
import sys

STEPS = set(sys.argv[1:])
program = "jan" if "from-path" in STEPS else os.environ["JAN_BIN"]
jan = subprocess.Popen([program, "cli", "agent", "rpc"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def send(**frame):
    jan.stdin.write(json.dumps({"jsonrpc": "2.0", **frame}).encode() + b"\n")


def read_until(key, value):
    frames = (json.loads(line) for line in jan.stdout if line.startswith(b"{"))
    return next(frame for frame in frames if frame.get(key) == value)


def request(method, **params):
    send(id=method, method=method, params=params)
    return read_until("id", method).get("result")


request("initialize", protocolVersion=1, clientInfo={"name": "app", "version": "1"})
send(method="initialized")
session = request("session/start", cwd=os.getcwd(), model="none", ephemeral=True)["sessionId"]
if "unknown-key" in STEPS:
    request("session/resume", sessionId=session, colour="red")
request("turn/start", sessionId=session, input="a private prompt")
print(read_until("method", "turn/completed")["params"]["stopReason"])
if "kill" in STEPS:
    jan.send_signal(signal.SIGKILL)
jan.communicate()
sys.exit(3)
