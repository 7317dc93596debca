"""A fake Jan for an app's own tests: the fixture and the command."""

import json
import os
import re
import subprocess
import sys

import pytest
from client_tools import sample
from support import COMMAND, ROOT

from jan_conformance.api import FakeJan, call, hold
from jan_conformance.cli import main

PAGE = (ROOT / "docs" / "clients.md").read_text(encoding="utf-8").partition("## A fake Jan")[2]
SCRIPT = [["Looking. ", {"call": "probe", "args": {"do": "echo", "text": "21 °C"}}], ["It is warm."]]


def outcome_of(command, **options):
    return json.loads(subprocess.run(command, capture_output=True, check=True, timeout=120, **options).stdout)


@pytest.mark.parametrize("transport", ["rpc", "stream-json"])
def test_the_model_says_and_calls_what_the_test_wants(fake_jan, transport):
    assert isinstance(fake_jan, FakeJan)
    looks = call("probe", {"do": "echo", "text": "21 °C"})
    fake_jan.reply("Looking. ", looks)
    fake_jan.reply("It is warm.")

    assert outcome_of(sample(transport)) == {"outcome": "completed", "text": "Looking. It is warm.", "error": None}
    assert fake_jan.requests[-1].tool_result(looks) == "21 °C"


def test_it_is_on_the_path_and_needs_no_environment(fake_jan):
    version = subprocess.run(["jan", "--version"], capture_output=True, text=True, check=True).stdout
    assert subprocess.run([fake_jan.path, "--version"], env={}, capture_output=True, text=True).stdout == version != ""


def test_a_reply_can_be_held(fake_jan):
    pause = hold()
    fake_jan.reply("Before", pause, "after")
    command = [fake_jan.path, "cli", "agent", "run", "--output-format", "stream-json", "go"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as jan:
        tokens = (record["text"] for record in map(json.loads, jan.stdout) if record["type"] == "token")
        assert next(tokens) == "Before"
        fake_jan.release(pause)
        assert list(tokens) == ["after"]


APP_TESTS = """
import subprocess

def test_faulty(fake_jan):
    subprocess.run({faulty!r})

def test_allowed(fake_jan):
    fake_jan.allow("CLIENT-REQUEST-*")
    subprocess.run({faulty!r})
"""
APP = """
import json, subprocess

def ask(prompt):
    return json.loads(subprocess.run({correct!r}, capture_output=True).stdout)["text"]
"""


def test_the_fixture_checks_the_traffic_and_starts_no_conformance_run(place):
    (place.root / "my_app.py").write_text(APP.format(correct=sample("rpc")))
    example = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
    (place.root / "test_manual.py").write_text(example, encoding="utf-8")
    (place.root / "test_app.py").write_text(APP_TESTS.format(faulty=sample("rpc", "unknown-param")))

    outcome = place.pytest("-q", "-p", "no:cacheprovider")
    assert (outcome.status, "3 passed, 1 error" in outcome.output) == (1, True), outcome.output
    assert re.search(r"teardown of test_faulty.*the app broke CLIENT-REQUEST-001.*title", outcome.output, re.DOTALL)
    assert "verdict" not in outcome.output
    assert {path.name for path in place.root.iterdir() if path.is_dir()} <= {"tmp", "__pycache__"}


@pytest.fixture
def fake(tmp_path, capfd):
    def run(*options, app, script=None):
        if script is not None:
            (tmp_path / "script.json").write_bytes(script)
            options += ("--script", str(tmp_path / "script.json"))
        return main(["fake", *options, "--", *app]), *capfd.readouterr()

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_plays_a_script_however_it_is_saved(fake, encoding):
    script = json.dumps(SCRIPT, ensure_ascii=False, indent=1).replace("\n", " \r\n").encode(encoding)
    status, out, err = fake(app=sample("rpc"), script=script)
    assert (status, json.loads(out)["text"], err) == (0, "Looking. It is warm.", "")


def test_the_manuals_script_is_one(fake):
    status, out, _ = fake(app=sample("rpc"), script=re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1].encode())
    assert (status, json.loads(out)["text"]) == (0, "Looking. It is warm.")


@pytest.mark.parametrize(
    ("options", "app", "script", "status", "said"),
    [
        ((), sample("rpc", "record-as-input"), None, 1, "FAIL the app broke CLIENT-REQUEST-002"),
        ((), sample("rpc", "made-up-session"), None, 0, "note the app broke CLIENT-REQUEST-005"),
        ((), sample("rpc"), b'[[{"call": "absent"}]]', 1, "the script calls 'absent'"),
        ((), ["sh", "-c", "jan --version; exit 7"], None, 1, "status 7"),
        ((), ["true"], None, 2, "nothing was checked"),
        ((), ["./no-such-app"], None, 2, "cannot start"),
        (("--allow", "CLIENT-NOTHING"), ["true"], None, 2, "no requirement matches"),
        (("--script", "no-such.json"), ["true"], None, 2, "no-such.json"),
        ((), ["true"], b"[[", 2, "is not JSON"),
        ((), ["true"], b"{}", 2, "expected an array"),
        ((), ["true"], b'[["fine"], [{"cal": "x"}]]', 2, "reply 2"),
        ((), ["true"], b'[{"steps": ["x"], "times": 0}]', 2, "reply 1"),
    ],
)
def test_the_commands_status_comes_with_its_cause(fake, options, app, script, status, said):
    got, _, err = fake(*options, app=app, script=script)
    assert (got, said in err) == (status, True), err


def test_without_a_command_it_serves_until_its_stdin_closes(place):
    server = place.start(*COMMAND, "fake", stdin=subprocess.PIPE)
    path = server.stdout.readline().rstrip("\n")
    assert outcome_of(sample("rpc", "unknown-param"), env={"JAN_BIN": path})["outcome"] == "failed"

    outcome = place.finish(server)
    assert (outcome.status, "CLIENT-REQUEST-001" in outcome.output) == (1, True)
    assert not os.path.exists(path)


def test_loading_the_plugin_loads_no_fake():
    code = "import sys, jan_conformance.plugin.fake_jan; print('jan_conformance.clients.fake' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
