"""What the recorder behind `tap` adds to a frame, and how much memory it and `check` take as a session grows."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jan_conformance.clients.tap import recorder
from jan_conformance.clients.tap.program import install_recorder
from jan_conformance.transcript.recording import Header, Recording, save

RPC = ["cli", "agent", "rpc"]
ROUND_TRIPS, TURNS, TOKENS = 5000, 200, 94
FRAMES_IN_A_TURN = TOKENS + 6
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

# It answers at once and keeps nothing, so that only the recorder is measured. Each turn has a host call.
RUNTIME = f"""#!{sys.executable} -IS
import json, sys
def send(**frame): print(json.dumps({{"jsonrpc": "2.0", **frame}}))
def event(**event): send(method="item/" + event["type"], params={{**ids, "event": event}})
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "turn/start":
        ids = {{"sessionId": "s", "turnId": f"turn-{{request['id']}}"}}
        send(id=request["id"], result={{"turnId": ids["turnId"]}})
        event(type="tool_request", request_id=f"host-{{request['id']}}", tool_name="look", args={{}})
    elif request["method"] == "tool/respond":
        send(id=request["id"], result={{}})
        for number in range({TOKENS}): event(type="token", text=f"word {{number}} ")
        send(method="turn/completed", params={{**ids, "stopReason": "completed"}})
    else:
        send(id=request["id"], result={{"sessions": []}})
    sys.stdout.flush()
"""


def prepare(folder):
    """The runtime, and the recorder in front of it."""
    runtime = folder / "runtime"
    runtime.write_text(RUNTIME)
    runtime.chmod(0o700)
    save(Recording(Header(client="program"), ()), folder / "tap" / recorder.HEADER)
    return runtime, install_recorder(folder / "tap", str(runtime), folder / "recordings")


def exchange(process, lines, id_, method, **params):
    process.stdin.write(json.dumps({"jsonrpc": "2.0", "id": id_, "method": method, "params": params}).encode() + b"\n")
    process.stdin.flush()
    for _ in range(lines):
        process.stdout.readline()


def round_trip_seconds(program):
    with subprocess.Popen([program, *RPC], **PIPES) as process:
        seconds = []
        for number in range(ROUND_TRIPS):
            began = time.perf_counter()
            exchange(process, 1, number, "session/list")
            seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[1:]), statistics.mean(seconds[1:])


def peak_mib(process):
    usage = os.wait4(process.pid, 0)[2]
    process.returncode = 0
    return usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))


def session(folder, turns):
    """The peak memory of the recorder, then that of `check` and its seconds."""
    _, tapped = prepare(folder)
    with subprocess.Popen([tapped, *RPC], **PIPES) as process:
        for number in range(0, 2 * turns, 2):
            exchange(process, 2, number, "turn/start", sessionId="s", input="go")
            exchange(process, TOKENS + 2, number + 1, "tool/respond", requestId=f"host-{number}", content="done")
        process.stdin.close()
        recording = peak_mib(process)
    command = [sys.executable, "-m", "jan_conformance.cli", "check", folder / "recordings", "--out", folder / "out"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        return recording, peak_mib(process), time.perf_counter() - began


def main():
    with tempfile.TemporaryDirectory() as folder:
        direct, tapped = map(round_trip_seconds, prepare(Path(folder)))
    median, mean = (1000 * (slow - quick) / 2 for slow, quick in zip(tapped, direct, strict=True))
    print(f"| `tap` adds to a frame | {median:.3f} ms (median), {mean:.3f} ms (mean) |")
    for turns in (TURNS, 10 * TURNS):
        with tempfile.TemporaryDirectory() as folder:
            recording, checking, seconds = session(Path(folder), turns)
        frames = f"{turns * FRAMES_IN_A_TURN:,} frames"
        print(f"| The recorder's peak memory, {frames} | {recording:.1f} MiB |")
        print(f"| `check`, {frames} | {seconds:.1f} s, {checking:.1f} MiB |")


if __name__ == "__main__":
    main()
