"""`jan-conformance client`: judge a client, through its author's driver, against a scripted runtime."""

from __future__ import annotations

import argparse
import math
import shlex
from dataclasses import replace

from jan_conformance.cli.shared import GATES, add_command, add_report_options, use_color
from jan_conformance.clients.runner import ClientRun
from jan_conformance.clients.selection import ANY_TRAFFIC, select
from jan_conformance.errors import BadInput
from jan_conformance.report import output
from jan_conformance.report.baseline import Baseline, load
from jan_conformance.report.build import build
from jan_conformance.report.formats import terminal
from jan_conformance.report.model import Report
from jan_conformance.report.stopwatch import Stopwatch
from jan_conformance.results import Target
from jan_conformance.spec.catalogue import client_catalogue
from jan_conformance.transcript.recording import FOLDER
from jan_conformance.transcript.secrets import redact_args

_TIMEOUT_S = 15.0
_AT_ONCE = 24


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND..."
    parser.description = (
        "Run COMMAND, a small driver of your client, once for each scenario, with JAN_BIN leading to a "
        "scripted runtime. It needs no Jan, no key and no network. docs/clients.md has the driver's contract."
    )
    parser.epilog = "Exit status: 0 the gate passed, 1 it failed, 2 no verdict."
    add_report_options(parser)
    add = parser.add_argument
    add("--only", metavar="ID_OR_GLOB", action="append", default=[], help="a rule or a scenario; may be repeated")
    add("--label", metavar="TEXT", help="a name for this build of the client")
    add(
        "--timeout",
        metavar="SECONDS",
        type=_seconds,
        default=_TIMEOUT_S,
        help="how long a scenario may go without traffic (default: %(default)g)",
    )
    add("-n", metavar="N", type=_count, default=_AT_ONCE, help="the most drivers at once (default: %(default)s)")
    add_command(parser, "the driver and its arguments")


def _seconds(given: str) -> float:
    try:
        if 0 < (seconds := float(given)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"takes a number of seconds above 0, not {given!r}")


def _count(given: str) -> int:
    if not (given.isdecimal() and int(given)):
        raise argparse.ArgumentTypeError(f"takes a whole number above 0, not {given!r}")
    return int(given)


def main(args: argparse.Namespace) -> int:
    if not args.command:
        raise BadInput("name the driver after --, as in: jan-conformance client -- python driver.py")
    selected = select(args.only)
    baseline = load(args.baseline, client_catalogue()) if args.baseline else Baseline()
    with output.locked(args.out):
        output.clear(args.out)
        report = _judge(args, selected, baseline)
        output.write(report, args.out)
    print(terminal.render(report, args.out, color=use_color()))
    return report.exit_status


def _judge(args: argparse.Namespace, selected: set[str], baseline: Baseline) -> Report:
    stopwatch = Stopwatch()
    run = ClientRun(args.command, selected, args.timeout, args.n, args.out / FOLDER)
    cases = run.execute()
    shown = shlex.join(redact_args(args.command))
    options = [] if args.timeout == _TIMEOUT_S else ["--timeout", f"{args.timeout:g}"]
    if args.n != _AT_ONCE:
        options += ["-n", str(args.n)]
    if args.gate != GATES[0]:
        options += ["--gate", args.gate]
    return build(
        catalogue=client_catalogue(),
        run=replace(
            stopwatch.stop(),
            rerun=" ".join(["jan-conformance client", *options, "--", shown]),
            only=args.only,
            interrupted=run.interrupted,
            kind="client",
            label=args.label,
            monitored_rules=sorted(ANY_TRAFFIC),
        ),
        target=Target("client", shown, "", ""),
        schemas={},
        cases=cases,
        gate=args.gate,
        baseline=baseline,
        strict_baseline=args.strict_baseline,
    )
