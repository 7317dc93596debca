"""Commands, flags, exit statuses, output files and ids."""

import re
import signal
from pathlib import Path

import pytest
import yaml
from released_tools import FILES, output_of, report_in, statuses, suite, write_jan

RUN_OPTIONS = (
    *("binary", "reference", "out", "profile", "seed", "gate", "baseline", "strict-baseline", "only", "shard"),
    *("replay", "fault", "timeout", "env", "disposable-account"),
)
FLAGS = {
    "run": {"-n", *(f"--{name}" for name in RUN_OPTIONS)},
    "requirements": {"-h"},
    "baseline": {"--out"},
    "compare": {"--gate", "--format"},
    "merge": {"--out", "--gate", "--baseline", "--strict-baseline"},
}
RETIRED_CASES = {"test_rpc_subagents.py::test_delegation_adds_exactly_two_tools"}
"""The case of RPC-SUBAGENT-007, a rule that is wrong about Jan. The rule's id stays."""


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds, in the default output folder, the report of a short run with most of the options."""
    folder = tmp_path_factory.mktemp("released")
    write_jan(folder)
    (folder / "known.toml").write_text("")
    options = "--binary ./jan --profile default --seed 3 --gate tested --baseline known.toml --strict-baseline"
    options += " --only rpc-handshake-001,RPC-HANDSHAKE-00[1] --only RPC-HANDSHAKE --timeout 60 --env A=1 -n 0"
    suite(folder, "run", *options.split(), "--", "-k", "test_basic[initialize]")
    return folder


@pytest.mark.parametrize("command", FLAGS)
def test_each_command_has_its_flags(tmp_path, command):
    assert FLAGS[command] <= flags_in(suite(tmp_path, command, "--help"))


def test_each_option_of_run_has_its_twin_under_pytest(tmp_path):
    assert {f"--jan-{name}" for name in RUN_OPTIONS} <= flags_in(output_of(tmp_path, "pytest", "--help"))


def test_the_version_and_the_faults_are_printed(tmp_path):
    assert re.fullmatch(r"jan-conformance \d\S*\n", suite(tmp_path, "--version"))
    faults = output_of(tmp_path, "jan-conformance-reference", "faults").split()
    assert {"deny-runs-tool", "reset-allowed-after-interrupt"} <= set(faults)


def test_requirements_explains_an_id_and_lists_a_glob(tmp_path):
    assert "RPC-BUSY-001" in suite(tmp_path, "requirements", "RPC-BUSY-001")
    assert "SJ-INIT-001" in suite(tmp_path, "requirements", "SJ-*")
    assert "NO-SUCH-001" in suite(tmp_path, "requirements", "NO-SUCH-001", status=2)


def test_a_run_writes_its_files(folder):
    names = {"report.html", "report.json", "report.md", "junit.xml", "badge.svg", "annotations.txt", "allure-results"}
    assert names <= {path.name for path in (folder / "reports/latest").iterdir()}


def test_report_json_has_its_documented_fields(folder):
    report = report_in(folder / "reports/latest")
    assert (report["verdict"], statuses(report)["RPC-HANDSHAKE-001"]) == ("incomplete", "pass")
    assert [report["gate"][key] for key in ("level", "passed", "problems")] == ["tested", True, []]
    assert (report["target"]["kind"], report["target"]["protocol_version"]) == ("reference", 1)
    assert (report["run"]["profile"], report["run"]["seed"], report["baseline"]) == ("default", 3, [])
    assert {"version", "sha256"} <= report["target"].keys()
    assert {"suite_version", "started", "duration_s", "platform", "only"} <= report["run"].keys()
    assert {"rpc", "stream_json"} <= report["schemas"].keys()
    for rule in report["requirements"]:
        assert {"id", "aliases", "level", "status", "checks"} <= rule.keys()
        assert rule["status"] != "untested" or {"cause", "reason"} <= rule.keys()
    for case in report["cases"]:
        assert {"id", "status", "duration_s", "examples", "example_kinds", "transcript", "failures"} <= case.keys()


def test_every_requirement_id_and_alias_remains(folder):
    def names(report):
        return {(rule["id"], name) for rule in report["requirements"] for name in (rule["id"], *rule["aliases"])}

    assert names(report_in(FILES)) - names(report_in(folder / "reports/latest")) == set()


def test_every_case_id_remains(folder):
    def ids(report):
        """The parts of a generated case are not among its ids."""
        every = (case["id"] for case in report["cases"])
        return {name.partition("[")[0] if name.startswith("test_generated") else name for name in every}

    assert ids(report_in(FILES)) - ids(report_in(folder / "reports/latest")) <= RETIRED_CASES


@pytest.mark.parametrize(
    "words",
    [
        "run --no-such-flag",
        "run --binary ./absent",
        "run --reference --only NO-SUCH-001",
        "compare absent absent",
        "baseline absent --out known.toml",
        "merge absent --out merged",
    ],
)
def test_no_verdict_is_status_2(tmp_path, words):
    assert suite(tmp_path, *words.split(), status=2)


def test_an_interrupted_run_is_status_130(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/test_stop.py").write_text(
        "import os\n"
        "from jan_conformance.api import requirement\n"
        "@requirement('RPC-HANDSHAKE-001')\n"
        "async def test_stops_the_run(rpc):\n"
        f"    os.kill(os.getpid(), {signal.SIGTERM:d})\n"
        "    await rpc.fence()\n"
    )
    words = ["run", "--reference", "-n", "0", "--", "mine", "-k", "test_stops_the_run"]
    suite(tmp_path, *words, status=130)
    assert report_in(tmp_path / "reports/latest")["verdict"] == "incomplete"


def test_the_action_has_its_inputs_and_outputs():
    action = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_bytes())
    inputs = {"binary", "reference", "profile", "seed", "gate", "baseline", "strict-baseline", "only", "shard"}
    assert inputs | {"timeout", "python-version", "artifact-name"} <= action["inputs"].keys()
    assert {"verdict", "exit-status", "report", "command"} <= action["outputs"].keys()
