"""`jan-conformance check`: judge recordings, with no binary."""

from __future__ import annotations

import argparse
import shlex
import sys
from pathlib import Path

from jan_conformance.cli.recorded import Judgement
from jan_conformance.cli.shared import add_report_options
from jan_conformance.clients.recorded import find_recordings
from jan_conformance.report import output
from jan_conformance.results import Target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Hold recorded traffic to the rules for the runtime and for the client. No binary is needed."
    parser.add_argument(
        "recordings", metavar="RECORDING", nargs="+", type=Path, help="a recording, or a folder of them"
    )
    add_report_options(parser)


def main(args: argparse.Namespace) -> int:
    judgement = Judgement(args, "check")
    with output.locked(args.out):
        output.clear(args.out)
        target = Target("recording", shlex.join(map(str, args.recordings)), "", "")
        return judgement.report(find_recordings(args.recordings), args.recordings, target, sys.stdout)
