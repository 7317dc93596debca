"""A recording gives back what was put in, keeps keys out, and says what is wrong with a file that is none."""

import dataclasses
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jan_conformance.errors import BadInput
from jan_conformance.transcript.entries import ModelRequest, Transcript
from jan_conformance.transcript.framing import MIB, decode, encode
from jan_conformance.transcript.recording import Header, Recording, open_recording, save
from jan_conformance.transcript.secrets import redact_args, redact_headers

TEXT = st.text() | st.binary().map(lambda raw: raw.decode(errors="surrogateescape"))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
BYTES = st.binary() | st.text().map(str.encode)
ODD_LINES = st.sampled_from([b"", b"\r", b' {"a": 1.0, "a": 1E2} \r', b'"\\ud800"', b"\xef\xbb\xbf{}", b"\xe2\x80\xa8"])
LINE = (JSON.map(encode) | BYTES | ODD_LINES).map(lambda raw: raw.replace(b"\n", b""))
HAPPENINGS = st.one_of(
    LINE.map(lambda raw: (*decode(raw), raw)),
    st.tuples(st.just("launch"), st.lists(TEXT, max_size=3), st.just(b"")),
    st.tuples(st.sampled_from(["stdout", "stderr", "eof"]), st.none(), BYTES),
    st.tuples(st.sampled_from(["fragment", "close", "signal", "timeout", "reply", "note"]), TEXT, BYTES),
    st.tuples(st.just("exit"), st.integers(-64, 255), st.just(b"")),
    st.builds(ModelRequest, TEXT, TEXT, st.dictionaries(st.text(), st.text(), max_size=2), st.booleans(), JSON).map(
        lambda request: ("request", request, encode(request.body))
    ),
)
PARTY = st.sampled_from(["client", "binary", "model", "suite"])
NUMBER = st.none() | st.integers(0, 9)
HEADERS = st.builds(
    Header, TEXT, st.sampled_from(["suite", "program"]), st.lists(st.text()), st.text(), st.none() | TEXT, JSON, JSON
)


def fields(entries):
    return [[getattr(entry, field.name) for field in dataclasses.fields(entry)] for entry in entries]


def read(path):
    with open_recording(path) as recording:
        return recording, list(recording.entries)


@pytest.fixture
def saved(tmp_path):
    transcript, path = Transcript(), tmp_path / "one.jsonl"
    transcript.add("client", "binary", "launch", ["cli", "agent", "rpc"], process=1)
    transcript.add("binary", "client", "frame", "é", '"é"'.encode(), 1)
    transcript.add("binary", "client", "exit", 0, process=1)
    save(Recording(Header(), transcript.entries), path)
    return path


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(HEADERS, st.lists(st.tuples(PARTY, PARTY, HAPPENINGS, NUMBER, NUMBER), max_size=8))
def test_any_transcript_is_read_back_as_it_was_written(tmp_path_factory, header, steps):
    transcript, path = Transcript(), tmp_path_factory.getbasetemp() / "round-trip.jsonl"
    for sender, receiver, happening, process, reply_to in steps:
        transcript.add(sender, receiver, *happening, process, reply_to)

    save(Recording(header, transcript.entries), path)
    recording, entries = read(path)

    assert (recording.header, fields(entries), recording.cut_short) == (header, fields(transcript.entries), False)


def test_a_long_line_of_control_characters_does_not_outgrow_the_row_limit(tmp_path):
    transcript, raw = Transcript(), b"\0" * 2 * MIB
    transcript.add("binary", "client", *decode(raw), raw)

    save(Recording(Header(), transcript.entries), tmp_path / "long.jsonl")

    assert (tmp_path / "long.jsonl").stat().st_size < 2 * len(raw)
    assert read(tmp_path / "long.jsonl")[1][0].raw == raw


def test_only_the_owner_can_read_it_even_if_it_replaces_another_file(saved):
    saved.chmod(0o644)

    save(Recording(Header(), []), saved)

    assert saved.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "edit",
    [
        lambda raw: b"\xef\xbb\xbf" + raw,
        lambda raw: raw.replace(b"\n", b"\r\n"),
        bytes.rstrip,
        lambda raw: raw + b"\n",
        lambda raw: raw.decode().encode("utf-16"),
    ],
)
def test_a_file_that_an_editor_has_saved_reads_the_same(saved, edit):
    before = fields(read(saved)[1])

    saved.write_bytes(edit(saved.read_bytes()))

    assert fields(read(saved)[1]) == before


def test_a_file_cut_at_any_byte_is_read_as_far_as_it_goes(saved):
    whole = saved.read_bytes()
    for length in range(whole.index(b"\n") + 1, len(whole)):
        saved.write_bytes(whole[:length])

        recording, entries = read(saved)

        assert len(entries) == whole[: length + 1].count(b"\n") - 1
        assert recording.cut_short == (b"\n" not in whole[length - 1 : length + 1])


@pytest.mark.parametrize(
    ("number", "change", "cause"),
    [
        (1, {"jan_conformance_recording": 2}, "recording format 2 is newer"),
        (1, {"jan_conformance_recording": None}, "not a recording"),
        (2, {"value": [1]}, "not a list of strings"),
        (3, {"kind": "other"}, "\"kind\" is 'other', not one of"),
        (3, {"base64": "?"}, "base64"),
        (4, {"value": "0"}, "\"value\" is '0'"),
    ],
)
def test_a_bad_row_is_refused_with_its_line_and_the_cause(saved, number, change, cause):
    rows = [json.loads(line) for line in saved.read_bytes().splitlines()]
    rows[number - 1] |= change
    saved.write_bytes(b"".join(encode(row) + b"\n" for row in rows))

    with pytest.raises(BadInput, match=f"one.jsonl, line {number}: .*{cause}"):
        read(saved)


@pytest.mark.parametrize(
    "args",
    [
        ["--api-key", "s3cret"],
        ["--api-key", "s3cret=="],
        ["--api-key=s3cret"],
        ["--header", "X-Team: s3cret"],
        ["--base-url", "https://me:s3cret@host/v1"],
        ["--base-url=https://host/v1?key=s3cret"],
    ],
)
def test_the_value_of_a_key_or_header_flag_is_left_out(args):
    kept = ["--max-session-tokens", "5", "a=b"]

    redacted = redact_args([*args, *kept])

    assert "s3cret" not in " ".join(redacted)
    assert redacted[len(args) :] == kept


def test_a_key_is_left_out_of_whichever_header_holds_it():
    headers = {"authorization": "Bearer other", "x-note": "the-key", "accept": "*/*"}

    assert redact_headers(headers, "the-key") == {
        "authorization": "[redacted]",
        "x-note": "[redacted]",
        "accept": "*/*",
    }
