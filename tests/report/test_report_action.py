"""The GitHub Action, the project's own workflows, and those that the manual shows."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from report_samples import CATALOGUE, TURN, case, report, written

from jan_conformance.plugin.options import OPTIONS
from jan_conformance.report import baseline

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
STEP = {step["id"]: step for step in STEPS if "id" in step}
MANUAL = (ROOT / "docs" / "ci.md").read_text(encoding="utf-8")
WORKFLOWS = [block for block in re.findall(r"(?s)```yaml\n(.*?)```", MANUAL) if "jobs" in yaml.safe_load(block)]
OWN_WORKFLOWS = {path.name: path.read_text() for path in sorted((ROOT / ".github/workflows").iterdir())}
needs_actionlint = pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")

# Stands in for the command: records its arguments, copies a prepared report and exits as told.
STAND_IN = f"""#!{sys.executable}
import json, os, shutil, sys
json.dump(sys.argv[1:], open("arguments.json", "w"))
if os.path.isdir("prepared"):
    shutil.copytree("prepared", sys.argv[2].removeprefix("--out="), dirs_exist_ok=True)
sys.exit(int(os.environ["STAND_IN_STATUS"]))
"""


def run_step(script, folder, env):
    """As a runner does. Gives the finished process and the step's outputs."""
    (outputs := folder / "outputs").write_text("")
    runner = {"PATH": os.environ["PATH"], "RUNNER_TEMP": str(folder), "GITHUB_OUTPUT": str(outputs)}
    env = {**runner, "GITHUB_STEP_SUMMARY": str(folder / "summary.md"), **env}
    argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    done = subprocess.run(argv, env=env, cwd=folder, stdout=subprocess.PIPE, text=True, timeout=120)
    return done, dict(row.split("=", 1) for row in outputs.read_text().splitlines())


def play(folder, status, **inputs):
    """Run the steps after the installation. Gives the exit status, the outputs and the log."""
    (folder / "jan-conformance").write_text(STAND_IN)
    (folder / "jan-conformance").chmod(0o755)
    (folder / "python").symlink_to(sys.executable)
    values = {f"inputs.{name}": inputs.get(name, spec.get("default", "")) for name, spec in ACTION["inputs"].items()}
    values["steps.venv.outputs.bin"] = str(folder)
    log = ""
    for name in ("run", "publish", "gate"):
        env = {key: values[expression.strip("${} ")] for key, expression in STEP[name]["env"].items()}
        done, outputs = run_step(STEP[name]["run"], folder, {**env, "STAND_IN_STATUS": str(status)})
        log += done.stdout
        values |= {f"steps.{name}.outputs.{key}": value for key, value in outputs.items()}
        if done.returncode:
            break
    return done.returncode, values, log


def test_no_expression_is_expanded_inside_a_script():
    assert [step["id"] for step in STEPS if "${{" in step.get("run", "")] == []


def test_inputs_arrive_as_they_were_typed(tmp_path):
    written(report(), tmp_path / "prepared")
    (tmp_path / "RPC-file").touch()
    odd = 'my jan"; touch marker; $(touch marker)'
    status, _, _ = play(tmp_path, 0, binary=odd, only="RPC-*\nSJ-STOP-001 ", **{"strict-baseline": "true"})
    arguments = json.loads((tmp_path / "arguments.json").read_text())
    assert arguments[2:] == [f"--binary={odd}", "--strict-baseline", "--only=RPC-*", "--only=SJ-STOP-001"]
    assert status == 0
    assert not (tmp_path / "marker").exists()


def test_a_release_own_tools_cases_and_variables_become_options(tmp_path):
    own = {"tools": "my tools.json", "cases": "robot cases\nmore\n", "env": " RUST_LOG=a b\\c \r\n\nKEY\r\n"}
    play(tmp_path, 0, release="latest", label="new build", **own)
    arguments = json.loads((tmp_path / "arguments.json").read_text())
    assert arguments[2:] == [
        *("--release=latest", "--label=new build", "--tools=my tools.json"),
        *("--cases=robot cases", "--cases=more", "--env=RUST_LOG=a b\\c", "--env=KEY"),
    ]


def test_every_option_that_the_action_passes_is_one_of_runs():
    passed = re.findall(r"(?m)\b(?:option|switch|each_line) ([a-z-]+) ", STEP["run"]["run"])
    assert set(passed) == ACTION["inputs"].keys() - {"python-version", "artifact-name"}
    assert set(passed) <= OPTIONS.keys()


def test_the_suites_python_has_its_library_path_in_an_empty_environment(tmp_path):
    (python := tmp_path / "tool cache/bin/python").parent.mkdir(parents=True)
    python.symlink_to(sys._base_executable)
    _, outputs = run_step(STEP["venv"]["run"], tmp_path, {"PYTHON": str(python), "RUNNER_OS": "Linux"})
    ours = Path(outputs["bin"], "python")
    code = "import os, sys; print(sys.executable, sys.prefix, os.environ['LD_LIBRARY_PATH'], sep='\\n')"
    shown = subprocess.check_output([ours, "-I", "-c", code], env={}, text=True, timeout=60)
    assert shown.splitlines() == [str(ours), str(ours.parents[1]), str(tmp_path / "tool cache/lib")]


