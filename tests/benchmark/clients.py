"""How long `jan-conformance client` takes to judge a correct client, a slow one, and one that hangs."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAMPLES = Path(__file__).parent.parent / "clients"
RPC = shlex.join([sys.executable, str(SAMPLES / "sample_rpc_client.py")])
STREAM = shlex.join([sys.executable, str(SAMPLES / "sample_stream_client.py")])

DRIVERS = {
    "a correct RPC client": RPC,
    "a correct stream-json client": STREAM,
    "a correct RPC client that waits 2 s before it starts": f"sleep 2; {RPC}",
    # A hang in the plain turn would end the run at once.
    "a client that hangs in all later scenarios": f'mkdir "$0/first" && exec {RPC}; {RPC} >/dev/null; sleep 600',
}


def measure(script):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "jan_conformance.cli", "client", "--out", f"{folder}/out", "--"]
        before, began = os.times(), time.monotonic()
        subprocess.run([*command, "sh", "-c", script, folder], stdout=subprocess.DEVNULL, check=False)
        wall, after = time.monotonic() - began, os.times()
        verdict = json.loads(Path(folder, "out", "report.json").read_text(encoding="utf-8"))["verdict"]
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return f"{wall:.1f} s, {cpu:.1f} CPU s, {verdict}"


def main():
    for name, script in DRIVERS.items():
        print(f"| `client`, {name} | {measure(script)} |", flush=True)


if __name__ == "__main__":
    main()
