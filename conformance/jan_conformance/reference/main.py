"""The command line: the same commands, flags and exit statuses as `jan`."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import sys

from . import VERSION, Failure
from .options import Options, UsageError

HELP = """\
The reference runtime of jan-conformance. This is not Jan: it imitates Jan's wire protocol so that the suite can be
tested. It calls models on loopback only, and runs no shell command and no web tool.

Usage: jan-conformance-reference COMMAND

Commands:
  config set --provider ID [--api-key KEY] [--base-url URL] [--model ID]... [--api-type TYPE]
  config unset --provider ID
  config path
  config list
  cli models list [--project DIR]
  cli agent status [--project DIR]
  cli agent rpc
  cli agent run [--project DIR] [--model ID] [--output-format text|json|stream-json]
                [--input-format text|stream-json] [--host-tools FILE] [--host-gate] [--safe] [--max-turns N]
                [--resume=ID | --continue] [--fork-session] [--max-session-tokens N] [--max-budget-usd X]
                [--provider ID] [--api-key KEY] [--base-url URL] TASK
  cli agent schema [--out FILE]
  cli agent rpc-schema [--out FILE]
  faults [--json]    list the faults, variants and older builds that JAN_REFERENCE_FAULT=NAME[,NAME...] turns on

Options:
  -h, --help
  -V, --version"""

_RUN_FLAGS = (
    "project= model= output-format= input-format= host-tools= host-gate safe max-turns= resume? "
    "continue fork-session max-session-tokens= max-budget-usd= provider= api-key= base-url= TASK"
)

# Command: the module and function that serve it, and its flags in the notation of `Options`.
COMMANDS = {
    "config set": ("commands", "config_set", "provider= api-key= base-url= model* api-type="),
    "config unset": ("commands", "config_unset", "provider="),
    "config path": ("commands", "config_path", ""),
    "config list": ("commands", "config_list", ""),
    "cli models list": ("commands", "models_list", "project="),
    "cli agent status": ("commands", "agent_status", "project="),
    "cli agent rpc": ("rpc", "serve", ""),
    "cli agent run": ("headless", "run", _RUN_FLAGS),
    "cli agent schema": ("schemas", "print_stream_schema", "out="),
    "cli agent rpc-schema": ("schemas", "print_rpc_schema", "out="),
    "faults": ("faults", "print_list", "json"),
}


def dispatch(arguments: list[str]) -> int:
    if arguments[:1] in (["--version"], ["-V"]):
        print(f"jan {VERSION}")
        return 0
    if "--help" in arguments or "-h" in arguments:
        print(HELP)
        return 0
    for command, (module, function, flags) in COMMANDS.items():
        words = command.split()
        if arguments[: len(words)] == words:
            options = Options(flags, arguments[len(words) :])
            handler = getattr(__import__(module, globals(), level=1), function)
            return handler(options) or 0
    raise UsageError(f"unrecognized subcommand '{' '.join(arguments)}'" if arguments else "a command is required")


def execute(arguments: list[str]) -> int:
    try:
        if names := os.environ.get("JAN_REFERENCE_FAULT"):
            from .faults import install

            install(names)
        return dispatch(arguments)
    except UsageError as error:
        print(f"error: {error}\n\nFor more information, try '--help'.", file=sys.stderr)
        return 2
    except (Failure, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1


def main() -> None:
    # Jan handles no signal, so SIGINT ends it at once.
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    status = execute(sys.argv[1:])
    try:
        sys.stdout.flush()
    finally:
        # Threads may still be blocked on stdin or a socket, and interpreter shutdown only costs time.
        os._exit(status)
