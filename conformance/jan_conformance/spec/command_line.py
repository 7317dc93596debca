"""What the arguments of `jan` say about the protocol that it will speak."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

_SWITCHES = ("--safe", "--host-gate", "--resume", "--continue", "--fork-session")


class CommandLine:
    """The arguments of one launch, without the program's name."""

    def __init__(self, args: Sequence[str]) -> None:
        self._args = list(itertools.takewhile(lambda arg: arg != "--", args))
        last, before = [*reversed(args), "", ""][:2]
        plain = not last.startswith("-") and ("=" in before or before in _SWITCHES or not before.startswith("-"))
        self.task = last if plain or before == "--" else None
        """The task of a run, if it is plainly the last argument."""
        words = [arg for arg in self._args if not arg.startswith("-")]
        asks_for_help = self.has("--help") or self.has("-h")
        self.command = words[2] if words[:2] == ["cli", "agent"] and words[2:] and not asks_for_help else None
        """What follows `cli agent`, such as `rpc` or `run`."""

    def has(self, flag: str) -> bool:
        return any(arg.partition("=")[0] == flag for arg in self._args)

    def value(self, flag: str) -> str | None:
        """The last value of a flag, written as `--flag value` or `--flag=value`."""
        found = None
        for arg, following in itertools.zip_longest(self._args, self._args[1:]):
            name, equals, value = arg.partition("=")
            if name == flag:
                found = value if equals else following
        return found

    @property
    def is_rpc(self) -> bool:
        return self.command == "rpc"

    @property
    def prints_records(self) -> bool:
        """It is a run with stream-json output."""
        return self.command == "run" and self.value("--output-format") == "stream-json"

    @property
    def reads_records(self) -> bool:
        """It is a run with stream-json input."""
        return self.command == "run" and self.value("--input-format") == "stream-json"

    @property
    def speaks_protocol(self) -> bool:
        """It uses either transport, or a flag that needs one."""
        hosts_tools = self.command == "run" and (self.has("--host-tools") or self.has("--host-gate"))
        return self.is_rpc or self.prints_records or self.reads_records or hosts_tools
