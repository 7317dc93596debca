"""The README's commands work as printed, and the manual's links lead somewhere."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness_tools import Place
from support import ROOT, manual_driver

JOBS = ("Check a release", "Gate CI", "Publish a report", "Test a client")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SCRIPTS = Path(sys.executable).parent
NARROWED = {" run ": " run --only RPC-BUSY-001 ", " client ": " client --only rpc::echo "}


def commands():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for job in JOBS:
        yield from re.search(rf"(?s)## {job}\n.*?```sh\n(.*?)```", readme)[1].splitlines()


@pytest.mark.parametrize("edits", [NARROWED, pytest.param({}, marks=pytest.mark.on_demand)], ids=["narrowed", "whole"])
def test_the_commands_of_the_four_jobs_pass(edits, tmp_path):
    place = Place(tmp_path)
    place.env["PATH"] = f"{SCRIPTS}{os.pathsep}{place.env['PATH']}"
    place.env["HOME"] = str(tmp_path)
    (tmp_path / "jan").symlink_to(SCRIPTS / "jan-conformance-reference")
    shutil.copy(manual_driver("A driver for RPC", tmp_path)[1], tmp_path / "app.py")

    for command in commands():
        if "--release" in command:  # It needs the network, so another report stands for the nightly's.
            command = "cp -R reports/old reports/new"
        for printed, edited in edits.items():
            command = command.replace(f"jan-conformance{printed}", f"jan-conformance{edited}")

        outcome = place.finish(place.start("sh", "-c", command))

        assert outcome.status == 0, f"{command}\n{outcome.output}"
    assert all((tmp_path / name).stat().st_size for name in ("builds.html", "report.md", "jan-baseline.toml"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_within_the_project_has_a_target(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page

        assert target.exists()
        assert not anchor or anchor in anchors(target)
