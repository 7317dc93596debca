"""`jan-conformance merge`: join the shards of a run into one report."""

from __future__ import annotations

import argparse
from pathlib import Path

from jan_conformance.cli.shared import GATES, REPORT_HELP, use_color
from jan_conformance.errors import BadInput
from jan_conformance.report import document, output
from jan_conformance.report.formats import terminal
from jan_conformance.report.merge import merge


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Judge all shards as one run, and exit as that run would. Options default to the shards' own."
    parser.add_argument("reports", metavar="REPORT", nargs="+", help=REPORT_HELP)
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="the folder for the merged report")
    parser.add_argument("--gate", choices=GATES, help="the lowest level that fails the gate")
    parser.add_argument("--baseline", metavar="FILE", help="known failures")
    parser.add_argument("--strict-baseline", action=argparse.BooleanOptionalAction, help="fail on a stale entry")


def main(args: argparse.Namespace) -> int:
    for path in args.reports:
        if document.locate(path).resolve() == (args.out / document.NAME).resolve():
            raise BadInput(f"{path} would be overwritten by the merged report; choose another --out")
    with output.locked(args.out):
        output.clear(args.out)
        report = merge(args.reports, gate=args.gate, baseline=args.baseline, strict_baseline=args.strict_baseline)
        output.write(report, args.out)
    print(terminal.render(report, args.out, color=use_color()))
    return report.exit_status
