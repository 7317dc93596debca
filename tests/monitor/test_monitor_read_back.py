"""A recording that is read back gives the live case's findings. tests/faults shows the same under each fault."""

import pytest
from read_back import broken_in_recordings
from support import ROOT, run_suite

from jan_conformance.monitor import WHOLE
from jan_conformance.reference.faults import everything
from jan_conformance.spec.catalogue import catalogue

RARE = [fault for fault in everything() if fault.kind == "rare" and fault.requirement in WHOLE]


def broken_under(folder, *arguments):
    plugin = ["--", "-p", "read_back"]
    outcome = run_suite(folder / "report", "--reference", *arguments, *plugin, env={"PYTHONPATH": str(ROOT / "tests")})
    assert outcome.status in (0, 1), outcome.output
    return broken_in_recordings(outcome.out)


def test_the_clean_runtime_is_clean_both_ways(tmp_path):
    rules = ("RPC-FRAMING-004", "RPC-INTERRUPT-003", "RPC-SUBAGENT-003", "SJ-STOP-002", "SJ-RESUME-004")

    assert broken_under(tmp_path, "-n", "0", *(f"--only={rule}" for rule in rules)) == set()


@pytest.mark.on_demand
def test_so_it_is_in_every_case(tmp_path):
    assert {rule for rule in broken_under(tmp_path) if not catalogue()[rule].dispute} == set()


@pytest.mark.on_demand
@pytest.mark.parametrize("fault", RARE, ids=lambda fault: fault.name)
def test_the_monitors_alone_catch_a_rare_fault_of_a_whole_rule(fault, tmp_path):
    assert fault.requirement in broken_under(tmp_path, "--fault", fault.name, "--only", "test_generated_programs.py")
