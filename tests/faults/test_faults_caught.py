"""Every check bites: each fault fails the requirement that it is aimed at, and no unrelated one."""

import random
import re
import shlex
import sys

import pytest
from fault_tools import FAULTS, VARIANTS, name_of, unexplained
from read_back import broken_in_recordings
from support import DISPUTED, run_suite

from jan_conformance.monitor import PARTIAL, WHOLE
from jan_conformance.spec.catalogue import catalogue

NEED_STRESS = {
    *("interrupt-before-first-event", "idle-interrupt-remembered", "child-outlives-interrupt"),
    *("empty-arguments-dropped", "reused-call-id-loses-result", "stdin-split-character", "exit-before-flush"),
    *("torn-thread-hides-others", "sigterm-ignored", "descriptor-leak-per-turn"),
}
SAMPLE = {
    "stress": [fault for fault in FAULTS if fault.name in NEED_STRESS],
    "random": random.Random(0).sample([fault for fault in FAULTS if fault.name not in NEED_STRESS], 30),
}
SCRIPTED_RULES = {fault.requirement for fault in FAULTS if not fault.cases}
LATE_RUNTIME = f"""#!{sys.executable}
import time
from jan_conformance.reference.exchange import Exchange
from jan_conformance.reference.faults.seams import before
from jan_conformance.reference.main import main

@before(Exchange, "attempt")
def delay(exchange, body, reply):
    if exchange.run.turn.over:
        exchange.run.turn.blocking(lambda: time.sleep(0.05))

main()
"""


def marks_for(fault):
    """A stress case takes seconds. Every commit has the ten samples, and at least one fault for each rule."""
    is_further = fault.cases and fault.requirement in SCRIPTED_RULES and fault.name not in NEED_STRESS
    return pytest.mark.on_demand if is_further else ()


@pytest.mark.parametrize("fault", [pytest.param(fault, marks=marks_for(fault)) for fault in FAULTS], ids=name_of)
def test_fault_fails_its_requirement(fault, warm_suite, tmp_path):
    outcome = warm_suite.run_own_rule(tmp_path, fault)
    failed = outcome.with_status("fail")

    assert fault.requirement in failed, outcome.output
    assert not unexplained(failed, fault), outcome.output
    if catalogue()[fault.requirement].level == "documented":
        assert (outcome.status, outcome.report["verdict"]) == (1, "not-conformant")
    if fault.requirement in WHOLE | PARTIAL and not fault.cases:
        caught_by_monitors = fault.requirement in broken_in_recordings(outcome.out)
        assert caught_by_monitors or fault.requirement in PARTIAL, "a recording could pass this rule despite the fault"


@pytest.mark.parametrize("fault", ["child-outlives-interrupt", "retry-outlives-interrupt"])
def test_a_run_that_outlives_its_turn_is_caught_though_its_request_is_delayed(fault, tmp_path):
    binary = tmp_path / "jan"
    binary.write_text(LATE_RUNTIME, encoding="utf-8")
    binary.chmod(0o755)
    options = ["--only", "PROV-STOP-001", "--env", f"JAN_REFERENCE_FAULT={fault}", "-n", "0"]

    outcome = run_suite(tmp_path / "report", "--binary", binary, *options)

    assert outcome.with_status("fail") == {"PROV-STOP-001"}, outcome.output


@pytest.mark.parametrize("variant", [variant for variant in VARIANTS if variant.settles], ids=name_of)
def test_variant_settles_its_disputed_rule(variant, warm_suite, tmp_path):
    outcome = warm_suite.run_own_rule(tmp_path, variant)

    assert variant.settles in outcome.with_status("pass"), outcome.output


@pytest.mark.on_demand
@pytest.mark.parametrize(
    "fault", [pytest.param(fault, id=f"{group}-{fault.name}") for group in SAMPLE for fault in SAMPLE[group]]
)
def test_a_default_run_blames_only_related_rules_and_its_rerun_command_repeats_that(fault, tmp_path):
    outcome = run_suite(tmp_path, "--reference", "--fault", fault.name)
    failed = outcome.with_status("fail")
    print(f"{fault.name} fails:", *sorted(failed - DISPUTED))

    assert fault.requirement in failed, outcome.output
    assert not unexplained(failed, fault), outcome.output
    printed = re.search(rf"(?ms)^FAIL {fault.requirement} .*?^  rerun +jan-conformance run (.*?)$", outcome.output)
    again = run_suite(tmp_path / "rerun", *shlex.split(printed[1]))
    assert fault.requirement in again.with_status("fail"), again.output
