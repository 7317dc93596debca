"""Reading and writing baselines."""

import dataclasses

import pytest
from report_samples import (
    CALL,
    CATALOGUE,
    DISPUTED,
    FORBIDDEN,
    HOSTILE,
    TESTED,
    TURN,
    case,
    case_id,
    command,
    failure,
    known,
    report,
    written,
)

from jan_conformance.errors import BadInput
from jan_conformance.report.baseline import Baseline, load
from jan_conformance.report.baseline.writer import accept
from jan_conformance.report.model import KnownFailure

PLAIN = f'[[known]]\nrequirement = "{TURN}"\nreason = "Café"\nexpires = 2999-01-31\n'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "known.toml"


def entries(path):
    return [dataclasses.replace(entry, line=0) for entry in load(path, CATALOGUE).entries]


@pytest.mark.parametrize(
    "data",
    [
        PLAIN.encode(),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace("\n", "\r").encode(),
        PLAIN.replace(TURN, f" {TURN.lower()} ").encode(),
        PLAIN.replace(TURN, "sj-turn-009").encode(),
        PLAIN.replace("2999-01-31", '"2999-01-31"').encode(),
        PLAIN.replace("2999-01-31", '"2999/1/31"').encode(),
        PLAIN.replace("2999-01-31", "2999-01-31T00:00:00Z").encode(),
        PLAIN.replace("2999-01-31", '"31 Jan 2999"').encode(),
        PLAIN.replace("2999-01-31", '"January 31, 2999"').encode(),
        PLAIN.replace(" = ", "\N{NO-BREAK SPACE}= ").encode(),
        PLAIN.replace("reason", "Reason").encode(),
        f'known = [\n  {{ requirement = "{TURN}", reason = "Café", expires = 2999-01-31 }},\n]'.encode(),
    ],
)
def test_ordinary_ways_of_saving_give_the_same_baseline(path, data):
    path.write_bytes(data)
    assert entries(path) == [KnownFailure(TURN, "Café", None, "2999-01-31")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("reason", "reasn", "line 7: unknown key 'reasn'; did you mean 'reason'"),
        ('reason = "Café"\n', "", "line 5: this entry needs a reason"),
        ("2999-01-31", '"01/02/2999"', "line 8: expires must be a date written as YYYY-MM-DD"),
        ("2999-01-31", '"2999-02-31"', "line 8: .* is not a date"),
        (f'"{TURN}"', f'["{TURN}"]', "line 6: requirement must be one quoted string"),
        (f'"{TURN}"', TURN, f"(?s)not valid TOML.*line 6.*requirement = {TURN}"),
        ("[[known]]", "[[knwon]]", r"line 5: 'knwon' is out of place: each entry starts with \[\[known\]\]"),
    ],
)
def test_a_mistake_is_named_with_its_line(path, old, new, message):
    path.write_text(PLAIN + PLAIN.replace(old, new), encoding="utf-8")
    with pytest.raises(BadInput, match=message):
        load(path, CATALOGUE)


def test_a_missing_or_mis_encoded_file_is_an_error(path):
    with pytest.raises(BadInput, match="cannot read the baseline"):
        load(path, CATALOGUE)
    path.write_bytes(PLAIN.encode("cp1252"))
    with pytest.raises(BadInput, match="line 3: this is not UTF-8"):
        load(path, CATALOGUE)


def test_an_entry_holds_through_its_last_day():
    entry = KnownFailure(TURN, "why", expires="2030-05-06")
    seen = case(TURN, "fail"), failure(TURN)
    assert Baseline((entry,), today="2030-05-06").excuses(*seen)
    assert not Baseline((entry,), today="2030-05-07").excuses(*seen)
    assert not Baseline().excuses(*seen)


def test_a_written_baseline_turns_its_run_green(tmp_path, path, capsys):
    seen = [failure(TURN, "monitor", got=HOSTILE)]
    cases = [case(CALL, "fail"), case(TESTED, failures=seen), case(TURN, failures=seen), case(DISPUTED, "fail")]
    assert command("baseline", written(report(*cases), tmp_path / "run"), "--out", path) == 0
    assert [(entry.requirement, entry.case) for entry in entries(path)] == [(TURN, None), (CALL, case_id(CALL))]
    assert report(*cases, baseline=load(path, CATALOGUE), strict=True).gate.passed
    assert "2 added, 0 removed, 0 kept" in capsys.readouterr().out
    assert not set(FORBIDDEN) & set(path.read_bytes().decode())


def test_a_generated_failure_stays_known_in_whichever_part_of_its_case_finds_it(path):
    def found_in(*parts, **options):
        shrunk = [failure(TURN, example={"case": "any", "input": 1})]
        return report(*(case(TURN, "fail", name=part, failures=shrunk) for part in parts), **options)

    accept(found_in("programs[0]", "programs[2]"), path)
    assert [entry.case for entry in entries(path)] == [case_id(TURN, "programs")]
    assert found_in("programs[1]", baseline=load(path, CATALOGUE), strict=True).gate.passed
    assert not found_in("programs[1]", "programs_too[1]", baseline=load(path, CATALOGUE)).gate.passed


def test_an_update_keeps_what_people_wrote(path):
    top = "# Ours\n\n"
    stale = f'# About calls\n[[known]]\nrequirement = "{CALL}"\nreason = "Fixed since"\n\n'
    kept = (
        f"# About turns\n[[known]]\nrequirement = 'sj-turn-009'  # an alias\ncase = '{case_id(TURN)}'\n"
        f"reason = 'Reported'\nexpires = 2999-01-01\n\n[[known]]\nrequirement = '{TESTED}'\nreason = 'Not run'\n"
    )
    path.write_text(top + stale + kept)
    result = report(case(TURN, "fail"), case(TURN, "fail", name="new"), case(TESTED, "deselected"), only=[TURN, CALL])

    update = accept(result, path)

    assert path.read_text().startswith(top + kept)
    signatures = ("three cancellations | only one",)
    assert entries(path)[2:] == [
        KnownFailure(TURN, "Reported", case_id(TURN, "new"), "2999-01-01", signatures=signatures)
    ]
    assert [entry.requirement for entry in update.removed] == [CALL]
    once = path.read_text()
    accept(result, path)
    assert path.read_text() == once


def test_a_new_file_takes_the_reasons_that_the_run_had(path):
    accept(report(case(TURN, "fail"), baseline=known(TURN)), path)
    assert [entry.reason for entry in entries(path)] == ["Old build"]


def test_what_no_entry_can_settle_is_said(path):
    path.write_text(PLAIN.replace("2999", "2001"), encoding="utf-8")
    warnings = "\n".join(accept(report(case(TURN, "fail"), case(CALL, "not-seen")), path).warnings)
    assert "expired on 2001-01-31" in warnings
    assert f"{CALL} was not seen" in warnings
    assert len(entries(path)) == 1


@pytest.mark.parametrize("content", ['[project]\nname = "mine"\n', "known = []\n"])
def test_a_file_that_cannot_be_updated_is_left_alone(path, content):
    path.write_text(content)
    with pytest.raises(BadInput, match=r"\[\[known\]\]"):
        accept(report(case(TURN, "fail")), path)
    assert path.read_text() == content
