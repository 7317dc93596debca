"""`jan-conformance matrix`: many builds, side by side."""

from __future__ import annotations

import argparse

from jan_conformance.cli.shared import REPORT_HELP, use_color
from jan_conformance.report.compare.matrix import matrix
from jan_conformance.report.formats import matrix as formats


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Print one column for each report, in the order given. What differs comes first. It gates nothing."
    )
    parser.add_argument("reports", metavar="REPORT", nargs="+", help=REPORT_HELP)
    formats = ("terminal", "markdown", "html", "json")
    parser.add_argument("--format", choices=formats, default="terminal", help="default: terminal")


def main(args: argparse.Namespace) -> int:
    result = matrix(args.reports)
    render = {"markdown": formats.markdown, "html": formats.html, "json": formats.as_json}.get(args.format)
    print(render(result) if render else formats.terminal(result, color=use_color()))
    return 0
