"""`check` on recordings of a program that are made by hand."""

import tracemalloc

import pytest
from made_recordings import recording_of
from rpc_transcripts import (
    CLOSE,
    FINISH,
    HANDSHAKE,
    RPC,
    answer,
    call,
    cancelled,
    decide,
    ending,
    error,
    event,
    interrupt,
    not_pending,
    opened,
    result,
    start,
)
from support import Outcome

from jan_conformance.cli import main
from jan_conformance.clients.recorded import check_files
from jan_conformance.transcript.framing import encode
from jan_conformance.transcript.recording import save

TURN = [*HANDSHAKE, *opened(7, "s"), start(), result(2, turnId="t")]
STOPPED = [ending("interrupted"), result(5)]
PROMPT = event("permission_request", request_id="p", offers_always=True)
RACES = {
    "an answer and its cancellation": [
        call("a"),
        interrupt(5),
        cancelled("a"),
        answer(6, "a"),
        *STOPPED,
        not_pending(6),
    ],
    "a decision and an interrupt": [PROMPT, interrupt(5), decide(6, "p"), *STOPPED, error(6, -32602)],
    "an interrupt and the end": [interrupt(5), *FINISH, error(5, -32602)],
    "a start behind an interrupt": [interrupt(5), start(6), *STOPPED, result(6, turnId="u"), ending("completed", "u")],
    "a second answer after a refusal": [
        call("a"),
        answer(3, "a"),
        error(3, -32602),
        answer(4, "a"),
        result(4),
        *FINISH,
    ],
}


def saved(path, steps):
    recording = recording_of(RPC, steps, client="program")
    for entry in recording.entries:
        entry.raw = encode(entry.value) if entry.kind == "frame" else b""
    save(recording, path)
    return path


@pytest.fixture
def check(tmp_path, capsys):
    def run(*paths):
        status = main(["check", *map(str, paths), "--out", str(tmp_path / "out")])
        return Outcome(status, "".join(capsys.readouterr()), tmp_path / "out")

    return run


def test_a_race_blames_nobody(tmp_path, check):
    for name, steps in RACES.items():
        saved(tmp_path / "races" / f"{name}.jsonl", [*TURN, *steps, *CLOSE])

    outcome = check(tmp_path / "races")

    assert (outcome.status, outcome.with_status("fail")) == (0, set()), outcome.output
    assert [case["status"] for case in outcome.report["cases"]] == ["pass"] * len(RACES)


def test_a_recording_with_no_frame_is_no_verdict(tmp_path, check):
    assert check(saved(tmp_path / "empty.jsonl", [])).status == 2


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda raw: b"", "bad.jsonl, line 1: not a recording: the file is empty"),
        (lambda raw: b'{"type": "init"}\n', "bad.jsonl, line 1: not a recording"),
        (lambda raw: b"\x89PNG\r\n", "bad.jsonl, line 1: not a recording: the line is not JSON"),
        (lambda raw: raw.replace(b'recording":1', b'recording":2'), "bad.jsonl, line 1: recording format 2 is newer"),
        (lambda raw: raw.replace(b'"kind":"line"', b'"kind"', 1), "bad.jsonl, line 3: the line is not JSON"),
    ],
)
def test_a_bad_file_among_good_ones_is_no_verdict_and_is_named_with_its_line(tmp_path, check, edit, cause):
    good = saved(tmp_path / "good.jsonl", [*TURN, *FINISH, *CLOSE])
    (tmp_path / "bad.jsonl").write_bytes(edit(good.read_bytes()))

    outcome = check(good, tmp_path / "bad.jsonl")

    assert (outcome.status, (outcome.out / "report.json").exists()) == (2, False)
    assert cause in outcome.output


def test_a_missing_file_and_an_empty_folder_are_named(tmp_path, check):
    (tmp_path / "folder").mkdir()

    outcomes = [check(tmp_path / name) for name in ("gone.jsonl", "folder")]

    assert [outcome.status for outcome in outcomes] == [2, 2]
    assert "gone.jsonl: No such file" in outcomes[0].output
    assert "holds no recording" in outcomes[1].output


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(tokens):
        path = saved(tmp_path / "long.jsonl", [*TURN, *[event("token", text="x" * 5000)] * tokens, *FINISH, *CLOSE])
        tracemalloc.start()
        try:
            assert check_files([path]).cases[0].checks["RPC-TURN-003"] == tokens + 1
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    short = peak(100)

    assert peak(1000) < 1.5 * short
