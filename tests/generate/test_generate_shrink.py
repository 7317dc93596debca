"""The shrinker, against predicates that need no binary."""

import json
import time

import anyio
import pytest

from jan_conformance.generate.shrink import shrink
from jan_conformance.generate.values import leaves


def shrunk(value, fails, shortcuts=lambda _: (), seconds=60):
    async def asked(candidate):
        return bool(fails(candidate))

    return anyio.run(shrink, value, asked, shortcuts, seconds)


def holds(test):
    return lambda value: any(test(leaf) for leaf, _ in leaves(value))


NOISE = {"list": [1, "two", {"three": [3.5, None]}], "text": "some wörds", "big": -(2**40), "flag": True}


@pytest.mark.parametrize(
    ("fails", "smallest"),
    [
        (holds(lambda leaf: type(leaf) is int and leaf < -1000), -1001),
        (holds(lambda leaf: isinstance(leaf, float)), 0.5),
        (holds(lambda leaf: isinstance(leaf, str) and not leaf.isascii()), "ö"),
        (holds(lambda leaf: isinstance(leaf, str) and len(leaf) > 6), "aaaaaaa"),
        (lambda value: isinstance(value, dict) and None in dict(leaves(value)), {"": None}),
        (
            lambda value: (isinstance(value, list) and len(value) == 2) or value == NOISE or value == NOISE["list"],
            [0, ""],
        ),
    ],
)
def test_only_what_the_failure_needs_is_left(fails, smallest):
    assert shrunk(NOISE, fails) == smallest


def test_strings_that_must_stay_equal_shrink_together():
    def has_twins(value):
        return isinstance(value, list) and len(set(map(json.dumps, value))) < len(value)

    assert shrunk(["x", "a long name", "y", "a long name"], has_twins) == ["", ""]


def test_a_shortcut_leads_where_no_single_edit_does():
    def balanced(value):
        return isinstance(value, list) and len(value) == 2 and value[0] == value[1] and type(value[0]) is int

    assert shrunk([70, 70], balanced) == [70, 70]
    assert shrunk([70, 70], balanced, lambda pair: [[pair[0] // 2] * 2]) == [0, 0]


def test_the_original_is_never_changed():
    before = json.dumps(NOISE)

    shrunk(NOISE, holds(lambda leaf: leaf == "two"))

    assert json.dumps(NOISE) == before


def test_when_time_is_up_the_best_so_far_is_the_result(monkeypatch):
    tries = []
    monkeypatch.setattr(time, "monotonic", lambda: len(tries))

    def slow(value):
        tries.append(value)
        return isinstance(value, list) and {0, 1, 2} <= set(value)

    result = shrunk(list(range(3)) * 2, slow, seconds=7.5)

    assert len(tries) == 8
    assert result in tries
    assert set(result) == {0, 1, 2}
