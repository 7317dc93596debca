"""The `jan-conformance` command. Each handler imports what it needs, so that `--help` stays quick."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

from jan_conformance import __version__
from jan_conformance.cli import baseline, compare, matrix, merge, requirements, run
from jan_conformance.report.errors import ReportError

_EPILOG = "Exit status: 0 the gate passed, 1 it failed, 2 no verdict, 130 interrupted."


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jan-conformance", description="Check a Jan Agent binary against its wire protocol.", epilog=_EPILOG
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (run, requirements, baseline, compare, matrix, merge):
        module.add_commands(commands)
    return parser


def _parse(words: list[str]) -> argparse.Namespace:
    if words[:1] != ["run"]:
        return _parser().parse_args(words)
    split = words.index("--") if "--" in words else len(words)
    try:
        return _parser().parse_args(words[:split], argparse.Namespace(pytest_args=words[split + 1 :]))
    except SystemExit as refusal:
        if refusal.code:
            run.after_bad_usage(words[1:split])
        raise


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = _parse(list(sys.argv[1:] if argv is None else argv))
        status: int = args.handler(args)
        sys.stdout.flush()
    except ReportError as error:
        print(f"jan-conformance: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    return status
