"""Joining shards."""

import dataclasses

import pytest
from report_samples import CALL, IDS, JAN, TESTED, TURN, case, command, failure, known, report, rule_of, written

from jan_conformance.errors import BadInput
from jan_conformance.report import document
from jan_conformance.report.merge import merge
from jan_conformance.results import IN_ANOTHER_SHARD


@pytest.fixture
def shards(tmp_path):
    """Writes two shards of a run. The first runs `TURN`; `second` changes the circumstances of the other."""

    def write(*cases, second=None, **options):
        every = report(*cases).cases
        for index, changes in ((1, {}), (2, second or {})):
            own = [
                each
                if (TURN in each.requirements) == (index == 1)
                else case(each.requirements[0], "deselected", reason=IN_ANOTHER_SHARD)
                for each in every
            ]
            yield written(report(*own, **{"shard": f"{index}/2", **options, **changes}), tmp_path / str(index))

    return lambda *cases, **options: list(write(*cases, **options))


def test_merged_shards_equal_one_run(shards, tmp_path):
    cases, options = [case(TURN, "fail"), case(TESTED, "fail")], {"baseline": known(TURN), "gate": "tested"}
    assert command("merge", *reversed(shards(*cases, **options)), "--out", tmp_path / "all") == 1
    assert document.load(tmp_path / "all") == report(*cases, **options)


def test_incomplete_shards_make_a_conformant_whole(shards):
    paths = shards()
    assert [document.load(path).verdict for path in paths] == ["incomplete", "incomplete"]
    assert merge(paths).verdict == "conformant"


def test_merge_decides_what_is_stale(shards):
    paths = shards(baseline=known(TURN), strict=True)
    assert [document.load(path).exit_status for path in paths] == [0, 0]
    assert merge(paths).exit_status == 1
    assert merge(paths, strict_baseline=False).exit_status == 0


def test_options_replace_those_of_the_shards(shards, tmp_path):
    merging = ("merge", *shards(case(TESTED, "fail")), "--out", tmp_path / "all")
    (tmp_path / "known.toml").write_text(f'[[known]]\nrequirement = "{TESTED}"\nreason = "why"\n')
    assert command(*merging) == 0
    assert command(*merging, "--gate", "tested") == 1
    assert command(*merging, "--gate", "tested", "--baseline", tmp_path / "known.toml") == 0


def test_a_case_run_in_several_shards_counts_once_and_loses_no_failure(tmp_path):
    first = report(case(TURN, failures=[failure(CALL, "monitor")]), shard="1/2")
    second = report(case(TURN, "fail"), shard="2/2")
    result = merge([written(first, tmp_path / "1"), written(second, tmp_path / "2")])
    assert [rule_of(result, rule).status for rule in (TURN, CALL)] == ["fail", "fail"]
    assert (len(result.cases), rule_of(result, TESTED).checks) == (len(IDS) - 1, 1)


def test_an_interrupted_shard_interrupts_the_whole(shards):
    assert merge(shards(second={"interrupted": True})).exit_status == 130


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"target": dataclasses.replace(JAN, sha256="cd" * 32)}, "different binaries"),
        ({"target": dataclasses.replace(JAN, fault="steer-lost")}, "different faults"),
        ({"seed": 7}, "different seeds"),
        ({"profile": "quick"}, "different profiles"),
        ({"suite_version": "9"}, "different suite versions"),
        ({"only": ["RPC-*"]}, "different selections"),
        ({"pytest_args": ["-k", "not subagent"]}, "different pytest selections.*not subagent"),
        ({"gate": "tested"}, "choose one with --gate"),
        ({"baseline": known(TURN)}, "choose one with --baseline"),
        ({"shard": "1/2"}, "shard 1/2 is repeated"),
        ({"shard": "2/3"}, "different shard counts"),
        ({"shard": None}, "is not a shard"),
    ],
)
def test_reports_of_different_runs_are_refused(shards, second, message):
    with pytest.raises(BadInput, match=message):
        merge(shards(second=second))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (
            IN_ANOTHER_SHARD,
            "left out by -k",
            r"differ in selection, by 1 case: \S+1 selected \S+test_b, and \S+2 did not",
        ),
        (IN_ANOTHER_SHARD, None, r"differ in selection, by 1 case: \S+1 collected \S+test_b"),
        (IN_ANOTHER_SHARD, IN_ANOTHER_SHARD, r"no shard ran \S+test_b"),
    ],
)
def test_shards_that_do_not_share_out_the_same_cases_are_refused(tmp_path, first, second, message):
    def shard(index, reason):
        cases = [case(TURN), *([case(TURN, "deselected", name="b", reason=reason)] if reason else [])]
        return written(report(*cases, shard=f"{index}/2"), tmp_path / str(index))

    with pytest.raises(BadInput, match=message):
        merge([shard(1, first), shard(2, second)])


def test_a_missing_shard_leaves_no_earlier_report_behind(shards, tmp_path):
    out = written(report(), tmp_path / "all")
    with pytest.raises(BadInput, match="missing shard 2/2"):
        command("merge", shards()[0], "--out", out)
    assert not (out / "report.json").exists()


def test_a_shard_is_never_overwritten(shards):
    paths = shards()
    with pytest.raises(BadInput, match="would be overwritten"):
        command("merge", *paths, "--out", paths[0])
    assert document.load(paths[0]).run.shard == "1/2"
