"""The three jobs through the real command, on small selections of the reference runtime."""

import contextlib
import json
import subprocess
import sys

import pytest
from support import COMMAND, run_suite

# One fault that a monitor catches, and one that a case does.
MONITORED, SCRIPTED = "RPC-TURN-003", "RPC-TURN-007"
SELECTION = ["--reference", "--only", MONITORED, "--only", SCRIPTED, "--only", "RPC-HANDSHAKE-001"]
BROKEN = [*SELECTION, "--fault", "args-delta-misnamed,finish-reason-always-stop"]

ONE_WORKER = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver
socketserver.execmodel = get_execmodel("main_thread_only")
listener = socketserver.bind_and_listen(("127.0.0.1", 0), socketserver.execmodel)
print(listener.getsockname()[1], flush=True)
socketserver.exec_from_one_connection(listener)
"""


def command(*words):
    done = subprocess.run([*COMMAND, *map(str, words)], capture_output=True, encoding="utf-8", timeout=120)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    outcome = run_suite(tmp_path_factory.mktemp("broken"), *BROKEN, "-n", 0)
    assert (outcome.status, outcome.with_status("fail")) == (1, {MONITORED, SCRIPTED}), outcome.output
    return outcome


@pytest.fixture(scope="module")
def baseline(broken, tmp_path_factory):
    path = tmp_path_factory.mktemp("baseline") / "known.toml"
    assert command("baseline", broken.out, "--out", path)[0] == 0
    return path


@pytest.fixture(scope="module")
def fixed(baseline, tmp_path_factory):
    """A later release, on which all of the baseline is stale."""
    return run_suite(tmp_path_factory.mktemp("fixed"), *SELECTION, "--baseline", baseline, "--strict-baseline")


def timeless(folder):
    """A report without what differs between any two runs: times, and how far each turn got before its case ended."""
    varying = {"started", "duration_s", "transcript", "trace", "stderr", "steps", "judged", "checks"}
    varying |= {"events_seen", "events_never_seen"}
    text = (folder / "report.json").read_text(encoding="utf-8")
    return json.loads(text, object_pairs_hook=lambda pairs: {key: each for key, each in pairs if key not in varying})


@contextlib.contextmanager
def socket_worker(folder):
    """The port of a worker on loopback, which has a working folder of its own."""
    with subprocess.Popen([sys.executable, "-c", ONE_WORKER], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()


def test_two_workers_give_the_report_of_a_serial_run(broken, tmp_path):
    assert run_suite(tmp_path, *BROKEN, "-n", 2).status == 1
    assert timeless(tmp_path) == timeless(broken.out)


def test_a_socket_worker_gives_the_report_of_a_serial_run(broken, tmp_path):
    (remote := tmp_path / "remote").mkdir()
    with socket_worker(remote) as port:
        outcome = run_suite("out", *BROKEN, "--", "--tx", f"socket=127.0.0.1:{port}", "-v", cwd=tmp_path)
    assert outcome.status == 1, outcome.output
    assert "[gw0]" in outcome.output
    assert timeless(tmp_path / "out") == timeless(broken.out)
    assert list(remote.rglob("report.*")) == []


def test_merged_shards_give_the_report_of_a_serial_run(broken, tmp_path):
    first, second = (run_suite(tmp_path / str(index), *BROKEN, "--shard", f"{index}/2").out for index in (1, 2))
    merged = tmp_path / "merged"
    assert timeless(first)["cases"] != timeless(second)["cases"]

    assert command("merge", second, first, "--out", merged)[0] == 1
    assert timeless(merged) == timeless(broken.out)

    assert command("merge", first, "--out", merged) == (2, "jan-conformance: missing shard 2/2\n")
    assert not (merged / "report.json").exists()


def test_a_baseline_turns_its_run_green_and_leaves_the_failures_in_view(baseline, tmp_path):
    outcome = run_suite(tmp_path, *BROKEN, "--baseline", baseline, "--strict-baseline")
    assert (outcome.status, outcome.report["verdict"]) == (0, "not-conformant"), outcome.output
    assert outcome.with_status("fail") == {MONITORED, SCRIPTED}
    names_a_case = {entry["requirement"]: bool(entry["case"]) for entry in outcome.report["baseline"]}
    assert names_a_case[SCRIPTED]


def test_a_strict_baseline_fails_when_stale_and_the_command_prunes_it(baseline, fixed, tmp_path):
    assert (fixed.status, fixed.with_status("fail")) == (1, set())
    assert f"the entry is stale: {MONITORED} now passes" in fixed.output
    (copy := tmp_path / "known.toml").write_bytes(baseline.read_bytes())
    assert command("baseline", fixed.out, "--out", copy)[0] == 0
    assert "requirement =" not in copy.read_text(encoding="utf-8")


def test_compare_tells_what_broke_from_what_was_fixed(broken, fixed):
    status, output = command("compare", fixed.out, broken.out)
    assert (status, output.splitlines()[-1]) == (1, "2 regressions at level documented")
    status, output = command("compare", broken.out, fixed.out, "--format", "markdown")
    assert status == 0
    assert "### Fixed (2)" in output


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("baseline", lambda text: text[: len(text) // 2], "is truncated or damaged"),
        ("merge", lambda text: '{"tests": []}', "is JSON, but not a jan-conformance report"),
        ("compare", lambda text: text.replace('"format": 1', '"format": 2', 1), "upgrade jan-conformance"),
    ],
)
def test_a_bad_report_gets_one_clear_line(broken, tmp_path, name, damage, message):
    (bad := tmp_path / "bad.json").write_text(damage((broken.out / "report.json").read_text()))
    status, output = command(name, bad, *([broken.out] if name == "compare" else ["--out", tmp_path / "out"]))
    assert (status, len(output.splitlines())) == (2, 1)
    assert f"{bad} " in output
    assert message in output


def test_a_run_removes_no_file_of_the_users(tmp_path):
    mine = [tmp_path / name for name in ("notes.txt", "examples/mine.json", "allure-results/1-result.json")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    assert run_suite(tmp_path, "--reference", "--only", "RPC-HANDSHAKE-001").status == 0

    mine.append(tmp_path / "report.md")
    mine[-1].write_text("mine")
    outcome = run_suite(tmp_path, "--reference", "--only", "RPC-HANDSHAKE-001")

    assert outcome.status == 2
    assert "report.md is in the way" in outcome.output
    left = {path: path.read_text() for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".lock"}
    assert left == dict.fromkeys(mine, "mine")
