"""The `jan-conformance` command. Each handler imports what it needs, so that `--help` stays quick."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from jan_conformance import __version__
from jan_conformance.cli import baseline, check, client, compare, fake, matrix, merge, requirements, run, streams, tap
from jan_conformance.plugin import INTERRUPTED, NO_VERDICT
from jan_conformance.report.errors import ReportError
from jan_conformance.text import line

_EPILOG = "Exit status: 0 the gate passed, 1 it failed, 2 no verdict, 130 interrupted."


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jan-conformance", description="Check a Jan Agent binary against its wire protocol.", epilog=_EPILOG
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (run, client, tap, check, fake, requirements, baseline, compare, matrix, merge):
        module.add_commands(commands)
    return parser


def _parse(words: list[str]) -> argparse.Namespace:
    if words[:1] != ["run"]:
        return _parser().parse_args(words)
    split = words.index("--") if "--" in words else len(words)
    return _parser().parse_args(words[:split], argparse.Namespace(pytest_args=words[split + 1 :]))


def main(argv: Sequence[str] | None = None) -> int:
    with streams.tolerant("stdout", 1) as stdout, streams.tolerant("stderr", 2):
        args = _parse(list(sys.argv[1:] if argv is None else argv))
        status = _handle(args)
        sys.stdout.flush()
        if stdout and stdout.error:
            if not isinstance(stdout.error, BrokenPipeError):
                _complain(f"cannot write to standard output: {stdout.error.strerror}")
            # A command with an --out has left its result there. Any other has lost it.
            if vars(args).keys().isdisjoint({"out", "jan_out"}):
                return NO_VERDICT
        return status


def _handle(args: argparse.Namespace) -> int:
    """Python's own status for an uncaught exception is 1, which here means that the gate failed."""
    try:
        status: int = args.handler(args)
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except (ReportError, OSError) as error:
        _complain(str(error))
    except Exception:
        import traceback

        _complain(f"the suite itself broke.\n{traceback.format_exc()}")
    return NO_VERDICT


def _complain(message: str) -> None:
    print("jan-conformance:", "\n".join(line(each, 2000) for each in message.rstrip().split("\n")), file=sys.stderr)
