"""A user's own cases: `--cases`, their project, and their result."""

import json

import pytest
from harness_tools import Place
from plugin_tools import TOKENS, failing, passing, paste_rerun, statuses, with_reference, write

from jan_conformance.plugin.own_cases import extend_python_path
from jan_conformance.spec.catalogue import catalogue

OWN = """
import robot

RULE = Requirement("ROBOT-001", "The arm is named.", "documented", "https://example.org/robot")

@pytest.mark.a_marker_of_the_project
@requirement(RULE)
async def test_own_rule(rpc, arm):
    assert (arm, rpc.hello["protocolVersion"]) == (robot.ARM, 1)

@requirement(RULE, heavy=True)
async def test_heavy(rpc): ...
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A `src` layout. Its folder of cases has the name of the suite's own."""
    place = Place(tmp_path_factory.mktemp("project"))
    (place.root / "pyproject.toml").write_text('[tool.pytest.ini_options]\npythonpath = ["src"]\naddopts = "-k none"\n')
    write(place, "src/robot.py", "ARM = 'left'")
    write(place, "cases/conftest.py", "import robot\n@pytest.fixture\ndef arm(): return robot.ARM\n")
    write(place, "cases/test_own.py", OWN, failing("suite_rule"))
    only = "ROBOT-001,RPC-TURN-005"
    outcome = place.run("--reference", "--cases", "cases", "--profile", "quick", "--only", only, "-n", "1")
    return place, outcome


def test_they_run_with_their_conftest_and_pythonpath_in_the_quick_profile_unless_heavy(project):
    _, outcome = project

    own = {name: status for name, status in statuses(outcome).items() if name in ("own_rule", "suite_rule", "heavy")}
    assert own == {"own_rule": "pass", "suite_rule": "fail"}, outcome.output


def test_they_gate_the_run_and_leave_the_verdict_and_the_badge_alone(project):
    place, outcome = project
    scores = outcome.report["scores"]

    assert (outcome.status, outcome.report["verdict"], scores["documented"]["failed"]) == (1, "incomplete", 0)
    assert (scores["own"]["passed"], scores["own"]["failed"]) == (1, 1)
    assert "not conformant" not in (place.out / "badge.svg").read_text()


@pytest.mark.on_demand
def test_a_rerun_line_finds_them_again(project):
    again = paste_rerun(*project)

    assert (again.status, statuses(again)["suite_rule"]) == (1, "fail"), again.output


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pytest.ini", "\ufeff[pytest]\r\npythonpath = src 'my lib'\r\n"),
        ("tox.ini", "[pytest]\npythonpath =\n  src\n  'my lib'\n"),
        ("setup.cfg", "[tool:pytest]\npythonpath = src 'my lib'\n"),
        ("pyproject.toml", '[tool.pytest]\npythonpath = ["src", "my lib"]\n'),
    ],
)
def test_the_pythonpath_is_read_from_each_file_that_pytest_reads(tmp_path, monkeypatch, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/pyproject.toml").write_text("[tool.ruff]\n")
    monkeypatch.setattr("sys.path", path := [])

    extend_python_path([str(tmp_path / "tests/jan")])

    assert path == [str(tmp_path / "src"), str(tmp_path / "my lib")]


@pytest.mark.on_demand
def test_a_folder_without_a_case_gets_no_verdict(place):
    write(place, "mine/misnamed.py", passing("case"))

    outcome = place.run("--reference", "--cases", "mine", "--only", TOKENS)

    assert (outcome.status, "--cases mine holds no case" in outcome.output) == (2, True), outcome.output


def test_allure_pytest_gives_each_case_its_rule_level_source_and_transcript(place):
    write(place, "test_own.py", passing("good"), failing("bad"))
    rule, folder = catalogue()["RPC-TURN-005"], place.root / "allure"

    outcome = with_reference(place, f"--alluredir={folder}", plugins=["allure_pytest.plugin"])

    results = [json.loads(path.read_text()) for path in folder.glob("*-result.json")]
    assert {each["name"]: each["status"] for each in results} == {"test_good": "passed", "test_bad": "failed"}
    for result in results:
        assert {rule.id, rule.level} <= {label["value"] for label in result["labels"] if label["name"] == "tag"}
        assert [link["url"] for link in result["links"]] == [rule.source]
        [transcript] = [each["source"] for each in result["attachments"] if each["name"] == "transcript"]
        assert "turn/completed" in (folder / transcript).read_text()
    assert outcome.status == 1
