"""Lines are cut and parsed as Jan does it, and the caps are where the manual says."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jan_conformance.transcript.framing import MIB, Flood, LineSplitter, beyond_jans_parser, decode, encode

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@seeded
@given(st.lists(st.binary(max_size=20) | st.sampled_from([b"\n", b"\r\n", "\u2028".encode()])))
def test_lines_are_cut_at_lf_alone_however_the_bytes_arrive(chunks):
    splitter = LineSplitter()

    lines = [line for chunk in chunks for line in splitter.feed(chunk)]

    assert [*lines, splitter.take_unfinished()] == b"".join(chunks).split(b"\n")


@pytest.mark.parametrize(
    "line", [b"NaN", b"[Infinity]", b"\xef\xbb\xbf{}", b"", b"{}{}", b'"\xed\xa0\x80"', b"9" * 5000]
)
def test_what_only_python_would_read_is_unreadable(line):
    assert decode(line)[0] == "unreadable"


def test_a_lone_surrogate_from_the_binary_can_be_sent_back():
    assert json.loads(encode(decode(b'"\\ud800"')[1]).decode()) == "\ud800"


@pytest.mark.parametrize(("depth", "kind"), [(256, "frame"), (257, "unreadable"), (100_000, "unreadable")])
@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"a":', b"}")])
def test_nesting_is_capped_at_256(depth, kind, opening, closing):
    assert decode(opening * depth + b"0" + closing * depth)[0] == kind


def test_brackets_side_by_side_or_in_a_string_are_not_nesting():
    assert decode(encode(["[" * 1000, *[[]] * 1000]))[0] == "frame"


def test_a_line_is_capped_at_64_mib():
    assert [len(line) for line in LineSplitter().feed(b"x" * 64 * MIB + b"\n")] == [64 * MIB]
    splitter = LineSplitter()
    splitter.feed(b"x" * 64 * MIB)
    with pytest.raises(Flood, match="a line longer than 64 MiB"):
        splitter.feed(b"x\n")


def test_the_kept_transcript_holds_150_000_events_but_not_twice_that():
    params = {"sessionId": "s", "turnId": "t", "event": {"type": "token", "text": "a"}}
    line = encode({"jsonrpc": "2.0", "method": "item/token", "params": params})
    splitter, lines = LineSplitter(), (line + b"\n") * 150_000

    splitter.feed(lines)
    with pytest.raises(Flood, match="256 MiB"):
        splitter.feed(lines)


@pytest.mark.parametrize(
    ("line", "refused"),
    [
        (b'["\\ud83d\\ude00", 1e308]', False),
        (b"[" * 127 + b"]" * 127, False),
        (b"[" * 128 + b"]" * 128, True),
        (b'{"\\ud83d": 1}', True),
        (b"[1e999]", True),
        (b"9" * 400, True),
    ],
)
def test_what_jans_parser_would_refuse_is_recognised(line, refused):
    assert bool(beyond_jans_parser(decode(line)[1])) == refused
