"""Faults with rare triggers: no scripted case meets them, and the default profile catches and shrinks them."""

import re
import shlex

import pytest
from support import DISPUTED, run_suite

from jan_conformance.reference.faults import everything
from jan_conformance.spec.catalogue import catalogue

RARE = {fault.name: fault for fault in everything() if fault.kind == "rare"}


def declaring(*tools):
    return {"method": "session/start", "tools": list(tools)}


def is_one_of(*examples):
    return lambda example: example in examples


def has_steps(*verbs):
    return lambda program: [step["do"] for step in program] == list(verbs)


def names_are(*names):
    return lambda example: sorted(tool["name"] for tool in example["tools"]) == list(names)


def one_name(pattern):
    return lambda example: (
        example == declaring({"name": (name := example["tools"][0]["name"])}) and re.fullmatch(pattern, name)
    )


def one_string(pattern, *path):
    def test(example):
        value = example
        for key in path:
            value = value[key]
        return example.keys() == {"tool", path[0]} and example["tool"] == {"name": "a"} and re.fullmatch(pattern, value)

    return test


def unknown_key_after_45(example):
    plain, last = example["tools"]
    return plain == {"plain tools": 45} and last.keys() == {"name", "a"} and last["name"] == "a"


EIGHT, A = {"plain tools": 8}, {"name": "a"}
VALID, FLAWED, TRIPS, PROGRAMS = "starts_with_a_valid", "one_flaw_keeps", "arrive_intact", "test_generated_programs"
SMALLEST = {
    "dash-beside-underscore-mapped": (VALID, one_name("-_|_-")),
    "late-unknown-key-ignored": (FLAWED, unknown_key_after_45),
    "mid-list-duplicate-missed": (FLAWED, is_one_of(declaring(EIGHT, A, EIGHT, A))),
    "strings-in-arrays-trimmed": (TRIPS, one_string(r"\s", "arguments", "a", 0)),
    "changed-fork-survives-archive": (PROGRAMS, has_steps("start", "fork", "set model", "archive")),
    # A monitor sees this one, and that fails no case, so `--maxfail` would not stop the other batches.
    "reset-allowed-after-interrupt": (f"{PROGRAMS} and 0", has_steps("start", "turn", "interrupt", "turn", "reset")),
    "dash-and-underscore-collide": (VALID, names_are("-", "_")),
    "leading-dash-dropped-from-mapped-name": (VALID, one_name("-[^a]|[^a]-")),
    "large-negative-bound-clamped": (VALID, is_one_of(declaring({"name": "a", "parameters": {"a": -(2**31) - 1}}))),
    "result-loses-control-characters": (TRIPS, one_string("[\x01-\x08]", "content")),
    "boolean-tools-read-as-empty": (
        "test_generated_params",
        lambda example: example["params"]["tools"] is False,
    ),
    "fork-after-set-and-reset-loses-tools": (PROGRAMS, has_steps("start", "set tools", "reset", "fork")),
}
QUICKEST = ("strings-in-arrays-trimmed", "changed-fork-survives-archive", "dash-and-underscore-collide")
EACH = [pytest.param(name, marks=() if name in QUICKEST else pytest.mark.on_demand) for name in SMALLEST]


def test_every_rare_fault_has_its_smallest_input_here():
    assert SMALLEST.keys() == RARE.keys()


@pytest.mark.parametrize("name", EACH)
def test_the_default_profile_catches_and_shrinks_it_and_the_printed_command_repeats_it(tmp_path, name):
    (cases, is_smallest), fault = SMALLEST[name], RARE[name]
    # The time for shrinking grows with the timeout, so a busy machine still gets to the end.
    options = ("--reference", "--fault", name, "-n", "0", "--timeout", "120")

    outcome = run_suite(tmp_path / "found", *options, "--", "-k", cases, "--maxfail", "1")

    failures = [failure for case in outcome.report["cases"] for failure in case["failures"]]
    assert {failure["requirement"] for failure in failures} <= {fault.requirement, *fault.also}
    failure = failures[0]
    [example] = failure["example"]["input"]
    assert is_smallest(example), failure["example_text"]
    assert any(step["offending"] for step in failure["trace"])

    command = shlex.split(re.search(r"^  rerun +jan-conformance run (.*)$", outcome.output, re.MULTILINE)[1])
    again = run_suite(tmp_path / "found" / "rerun", *command)

    [case] = [case for case in again.report["cases"] if case["status"] != "deselected" and case["examples"]]
    assert [(each["requirement"], each["example"]) for each in case["failures"]] == [
        (failure["requirement"], failure["example"])
    ]
    assert again.status == (catalogue()[failure["requirement"]].level == "documented")


@pytest.mark.on_demand
@pytest.mark.parametrize("name", SMALLEST)
def test_no_scripted_case_meets_it(tmp_path, name):
    outcome = run_suite(tmp_path, "--reference", "--fault", name, "--", "-k", "not test_generated")

    assert outcome.with_status("fail") == DISPUTED
