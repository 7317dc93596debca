"""Keeps keys out of a transcript, so that no recording or report can hold one."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence

REDACTED = "[redacted]"
_SECRET_FLAG = re.compile(r"(?i)-H|--(?:[\w-]*-)?(?:key|headers?|token|secret|password)")
_SECRET_HEADER = re.compile(r"(?i)auth|key|token|secret|cookie")
_SECRET_VARIABLE = re.compile(r"(?i)(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD|HEADERS)$")
_URL_FLAG = re.compile(r"(?i)--(?:[\w-]*-)?url")
_SECRET_IN_URL = re.compile(r"(?<=://)[^/]+(?=@)|(?<==)[^&]+")
_SHORTEST_ECHO = 8
"""A shorter value may occur in a frame by chance, and replacing it there would change the frame's meaning."""


def _flag_values(args: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """For each argument: the flag that it is a value of, what comes before that value, and the value."""
    for previous, arg in zip(["", *args], args, strict=False):
        flag, equals, value = arg.partition("=")
        if _SECRET_FLAG.fullmatch(previous) or _URL_FLAG.fullmatch(previous):
            yield previous, "", arg
        else:
            yield flag if equals else "", flag + equals, value


def redact_args(args: Sequence[str]) -> list[str]:
    """A command line without the value of any key or header flag, or the password and query of a URL flag."""
    redacted = []
    for flag, before, value in _flag_values(args):
        if _SECRET_FLAG.fullmatch(flag):
            redacted.append(before + REDACTED)
        else:
            redacted.append(before + (_SECRET_IN_URL.sub(REDACTED, value) if _URL_FLAG.fullmatch(flag) else value))
    return redacted


def redact_headers(headers: Mapping[str, str], key: str) -> dict[str, str]:
    """HTTP headers without credentials, whether they are in a header meant for them or hold `key` elsewhere."""
    return {name: REDACTED if _SECRET_HEADER.search(name) or key in value else value for name, value in headers.items()}


class Redactor:
    """Removes a process's secrets from its traffic. An error message may quote a key, for one."""

    def __init__(self, args: Sequence[str], environment: Mapping[str, str]) -> None:
        values = [value for name, value in environment.items() if _SECRET_VARIABLE.search(name)]
        for flag, _, value in _flag_values(args):
            if _SECRET_FLAG.fullmatch(flag):
                values.append(value)
            elif _URL_FLAG.fullmatch(flag):
                values += _SECRET_IN_URL.findall(value)
        # Of `Name: Bearer value`, the last word may be quoted alone.
        values += [re.split(r"[:\s]", line.strip())[-1] for value in values for line in value.splitlines()]
        secrets = [value for value in values if len(value) >= _SHORTEST_ECHO and not value.isdigit()]
        spellings = {os.fsencode(each) for secret in secrets for each in (secret, json.dumps(secret)[1:-1])}
        self._spellings = sorted(spellings, key=len, reverse=True)

    def redact(self, raw: bytes) -> bytes:
        for spelling in self._spellings:
            raw = raw.replace(spelling, REDACTED.encode())
        return raw
