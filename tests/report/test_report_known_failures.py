"""A baseline excuses the failure that was reviewed and the rules that it names as blocked, and no more."""

import os

import pytest
from report_samples import (
    CALL,
    CATALOGUE,
    OPTIONAL,
    TESTED,
    TURN,
    case,
    command,
    failure,
    known,
    report,
    rule_of,
    written,
)

from jan_conformance.errors import BadInput
from jan_conformance.report.baseline import load
from jan_conformance.report.baseline.signature import signature
from jan_conformance.report.baseline.writer import accept

BY_HAND = f"# Ours\r\n[[known]]\r\nrequirement = '{TURN}'  # see the tracker\r\nreason = 'Reported'\r\n"
BLOCKED = case(CALL, "blocked", blocked_by=TURN)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "known.toml"


def failing(got, origin="case", **fields):
    return case(TURN, "fail", failures=[failure(TURN, origin, got=got)], **fields)


def signed(got, origin="case", **fields):
    seen = failing(got, origin, **fields)
    return signature(seen, seen.failures[0])


def accepted(path, *cases, **run):
    accept(report(*cases, **run), path)
    return load(path, CATALOGUE)


@pytest.mark.parametrize(
    ("words", "first", "second"),
    [
        ("session '{}' is gone", "0b9f6c1e-55aa-4c1d-9e0f-3f2a1b4c5d6e", "aaaaaaaa-1234-4abc-8def-123456789012"),
        ("no cancellation for {}", "host-2", "host-1017"),
        ("a call {}", "call_8fK2mQ9xLp", "call_3"),
        ("no response to turn/start, id {}", "3", "12"),
        ("{{'turnId': '{}', 'stopReason': 'error'}}", "qwerty", "01HZX3V9"),
        ("the digest {}", "ab" * 32, "1f" * 32),
        ("nothing within {}", "10 s", "0.25 s"),
        ("created at {}", "2026-01-02T03:04:05Z", "2027-11-30T23:59:59.123+01:00"),
        ("created at {}", "1767323045", "1798859045123"),
        ("cannot reach http://{}/v1/messages", "127.0.0.1:40123", "127.0.0.1:5021"),
        ("cannot open '{}'", "/tmp/jan-abc/work", "/private/var/folders/x_/T/jan-zz9/work"),
        ("duration_ms: {} is not an integer", "0.5", "12.5"),
        ("{} bytes", "448", "1,012"),
        ("the file home/projects/{}/thread.json", "tmp-jan-abcdefgh", "var-jan-zyxwvuts"),
        ("{{'cwd': '/tmp/{}...', 'type': 'init'}}", "a/work', 'max_bytes': 4, 'ma", "longer/work', 'max_by"),
        ("the version {}", "0.8.4-12", "0.9.0-nightly.3"),
        ("a text {}", "xyz... (12 more characters)", "xy... (345 more characters)"),
    ],
)
def test_a_signature_leaves_out_what_varies_between_runs(words, first, second):
    assert signed(words.format(first)) == signed(words.format(second))


@pytest.mark.parametrize(
    ("origin", "first", "second"),
    [
        ("case", "error -32602", "error -32603"),
        ("case", "status 1", "status 139"),
        ("case", "['host-1', 'host-2']", "['host-1']"),
        ("case", "{'stopReason': 'error'}", "{'stopReason': 'completed'}"),
        ("case", "POST /v1/messages", "POST /v1/v1/messages"),
        ("monitor", 'not JSON: "bye"', 'not JSON: "An update is available"'),
        ("monitor", 'no jsonrpc: {"method": "item/token"}', 'no jsonrpc: {"method": "turn/completed"}'),
    ],
)
def test_a_signature_tells_failures_apart(origin, first, second):
    assert signed(first, origin) != signed(second, origin)


def test_a_generated_failure_is_known_by_its_symptom_whatever_the_input(path):
    def found(expected, got):
        return case(TURN, "fail", examples=5, failures=[failure(TURN, expected=expected, got=got)])

    baseline = accepted(path, found("the tool's name: 'é'", "'e'"))
    assert report(found("the tool's name: 'ß'", "null"), baseline=baseline).gate.passed
    assert not report(found("the number of tools: 2", "1"), baseline=baseline).gate.passed


def test_a_monitors_finding_is_known_in_any_case_and_on_any_generated_input(path):
    baseline = accepted(path, failing('no jsonrpc: {"method": "item/token", "text": "a"}', "monitor"))

    def passes(got, **fields):
        return report(case(CALL, failures=[failure(TURN, "monitor", got=got)], **fields), baseline=baseline).gate.passed

    assert passes('no jsonrpc: {"method": "item/token", "text": "b"}')
    assert passes('no jsonrpc: {"method": "item/step"}', examples=5)
    assert not passes('not JSON: "bye"', examples=5)


def test_another_failure_of_a_known_rule_is_new_and_does_not_inherit_the_reason(path):
    accepted(path, failing("a list"))
    path.write_text(path.read_text().replace("Failed on", "Reviewed on"))
    result = report(failing("a refusal"), baseline=load(path, CATALOGUE))
    assert (result.exit_status, result.baseline[0].state) == (1, "stale")
    assert "in a way that the baseline does not list" in result.gate.problems[0].message
    accept(result, path)
    assert [entry.reason for entry in load(path, CATALOGUE).entries] == ["Failed on jan 0.8.4: a refusal"]


