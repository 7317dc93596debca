"""The recorder is transparent: a client sees what it would see of the binary alone."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import pytest

from jan_conformance.clients.tap import recorder
from jan_conformance.clients.tap.program import install_recorder
from jan_conformance.transcript.framing import MIB
from jan_conformance.transcript.recording import Header, Recording, open_recording, save

pytestmark = pytest.mark.timeout(120)

RPC = ["cli", "agent", "rpc"]
RUN = ["cli", "agent", "run", "--output-format=stream-json"]
ECHO = "while chunk := os.read(0, 1 << 16): sys.stdout.buffer.write(chunk); sys.stdout.flush()"
READY = "print(os.getpid(), flush=True)\n"
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


class Tapped:
    """A binary made of a few lines of Python, and the recorder in front of it."""

    def __init__(self, folder):
        self.binary, self.out, self._folder = folder / "real jan", folder / "recordings", folder / "tap"
        self._started = contextlib.ExitStack()
        save(Recording(Header(client="program"), ()), self._folder / recorder.HEADER)
        self.script = install_recorder(self._folder, str(self.binary), self.out)

    def does(self, source):
        self.binary.write_text(f"#!{sys.executable} -IS\nimport json, os, signal, sys\n{source}\n")
        self.binary.chmod(0o700)

    def start(self, *args, direct=False, **options):
        argv = [self.binary if direct else self.script, *(args or RPC)]
        process = self._started.enter_context(subprocess.Popen(argv, 0, start_new_session=True, **PIPES | options))
        self._started.callback(process.kill)
        return process

    def entries(self, name="rpc-1"):
        with open_recording(self.out / f"{name}.jsonl") as recording:
            return list(recording.entries)

    def story(self):
        return [(entry.sender, entry.kind, entry.value) for entry in self.entries() if not entry.raw][1:]


@pytest.fixture
def jan(tmp_path):
    tapped = Tapped(tmp_path)
    with tapped._started:
        yield tapped


def test_every_byte_passes_and_every_line_is_recorded(jan):
    lines = [b'{"a": "\xe2\x80\xa8"}\r', b"\xff\x00", b"", "é".encode() * MIB, b"no ending"]
    jan.does(f"os.write(2, b'\\xfe log')\n{ECHO}\nsys.exit(53)")

    process = jan.start()
    output = process.communicate(b"\n".join(lines))

    assert (*output, process.returncode) == (b"\n".join(lines), b"\xfe log", 53)
    entries = jan.entries()
    for sender in ("client", "binary"):
        said = [
            entry for entry in entries if entry.sender == sender and entry.kind in ("frame", "unreadable", "fragment")
        ]
        assert ([entry.raw for entry in said], said[-1].kind) == (lines, "fragment")
    assert [entry.raw for entry in entries if entry.kind == "stderr"] == [b"\xfe log"]
    assert (entries[0].value, entries[-1].kind, entries[-1].value) == (RPC, "exit", 53)
    assert (jan.out / "rpc-1.jsonl").stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("command", [RPC, ["config", "list"]], ids=["recorded", "passed-through"])
def test_the_binary_gets_the_same_arguments_environment_descriptors_and_signal_state(jan, command):
    jan.binary.write_text(
        "#!/bin/sh\nprintf '%s|' \"$@\"; tr '\\0' '\\n' </proc/$$/environ | sort; ls /proc/$$/fd; "
        "exec grep -E 'Sig(Blk|Ign)' /proc/self/status"
    )
    jan.binary.chmod(0o700)
    args, plain = [*command, "two words", "\udcff", ""], {"PATH": os.defpath, "odd.name": "\udcfe"}
    tapped = {**plain, "PATH": f"{jan.script.parent}:{os.defpath}", "JAN_BIN": str(jan.script)}

    seen = [jan.start(*args, direct=env is plain, env=env).communicate()[0] for env in (plain, tapped)]

    assert seen[0] == seen[1]
    assert b"odd.name=\xfe" in seen[0]
    assert jan.out.exists() == (command is RPC)


def test_a_run_without_stream_json_input_leaves_stdin_to_its_owner(jan, tmp_path):
    jan.does("print('{}')")
    (tmp_path / "tasks").write_text("the next task\n")

    with (tmp_path / "tasks").open("rb", 0) as tasks:
        assert jan.start(*RUN, stdin=tasks).communicate()[0] == b"{}\n"
        assert tasks.tell() == 0


def test_no_key_is_recorded_even_if_the_binary_quotes_it(jan):
    jan.does("print(json.dumps([sys.argv, dict(os.environ)])); print(sys.argv, file=sys.stderr)")
    flags = ["--api-key", "sk-first-secret", "--header=X-Team: second-secret"]

    output, _ = jan.start(*RUN, *flags, env={"JAN_API_KEY": "third-secret"}).communicate()

    assert output.count(b"-secret") == 3
    assert b"-secret" not in (jan.out / "run-1.jsonl").read_bytes()
    assert [entry.kind for entry in jan.entries("run-1")].count("frame") == 1


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once_whether_it_is_sent_to_the_process_or_its_group(jan, send):
    jan.does(
        "awaited = {signal.SIGINT, signal.SIGTERM}\nsignal.pthread_sigmask(signal.SIG_BLOCK, awaited)\n"
        f"{READY}while signal.sigwait(awaited) == signal.SIGINT: print('INT', flush=True)\nsys.exit(7)"
    )
    process = jan.start()
    process.stdout.readline()

    send(process.pid, signal.SIGINT)
    first = process.stdout.readline()
    process.terminate()

    assert (first + process.stdout.read(), process.wait()) == (b"INT\n", 7)
    assert jan.story() == [("client", "signal", "SIGINT"), ("client", "signal", "SIGTERM"), ("binary", "exit", 7)]


@pytest.mark.parametrize(
    ("number", "blame"), [(signal.SIGSEGV, []), (signal.SIGKILL, [("client", "signal", "SIGKILL")])]
)
def test_death_by_a_signal_is_passed_on_and_only_a_crash_is_the_binarys_own(jan, number, blame):
    jan.does(f"import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.kill(os.getpid(), {number:d})")

    assert jan.start().wait() == -number
    assert jan.story() == [*blame, ("binary", "exit", -number)]


def test_killing_the_recorder_kills_the_binary_and_leaves_what_passed(jan):
    alive, held = os.pipe()
    jan.does(f"{READY}while True: signal.pause()")
    process = jan.start(pass_fds=[held])
    os.close(held)
    pid = json.loads(process.stdout.readline())

    process.kill()

    assert (process.wait(), os.read(alive, 1)) == (-signal.SIGKILL, b"")
    assert jan.entries()[-1].value == pid
    os.close(alive)


def test_a_client_that_does_not_read_holds_the_binary_up_and_can_still_end_it(jan):
    jan.does(
        "import select\nos.set_blocking(1, False)\nwritten = 0\n"
        "while select.select([], [1], [], 0.3)[1]: written += os.write(1, b'x' * 1023 + b'\\n')\n"
        "print(written, file=sys.stderr, flush=True)\nsignal.pause()"
    )
    direct, tapped = jan.start(direct=True), jan.start()

    room = [int(process.stderr.readline()) for process in (direct, tapped)]
    tapped.terminate()

    assert room[1] <= room[0] + (8192 if sys.platform == "linux" else room[0] + 4096)
    assert tapped.wait() == -signal.SIGTERM


def test_a_closed_pipe_shows_at_its_other_end(jan):
    jan.does(f"os.close(0)\n{READY}signal.signal(signal.SIGPIPE, signal.SIG_DFL)\nwhile True: os.write(1, b'1\\n')")
    process = jan.start()
    process.stdout.readline()

    def write_for_ever():
        while True:
            process.stdin.write(b"\n")

    with pytest.raises(BrokenPipeError):
        write_for_ever()
    process.stdout.close()

    assert process.wait() == -signal.SIGPIPE
    assert jan.story()[-2:] == [("client", "close", "stdout"), ("binary", "exit", -signal.SIGPIPE)]


def test_the_exit_is_not_delayed_by_a_descendant_that_holds_the_pipes(jan):
    jan.does("print(1, flush=True)\nif os.fork() == 0: sys.stdin.read()")
    process = jan.start()

    assert (process.wait(), process.stdout.readline()) == (0, b"1\n")


def test_traffic_flows_even_if_it_cannot_be_recorded(jan):
    jan.does(ECHO)
    jan.out.write_text("a file, where the folder should be")

    assert jan.start().communicate(b"1\n") == (b"1\n", b"")
    assert "recordings" in (jan.script.parent.parent / recorder.PROBLEMS).read_text()
