"""Keeps keys out of a transcript, so that no recording or report can hold one."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

REDACTED = "[redacted]"
_SECRET_FLAG = re.compile(r"(?i)-H|--(?:[\w-]*-)?(?:key|headers?|token|secret|password)")
_SECRET_HEADER = re.compile(r"(?i)auth|key|token|secret|cookie")
_URL_FLAG = re.compile(r"(?i)--(?:[\w-]*-)?url")
_USER_INFO = re.compile(r"(?<=://)[^/]*(?=@)")
_QUERY_VALUE = re.compile(r"(?<=[?&])([^=&]*=)[^&]*")


def redact_args(args: Sequence[str]) -> list[str]:
    """A command line without the value of any key or header flag, or the password and query of a URL flag."""
    redacted = []
    for previous, arg in zip(["", *args], args, strict=False):
        flag, equals, value = arg.partition("=")
        if _SECRET_FLAG.fullmatch(previous) or _URL_FLAG.fullmatch(previous):
            redacted.append(_redact_value(previous, arg))
        else:
            redacted.append(f"{flag}={_redact_value(flag, value)}" if equals else arg)
    return redacted


def _redact_value(flag: str, value: str) -> str:
    if _SECRET_FLAG.fullmatch(flag):
        return REDACTED
    if _URL_FLAG.fullmatch(flag):
        return _QUERY_VALUE.sub(rf"\1{REDACTED}", _USER_INFO.sub(REDACTED, value))
    return value


def redact_headers(headers: Mapping[str, str], key: str) -> dict[str, str]:
    """HTTP headers without credentials, whether they are in a header meant for them or hold `key` elsewhere."""
    return {name: REDACTED if _SECRET_HEADER.search(name) or key in value else value for name, value in headers.items()}
