"""What several commands have in common."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import Any, TextIO

from jan_conformance.plugin.options import DEFAULT_OUT

GATES = ("documented", "tested", "observed")
REPORT_HELP = "a report.json, or its folder"


def add_report_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="DIR", type=Path, default=DEFAULT_OUT, help=f"report folder (default: {DEFAULT_OUT})"
    )
    parser.add_argument("--gate", choices=GATES, default=GATES[0], help="the lowest level that fails the gate")
    parser.add_argument("--baseline", metavar="FILE", help="known failures")
    parser.add_argument("--strict-baseline", action="store_true", help="fail on a stale entry")


class _WithoutSeparator(argparse.Action):
    def __call__(self, _: object, namespace: argparse.Namespace, words: Any, option: object = None) -> None:
        namespace.command = words[1:] if words[:1] == ["--"] else words


def add_command(parser: argparse.ArgumentParser, about: str) -> None:
    """The user's own command line, after `--`."""
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.REMAINDER, action=_WithoutSeparator, help=about)


def use_color(screen: TextIO | None = None) -> bool:
    return (screen or sys.stdout).isatty() and not os.environ.get("NO_COLOR")
