"""What `--only`, `--failed` and the quick profile select."""

import json
import re
from types import SimpleNamespace

import pytest
from harness_tools import Place
from plugin_tools import TOKENS, plain_pytest
from support import ROOT

from jan_conformance.errors import BadInput
from jan_conformance.plugin import case_index, case_patterns
from jan_conformance.plugin.settings import read_settings
from jan_conformance.spec.catalogue import UnknownRequirement, catalogue

SCOPE = "# what we rely on\n\nrpc-busy-001  \nSJ-*# all of it, see [1]\n\ttest_a.py::test_b[x, #1]  # one case\n"
SPY = """
import json, sys
from jan_conformance.plugin.marker import marked

def pytest_collection_finish(session):
    rules = sorted({rule for item in session.items for rule in marked(item).ids})
    with open("seen.json", "w") as file:
        json.dump({"rules": rules, "imported": [name for name in sys.modules if name.startswith("cases.test_")]}, file)
"""


def settings(**options):
    return read_settings(SimpleNamespace(getoption=lambda name: options.get(name.removeprefix("jan_"))))


@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n"), ("cp1252", "\r")],
)
def test_a_list_of_ids_is_read_however_it_was_saved(tmp_path, encoding, line_end):
    (tmp_path / "robot.txt").write_text(f"{SCOPE}# café", encoding, newline=line_end)

    read = settings(only=[f"@{tmp_path}/robot.txt"])

    assert (read.only, read.scope) == (["rpc-busy-001", "SJ-*", "test_a.py::test_b[x, #1]"], "robot.txt")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"only": ["@absent.txt"]}, "cannot read the list of ids absent.txt"),
        ({"only": ["@comments.txt"]}, "names no requirement"),
        ({"only": ["@large.txt"]}, "over 1 MiB"),
        ({"only": [""]}, "names no requirement"),
        ({"failed": "comments.txt"}, "is not JSON"),
        ({"failed": f"{ROOT}/tests/released/files", "out": f"{ROOT}/tests/released/files"}, "would replace"),
        ({"cases": ["cases"]}, "a Python package with the name of the suite's own"),
        ({"wrap": ""}, "not on PATH"),
        ({"wrap": "./comments.txt"}, "not executable"),
        ({"wrap": "env 'A"}, "no closing quotation"),
    ],
)
def test_a_bad_option_names_its_cause(tmp_path, monkeypatch, options, phrase):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases/__init__.py").touch()
    (tmp_path / "comments.txt").write_text("# RPC-BUSY-001\n")
    (tmp_path / "large.txt").write_text("RPC-BUSY-001\n" * 100_000)

    with pytest.raises(BadInput, match=phrase):
        settings(**options)


IDS = [
    "test_a.py::test_x[A]",
    "test_a.py::test_x[a]",
    "test_a.py::test_y[*]",
    "test_a.py::test_y[1]",
    "my/b.py::test_x",
]


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        *((id_, [number]) for number, id_ in enumerate(IDS)),
        ("TEST_A.py::test_x", [0, 1]),
        ("cases/test_a.py::test_y[1]", [3]),
        ("./my/b.py", [4]),
        ("b.py", [4]),
        ("test_x", [0, 1, 4]),
        ("test_a.py::*_y", [2, 3]),
    ],
)
def test_a_case_is_named_by_its_id_file_function_or_a_glob(pattern, found):
    assert case_patterns.names_cases(pattern)
    assert case_patterns.matching(pattern, IDS) == [IDS[number] for number in found]


def test_an_unknown_case_names_the_nearest():
    with pytest.raises(UnknownRequirement, match=r"the nearest is my/b\.py::test_x"):
        case_patterns.at_least_one("my/b.py::test_z", IDS)


@pytest.fixture(scope="module")
def scoped(tmp_path_factory):
    place = Place(tmp_path_factory.mktemp("scoped"))
    (place.root / "robot.txt").write_text(f"rpc-subagent-007 # retired\n{TOKENS}\n")
    outcome = place.run("--reference", "--only", "@robot.txt", "--label", "nightly 7", "-n", "0")
    assert outcome.status == 0, outcome.output
    return outcome


def test_a_scope_is_named_and_counted_and_never_conformant(scoped):
    report, badge = scoped.report, (scoped.out / "badge.svg").read_text()

    assert (report["verdict"], report["run"]["scope"], report["run"]["label"]) == (
        "incomplete",
        "robot.txt",
        "nightly 7",
    )
    assert report["scores"]["scope"] == {"passed": 2, "failed": 0, "untested": 0}
    assert ("robot.txt" in badge, "2/2" in badge, "conformant" in badge) == (True, True, False)


def test_a_retired_id_selects_its_successor_and_says_so(scoped):
    retired = catalogue()["RPC-SUBAGENT-007"]

    assert retired.replaced_by in scoped.with_status("pass")
    assert retired.retirement in scoped.output


def test_every_case_id_of_a_report_selects_that_case(scoped):
    ids = [case["id"] for case in scoped.report["cases"]]

    assert [id_ for id_ in ids if settings(only=[id_]).only != [id_] or not case_patterns.names_cases(id_)] == []


def test_a_narrow_run_imports_only_its_own_files_and_still_lists_every_case(place, scoped):
    """The earlier run has left an index."""
    (place.root / "spy.py").write_text(SPY)
    place.env["PYTHONPATH"] = str(place.root)

    outcome = place.run("--reference", "--only", TOKENS, "--", "-p", "spy")

    def listed(report):
        return [(case["id"], case["requirements"]) for case in report["cases"]], report["run"]["uncollected"]

    assert json.loads((place.root / "seen.json").read_text())["imported"] == ["cases.test_basics"]
    assert listed(outcome.report) == listed(scoped.report)


def test_the_index_is_dropped_when_a_source_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(case_index, "CASES", tmp_path)
    monkeypatch.setattr(case_index, "_FILE", tmp_path / "__pycache__/index")
    index = case_index.CaseIndex()
    index.files["test_a.py"] = {"test_a.py::test_x": ["RPC-BUSY-001"]}
    index.save()
    assert case_index.CaseIndex().files == index.files

    (tmp_path / "common.py").write_text("")

    assert case_index.CaseIndex().files == {}


def test_quick_has_a_case_for_every_documented_rule(place):
    (place.root / "spy.py").write_text(SPY)

    outcome = plain_pytest(place, ROOT / "cases", "--collect-only", "-qq", "--jan-profile=quick", plugins=["spy"])

    documented = {rule.id for rule in catalogue() if rule.level == "documented"}
    testable = {name for name in documented if not (catalogue()[name].untestable or catalogue()[name].replaced_by)}
    assert outcome.status == 0, outcome.output
    assert testable - set(json.loads((place.root / "seen.json").read_text())["rules"]) == set()


@pytest.mark.on_demand
def test_quick_is_conformant(place):
    outcome = place.run("--reference", "--profile", "quick")

    assert (outcome.status, outcome.report["verdict"]) == (0, "conformant"), outcome.output


def test_one_file_uses_the_internals_of_xdist():
    internals = re.compile(
        r"import xdist|from xdist|pytest_xdist_|worker(in|out)put|dsession|\.gateway|_testnode|_node\("
    )
    sources = [*ROOT.glob("conformance/**/*.py"), *ROOT.glob("cases/*.py")]

    assert [path.name for path in sources if internals.search(path.read_text())] == ["workers.py"]
