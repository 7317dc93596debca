"""The table of features, held against the catalogue and the contract."""

import re

from support import upstream_file

from jan_conformance.spec.catalogue import catalogue
from jan_conformance.spec.features import FEATURES

RANGE = r"(?:([A-Z]+(?:-[A-Z]+)?)-)?(\d{3})(?: to (\d{3}))?"


def rules_in(cell):
    """The ids in text such as `PROV-REC-002 to 011, RPC-SUBAGENT-008, 013`."""
    found, area = set(), None
    for named, first, last in re.findall(RANGE, cell):
        area = named or area
        found |= {f"{area}-{number:03d}" for number in range(int(first), int(last or first) + 1)}
    return found


def test_features_name_current_rules_and_only_a_documented_one_fails():
    for feature in FEATURES.values():
        for name in filter(None, (feature.rule, *feature.needed_by)):
            assert (catalogue()[name].id, catalogue()[name].replaced_by) == (name, None)
        assert feature.rule is None or catalogue()[feature.rule].level == "documented"


def test_features_are_those_of_the_contract():
    text = upstream_file("protocol/rpc.md").read_text(encoding="utf-8").partition("### Features")[2]
    rows = re.findall(r"^\| `([a-z-]+)` \| .* \| (.*) \| (.*) \|$", text.partition("###")[0], re.MULTILINE)

    # SJ-INIT-007 asks for the input kind `tool_result`, which came with host tools.
    assert {name: (set(each.needed_by) - {"SJ-INIT-007"}, each.rule or "None") for name, each in FEATURES.items()} == {
        name: (rules_in(needed_by), breaks) for name, needed_by, breaks in rows
    }
