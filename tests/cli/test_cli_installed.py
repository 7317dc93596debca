"""The suite as users get it: installed outside the checkout, and run from a folder of theirs."""

import re
import shutil
import site
import subprocess
import sys
import venv

import pytest
from harness_tools import Place
from support import ROOT, manual_driver


def must(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, what):
    """A new environment that borrows this one's libraries, so that nothing is downloaded. Returns its scripts."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    must(folder / "bin/python", "-m", "pip", "install", *offline, what)
    where = must(folder / "bin/python", "-c", "import jan_conformance as it; print(it.__file__)")
    assert where.startswith(str(packages))
    return folder / "bin"


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    must(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return install(folder / "env", next(folder.glob("*.whl")))


def run(place, *command):
    outcome = place.finish(place.start(*command))
    outcome.out = place.root / "reports/latest"
    return outcome


def blocks(language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs/writing-cases.md").read_text())


def test_run_ignores_the_folders_pytest_setup_and_leaves_only_its_report(place, scripts):
    (place.root / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    for name in ("conftest.py", "test_mine.py", "execnet.py", "cases.py"):
        (place.root / name).write_text(f"raise SystemExit('{name} was loaded')\n")
    place.env |= {"PYTEST_ADDOPTS": "--no-such-option", "PYTEST_PLUGINS": "no_such_plugin"}
    before = set(place.root.iterdir())

    outcome = run(place, scripts / "jan-conformance", "run", "--reference", "-n", "2", "--only", "RPC-BUSY")

    assert outcome.status == 0, outcome.output
    assert "RPC-BUSY-001" in outcome.with_status("pass")
    assert set(place.root.iterdir()) - before == {place.root / "reports"}


def assert_client_works(place, scripts):
    driver = manual_driver("A driver for RPC", place.root)

    outcome = run(place, scripts / "jan-conformance", "client", "--only", "rpc::echo", "--", *driver)

    assert (outcome.status, "CLIENT-CALL-001" in outcome.with_status("pass")) == (0, True), outcome.output


def test_client_works(place, scripts):
    assert_client_works(place, scripts)


def test_pyargs_finds_the_cases_and_jan_bin_the_binary(place, scripts):
    place.env["JAN_BIN"] = str(scripts / "jan-conformance-reference")

    outcome = run(
        place, scripts / "python", "-m", "pytest", "--pyargs", "jan_conformance_cases", "-k", "test_basic and tokens"
    )

    assert outcome.status == 0, outcome.output
    assert outcome.report["target"]["kind"] == "reference"
    assert "test_basics.py::test_basic[tokens]" in outcome.requirements["RPC-TURN-005"]["cases"]
    assert outcome.requirements["RPC-TURN-005"]["status"] == "pass"


def test_the_manuals_example_passes_and_can_fail(place, scripts):
    (place.root / "jan_cases").mkdir()
    (place.root / "jan_cases/test_robot.py").write_text(blocks("python")[0])
    alone, beside_the_suite = (line.split() for line in blocks("sh")[0].splitlines() if not line.startswith("pip"))
    place.fake("healthy")

    passed = run(place, scripts / "python", "-m", *alone)
    assert passed.status == 0, passed.output
    assert passed.with_status("pass") == {"RPC-CALL-001", "ROBOT-001"}
    passed_report = passed.report

    place.fake("hides_call_arguments")
    narrowed = [*beside_the_suite[1:], "--", "-k", "test_robot or test_basic[initialize]"]
    failed = run(place, scripts / beside_the_suite[0], *narrowed)
    assert failed.status == 1, failed.output
    assert failed.with_status("fail") == {"RPC-CALL-001"}
    for outcome in (passed_report, failed.report):
        assert "jan_cases/test_robot.py::test_the_arm_gets_its_angle" in [case["id"] for case in outcome["cases"]]
    assert failed.with_status("pass") == {"RPC-HANDSHAKE-001", "ROBOT-001"}


@pytest.mark.on_demand
def test_it_installs_from_a_local_git_url(tmp_path):
    source = tmp_path / "source"
    for name in ("conformance", "cases"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    for words in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m source"):
        must("git", *words.split(), cwd=source)
    scripts = install(tmp_path / "env", f"git+{source.as_uri()}")

    place = Place(tmp_path)

    outcome = run(place, scripts / "jan-conformance", "run", "--reference", "--profile", "quick")

    assert outcome.status == 0, outcome.output
    assert_client_works(place, scripts)
