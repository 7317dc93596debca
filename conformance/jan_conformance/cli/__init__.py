"""The `jan-conformance` command. Only the chosen command's module is imported, so that start-up stays quick."""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Sequence

from jan_conformance import __version__, streams
from jan_conformance.errors import NoVerdict
from jan_conformance.plugin import INTERRUPTED, NO_VERDICT
from jan_conformance.text import line

_EPILOG = "Exit status: 0 the gate passed, 1 it failed, 2 no verdict, 130 interrupted."
_COMMANDS = {
    "run": "test a binary and write a report",
    "client": "test a client of Jan and write a report",
    "tap": "record a program's traffic with Jan, and judge both sides",
    "check": "judge recordings and write a report",
    "fake": "give an app's tests a fake Jan with a scripted model",
    "requirements": "list, search or explain the rules",
    "baseline": "accept a report's failures as known",
    "compare": "show what a release broke and fixed",
    "matrix": "show many builds side by side",
    "merge": "join the shards of a run into one report",
}
"""Each is a module here, with `add_arguments(parser)` and `main(args)`."""
_POSIX_ONLY = ("client", "tap", "fake")


def _parser(words: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jan-conformance", description="Check a Jan Agent binary against its wire protocol.", epilog=_EPILOG
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if words[:1] == [name]:
            if name in _POSIX_ONLY and sys.platform == "win32":
                raise NoVerdict(f"{name} needs a POSIX system; run it under WSL")
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(handler=module.main)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    with streams.tolerant("stdout", 1) as stdout, streams.tolerant("stderr", 2):
        status = _handle(list(sys.argv[1:] if argv is None else argv), args := argparse.Namespace())
        sys.stdout.flush()
        if stdout and stdout.error:
            if not isinstance(stdout.error, BrokenPipeError):
                _complain(f"cannot write to standard output: {stdout.error.strerror}")
            # A command with an --out has left its result there. Any other has lost it.
            if vars(args).keys().isdisjoint({"out", "jan_out"}):
                return NO_VERDICT
        return status


def _handle(words: list[str], args: argparse.Namespace) -> int:
    """Fills in `args`. Python's own status for an uncaught exception is 1, which here means that the gate failed."""
    split = words.index("--") if words[:1] == ["run"] and "--" in words else len(words)
    args.pytest_args = words[split + 1 :]
    try:
        status: int = _parser(words).parse_args(words[:split], args).handler(args)
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except (NoVerdict, OSError) as error:
        _complain(str(error))
    except Exception:
        import traceback

        _complain(f"the suite itself broke.\n{traceback.format_exc()}")
    return NO_VERDICT


def _complain(message: str) -> None:
    print("jan-conformance:", "\n".join(line(each, 2000) for each in message.rstrip().split("\n")), file=sys.stderr)
