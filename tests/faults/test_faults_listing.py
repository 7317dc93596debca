"""The list of faults: that it covers the catalogue and the known bugs, and how a user reads it."""

import json
import os
import re
import subprocess
import sys

import pytest
from fault_tools import FAULTS, VARIANTS
from support import DISPUTED

from jan_conformance.reference.faults import everything
from jan_conformance.spec.catalogue import catalogue

KNOWN_BUGS = {
    "documented": "bad-line-exits deny-runs-tool eof-no-terminal error-as-completed fork-error-exits id-coerced "
    "input-blocked-by-work interrupt-as-completed interrupt-keeps-pending linger-after-result no-terminal-after-tool "
    "permission-error-untyped split-on-u2028 stdout-noise token-after-terminal "
    "empty-arguments-dropped exit-before-flush stdin-split-character "
    "idle-interrupt-remembered interrupt-before-first-event reused-call-id-loses-result",
    "tested": "answers-notifications null-id-silent provenance-wrong-session reinit-keeps-handshake",
    "observed": "lossy-chunk-decode retry-repeats-tokens",
    "advisory": "burst-overload dangling-tool-call ignore-call-index replay-bad-arguments steer-lost "
    "torn-thread-hides-others descriptor-leak-per-turn sigterm-ignored child-outlives-interrupt",
}
KNOWN_LEVELS = {name: level for level, names in KNOWN_BUGS.items() for name in names.split()}


def reference(*arguments, fault=""):
    command = [sys.executable, "-m", "jan_conformance.reference", *arguments]
    environment = {**os.environ, "JAN_REFERENCE_FAULT": fault}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_every_testable_requirement_has_a_fault():
    """The clean runtime already fails a disputed rule, so there the proof is a variant that passes it."""
    testable = {rule.id for rule in catalogue() if not (rule.untestable or rule.replaced_by)}
    assert {fault.requirement for fault in FAULTS} == testable - DISPUTED
    assert {variant.settles for variant in VARIANTS if variant.settles} == DISPUTED


def test_each_known_bug_is_a_fault_at_its_level():
    levels = {fault.name: catalogue()[fault.requirement].level for fault in FAULTS if fault.known_bug}
    assert {name: levels.get(name) for name in KNOWN_LEVELS} == KNOWN_LEVELS


def test_every_rule_that_a_fault_names_exists():
    for fault in everything():
        for pattern in filter(None, (fault.requirement, fault.settles, *fault.also)):
            assert catalogue().matching(pattern)


def test_no_variant_excuses_a_documented_rule():
    excused = {rule.level for variant in VARIANTS for name in variant.also for rule in catalogue().matching(name)}
    assert "documented" not in excused


def test_listing_gives_one_line_to_each():
    entries = json.loads(reference("faults", "--json").stdout)
    lines = reference("faults").stdout.splitlines()
    assert len(entries) == len(lines) == len(everything())
    for entry, line in zip(entries, lines, strict=True):
        assert line.startswith(entry["name"])
        assert line.endswith(entry["summary"])
        assert entry["summary"].endswith(".")


@pytest.mark.parametrize("names", ["steer-lots", "steer_lost", "tiny-writes,steer-lots", "around,steer-lost"])
def test_unknown_name_is_refused_with_the_nearest(names):
    done = reference("--version", fault=names)
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch(r"Error: no fault or variant is named '[\w-]+'; the nearest is '[\w-]+'\n", done.stderr)
    assert "around" in names or "'steer-lost'" in done.stderr


def test_one_fault_imports_only_its_own_module():
    program = (
        "import sys; from jan_conformance.reference.faults import install; install('tiny-writes');"
        "print(*sorted(name.rpartition('.')[2] for name in sys.modules if '.faults.' in name))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["registry", "seams", "variants_io"]
