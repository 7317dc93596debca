"""The requirement catalogue: its data, its lookups and the text made from it."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from jan_conformance.spec.catalogue import Catalogue, Dispute, Requirement, UnknownRequirement, catalogue
from jan_conformance.spec.listing import explain, markdown, table

ROOT = Path(__file__).resolve().parents[2]
CONTRACT = ROOT.parent / "shared" / "protocol"
ID = r"(?:RPC|SJ|SCHEMA|PROV|IMAGE|HOOK|PROCESS|WEAR)(?:-[A-Z]+)?-\d{3}"
DOCS_PAGE = r"https://www\.jan\.ai/docs/agent/[a-z-]+#[a-z-]+"
PINNED_FILE = r"https://github\.com/janhq/jan/blob/[0-9a-f]{7,40}/[\w./-]+"
COPIED_TESTS = r"https://github\.com/Rey30empire/Rey30-IDvj/blob/6636a380/[\w./-]+/tests/\w+\.rs"
BUG_REPORT = r"https://github\.com/[\w-]+/[\w-]+/(?:issues|pull)/\d+"
OWN_RULE = Requirement("ACME-001", "The arm stops.", "advisory", "https://example.org/arm")


def ids(requirements):
    return [requirement.id for requirement in requirements]


def offenders(is_sound):
    return ids(requirement for requirement in catalogue() if not is_sound(requirement))


def test_ids_and_aliases_are_well_formed():
    assert offenders(lambda each: all(re.fullmatch(ID, name) for name in (each.id, *each.aliases))) == []


def test_each_area_is_listed_in_one_piece_and_in_order():
    areas = list(dict.fromkeys(requirement.area for requirement in catalogue()))
    assert ids(catalogue()) == ids(sorted(catalogue(), key=lambda each: (areas.index(each.area), each.id)))


def test_statements_are_whole_sentences_with_closed_code_spans():
    assert offenders(lambda each: re.fullmatch(r"[A-Z`].+\.", each.statement)) == []
    assert offenders(lambda each: each.statement.count("`") % 2 == 0) == []


def test_no_rule_is_stated_twice():
    assert len({requirement.statement for requirement in catalogue()}) == len(catalogue())


def test_sources_are_the_kind_of_evidence_that_the_level_claims():
    evidence = {
        "documented": f"{DOCS_PAGE}|(?=.*/(?:adk|protocol)/){PINNED_FILE}",
        "tested": f"(?=.*/tests/){PINNED_FILE}|{COPIED_TESTS}",
        "observed": f"(?=.*/src/){PINNED_FILE}",
        "advisory": f"{DOCS_PAGE}|{PINNED_FILE}|{BUG_REPORT}",
    }
    assert offenders(lambda each: re.fullmatch(evidence[each.level], each.source)) == []


def test_disputed_rules_never_gate():
    assert {requirement.level for requirement in catalogue() if requirement.dispute} == {"advisory"}


def test_few_rules_are_excused_from_testing():
    """Each of these can go untested under a conformant verdict, so the list grows only on purpose."""
    assert ids(each for each in catalogue() if each.untestable) == ["RPC-TOOLS-008"]
    optional = ids(each for each in catalogue() if each.optional)
    assert optional == [
        "RPC-FRAMING-013",
        "RPC-FRAMING-018",
        "RPC-SESSION-027",
        "RPC-SESSION-033",
        "RPC-TOOLS-023",
        "RPC-SHUTDOWN-004",
        "PROV-HISTORY-003",
        "PROV-SUB-009",
    ]


def test_a_retired_rule_points_to_a_current_one():
    retired = {each.id: catalogue()[each.replaced_by] for each in catalogue() if each.replaced_by}
    assert {name: (new.id, new.replaced_by) for name, new in retired.items()} == {
        "RPC-SUBAGENT-007": ("RPC-SUBAGENT-008", None)
    }


@pytest.mark.skipif(not CONTRACT.is_dir(), reason="the protocol contract is not beside this checkout")
def test_every_row_of_the_contract_is_present_at_its_level():
    text = "\n".join(
        (CONTRACT / f"{page}.md").read_text(encoding="utf-8") for page in ("rpc", "stream-json", "provider")
    )
    rows = dict(re.findall(rf"^\| ({ID}) \|.*\| (documented|tested|observed|advisory)(?: P)? \|", text, re.MULTILINE))

    assert set(rows) == set(re.findall(rf"^\| ({ID}) \|", text, re.MULTILINE)) != set()
    current = (each for each in catalogue() if not each.replaced_by)
    levels = {name: each.level for each in current for name in (each.id, *each.aliases)}
    assert {name: levels.get(name) for name in rows} == rows
    assert {levels[name] for name in levels.keys() - rows.keys()} <= {"advisory"}, "the levels of further rules"


@pytest.mark.skipif(not CONTRACT.is_dir(), reason="the protocol contract is not beside this checkout")
def test_the_rules_expected_to_fail_are_those_of_the_contract():
    text = (CONTRACT / "README.md").read_text(encoding="utf-8")
    rows = re.findall(rf"^\| ({ID}) \| (.*) \| (.*) \| (read|inferred) \|$", text, re.MULTILINE)

    named = re.findall(rf"(?<![A-Z-]){ID}", "".join(page.read_text(encoding="utf-8") for page in CONTRACT.glob("*.md")))

    assert {
        each.id: (sides.good_practice, sides.latest_passes, sides.inferred)
        for each in catalogue()
        if (sides := each.dispute) and each.id in named
    } == {
        name: (claim.startswith("Good"), "latest source" in does, basis == "inferred")
        for name, claim, does, basis in rows
    }


@pytest.mark.parametrize("name", ["RPC-TURN-009", "rpc-turn-009", " RPC-TURN-009\n", "PROV-ERR-001", "prov-err-001"])
def test_a_rule_is_found_by_id_or_alias_however_it_is_typed(name):
    assert name in catalogue()
    assert catalogue()[name].id == "RPC-TURN-009"


def test_an_unknown_id_names_the_nearest():
    with pytest.raises(UnknownRequirement, match=r"'RPC-BUZY-001'.*nearest is RPC-BUSY-001"):
        catalogue()["RPC-BUZY-001"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("RPC-BUSY-003", ["RPC-BUSY-003"]),
        ("rpc-busy-00[12]", ["RPC-BUSY-001", "RPC-BUSY-002"]),
        ("SJ-BUDGET", ["SJ-BUDGET-001", "SJ-BUDGET-002"]),
        ("PROV-ERR-00[45]", ["RPC-TURN-012"]),
    ],
)
def test_patterns_select_each_rule_once(pattern, expected):
    assert ids(catalogue().matching(pattern)) == expected


def test_a_retired_rule_selects_its_successor_and_says_so():
    old, new = replace(OWN_RULE, replaced_by="ACME-002"), replace(OWN_RULE, id="ACME-002")
    rules = Catalogue([old, new, replace(OWN_RULE, id="ACME-003")])

    assert (rules.matching("acme-001"), rules.matching("ACME-002"), rules["ACME-001"]) == ([old, new], [new], old)
    for text in (explain(old), table([old]), markdown(rules)):
        assert "ACME-002 replaces it." in text


def test_a_pattern_that_selects_nothing_is_an_error():
    with pytest.raises(UnknownRequirement, match="no requirement matches 'RPC-NOPE-"):
        catalogue().matching("RPC-NOPE-*")


def test_a_catalogue_takes_new_rules_but_not_a_taken_name():
    assert ids(catalogue().extended([OWN_RULE, OWN_RULE])) == [*ids(catalogue()), "ACME-001"]
    with pytest.raises(ValueError, match="two requirements are named prov-err-001"):
        catalogue().extended([replace(OWN_RULE, aliases=("prov-err-001",))])


def test_an_unknown_level_is_refused():
    with pytest.raises(ValueError, match="ACME-001: level 'must'"):
        replace(OWN_RULE, level="must")


def test_the_table_has_one_aligned_line_per_rule():
    longer = replace(OWN_RULE, id="ACME-GRIP-002", level="documented")
    assert table([OWN_RULE, longer]).splitlines() == [
        "ACME-001       advisory    The arm stops.",
        "ACME-GRIP-002  documented  The arm stops.",
    ]
    assert table([]) == ""


@pytest.mark.parametrize("render", [explain, lambda rule: markdown(Catalogue([rule]))], ids=["explain", "markdown"])
def test_nothing_known_about_a_rule_is_left_out(render):
    link = "https://example.org/" + "long-" * 30
    dispute = Dispute(docs="It halts.", source="It coasts.")
    rule = replace(OWN_RULE, source=link, aliases=("ARM-7",), optional="Rare.", untestable="Far.", dispute=dispute)

    facts = ["ACME-001", "The arm stops.", "advisory", link, "ARM-7", "Rare.", "Far.", "It halts.", "It coasts."]
    assert [fact for fact in facts if fact not in render(rule)] == []


def test_an_explanation_omits_what_does_not_apply():
    assert re.findall(r"^  ([a-z][a-z ]*?)  ", explain(OWN_RULE), re.MULTILINE) == ["level", "source"]


def test_a_bar_in_a_statement_does_not_split_its_cell():
    page = markdown(Catalogue([replace(OWN_RULE, statement="Either `a|b`.")]))
    assert page.endswith("| [ACME-001](https://example.org/arm) | advisory | Either `a\\|b`. |\n")


def test_every_area_has_a_title_in_the_manual():
    titled = re.findall(r"^## ([A-Z-]+): ", markdown(catalogue()), re.MULTILINE)
    assert set(titled) == {requirement.area for requirement in catalogue()}


def test_the_manual_is_what_the_listing_prints():
    command = [sys.executable, "-m", "jan_conformance.spec.listing"]
    printed = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    page = (ROOT / "docs" / "requirements.md").read_text(encoding="utf-8")
    assert page == printed, "regenerate it: python -m jan_conformance.spec.listing > docs/requirements.md"