def test_an_entry_excuses_only_the_rules_that_it_names_as_blocked(path):
    baseline = accepted(path, failing("a list"), BLOCKED)
    result = report(failing("a list"), BLOCKED, baseline=baseline)
    assert (result.exit_status, rule_of(result, TURN).excused_blocks) == (0, (CALL,))
    more = report(failing("a list"), BLOCKED, case(OPTIONAL, "blocked", blocked_by=TURN), baseline=baseline)
    assert [problem.requirement for problem in more.gate.problems] == [OPTIONAL]
    other = report(failing("a refusal"), BLOCKED, baseline=baseline)
    assert [problem.requirement for problem in other.gate.problems] == [TURN, CALL]


def test_a_baseline_of_a_whole_run_holds_for_a_part_of_it(path):
    baseline = accepted(path, failing("a list"), BLOCKED, case(CALL, name="b"))
    assert report(failing("a list"), BLOCKED, case(CALL, "deselected", name="b"), baseline=baseline).gate.passed


def test_what_an_entry_written_by_hand_blocks_fails_the_gate_until_baseline_runs_again(tmp_path, path, capsys):
    path.write_bytes(BY_HAND.encode())
    result = report(failing("a list"), BLOCKED, baseline=load(path, CATALOGUE))
    (problem,) = result.gate.problems
    assert (problem.requirement, "`jan-conformance baseline` again" in problem.message) == (CALL, True)

    assert command("baseline", written(result, tmp_path / "run"), "--out", path) == 0

    assert f"{TURN} leaves 1 rule untested, and the baseline excuses them:\n         {CALL}" in capsys.readouterr().out
    added = f'signatures = ["three cancellations | a list"]\r\nblocks = ["{CALL}"]\r\n'
    assert path.read_bytes().decode() == BY_HAND + added
    assert report(failing("a list"), BLOCKED, baseline=load(path, CATALOGUE)).gate.passed


def test_a_block_that_is_gone_is_removed(path):
    accepted(path, failing("a list"), BLOCKED)
    assert accepted(path, failing("a list"), case(CALL, "deselected")).entries[0].blocks == (CALL,)
    assert accepted(path, failing("a list")).entries[0].blocks == ()


@pytest.mark.parametrize("origin", ["case", "monitor", "by hand"])
def test_an_entry_is_stale_only_once_the_case_that_showed_it_has_run(path, origin):
    def generated(status, *failures):
        return case(CALL, status, name="programs", examples=9 if status != "deselected" else 0, failures=list(failures))

    if origin == "by hand":
        path.write_text(BY_HAND)
    baseline = accepted(path, case(CALL), generated("pass", failure(TURN, origin.replace("by hand", "case"))))
    left_out = report(case(CALL), generated("deselected"), baseline=baseline, strict=True)
    assert (left_out.exit_status, accept(left_out, path).removed) == (0, [])
    assert report(case(CALL), generated("pass"), baseline=baseline).baseline[0].state == "stale"


@pytest.mark.parametrize(
    ("run", "state"),
    [
        ({"only": [TURN]}, "stale"),
        ({"only": [TURN], "monitored_rules": [TURN]}, "undecided"),
        ({"only": [TURN], "uncollected": ["test_x.py"]}, "undecided"),
    ],
)
def test_a_selection_of_the_rules_own_cases_decides_unless_others_can_fail_it(run, state):
    assert report(case(TESTED, "deselected"), baseline=known(TURN), **run).baseline[0].state == state


def test_the_quick_profile_does_not_make_a_generated_failure_stale(path):
    baseline = accepted(path, failing("null", examples=900))
    assert report(case(TURN, examples=9), baseline=baseline, profile="quick").baseline[0].state == "undecided"


def test_a_file_that_needs_no_change_is_not_touched(path):
    path.write_bytes(BY_HAND.encode() + b"\r\n\r\n")
    before = path.stat()
    accept(report(failing("a list")), path)
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_change_keeps_line_ends_encoding_mode_and_link(tmp_path, path, encoding):
    path.write_bytes(BY_HAND.encode(encoding))
    path.chmod(0o600)
    (link := tmp_path / "link.toml").symlink_to(path)
    accept(report(failing("a list"), case(CALL, "fail")), link)
    assert path.read_bytes().startswith(BY_HAND.encode(encoding))
    assert CALL in (changed := path.read_bytes().decode(encoding))
    assert changed.count("\n") == changed.count("\r\n")
    assert (path.stat().st_mode & 0o777, link.is_symlink()) == (0o600, True)


def test_a_failed_write_leaves_the_file_as_it_was(tmp_path, path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    path.write_bytes(BY_HAND.encode())
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(BadInput, match="No space left"):
        accept(report(case(CALL, "fail")), path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], BY_HAND.encode())


def test_a_report_with_no_verdict_changes_no_baseline(tmp_path, path):
    with pytest.raises(BadInput, match="has no verdict"):
        command("baseline", written(report(interrupted=True), tmp_path / "run"), "--out", path)
    assert not path.exists()
