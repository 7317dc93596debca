"""The commands that work on finished reports. Each imports what it needs when it runs, to keep `--help` fast."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

_GATES = ("documented", "tested", "observed")
_REPORT_HELP = "a report.json, or its folder"


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add `baseline`, `compare` and `merge`."""
    baseline = subparsers.add_parser(
        "baseline",
        help="accept a report's failures as known",
        description="Add a report's failures to a baseline and remove its stale entries. Reasons and comments stay.",
    )
    baseline.add_argument("report", metavar="REPORT", help=_REPORT_HELP)
    baseline.add_argument("--out", metavar="FILE", type=Path, required=True, help="the TOML file to write or update")
    baseline.set_defaults(handler=_baseline)

    compare = subparsers.add_parser(
        "compare",
        help="show what a release broke and fixed",
        description="Exits 1 if a requirement at the gate level went from pass to failed, blocked or not seen.",
    )
    compare.add_argument("old", metavar="OLD", help=_REPORT_HELP)
    compare.add_argument("new", metavar="NEW", help=_REPORT_HELP)
    compare.add_argument("--gate", choices=_GATES, help="default: the gate that NEW ran with")
    compare.add_argument("--format", choices=("text", "markdown"), default="text", help="default: text")
    compare.set_defaults(handler=_compare)

    merge = subparsers.add_parser(
        "merge",
        help="join the shards of a run into one report",
        description="Judge all shards as one run, and exit as that run would. Options default to the shards' own.",
    )
    merge.add_argument("reports", metavar="REPORT", nargs="+", help=_REPORT_HELP)
    merge.add_argument("--out", metavar="DIR", type=Path, required=True, help="the folder for the merged report")
    merge.add_argument("--gate", choices=_GATES, help="the lowest level that fails the gate")
    merge.add_argument("--baseline", metavar="FILE", help="known failures")
    merge.add_argument("--strict-baseline", action=argparse.BooleanOptionalAction, help="fail on a stale entry")
    merge.set_defaults(handler=_merge)


def _baseline(args: argparse.Namespace) -> int:
    from jan_conformance import text
    from jan_conformance.report import baseline_writer, document

    update = baseline_writer.accept(document.load(args.report), args.out)
    rows = [f"added    {entry.requirement} {entry.case or '(any case)'}" for entry in update.added]
    rows += [
        f"removed  {entry.requirement}, which now passes; its reason was: {entry.reason}" for entry in update.removed
    ]
    rows += [f"WARNING  this still fails the gate: {warning}" for warning in update.warnings]
    rows.append(f"{args.out}: {len(update.added)} added, {len(update.removed)} removed, {update.kept} kept")
    print(text.inert_in_ci("\n".join(map(text.line, rows))))
    return 0


def _compare(args: argparse.Namespace) -> int:
    from jan_conformance.report import document
    from jan_conformance.report.compare import compare
    from jan_conformance.report.formats import comparison

    result = compare(document.load(args.old), document.load(args.new), args.gate)
    print(comparison.markdown(result) if args.format == "markdown" else comparison.terminal(result, color=_color()))
    return 1 if result.regressions else 0


def _merge(args: argparse.Namespace) -> int:
    from jan_conformance.report import document, output, terminal
    from jan_conformance.report.errors import ReportError
    from jan_conformance.report.merge import merge

    for path in args.reports:
        if document.locate(path).resolve() == (args.out / document.NAME).resolve():
            raise ReportError(f"{path} would be overwritten by the merged report; choose another --out")
    output.clear(args.out)
    report = merge(args.reports, gate=args.gate, baseline=args.baseline, strict_baseline=args.strict_baseline)
    output.write(report, args.out)
    print(terminal.render(report, args.out, color=_color()))
    return report.exit_status


def _color() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")
