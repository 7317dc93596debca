"""No false alarms: a runtime that differs only where the docs allow is conformant."""

import pytest
from fault_tools import VARIANTS, name_of, unexplained
from support import DISPUTED, run_suite

# In small groups too, since one variant can undo the change that another makes.
WHOLE_RUNS = {"all": VARIANTS, **{f"group-{number}": VARIANTS[number::6] for number in range(6)}}


def passing_run(folder, variants, *arguments):
    outcome = run_suite(folder, "--reference", "--fault", ",".join(map(name_of, variants)), *arguments)
    assert outcome.status == 0, outcome.output
    assert not unexplained(outcome.with_status("fail"), *variants), outcome.output
    return outcome


def test_combined_variants_pass_the_quick_profile(tmp_path):
    outcome = passing_run(tmp_path, VARIANTS, "--profile", "quick")

    documented = [rule for rule in outcome.requirements.values() if rule["level"] == "documented"]
    assert {rule.get("cause") for rule in documented} <= {None, "optional", "untestable", "retired"}
    assert outcome.report["verdict"] == "conformant"


@pytest.mark.on_demand
@pytest.mark.parametrize("name", WHOLE_RUNS)
def test_variants_are_conformant(name, tmp_path):
    outcome = passing_run(tmp_path, WHOLE_RUNS[name])

    assert outcome.report["verdict"] == "conformant", outcome.output
    assert outcome.with_status("fail") & DISPUTED == DISPUTED - {variant.settles for variant in WHOLE_RUNS[name]}
