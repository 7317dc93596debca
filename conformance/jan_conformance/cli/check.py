"""`jan-conformance check`: judge recordings, with no binary."""

from __future__ import annotations

import argparse
import shlex
import sys
from pathlib import Path

from jan_conformance.cli.shared import GATES
from jan_conformance.plugin.options import DEFAULT_OUT


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "check",
        description="Hold recorded traffic to the rules for the runtime and for the client. No binary is needed.",
    )
    parser.add_argument(
        "recordings", metavar="RECORDING", nargs="+", type=Path, help="a recording, or a folder of them"
    )
    add_report_options(parser)
    parser.set_defaults(handler=_check)


def add_report_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="DIR", type=Path, default=DEFAULT_OUT, help=f"report folder (default: {DEFAULT_OUT})"
    )
    parser.add_argument("--gate", choices=GATES, default=GATES[0], help="the lowest level that fails the gate")
    parser.add_argument("--baseline", metavar="FILE", help="known failures")
    parser.add_argument("--strict-baseline", action="store_true", help="fail on a stale entry")


def _check(args: argparse.Namespace) -> int:
    from jan_conformance.cli.recorded import Judgement
    from jan_conformance.clients.recorded import find_recordings
    from jan_conformance.report import output
    from jan_conformance.report.errors import ReportError
    from jan_conformance.results import Target
    from jan_conformance.transcript.recording import RecordingError

    judgement = Judgement(args, "check")
    with output.locked(args.out):
        output.clear(args.out)
        try:
            target = Target("recording", shlex.join(map(str, args.recordings)), "", "")
            return judgement.report(find_recordings(args.recordings), args.recordings, target, sys.stdout)
        except RecordingError as error:
            raise ReportError(str(error)) from None
