"""`jan-conformance client`: judge a client, through its author's driver, against a scripted runtime."""

from __future__ import annotations

import argparse
import math
import shlex
import sys
from typing import TYPE_CHECKING

from jan_conformance import __version__, text
from jan_conformance.cli.check import add_report_options
from jan_conformance.cli.shared import GATES, use_color
from jan_conformance.report.errors import ReportError

if TYPE_CHECKING:
    from jan_conformance.report.baseline import Baseline
    from jan_conformance.report.model import Report

_TIMEOUT_S = 15.0
_AT_ONCE = 24


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "client",
        usage="%(prog)s [options] -- COMMAND...",
        description="Run COMMAND, a small driver of your client, once for each scenario, with JAN_BIN leading to a "
        "scripted runtime. It needs no Jan, no key and no network. docs/clients.md has the driver's contract.",
        epilog="Exit status: 0 the gate passed, 1 it failed, 2 no verdict.",
    )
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
    add("command", metavar="COMMAND", nargs=argparse.REMAINDER, help="the driver and its arguments")
    parser.set_defaults(handler=_client)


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


def _client(args: argparse.Namespace) -> int:
    if sys.platform == "win32":
        raise ReportError("client needs a POSIX system; run it under WSL")

    from jan_conformance.clients.driver import DriverError
    from jan_conformance.clients.selection import select
    from jan_conformance.process.sandbox import NoNeutralFolder
    from jan_conformance.process.stderr import excerpt
    from jan_conformance.report import output
    from jan_conformance.report.baseline import Baseline, load
    from jan_conformance.report.formats import terminal
    from jan_conformance.spec.catalogue import UnknownRequirement, client_catalogue

    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        raise ReportError("name the driver after --, as in: jan-conformance client -- python driver.py")
    try:
        selected = select(args.only)
        baseline = load(args.baseline, client_catalogue()) if args.baseline else Baseline()
        with output.locked(args.out):
            output.clear(args.out)
            report = _judge(args, command, selected, baseline)
            output.write(report, args.out)
    except (UnknownRequirement, NoNeutralFolder) as error:
        raise ReportError(str(error)) from None
    except DriverError as error:
        shown = [f"  {line}" for line in text.lines(excerpt(error.stderr))]
        raise ReportError("\n".join([text.line(str(error)), *(["Its stderr:", *shown] if shown else [])])) from None
    print(terminal.render(report, args.out, color=use_color()))
    return report.exit_status


def _judge(args: argparse.Namespace, command: list[str], selected: set[str], baseline: Baseline) -> Report:
    import datetime
    import platform
    import time

    from jan_conformance.clients.runner import ClientRun
    from jan_conformance.clients.selection import ANY_TRAFFIC
    from jan_conformance.report.build import build
    from jan_conformance.results import RunInfo, Target
    from jan_conformance.spec.catalogue import client_catalogue
    from jan_conformance.transcript.recording import FOLDER
    from jan_conformance.transcript.secrets import redact_args

    started, began = datetime.datetime.now(datetime.UTC), time.monotonic()
    run = ClientRun(command, selected, args.timeout, args.n, args.out / FOLDER)
    cases = run.execute()
    shown = shlex.join(redact_args(command))
    options = [] if args.timeout == _TIMEOUT_S else ["--timeout", f"{args.timeout:g}"]
    if args.n != _AT_ONCE:
        options += ["-n", str(args.n)]
    if args.gate != GATES[0]:
        options += ["--gate", args.gate]
    return build(
        catalogue=client_catalogue(),
        run=RunInfo(
            suite_version=__version__,
            started=started.isoformat(timespec="seconds"),
            duration_s=round(time.monotonic() - began, 2),
            platform=f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
            profile="default",
            seed=0,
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
