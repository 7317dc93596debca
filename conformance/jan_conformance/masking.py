"""Keeps the secret values of `--env` out of everything that a run prints or writes."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Iterable
from typing import Any, TypeVar
from urllib.parse import quote

T = TypeVar("T")

MASK = "[redacted]"
_SHORTEST = 4
"""A shorter value, such as `1`, occurs in any text by chance."""
_PIECE = 8
"""Any piece of a value that is this long is masked, so a value that was cut or split is too."""
_SHORTEST_CUT_TEXT = 40

_SECRET_NAME = re.compile(
    r"(?i)key|token(?!s)|secret|pass|pwd|credential|auth|cookie|private|header|dsn|(?<![a-z])pat$"
)
_SECRET_FORM = re.compile(
    r"://[^/\s]*@|(?i:bearer |basic |(?:key|token|secret|password|sig)=)|-----BEGIN"
    r"|^(?:sk-|sk_|gh[pousr]_|github_pat_|glpat-|xox.-|hf_|AKIA|AIza|eyJ)|^(?=.*\d)(?=.*[A-Za-z])\w[\w+/=-]{23,}$"
)
_OWN_FIELDS = frozenset(
    {"id", "requirement", "requirements", "blocked_by", "checks", "status", "origin", "party", "sender", "receiver"}
    | {"kind", "path", "sha256", "fault", "release"}
)
"""Fields of results and entries that the suite fills in, and that a value must not corrupt by chance."""


def looks_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _SECRET_FORM.search(value))


def _spellings(value: str) -> set[str]:
    """The value as it is and as programs escape it, also twice over, as JSON in a JSON string is."""

    def escaped(text: str) -> set[str]:
        as_json = json.dumps(text)[1:-1]
        return {
            text,
            as_json,
            as_json.replace("/", "\\/"),
            json.dumps(text, ensure_ascii=False)[1:-1],
            repr(text)[1:-1],
            ascii(text)[1:-1],
            repr(text.encode(errors="replace"))[2:-1],
        }

    return {twice for once in escaped(value) for twice in escaped(once)} | {quote(value, "", errors="replace")}


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        spellings = {each for secret in secrets if len(secret) >= _SHORTEST for each in _spellings(secret)}
        self._pieces = {each[at : at + _PIECE] for each in spellings for at in range(max(len(each) - _PIECE, 0) + 1)}
        self._lengths = sorted({len(piece) for piece in self._pieces})
        alphabet = re.escape("".join(set("".join(spellings))))
        self._candidates = re.compile(f"[{alphabet}]{{{self._lengths[0]},}}") if spellings else None
        starts = "|".join({re.escape(each[:length]) for each in spellings for length in range(_SHORTEST, _PIECE)})
        self._cut_start = re.compile(rf"(?:{starts})(?=\.\.\.|\Z)")

    def text(self, text: str) -> str:
        if self._candidates is None:
            return text
        masked = self._candidates.sub(self._mask_pieces, text)
        return self._cut_start.sub(MASK, masked) if len(text) >= _SHORTEST_CUT_TEXT else masked

    def _mask_pieces(self, candidate: re.Match[str]) -> str:
        text, done = candidate[0], 0
        parts: list[str] = []
        for at in range(len(text)):
            for length in self._lengths:
                if text[at : at + length] in self._pieces:
                    if at > done or not parts:
                        parts += [text[done:at], MASK]
                    done = max(done, at + length)
        return "".join(parts) + text[done:]

    def data(self, value: T) -> T:
        """A copy of text, bytes, JSON values or data classes of them, masked throughout."""
        masked: T = value if self._candidates is None else self._copy(value)
        return masked

    def _copy(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, bytes):
            return self.text(value.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")
        if isinstance(value, list | tuple):
            items = list(map(self._copy, value))
            return tuple(items) if isinstance(value, tuple) else items
        if isinstance(value, dict):
            return {self._copy(key): self._copy(item) for key, item in value.items()}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = (field.name for field in dataclasses.fields(value) if field.name not in _OWN_FIELDS)
            return dataclasses.replace(value, **{name: self._copy(getattr(value, name)) for name in names})
        return value
