"""`jan-conformance baseline`: accept a report's failures as known."""

from __future__ import annotations

import argparse
from pathlib import Path

from jan_conformance.cli.shared import REPORT_HELP


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "baseline",
        help="accept a report's failures as known",
        description="Add a report's failures to a baseline and remove its stale entries. Reasons and comments stay.",
    )
    parser.add_argument("report", metavar="REPORT", help=REPORT_HELP)
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help="the TOML file to write or update")
    parser.set_defaults(handler=_baseline)


def _baseline(args: argparse.Namespace) -> int:
    from jan_conformance import text
    from jan_conformance.report import document
    from jan_conformance.report.baseline import writer

    update = writer.accept(document.load(args.report), args.out)
    rows = [f"added    {entry.requirement} {entry.case or '(any case)'}" for entry in update.added]
    rows += [
        f"removed  {entry.requirement}, which now passes; its reason was: {entry.reason}" for entry in update.removed
    ]
    rows += [f"WARNING  this still fails the gate: {warning}" for warning in update.warnings]
    rows.append(f"{args.out}: {len(update.added)} added, {len(update.removed)} removed, {update.kept} kept")
    print(text.inert_in_ci("\n".join(map(text.line, rows))))
    return 0
