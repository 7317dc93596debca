"""Any malformed or oversize report or baseline is exit status 2, with one line that names the file."""

import copy
import json
import random

import pytest
from report_samples import TURN, eventful, known, report, written

from jan_conformance.cli import main
from jan_conformance.report import document
from jan_conformance.report.baseline import file

ENTRY = f'[[known]]\nrequirement = "{TURN}"\nreason = "Old"\n'
ODD_VALUES = [None, True, -1, 0, 10**400, 1e300, "", "x", "\ud800\n", "2027-02-30", [], [None], {}, {"a": None}]


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return written(report(), tmp_path_factory.mktemp("good"))


def assert_refused(capsys, path, *words, cause=""):
    assert main([str(word) for word in words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert str(path) in line
    assert cause in line
    assert len(line) < 1000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a = " + "[" * 5000, "nested too deep"),
        (ENTRY + "case = " + "{a=" * 5000, "nested too deep"),
        (ENTRY + "case" + ".a" * 900 + " = 1", "one quoted string"),
        (ENTRY + "expires = 2027-02-30", "line 4"),
        (ENTRY + "expires = '2027-02-30'", "not a date"),
        (ENTRY + "expires = " + "9" * 5000, "not valid TOML"),
        (ENTRY + "case = 0x" + "f" * 5000, "line 4"),
        (ENTRY + "blocks = 'RPC-CALL-001'", "must be a list"),
        (ENTRY + "signatures = [1]", "must be a list"),
        (ENTRY + '"a\\nb" = 1', "unknown key"),
        (ENTRY + "case = '''", "not valid TOML"),
        (ENTRY + "\0", "not valid TOML"),
        (ENTRY * 5001, "5,001 entries"),
        ("#" * (file.MAX_BYTES + 1), "over 4 MiB"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_baseline_is_refused_and_left_alone(good, tmp_path, capsys, content, cause):
    (path := tmp_path / "known.toml").write_text(content)
    assert_refused(capsys, path, "baseline", good, "--out", path, cause=cause)
    assert path.read_text() == content


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"duration_s": 1.5', '"duration_s": NaN', "NaN"),
        ('"duration_s": 0.06', '"duration_s": 1e999', "1e999"),
        ('"duration_s": 0.06', '"duration_s": -1', "duration_s"),
        ('"seed": 0', '"seed": ' + "9" * 5000, "damaged"),
        ("2026-01-02", "2027-02-30", "not a date"),
        ("2999-01-01", "2027-02-30", "not a date"),
        ('"shard": null', '"shard": "0/0"', "not I/N"),
        ('"rpc": null', '"rpc": ' + "[" * 400 + "]" * 400, "nested"),
        ('"rpc": null', '"rpc": ' + "[" * 5000 + "]" * 5000, "damaged"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_report_is_refused_by_every_command(good, tmp_path, capsys, old, new, cause):
    text = document.dumps(report(baseline=known((TURN, "expires = 2999-01-01"))))
    (path := tmp_path / "bad.json").write_text(text.replace(old, new, 1))
    for words in (
        ["compare", good],
        ["matrix"],
        ["merge", "--out", tmp_path / "o"],
        ["baseline", "--out", tmp_path / "b"],
    ):
        assert_refused(capsys, path, *words, path, cause=cause)


def test_an_oversize_report_is_refused(tmp_path, capsys):
    with (path := tmp_path / "big.json").open("wb") as big:
        big.truncate(document.MAX_BYTES + 1)
    assert_refused(capsys, path, "matrix", path, cause="over 128 MiB")


def places(node, path=()):
    items = node.items() if isinstance(node, dict) else enumerate(node[:2]) if isinstance(node, list) else ()
    for key, value in items:
        yield (*path, key)
        yield from places(value, (*path, key))


@pytest.mark.parametrize("tries", [25, pytest.param(800, marks=pytest.mark.on_demand)])
def test_no_changed_value_in_a_report_gives_a_traceback(tmp_path, capsys, tries):
    whole = json.loads(document.dumps(eventful(shard="1/1", baseline=known(TURN))))
    every, draw, path = list(places(whole)), random.Random(0), tmp_path / "odd.json"
    statuses = set()
    for _ in range(tries):
        node = changed = copy.deepcopy(whole)
        *parents, last = draw.choice(every)
        for key in parents:
            node = node[key]
        if draw.random() < 0.15:
            del node[last]
        else:
            node[last] = draw.choice(ODD_VALUES)
        path.write_text(json.dumps(changed))
        (baseline := tmp_path / "known.toml").unlink(missing_ok=True)
        for words in (
            ["compare", path],
            ["matrix"],
            ["merge", "--out", tmp_path / "o"],
            ["baseline", "--out", baseline],
        ):
            statuses.add(status := main([*map(str, words), str(path)]))
            assert len(capsys.readouterr().err.splitlines()) == (status == 2), (parents, last, words)
    assert statuses == {0, 1, 2}
