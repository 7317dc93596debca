"""`jan-conformance tap`: record a real program's traffic with a real binary, then check it."""

from __future__ import annotations

import argparse
import hashlib
import sys

from jan_conformance import text
from jan_conformance.cli.recorded import Judgement
from jan_conformance.cli.shared import add_command, add_report_options
from jan_conformance.clients.tap import program
from jan_conformance.errors import NoVerdict
from jan_conformance.report import output
from jan_conformance.results import Target
from jan_conformance.transcript.recording import FOLDER

_NOTHING_RECORDED = (
    "nothing was recorded: the program did not start $JAN_BIN, or `jan` from PATH, for RPC or stream-json. "
    "If it holds a path of its own to the binary, make it use one of those."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND..."
    parser.description = (
        "Run a program with JAN_BIN, and jan on PATH, leading to a recorder in front of the real binary. "
        "Then check what passed. This is no sandbox: the binary uses your own configuration, keys and files."
    )
    parser.epilog = "The program keeps stdout, so the findings go to stderr."
    parser.add_argument("--binary", metavar="PATH", help="the real jan (default: $JAN_BIN, then jan on PATH)")
    add_report_options(parser)
    add_command(parser, "the program and its arguments")


def main(args: argparse.Namespace) -> int:
    judgement, folder = Judgement(args, "tap"), args.out / FOLDER
    program.check_command(args.command)
    binary = program.find_binary(args.binary)
    with open(binary, "rb") as file:
        target = Target("binary", binary, "", hashlib.file_digest(file, "sha256").hexdigest())
    header = program.describe_binary(binary)
    with output.locked(args.out):
        output.clear(args.out)
        tapped = program.tap(args.command, binary, header, folder)
        print(*_account(tapped), sep="\n", file=sys.stderr)
        if tapped.problems:
            raise NoVerdict(f"the traffic could not all be recorded: {tapped.problems[0]}")
        if tapped.recordings:
            status = judgement.report(tapped.recordings, [folder], target, sys.stderr)
        elif not tapped.interrupted:
            raise NoVerdict(_NOTHING_RECORDED)
    return 130 if tapped.interrupted else status


def _account(tapped: program.Tapped) -> list[str]:
    ending = f"exited with status {tapped.status}" if tapped.status >= 0 else f"was ended by signal {-tapped.status}"
    lines = ["", f"The program {ending}."]
    if recordings := tapped.recordings:
        size = sum(path.stat().st_size for path in recordings)
        lines.append(
            f"Saved {text.count(len(recordings), 'recording')} ({size:,} bytes) in {recordings[0].parent}: "
            f"{text.some([path.name for path in recordings], 5)}"
        )
        lines.append(
            "A recording holds prompts, replies and tool results. Only you can read it; look before sharing it."
        )
    if tapped.still_running:
        lines.append(f"Still running, and being recorded: {text.some([p.name for p in tapped.still_running], 5)}")
    return lines
