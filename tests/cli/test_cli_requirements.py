"""`jan-conformance requirements`: searching, and JSON."""

import json

from jan_conformance.cli import main
from jan_conformance.spec.catalogue import Requirement, catalogue


def test_a_search_keeps_the_rules_that_hold_every_word(capsys):
    assert main(["requirements", "RPC-TOOLS", "--search", "PLAN  toolspecs"]) == 0

    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["RPC-TOOLS-008"]


def test_a_search_that_finds_nothing_says_so(capsys):
    assert main(["requirements", "--search", "plan giraffe", "--format", "json"]) == 2

    assert capsys.readouterr() == ("", "jan-conformance: no requirement holds every word of 'plan giraffe'\n")


def test_json_holds_all_that_the_catalogue_knows(capsys):
    assert main(["requirements", "RPC-BUSY", "--format", "json"]) == 0

    assert list(map(Requirement.from_json, json.loads(capsys.readouterr().out))) == catalogue().matching("RPC-BUSY")
