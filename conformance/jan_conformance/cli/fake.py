"""`jan-conformance fake`: a fake Jan with a scripted model, for an app's own tests in any language."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from jan_conformance import text
from jan_conformance.cli.shared import GATES, add_command
from jan_conformance.clients.fake import open_fake_jan
from jan_conformance.clients.fake_script import queue_replies
from jan_conformance.errors import BadInput, NoVerdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [-- COMMAND...]"
    parser.description = (
        "Run COMMAND with JAN_BIN leading to a fake Jan, then check what it wrote to that Jan. Without "
        "COMMAND, print the path for JAN_BIN and serve until EOF or SIGTERM. docs/clients.md has the script's format."
    )
    parser.epilog = "Exit status: 0 all is well, 1 a rule was broken or COMMAND failed, 2 nothing could be checked."
    add = parser.add_argument
    add("--script", metavar="FILE", type=Path, help='the model\'s replies, as JSON (default: it says "ok")')
    add("--gate", choices=GATES, default=GATES[0], help="the weakest level that fails (default: %(default)s)")
    add("--allow", metavar="ID_OR_GLOB", action="append", default=[], help="a rule not to report; may be repeated")
    add_command(parser, "the app or its tests")


def main(args: argparse.Namespace) -> int:
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with open_fake_jan() as (fake, finish):
            fake.gate = args.gate
            fake.allow(*args.allow)
            if args.script:
                queue_replies(args.script, fake)
            status = _run(args.command, fake.env) if args.command else _serve(fake.path)
            found = finish()
    finally:
        signal.signal(signal.SIGTERM, handler)
    for label, descriptions in (("note", found.below_the_gate), ("FAIL", found.failures)):
        for description in descriptions:
            print(f"{label} {description}\n", file=sys.stderr)
    if status:
        print(f"jan-conformance: {text.line(args.command[0])} ended with status {status}", file=sys.stderr)
    elif not found.launches:
        raise NoVerdict("nothing was checked: no program started $JAN_BIN, or `jan` from PATH")
    return 1 if status or found.failures else 0


def _run(command: list[str], env: dict[str, str]) -> int:
    try:
        return subprocess.run(command, env={**os.environ, **env}, check=False).returncode
    except OSError as error:
        raise BadInput(f"cannot start {text.line(command[0])}: {error.strerror}") from None


def _serve(path: Path) -> int:
    with contextlib.suppress(KeyboardInterrupt):
        print(path, flush=True)
        while sys.stdin.buffer.read(65536):
            pass
    return 0
