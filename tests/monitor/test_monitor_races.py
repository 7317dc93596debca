"""A client that writes at random and waits for nothing never gets a correct runtime blamed, live or read back."""

import functools
import random
import sys
from pathlib import Path

import anyio
import pytest

import jan_conformance
from jan_conformance.api import (
    CHAT,
    GEMINI,
    MESSAGES,
    RESPONSES,
    Child,
    Rpc,
    Run,
    call,
    dispatch,
    http_error,
    reader,
    tool,
    user,
)
from jan_conformance.harness.configure import Configurer
from jan_conformance.harness.deadlines import Deadlines
from jan_conformance.harness.lab import open_lab
from jan_conformance.harness.preflight import preflight
from jan_conformance.harness.worker_state import WorkerState
from jan_conformance.monitor import MONITORED
from jan_conformance.monitor.check import check
from jan_conformance.process.supervisor import Launcher
from jan_conformance.spec.events import DECISIONS, prompt_in
from jan_conformance.spec.schemas import BinarySchemas, dig
from jan_conformance.transcript.recording import open_recording, save

REFERENCE = (sys.executable, "-I", "-S", str(Path(jan_conformance.__file__).parent / "reference" / "__main__.py"))
TOOLS = [reader("look"), tool("move", capability="actuator")]
PROVIDERS = [CHAT, GEMINI, MESSAGES, RESPONSES]
ON_THE_MODEL = ["PROV-HISTORY-005", "PROV-HISTORY-006", "PROV-STOP-001"]
BAD_LINES = [
    b"{",
    b"",
    b"[]",
    b'{"id": "x"}',
    b'{"jsonrpc": "2.0", "id": "y", "method": "session/list", "x": "\\ud800"}',
]


def script(model, chance):
    for _ in range(100):
        model.reply(
            *chance.choice(
                [
                    lambda: ["Hello", " there."],
                    lambda: ["Looking.", call("look", {"n": 0}, id="call_0"), call("look", {"n": 1}, id="call_1")],
                    lambda: [call("move"), call("look")],
                    lambda: [http_error("refused")],
                    lambda: [dispatch(Child(model)), call("look")],
                ]
            )()
        )


def recent_id(process, chance, kind):
    """One that is likely to be open, or else settled, or else made up."""
    events = [
        dig(entry.value, "params", "event") or entry.value for entry in process.entries if entry.sender == "binary"
    ]
    asks = [prompt_in(event) or event for event in events if isinstance(event, dict)]
    return chance.choice([ask["request_id"] for ask in asks if ask.get("type") == kind][-2:] or ["made-up"])


async def now_and_then_wait(lab, chance):
    heard = len(lab.supervisor.transcript.entries) + chance.choice([0, 0, 2, 6, 12])
    await lab.supervisor.wait(lambda: len(lab.supervisor.transcript.entries) >= heard, 0.01)


async def over_rpc(lab, chance):
    rpc = await Rpc.connect(lab, *PROVIDERS)
    sessions = [(await rpc.start_session(tools=TOOLS, builtins=False, subagents=True)).id for _ in range(2)]
    for number in range(150):
        sessions += {dig(each.value, "result", "sessionId") for each in rpc.process.entries} - {None, *sessions}
        session, text = {"sessionId": chance.choice(sessions[-2:])}, chance.choice(["go", f"text {number}"])
        answer = {
            "requestId": recent_id(rpc.process, chance, "tool_request"),
            "content": chance.choice(["a", text, []]),
        }
        decision = {
            "requestId": recent_id(rpc.process, chance, "permission_request"),
            "decision": chance.choice(DECISIONS),
        }
        method, params = chance.choice(
            [
                *[("turn/start", {**session, "input": text}), ("tool/respond", answer)] * 4,
                *[("permission/respond", decision), ("turn/interrupt", session)] * 2,
                *[("turn/steer", {**session, "input": text}), ("session/reset", session), ("no/such", {}), ("", {})],
                *[
                    ("session/fork", session),
                    ("session/model/set", {**session, "model": chance.choice(PROVIDERS).model}),
                ],
            ]
        )
        if method:
            rpc.process.send(rpc.frame(method, params))
        else:
            rpc.process.send_line(chance.choice(BAD_LINES))
        await now_and_then_wait(lab, chance)


async def over_stream_json(lab, chance):
    resume = []
    for _ in range(3):
        run = await Run.start(lab, *resume, tools=TOOLS)
        resume = [f"--resume={(await run.init())['session_id']}", *chance.choice([[], ["--fork-session"]])]
        if chance.random() < 0.5:
            # However slow the runtime, some runs are left with a call open.
            asked = functools.partial(run.records, "tool_request", "permission_request", "result")
            await lab.supervisor.wait(asked, 60)
        for _ in range(chance.choice([0, 0, 3, 6, 12])):
            await now_and_then_wait(lab, chance)
            call_id, prompt = (recent_id(run.process, chance, kind) for kind in ("tool_request", "permission_request"))
            answer = {"type": "tool_result", "request_id": call_id, "content": "a"}
            decision = {"type": "permission", "request_id": prompt, "decision": chance.choice(DECISIONS)}
            run.send(chance.choice([answer, answer, decision, decision, user("also"), b"{"]))
        if chance.random() < 0.5:
            run.send({"type": "abort"})
        run.close_stdin()
        await run.exit_status()


def findings_of(story, seeds, variants, folder):
    """What a recording of each seed's story comes to, once it is known to agree with the live findings."""
    launcher = Launcher(REFERENCE, {"JAN_REFERENCE_FAULT": variants} if variants else {}, folder)

    async def play():
        facts = await preflight(launcher, "reference", timeout=60, disposable=False)
        schemas = BinarySchemas(facts.rpc_schema, facts.stream_json_schema)
        worker, found = WorkerState(launcher, schemas, Deadlines(60), Configurer(facts.config_file)), []
        for seed in seeds:
            async with open_lab(worker) as lab:
                script(lab.model, chance := random.Random(seed))
                await story(lab, chance)
                await lab.close()
                save(lab.recording(), path := folder / f"{seed}.jsonl")
            with open_recording(path) as recording:
                found.append(findings := check(recording))
            assert [(seed, each.rule, each.expected, each.got) for each in findings.violations.values()] == []
            assert lab.findings.violations == {}
            assert lab.findings.checks == {rule: count for rule, count in findings.checks.items() if rule in MONITORED}
        return found

    return anyio.run(play)


@pytest.mark.parametrize(("story", "rule"), [(over_rpc, "RPC-TURN-004"), (over_stream_json, "SJ-RESULT-001")])
def test_an_impatient_client_gets_the_runtime_no_blame(story, rule, tmp_path):
    assert all(findings.checks[rule] for findings in findings_of(story, [0], "", tmp_path))


@pytest.mark.on_demand
@pytest.mark.parametrize("variants", ["", "lagging-events,random-delays,other-id-formats,new-event-type,tiny-writes"])
@pytest.mark.parametrize(
    ("story", "rules"),
    [
        (
            over_rpc,
            {"RPC-CALL-013", "RPC-CALL-014", "RPC-INTERRUPT-003", "RPC-BUSY-001", "RPC-PERMISSION-010", *ON_THE_MODEL},
        ),
        (over_stream_json, {"SJ-STOP-002", "SJ-STOP-005", "SJ-PERM-003", *ON_THE_MODEL}),
    ],
)
def test_nor_do_many_that_between_them_reach_every_race(story, rules, variants, tmp_path):
    found = findings_of(story, range(1, 21), variants, tmp_path)

    assert {rule for findings in found for rule in findings.checks} >= rules
