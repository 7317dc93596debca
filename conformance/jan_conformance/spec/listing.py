"""The catalogue as text: for the terminal, and as the manual's list of requirements."""

from __future__ import annotations

import dataclasses
import json
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

from jan_conformance.spec.catalogue import (
    LEVELS,
    Catalogue,
    Dispute,
    Level,
    Requirement,
    UnknownRequirement,
    catalogue,
    client_catalogue,
)
from jan_conformance.spec.features import FEATURES, Feature
from jan_conformance.text import table as markdown_table

_WIDTH = 100

LEVEL_MEANINGS: dict[Level, str] = {
    "documented": "Promised by Jan's public docs or published schemas, or relied on by its official client",
    "tested": "Asserted by Jan's own integration tests, but not promised",
    "observed": "Visible in Jan's source only",
    "advisory": "Good practice that Jan does not promise, or a point on which its docs and source differ",
}

_AREA_TITLES = {
    "RPC-HANDSHAKE": "Opening an RPC connection",
    "RPC-FRAMING": "RPC lines and frames",
    "RPC-ERROR": "RPC errors",
    "RPC-SCHEMA": "The RPC schema",
    "RPC-SESSION": "Sessions",
    "RPC-TOOLS": "Declaring host tools",
    "RPC-TURN": "Turns",
    "RPC-CALL": "Answering host tool calls",
    "RPC-PERMISSION": "Permission prompts",
    "RPC-INTERRUPT": "Interrupting a turn",
    "RPC-BUSY": "Requests during a turn",
    "RPC-SUBAGENT": "Subagents",
    "RPC-SHUTDOWN": "Closing an RPC connection",
    "SJ-FRAME": "stream-json lines",
    "SJ-INIT": "The init record",
    "SJ-INPUT": "stream-json input",
    "SJ-CALL": "Host tools in stream-json",
    "SJ-PERM": "Permission prompts in stream-json",
    "SJ-STOP": "Stopping a run",
    "SJ-RESULT": "The result record and exit status",
    "SJ-RESUME": "Saved sessions",
    "SJ-BUDGET": "Limits on tokens and money",
    "HOOK": "Hooks",
    "SCHEMA": "The schema commands",
    "PROV-WIRE": "Provider requests and replies",
    "PROV-ROUTE": "Choosing a provider",
    "PROV-HISTORY": "History sent to the provider",
    "PROV-ERR": "Provider failures",
    "PROV-REC": "Request provenance",
    "PROV-SUB": "Requests made by subagents",
    "PROV-GATE": "Approval of built-in tools",
    "PROV-STOP": "The provider once a turn is over",
    "PROV-COMPACT": "Compaction",
    "PROV-CACHE": "Prompt caching",
    "IMAGE": "Images",
    "PROCESS": "Signals, closed pipes and other processes",
    "WEAR": "Resources over many turns",
    "CLIENT-FRAMING": "The lines that a client writes",
    "CLIENT-READ": "How a client reads",
    "CLIENT-HANDSHAKE": "A client's handshake",
    "CLIENT-REQUEST": "A client's requests",
    "CLIENT-TURN": "How a client follows a turn",
    "CLIENT-CALL": "A client's answers to host calls",
    "CLIENT-PERMISSION": "A client's answers to prompts",
    "CLIENT-PROCESS": "A client and the runtime's process",
    "CLIENT-STREAM": "A stream-json client",
}

_INTRODUCTION = """\
# Requirements

<!-- Generated from the catalogue: python -m jan_conformance.spec.listing > docs/requirements.md -->

These are the {count} rules in the suite's catalogue. They are read from Jan's docs, tests and source, and each id links
to the page or file behind it. `jan-conformance requirements RPC-BUSY-001` explains one rule in the terminal, and
`jan-conformance run --only RPC-BUSY-001` checks it. `requirements --search 'deny list'` lists the rules that hold those
words, and `--format json` prints an array of rules with the catalogue's fields of `report.json`.

| Prefix | Subject |
| --- | --- |
| `RPC` | `jan cli agent rpc`: JSON-RPC on stdin and stdout |
| `SJ`, `HOOK` | `jan cli agent run`, mostly with the stream-json formats |
| `SCHEMA` | `jan cli agent schema` and `jan cli agent rpc-schema` |
| `PROV`, `IMAGE` | What the binary exchanges with a model provider |
| `CLIENT` | The program that starts `jan`: see [`client`](clients.md). Its `observed` rules are what Jan's clients do |

## Levels

A rule's level says how firmly Jan is committed to it. The verdict and the default gate count `documented` rules only;
`--gate tested` and `--gate observed` reach further down. An `advisory` rule never fails a gate.

{levels}

Some of Jan's tests could be read only in a renamed copy of its repository, and their rules link to that copy.

## Aliases, untested and retired rules

A rule that belongs to two areas has one id and further aliases, which work wherever an id does. This is why some
areas have gaps in their numbering.

A rule marked *optional* concerns something that a correct binary may never do, and one marked *untestable* is out of
any client's reach. Leaving either untested does not affect the verdict.

A *retired* rule turned out to be wrong. It has no case and keeps its id, and selecting it selects its successor.

## Expected of Jan today

Jan's source is read to break these rules. The suite checks what the docs or good practice say, at level `advisory`, so
expect them to fail on a real binary without failing the gate.

{disputes}

## Features

Every build of Jan reports protocol version 1, so a run looks for each of these features once. A build that lacks one
which the docs promise fails a single rule, and the rules that need the feature are blocked by it. Without any other
feature, those rules are untested and the verdict is unaffected.

{features}"""


