"""Secret values are masked however they are spelled or cut, and nothing else is."""

import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jan_conformance.masking import MASK, Masker, looks_secret
from jan_conformance.results import CaseResult, Failure, TraceLine

SECRET = 'Zq7"é/\\Lm\n4canary9Xw'


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda value: json.dumps(value)[1:-1],
        lambda value: json.dumps(json.dumps(value, ensure_ascii=False)[1:-1])[1:-1],
        lambda value: repr(value)[1:-1],
        lambda value: quote(value, ""),
        lambda value: value[:9],
        lambda value: value[5:],
    ],
)
def test_a_value_is_masked_escaped_or_cut(spell):
    assert Masker([SECRET]).text(f"<{spell(SECRET)}>") == f"<{MASK}>"


def test_the_first_few_characters_are_masked_where_a_text_was_cut():
    assert Masker(["hunter2hunter2"]).text("x" * 50 + "hunte...") == "x" * 50 + f"{MASK}..."


@settings(max_examples=60)
@given(st.text("ab-]^\\", min_size=4, max_size=20), st.text("ab "), st.text("ab "))
def test_no_value_survives(secret, before, after):
    assert secret not in Masker([secret, "another value"]).text(before + secret + after)


def test_a_result_keeps_its_ids_and_statuses():
    step = TraceLine(0, "binary", "client", "note", body="a binary may fail")
    failure = Failure("RPC-TURN-005", "case", "fail", "RPC-TURN-005", [step], example={"input": ["fail"]})

    masked = Masker(["fail", "binary", "RPC-TURN-005", "1"]).data(
        CaseResult("a::fail1", ["RPC-TURN-005"], "fail", failures=[failure])
    )

    step = TraceLine(0, "binary", "client", "note", body=f"a {MASK} may {MASK}")
    failure = Failure("RPC-TURN-005", "case", MASK, MASK, [step], example={"input": [MASK]})
    assert masked == CaseResult("a::fail1", ["RPC-TURN-005"], "fail", failures=[failure])


@pytest.mark.parametrize(
    ("variable", "secret"),
    [
        ("OPENAI_API_KEY=abcd", True),
        ("db_password=abcd", True),
        ("X=sk-proj-abcd", True),
        ("HTTPS_PROXY=http://me:abcd@127.0.0.1:3128", True),
        ("X=3f9a1c0b7d5e4f2a8b6c9d0e1f2a3b4c", True),
        ("A=1", False),
        ("RUST_LOG=jan=debug", False),
        ("MAX_TOKENS=1000", False),
        ("LD_LIBRARY_PATH=/opt/openssl3/lib/x86_64-linux-gnu", False),
    ],
)
def test_a_secret_is_known_by_its_name_or_form(variable, secret):
    assert looks_secret(*variable.split("=", 1)) == secret
