"""`--keep`, `--wrap`, a crash's stderr, and what none of them may show."""

import json
import re
import shlex
import subprocess
from dataclasses import replace

import anyio
import pytest
from harness_tools import Place, failures
from plugin_tools import TOKENS, passing, with_reference, write
from support import COMMAND

from jan_conformance.errors import NoVerdict
from jan_conformance.harness.keeper import folder_name
from jan_conformance.harness.preflight import preflight
from jan_conformance.plugin import kept
from jan_conformance.transcript.recording import Header, Recording, open_recording, save

BY_NAME, TOKEN = "Zq7canary4Lm", "Xw9marker2Pk"
HANDSHAKE = "test_basics.py::test_basic[initialize]"
WRAPPER = 'program=$1; shift; echo "$*" >> "$0.log"; exec "$program" "$@"\n'


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """One case passes, and in the other the binary tells its secrets and panics."""
    place = Place(tmp_path_factory.mktemp("crashed"))
    (place.root / "trace.sh").write_text(WRAPPER)
    place.env["BY_NAME"] = BY_NAME
    outcome = place.run(
        *("--binary", place.fake("prints_its_secrets"), "--only", f"{TOKENS},{HANDSHAKE}", "-n", "1"),
        *("--env", "BY_NAME", "--env", f"MY_TOKEN={TOKEN}", "--env", f"COPY=a {TOKEN}", "--env", "PLAIN=shown"),
        *("--keep", "failed", "--wrap", "sh trace.sh", "--label", f"build {BY_NAME}"),
    )
    place.assert_nothing_is_left()
    assert outcome.status == 1, outcome.output
    return place, outcome


def test_no_output_holds_a_secret(crashed):
    place, outcome = crashed
    written = {path: path.read_text() for path in place.out.rglob("*") if path.is_file()} | {"": outcome.output}

    assert [name for name, text in written.items() if BY_NAME[:8] in text or TOKEN[:8] in text] == []
    assert "2J [redacted]" in outcome.output
    assert "2J [redacted]" in next(text for name, text in written.items() if str(name).endswith("jan.log"))
    assert "--env BY_NAME --env MY_TOKEN --env COPY --env PLAIN=shown" in outcome.report["run"]["rerun"]


def test_the_binary_gives_no_command_to_the_terminal_or_a_ci_runner(crashed):
    _, outcome = crashed

    assert "##[error]" in outcome.report["target"]["version"]
    assert ("##[" in outcome.output, "\x1b" in outcome.output) == (False, False)


def test_a_crash_shows_the_start_of_stderr_and_its_end(crashed):
    _, outcome = crashed

    for text in (outcome.output, "".join(failures(outcome).values())):
        assert ("panicked at loop.rs:7" in text, "the last words" in text, " 9999: " in text) == (True, True, False)


def test_keep_saves_the_recording_and_whole_stderr_of_the_failed_case(crashed):
    place, _ = crashed
    folder, file = place.out / "kept" / folder_name(TOKENS), place.out / f"recordings/{folder_name(TOKENS)}.jsonl"

    # The crash also fails a basic that was tried on the way.
    assert {path.name for path in folder.parent.iterdir()} == {
        folder.name,
        folder_name("test_basics.py::test_basic[turn-ends]"),
    }
    assert (folder / "stderr.txt").read_text().count("a_frame") == 20_000
    with open_recording(file) as recording:
        assert recording.header.name == TOKENS
        assert [entry.value for entry in recording.entries if entry.kind == "exit"][-1] == 101


def test_the_printed_command_starts_the_binary_in_the_kept_sandbox(crashed):
    place, outcome = crashed
    command = shlex.split(re.search(r"(?m)^  (sh .*)", outcome.output)[1])
    env = place.env | {"MY_TOKEN": "given again"}

    def printed(*args):
        return subprocess.run([*command, *args], env=env, capture_output=True, text=True, check=True).stdout

    assert printed("config", "path").startswith(str(place.out / "kept" / folder_name(TOKENS) / "sandbox/home"))
    assert printed("--version").endswith(f"{BY_NAME} given again\n")


def test_wrap_covers_the_launches_of_cases_and_one_trial(crashed):
    place, _ = crashed

    assert (place.root / "trace.sh.log").read_text().splitlines()[:3] == ["config path", *["cli agent rpc"] * 2]


@pytest.mark.parametrize(
    ("script", "phrase"),
    [
        ("echo no such option >&2; exit 3", "no such option"),
        ('echo tracing; exec "$@"', "leave stdout and HOME alone"),
        ('HOME=$HOME/other exec "$@"', "leave stdout and HOME alone"),
    ],
)
def test_a_wrapper_that_would_be_taken_for_the_binarys_fault_gets_no_verdict(place, script, phrase):
    launcher = replace(place.launcher("rpc_exits_at_once"), wrapper=("/bin/sh", "-c", script, "wrapper"))

    with pytest.raises(NoVerdict, match=phrase):
        anyio.run(lambda: preflight(launcher, "jan", timeout=60, disposable=False))


@pytest.mark.on_demand
def test_a_binary_that_runs_only_under_its_wrapper_is_tested_there(place):
    outcome = place.run("--binary", place.fake("needs_a_wrapper"), "--only", TOKENS, "--wrap", "env WRAPPED=1")

    assert (outcome.status, outcome.with_status("pass")) == (0, {"RPC-TURN-005"}), outcome.output


def test_the_next_run_removes_what_was_kept_and_nothing_else(tmp_path):
    name = folder_name(TOKENS)
    for path in (f"kept/{name}/start.sh", "kept/mine/start.sh", f"recordings/{folder_name('other')}.jsonl"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("text")
    for stem in (name, "tapped"):
        save(Recording(Header(), []), tmp_path / f"recordings/{stem}.jsonl")

    kept.clear(tmp_path)

    assert {path.stem for path in tmp_path.glob("*/*")} == {"mine", "tapped", folder_name("other")}


@pytest.mark.on_demand
def test_keep_all_keeps_a_passing_case_whose_recording_passes_check(place):
    write(place, "test_own.py", passing("good"))
    assert with_reference(place, "--jan-keep=all").status == 0

    checked = place.finish(place.start(*COMMAND, "check", place.out / "recordings", "--out", "checked"))

    assert checked.status == 0, checked.output


@pytest.mark.on_demand
def test_of_a_generated_case_the_smallest_failing_input_is_kept(place):
    case = "test_generated_tools.py::test_one_flaw_keeps_a_session_from_starting"

    outcome = place.run("--reference", "--fault", "late-unknown-key-ignored", "--only", case, "--keep", "failed")

    rows = map(json.loads, (place.out / "recordings" / f"{folder_name(case)}.jsonl").read_text().splitlines())
    starts = [row for row in rows if '"session/start"' in row.get("text", "") and row["from"] == "client"]
    assert (outcome.status, 1 <= len(starts) <= 2) == (1, True), outcome.output
