"""Pipes, process groups and deadlines, met through a lab as a case would meet them."""

import os
import sys
import tomllib

import anyio
import pytest
from harness_tools import is_running

from jan_conformance.api import CHAT, SECOND, Mismatch, Rpc
from jan_conformance.harness.configure import Configurer
from jan_conformance.harness.deadlines import Deadlines
from jan_conformance.harness.lab import open_lab
from jan_conformance.harness.outcomes import Blocked
from jan_conformance.harness.worker_state import WorkerState
from jan_conformance.process.stderr import KEPT_STDERR
from jan_conformance.spec.schemas import BinarySchemas
from jan_conformance.transcript.framing import MIB


def worker_for(place, behaviour, timeout=30):
    configurer = Configurer("home/.jan/config.toml")
    return WorkerState(place.launcher(behaviour), BinarySchemas(None, None), Deadlines(timeout), configurer)


def play(worker, story):
    """Returns what the story does, and the closed lab."""

    async def main():
        async with open_lab(worker) as lab:
            told = await story(lab)
            await lab.close()
            return told, lab

    return anyio.run(main)


def turn_saying(text):
    async def story(lab):
        lab.model.reply(text)
        return await (await (await Rpc.connect(lab)).start_session()).run_turn(text)

    return story


def test_a_line_of_20_mib_is_read_whole(place):
    turn, lab = play(worker_for(place, "long_line"), turn_saying("hello"))

    assert max(len(entry.value["params"].get("padding", "")) for entry in turn.entries) == 20 * MIB
    assert lab.findings.violations == {}


def test_stderr_is_drained_from_the_start_and_both_ends_are_kept(place):
    turn, lab = play(worker_for(place, "chatty_stderr"), turn_saying("hello"))

    assert turn.text == "hello"
    assert lab.stderr.endswith("log line\nthe last words\n")
    assert lab.stderr.startswith("log line\n")
    assert 2 * KEPT_STDERR < len(lab.stderr) < 2 * KEPT_STDERR + 100


def test_unicode_line_separators_do_not_end_a_frame(place):
    text = "a\x85b\u2028c\u2029d"

    turn, lab = play(worker_for(place, "healthy"), turn_saying(text))

    assert turn.text == text
    assert any(text.encode() in entry.raw for entry in turn.entries), "the binary escaped them, so nothing was tried"
    assert lab.findings.violations == {}


def test_text_makes_the_round_trip_under_a_locale_that_is_not_utf8(place):
    (place.root / "test_own.py").write_text(
        "from jan_conformance.api import requirement\n"
        "@requirement('RPC-TURN-005')\n"
        "async def test_cjk(rpc, model):\n"
        "    model.reply('你好')\n"
        "    turn = await (await rpc.start_session()).run_turn('世界')\n"
        "    assert model.last.mentions('世界')\n"
        "    assert turn.text == '再见'\n",
        encoding="utf-8",
    )
    place.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    outcome = place.run("--reference", "-n", "0", "--", "test_own.py", "-k", "test_cjk")

    (failure,) = (failure for case in outcome.report["cases"] for failure in case["failures"])
    assert (outcome.status, failure["got"]) == (1, "'你好'"), outcome.output


@pytest.mark.parametrize(
    "behaviour",
    [
        "leaves_grandchild",
        *(
            pytest.param(name, marks=pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper"))
            for name in ("leaves_daemon", "leaves_anonymous_daemon")
        ),
    ],
)
@pytest.mark.parametrize("orderly", [True, False])
def test_what_a_binary_starts_ends_with_its_case(place, behaviour, orderly):
    async def main():
        async with open_lab(worker_for(place, behaviour)) as lab:
            rpc = await Rpc.connect(lab)
            assert is_running(int(place.pids[-1]))
            if orderly:
                assert await rpc.close() == 0

    anyio.run(main)

    assert sys.platform != "linux" or not is_running(int(place.pids[-1]))


def test_a_process_is_waited_for_in_a_thread_where_there_is_no_pidfd(place, monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)

    _, lab = play(worker_for(place, "leaves_grandchild"), turn_saying("hello"))

    assert [process.status for process in lab.supervisor.processes] == [0, 0]


def test_a_binary_that_ignores_closed_stdin_and_sigterm_is_killed_and_not_waited_for_again(place):
    worker = worker_for(place, "ignores_eof_and_sigterm", timeout=1.5)

    _, first = play(worker, Rpc.connect)
    worker.deadlines.timeout = 1000
    _, second = play(worker, Rpc.connect)

    assert list(first.findings.violations) == ["RPC-SHUTDOWN-001"]
    assert [lab.supervisor.processes[-1].status for lab in (first, second)] == [-9, -9]


def test_sending_to_a_binary_that_never_reads_does_not_block(place):
    async def story(lab):
        await Rpc(lab).request("initialize", {"padding": "x" * MIB})

    with pytest.raises(Mismatch, match=r"timeout.*stopped reading stdin with \d+ bytes to go"):
        play(worker_for(place, "rpc_never_reads", timeout=0.3), story)


def test_once_patience_is_spent_a_missed_deadline_blocks_and_does_not_fail(place):
    worker = worker_for(place, "rpc_silent", timeout=2)
    worker.deadlines.hung(10)

    with pytest.raises(Blocked) as blocked:
        play(worker, lambda lab: Rpc(lab).handshake())

    assert (blocked.value.probe.status, blocked.value.probe.blocked_by) == ("blocked", None)
    assert "--only" in blocked.value.probe.reason


def test_config_set_runs_once_and_each_sandbox_gets_its_own_ports(place):
    async def story(lab):
        await lab.configure(SECOND)
        path = lab.home / ".jan/config.toml"
        return path.read_text(), path.stat().st_mode & 0o777

    worker = worker_for(place, "healthy")
    _, first = play(worker, story)
    (config, mode), second = play(worker, story)

    assert (len(first.supervisor.processes), len(second.supervisor.processes), mode) == (2, 0, 0o600)
    assert {name: entry["base_url"] for name, entry in tomllib.loads(config)["providers"].items()} == {
        provider.id: second.urls[provider] for provider in (CHAT, SECOND)
    }
