"""`jan-conformance compare`: show what a release broke and fixed."""

from __future__ import annotations

import argparse

from jan_conformance.cli.shared import GATES, REPORT_HELP, use_color
from jan_conformance.report import document
from jan_conformance.report.compare.runs import compare
from jan_conformance.report.formats import comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Exits 1 if a requirement at the gate level fails anew in any case, or can no longer be tested."
    )
    parser.add_argument("old", metavar="OLD", help=REPORT_HELP)
    parser.add_argument("new", metavar="NEW", help=REPORT_HELP)
    parser.add_argument("--gate", choices=GATES, help="default: the gate that NEW ran with")
    parser.add_argument("--format", choices=("text", "markdown", "json"), default="text", help="default: text")
    parser.add_argument("--fail-on-breaking", action="store_true", help="also exit 1 for a breaking change of schema")


def main(args: argparse.Namespace) -> int:
    old, new = document.load(args.old), document.load(args.new)
    document.require_verdict(old, args.old)
    document.require_verdict(new, args.new)
    result = compare(old, new, args.gate, fail_on_breaking=args.fail_on_breaking)
    render = {"markdown": comparison.markdown, "json": comparison.as_json}.get(args.format)
    print(render(result) if render else comparison.terminal(result, color=use_color()))
    return result.exit_status