def test_a_python_that_does_not_run_is_named_and_the_jobs_own_can_be_used(tmp_path):
    done, _ = run_step(STEP["venv"]["run"], tmp_path, {"PYTHON": str(tmp_path / "bin/python"), "RUNNER_OS": "Linux"})
    assert (done.returncode, "An empty python-version" in done.stdout) == (2, True)
    own = {"PYTHON": "", "RUNNER_OS": "Linux", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    _, outputs = run_step(STEP["venv"]["run"], tmp_path, own)
    assert Path(outputs["bin"], "python").resolve() == Path(sys._base_executable).resolve()


def test_the_constraints_pin_every_dependency():
    assert '--constraint "$GITHUB_ACTION_PATH/constraints.txt"' in STEP["install"]["run"]
    rows = [row for row in (ROOT / "constraints.txt").read_text().splitlines() if not row.startswith("#")]
    assert [row for row in rows if not re.fullmatch(r"[a-z0-9-]+==[\w.]+", row)] == []
    pins = dict(row.split("==") for row in rows)
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    # What a package needs in turn is known here only if the pinned version is the installed one.
    installed = (each for each in metadata.distributions() if pins.get(canonicalize_name(each.name)) == each.version)
    needed += [need for each in installed for need in each.requires or ()]
    for need in map(Requirement, needed):
        if need.marker is None or need.marker.evaluate({"extra": ""}):
            assert canonicalize_name(need.name) in pins, (
                f"constraints.txt lacks {need}; its first lines say how to renew it"
            )
            assert pins[canonicalize_name(need.name)] in need.specifier, need


def test_a_failed_gate_is_published_before_it_fails_the_job(tmp_path):
    written(report(case(TURN, "fail")), tmp_path / "prepared")
    status, values, log = play(tmp_path, 1)
    assert (status, values["steps.publish.outputs.verdict"]) == (1, "not-conformant")
    assert f"::error title={TURN} failed" in log
    assert (tmp_path / "summary.md").read_bytes() == (tmp_path / "prepared/summary.md").read_bytes()


def test_no_verdict_fails_the_job(tmp_path):
    status, _, log = play(tmp_path, 2)
    assert status == 2
    assert "No verdict" in log


def test_a_mistyped_switch_is_refused(tmp_path):
    status, _, log = play(tmp_path, 0, **{"strict-baseline": "yes"})
    assert status == 2
    assert "strict-baseline must be true or false" in log


def lint(folder, workflow):
    (folder / ".git").mkdir(exist_ok=True)
    (folder / ".github" / "workflows").mkdir(parents=True, exist_ok=True)
    (folder / ".github" / "workflows" / "example.yml").write_text(workflow)
    shutil.copy(ROOT / "action.yml", folder)
    done = subprocess.run(["actionlint"], cwd=folder, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout + done.stderr


@needs_actionlint
@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda text: yaml.safe_load(text)["name"])
def test_the_documented_workflows_fit_the_action(tmp_path, workflow):
    local = re.sub(r"uses: OWNER/jan-conformance@\S+", "uses: ./", workflow)
    assert lint(tmp_path, local) == (0, "")
    assert 'input "binry" is not defined' in lint(tmp_path, re.sub(r"(binary|release): ", "binry: ", local))[1]


@needs_actionlint
@pytest.mark.parametrize("name", OWN_WORKFLOWS)
def test_the_projects_own_workflows_pass_actionlint(tmp_path, name):
    assert lint(tmp_path, OWN_WORKFLOWS[name]) == (0, "")


def test_the_projects_ci_runs_the_readmes_command_on_the_oldest_python_too():
    job = yaml.safe_load(OWN_WORKFLOWS["test.yml"])["jobs"]["test"]
    assert f"\n{job['steps'][-1]['run']}\n" in (ROOT / "README.md").read_text(encoding="utf-8")
    oldest = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"].removeprefix(">=")
    assert job["strategy"]["matrix"]["python"][0] == oldest


def test_the_manuals_nightly_workflow_is_the_projects_own():
    assert OWN_WORKFLOWS["nightly.yml"].replace("uses: ./", "uses: OWNER/jan-conformance@main") in WORKFLOWS


def test_a_nightly_is_compared_with_the_last_and_then_takes_its_place(tmp_path):
    steps = yaml.safe_load(OWN_WORKFLOWS["nightly.yml"])["jobs"]["nightly"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("id") == "compare")
    suite = str(Path(sys.executable).with_name("jan-conformance"))
    statuses = []
    for number, status in enumerate(["pass", "fail", "fail"]):
        folder = written(report(case(TURN, status), schemas={"rpc": {"requests": {}}}), tmp_path / str(number))
        statuses.append(run_step(script, tmp_path, {"SUITE": suite, "REPORT": str(folder)})[0].returncode)
    assert statuses == [0, 1, 0]
    assert re.findall(r"### (.*)", (tmp_path / "summary.md").read_text("utf-8")) == ["Broke (1)", "Still fails (1)"]


def test_artifact_actions_are_of_a_version_that_runs_on_a_supported_node():
    used = re.findall(r"(upload|download)-artifact@v(\d+)", str([ACTION, MANUAL, OWN_WORKFLOWS]))
    assert {kind for kind, _ in used} == {"upload", "download"}
    assert [each for each in used if int(each[1]) < {"upload": 6, "download": 7}[each[0]]] == []


@needs_actionlint
def test_the_actions_own_steps_pass_actionlint(tmp_path):
    """actionlint reads only workflows, so the steps are put into one."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: spec["value"] for name, spec in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": STEPS}
    assert lint(tmp_path, yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"job": job}})) == (
        0,
        "",
    )


def test_the_manual_names_every_input_and_output_and_its_baseline_parses():
    assert [name for name in (*ACTION["inputs"], *ACTION["outputs"]) if f"`{name}`" not in MANUAL] == []
    (example,) = re.findall(r"(?s)```toml\n(.*?)```", MANUAL)
    assert len(baseline.parse(example, "example", CATALOGUE).entries) == 2
    assert len(WORKFLOWS) == 3
