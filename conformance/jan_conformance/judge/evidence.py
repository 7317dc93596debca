"""What a pass rests on: the frames that its assertions read, or else one that a monitor checked."""

from __future__ import annotations

import linecache
from collections.abc import Iterable, Sequence
from dataclasses import replace

from jan_conformance.harness.lab import Lab
from jan_conformance.results import Evidence
from jan_conformance.transcript.entries import Entry
from jan_conformance.transcript.excerpt import evidence
from jan_conformance.transcript.received import READS, Read

_ASSERTIONS = 3


def case_evidence(lab: Lab, rules: Iterable[str], end: int) -> dict[str, Evidence]:
    """For each rule, from its `checking` block, or else from the rest of the case. Call it before another case runs."""
    entries = lab.supervisor.transcript.entries
    in_blocks = {id(read) for block in lab.blocks.values() for read in block.reads}
    rest = [read for read in READS.recent if id(read) not in in_blocks]
    found = {}
    for rule in rules:
        reads, stop = lab.blocks.get(rule, (rest, end))
        asserted = [read for read in reads if _source(read).startswith("assert ")]
        assertions = [*dict.fromkeys(map(_source, asserted))][-_ASSERTIONS:]
        values = (read.value for read in reversed(asserted) if isinstance(read.value, str))
        about = " ".join([*assertions, *(value[:100] for value in values)])
        monitored = lab.findings.first_checked.get(rule)
        frames = _frames(asserted, entries) or ([monitored] if monitored else _frames(reads, entries))
        found[rule] = replace(evidence(entries, frames, stop, about), assertions=assertions)
    return found


def _source(read: Read) -> str:
    line = linecache.getline(read.file, read.line).strip()
    return f"{line} ..." if line.endswith(("(", "[", "{")) else line


def _frames(reads: Sequence[Read], entries: Sequence[Entry]) -> list[Entry]:
    """The frame behind each read, or behind its last item. One of another lab's transcript is left out."""
    found: list[Entry | None] = []
    for read in reads:
        items = read.value[-1:] if isinstance(read.value, list) else []
        found += [read.entry] if read.entry else [getattr(item, "entry", None) for item in items]
    return [each for each in found if each and each.index < len(entries) and entries[each.index] is each]
