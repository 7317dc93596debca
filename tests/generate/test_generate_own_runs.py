"""`--tools`, as a user runs it."""

import json
import re
import shlex
import sys

import pytest
from support import ROOT

from jan_conformance.spec.catalogue import own_tools_catalogue

RULES = {rule.id for rule in own_tools_catalogue()}
SCHEMA = {
    "type": "object",
    "properties": {
        "speed": {"type": "number", "minimum": -(2**40), "maximum": 3.141592653589793},
        "notes": {"type": "array", "items": {"const": " a "}, "minItems": 1},
    },
    "additionalProperties": False,
}
ARM = {"name": "arm.move", "description": "Move the arm.", "capability": "actuator", "parameters": SCHEMA}
CAMERA, PING = {"name": "camera", "capability": "read"}, {"name": "ping"}


def run(place, tools, *args):
    (place.root / "tools.json").write_text(json.dumps(tools))
    return place.run("--reference", "--tools", "tools.json", "-n", "0", *args)


def own_cases(outcome):
    return [case for case in outcome.report["cases"] if case["own"] and case["status"] != "deselected"]


def test_each_tool_passes_on_both_transports_under_pytest_with_a_worker(place):
    (place.root / "tools.json").write_text(json.dumps({"tools": [ARM, CAMERA, PING]}), encoding="utf-16")
    place.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    plugins = ("-p", "jan_conformance.plugin", "-p", "xdist.plugin", "-n", "1", "--basetemp=basetemp")
    options = ("--jan-reference", "--jan-tools=tools.json", "--jan-only=OWN-TOOLS", f"--jan-out={place.out}")

    outcome = place.pytest(ROOT / "cases", *plugins, *options)

    assert outcome.status == 0, outcome.output
    assert outcome.with_status("pass") == RULES
    assert outcome.report["scores"]["own"] == {"passed": 6, "failed": 0, "untested": 0}
    assert {case["status"] for case in own_cases(outcome)} == {"pass"}
    assert len(own_cases(outcome)) == 3 * 14
    assert outcome.requirements["OWN-TOOLS-003"]["checks"] > 2 * 5
    assert not list(place.root.glob(".hypothesis"))


FAULTS = [
    ("schema-keywords-dropped", ARM, "OWN-TOOLS-001", "rpc"),
    ("large-negative-bound-clamped", ARM, "OWN-TOOLS-002", "rpc"),
    ("strings-in-arrays-trimmed", ARM, "OWN-TOOLS-003", "rpc"),
    ("deny-runs-tool", ARM, "OWN-TOOLS-004", "rpc-default"),
    ("answer-trimmed", CAMERA, "OWN-TOOLS-005", "rpc"),
    ("interrupt-keeps-pending", CAMERA, "OWN-TOOLS-006", "rpc"),
]
MORE_FAULTS = [
    ("request-names-mapped-tool", ARM, "OWN-TOOLS-003", "rpc"),
    ("opaque-tool-not-prompted", PING, "OWN-TOOLS-004", "rpc-default"),
    ("safe-prompts-for-read", CAMERA, "OWN-TOOLS-004", "stream-json-safe"),
    ("safe-overrides-host-gate", ARM, "OWN-TOOLS-004", "safe+host-gate"),
]


def test_each_rule_has_a_fault_here():
    assert {rule for _, _, rule, _ in FAULTS} == RULES


@pytest.mark.parametrize(
    ("fault", "tool", "rule", "where"),
    [*FAULTS, *(pytest.param(*each, marks=pytest.mark.on_demand) for each in MORE_FAULTS)],
)
def test_a_fault_fails_its_rule_names_the_tool_and_leaves_jans_verdict_alone(place, fault, tool, rule, where):
    outcome = run(place, [tool], "--fault", fault, "--only", rule, "--", "-k", where)

    assert outcome.status == 1, outcome.output
    assert outcome.with_status("fail") & RULES == {rule}
    failures = [each for case in own_cases(outcome) for each in case["failures"] if each["requirement"] == rule]
    assert all(f'the tool "{tool["name"]}"' in each["expected"] for each in failures)
    assert outcome.report["verdict"] == "incomplete"
    assert outcome.report["scores"]["documented"]["failed"] == 0


ON_STREAM_JSON = """\
import sys
from jan_conformance.reference.faults.registry import Fault
from jan_conformance.reference.main import main
Fault.applies_to = lambda *_: True
sys.exit(main())
"""


@pytest.mark.on_demand
@pytest.mark.parametrize(("fault", "tool", "rule"), [each[:3] for each in FAULTS[:3]])
def test_the_same_fault_on_stream_json_fails_it_too(place, fault, tool, rule):
    (place.root / "tools.json").write_text(json.dumps([tool]))
    (binary := place.root / "jan").write_text(f"#!{sys.executable}\n{ON_STREAM_JSON}")
    binary.chmod(0o755)
    options = ("--binary", binary, "--env", f"JAN_REFERENCE_FAULT={fault}", "--tools", "tools.json")

    outcome = place.run(*options, "--only", rule, "--", "-k", "stream-json")

    assert outcome.with_status("fail") & RULES == {rule}, outcome.output


@pytest.mark.on_demand
def test_the_printed_command_repeats_a_failure(place):
    first = run(place, [PING], "--fault", "interrupt-keeps-pending", "--only", "own_tools.py::*withdrawn*rpc*")

    command = re.search(r"^  rerun +jan-conformance run (.*OWN-TOOLS-006.*)$", first.output, re.MULTILINE)[1]
    again = place.run(*shlex.split(command))

    assert again.status == 1
    assert 'for the tool "ping", the withdrawn calls' in again.output


def test_a_schema_that_yields_nothing_is_reported_and_no_other_tool_earns_the_pass(place):
    stuck = {"name": "stuck", "parameters": {"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}}

    outcome = run(place, [PING, stuck], "--only", "OWN-TOOLS-00[123]", "--", "-k", "rpc")

    assert outcome.status == 1
    assert outcome.with_status("pass") == {"OWN-TOOLS-001", "OWN-TOOLS-002"}
    assert outcome.requirements["OWN-TOOLS-003"]["cause"] == "not-seen"
    assert 'no arguments could be generated from the schema of the tool "stuck"' in outcome.output


@pytest.mark.parametrize("name", ["read", "shell"], ids=["in every build", "in this build"])
def test_a_declaration_that_jan_must_refuse_is_the_users_error(place, name):
    outcome = run(place, [PING, {"name": name}], "--only", "OWN-TOOLS")

    assert outcome.status == 2
    assert f"tools[1], '{name}': reserved name" in outcome.output
    assert not (place.out / "report.json").exists()


def test_the_rules_need_the_option(place):
    outcome = place.run("--reference", "--only", "own-tools-001")

    assert outcome.status == 2
    assert "needs --tools FILE" in outcome.output


@pytest.mark.on_demand
def test_a_conformant_build_stays_so_when_a_tool_fails(place):
    stuck = {"name": "stuck", "parameters": {"type": "string"}}

    outcome = run(place, [stuck], "--profile", "quick")

    assert outcome.report["verdict"] == "conformant"
    assert outcome.status == 1
