"""`jan-conformance baseline`: accept a report's failures as known."""

from __future__ import annotations

import argparse
import textwrap
from pathlib import Path

from jan_conformance import text
from jan_conformance.cli.shared import REPORT_HELP
from jan_conformance.report import document
from jan_conformance.report.baseline import writer

_INDENT = " " * 9


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Add a report's failures to a baseline and remove its stale entries. Reasons and comments stay."
    )
    parser.add_argument("report", metavar="REPORT", help=REPORT_HELP)
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help="the TOML file to write or update")


def main(args: argparse.Namespace) -> int:
    report = document.load(args.report)
    document.require_verdict(report, args.report)
    update = writer.accept(report, args.out)
    rows = [f"added    {entry.requirement} {entry.case or '(any case)'}" for entry in update.added]
    rows += [f"revised  {entry.requirement} {entry.case or '(any case)'}" for entry in update.revised]
    rows += [
        f"removed  {entry.requirement}, which is stale; its reason was: {entry.reason}" for entry in update.removed
    ]
    for rule, blocked in update.blocked.items():
        rows.append(
            f"blocked  {rule} leaves {text.count(len(blocked), 'rule')} untested, and the baseline excuses them:"
        )
        rows += textwrap.wrap(
            ", ".join(blocked), 100, initial_indent=_INDENT, subsequent_indent=_INDENT, break_on_hyphens=False
        )
    rows += [f"note     {note}" for note in update.notes]
    rows += [f"WARNING  this still fails the gate: {warning}" for warning in update.warnings]
    revised = f" ({len(update.revised)} revised)" if update.revised else ""
    rows.append(f"{args.out}: {len(update.added)} added, {len(update.removed)} removed, {update.kept} kept{revised}")
    print("\n".join(map(text.line, rows)))
    return 0
