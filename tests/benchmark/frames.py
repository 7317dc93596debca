"""How fast the client and the monitor take in one long turn, played from a file so that no runtime holds them back."""

import gc
import json
import subprocess
import time

import anyio

from jan_conformance.api import Rpc, Session
from jan_conformance.harness.configure import Configurer
from jan_conformance.harness.deadlines import Deadlines
from jan_conformance.harness.lab import open_lab
from jan_conformance.harness.worker_state import WorkerState
from jan_conformance.plugin import GC_THRESHOLD
from jan_conformance.process.supervisor import Launcher
from jan_conformance.spec.schemas import BinarySchemas

_IDS = {"sessionId": "5f0ef91a-7c3e-4d21-9b6a-0a8ef2531c17", "turnId": "7885fadb-02cd-4bc9-8079-ec9601eeef00"}


def record(path, count):
    """Write the answer to `turn/start`, then `count` events, then the turn's end."""
    events = ({"type": "reasoning" if n % 4 == 0 else "token", "text": f"word {n} "} for n in range(count))
    frames = [
        {"id": 1, "result": {"turnId": _IDS["turnId"]}},
        *({"method": f"item/{event['type']}", "params": {**_IDS, "event": event}} for event in events),
        {"method": "turn/completed", "params": {**_IDS, "stopReason": "completed"}},
    ]
    path.write_text("".join(json.dumps({"jsonrpc": "2.0", **frame}, separators=(",", ":")) + "\n" for frame in frames))


def seconds_to_monitor(argv, scratch, recording, count):
    schema = json.loads(subprocess.run([*argv, "cli", "agent", "rpc-schema"], capture_output=True, check=True).stdout)
    player = Launcher(("sh", "-c", 'read request; cat "$0"', str(recording)), {}, scratch)

    async def play():
        async with open_lab(WorkerState(player, BinarySchemas(schema, None), Deadlines(60), Configurer(None))) as lab:
            began = time.perf_counter()
            await Session(Rpc(lab), _IDS).run_turn()
            await lab.close()
            assert not lab.findings.violations, lab.findings.violations
            assert lab.findings.checks["RPC-SCHEMA-003"] == count
            return time.perf_counter() - began

    gc.set_threshold(GC_THRESHOLD)  # As in a run.
    return anyio.run(play)
