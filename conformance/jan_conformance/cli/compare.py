"""`jan-conformance compare`: show what a release broke and fixed."""

from __future__ import annotations

import argparse

from jan_conformance.cli.shared import GATES, REPORT_HELP, use_color


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "compare",
        help="show what a release broke and fixed",
        description="Exits 1 if a requirement at the gate level went from pass to failed, blocked or not seen.",
    )
    parser.add_argument("old", metavar="OLD", help=REPORT_HELP)
    parser.add_argument("new", metavar="NEW", help=REPORT_HELP)
    parser.add_argument("--gate", choices=GATES, help="default: the gate that NEW ran with")
    parser.add_argument("--format", choices=("text", "markdown"), default="text", help="default: text")
    parser.set_defaults(handler=_compare)


def _compare(args: argparse.Namespace) -> int:
    from jan_conformance.report import document
    from jan_conformance.report.compare.runs import compare
    from jan_conformance.report.formats import comparison

    result = compare(document.load(args.old), document.load(args.new), args.gate)
    print(comparison.markdown(result) if args.format == "markdown" else comparison.terminal(result, color=use_color()))
    return 1 if result.regressions else 0