def table(requirements: Iterable[Requirement]) -> str:
    """One aligned line per requirement, never wrapped, so that the output suits `grep`."""
    listed = list(requirements)
    id_width = max((len(requirement.id) for requirement in listed), default=0)
    level_width = max(map(len, LEVELS))
    return "\n".join(
        f"{each.id:<{id_width}}  {each.level:<{level_width}}  {each.retirement or each.statement}" for each in listed
    )


def search(requirements: Iterable[Requirement], text: str) -> list[Requirement]:
    """Those that hold every word of `text` in their names, area's title or statement; never none."""
    words = text.casefold().split()

    def holds_all(rule: Requirement) -> bool:
        searched = " ".join((rule.id, *rule.aliases, _AREA_TITLES.get(rule.area, ""), rule.statement)).casefold()
        return all(word in searched for word in words)

    if found := list(filter(holds_all, requirements)):
        return found
    raise UnknownRequirement(f"no requirement holds every word of {text!r}")


def as_json(requirements: Iterable[Requirement]) -> str:
    """An array of objects, with the keys that `report.json` gives to the same facts."""
    return json.dumps([dataclasses.asdict(requirement) for requirement in requirements], indent=2)


def explain(requirement: Requirement) -> str:
    """Everything that the catalogue knows about one requirement."""
    facts = {
        "retired": requirement.retirement,
        "level": f"{requirement.level}: {LEVEL_MEANINGS[requirement.level]}",
        "source": requirement.source,
        "aliases": ", ".join(requirement.aliases),
        "optional": requirement.optional,
        "untestable": requirement.untestable,
    }
    if dispute := requirement.dispute:
        facts["expected"] = "Jan is expected to fail this rule today."
        facts["practice" if dispute.good_practice else "docs say"] = dispute.docs
        facts["source does"] = _source_side(dispute)
    details = (_wrap(text, f"  {label:<13}") for label, text in facts.items() if text)
    return "\n".join([requirement.id, _wrap(requirement.statement, "  "), "", *details])


def markdown(catalogue: Catalogue) -> str:
    """The manual's page of requirements: an introduction, then a table for each area."""
    per_level = Counter(requirement.level for requirement in catalogue)
    levels = [(f"`{level}`", LEVEL_MEANINGS[level], str(per_level[level])) for level in LEVELS]
    disputes = [
        (_link(each), f"*{sides.claimant}:* {sides.docs}", _source_side(sides))
        for each in catalogue
        if (sides := each.dispute)
    ]
    introduction = _INTRODUCTION.format(
        count=len(catalogue),
        levels=markdown_table(("Level", "Meaning", "Rules"), levels),
        disputes=markdown_table(("Id", "The docs or good practice", "The source"), disputes),
        features=markdown_table(
            ("Feature", "Shown by", "Its absence fails", "Needed by"), map(_feature_row, FEATURES.values())
        ),
    )
    areas: dict[str, list[Requirement]] = {}
    for requirement in catalogue:
        areas.setdefault(requirement.area, []).append(requirement)
    return "\n\n".join([introduction, *(_section(area, members) for area, members in areas.items())]) + "\n"


def _feature_row(feature: Feature) -> tuple[str, ...]:
    needed_by = list(feature.needed_by)
    if feature.methods:
        needed_by.append("every case that calls " + _either(feature.methods))
    if feature.session_params:
        needed_by.append("every case that starts a session with " + _either(feature.session_params))
    return f"`{feature.name}`", feature.sign, feature.rule or "nothing", ", ".join(needed_by)


def _either(names: Sequence[str]) -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} or {last}" if others else last


def _source_side(dispute: Dispute) -> str:
    sentences = [dispute.source]
    if dispute.inferred:
        sentences.append("This is inferred from the source.")
    if dispute.latest_passes:
        sentences.append("The latest source passes.")
    return " ".join(sentences)


def _wrap(text: str, prefix: str) -> str:
    # Links and ids stay in one piece, so that they can be clicked and copied.
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _section(area: str, members: Iterable[Requirement]) -> str:
    heading = f"{area}: {_AREA_TITLES[area]}" if area in _AREA_TITLES else area
    rows = [(_link(each), each.level, _annotated(each)) for each in members]
    return f"## {heading}\n\n{markdown_table(('Id', 'Level', 'Rule'), rows)}"


def _annotated(requirement: Requirement) -> str:
    notes = {
        "Also known as": ", ".join(requirement.aliases),
        "Optional": requirement.optional,
        "Untestable": requirement.untestable,
        "Expected of Jan today": "see [both sides](#expected-of-jan-today)." if requirement.dispute else None,
        "Retired": requirement.replaced_by and f"{requirement.replaced_by} replaces it.",
    }
    return "<br>".join([requirement.statement, *(f"*{label}:* {text}" for label, text in notes.items() if text)])


def _link(requirement: Requirement) -> str:
    return f"[{requirement.id}]({requirement.source})"


if __name__ == "__main__":
    print(markdown(catalogue().extended(client_catalogue())), end="")
