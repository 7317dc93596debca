"""Text from a binary, made safe to show. Every format passes such text through here before its own escaping."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

_SUSPECT = re.compile(r"[^ -~]")
_CI_COMMAND = re.compile(r"##[A-Za-z]{0,10}\[|^ *:(?=:)")
"""CI runners obey `##[`, `##vso[` and `##teamcity[` anywhere in a line of the log, and `::` at its start."""
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&$!#@:]|(?<=www)\.", re.IGNORECASE)


def line(text: str, limit: int = 600) -> str:
    """One line of printable text, cut with a mark.

    Controls, escape sequences, bidi marks, line separators and lone surrogates are spelled out, as in `\\x1b`. So is
    one character of whatever a CI runner would take for a command.
    """
    shown = _CI_COMMAND.sub(_spell_last, _SUSPECT.sub(_spell, text[:limit]))
    return shown if len(text) <= limit else f"{shown}... [{len(text) - limit:,} more characters]"


def whole(text: str) -> str:
    """As `line`, but never cut."""
    return line(text, len(text))


def lines(text: str, limit: int = 40, *, tail: bool = False) -> list[str]:
    """The first or last `limit` lines, each as `line` gives it, with a mark for the rest."""
    every = text.replace("\r\n", "\n").rstrip("\n").split("\n") if text.strip() else []
    mark = [f"... [{count(len(every) - limit, 'more line')}]"] if len(every) > limit else []
    shown = [line(each) for each in (every[-limit:] if tail else every[:limit])]
    return mark + shown if tail else shown + mark


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: list[str] | tuple[str, ...], limit: int) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(line(name, 200) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def markdown(text: str, limit: int = 600) -> str:
    """The suite's own prose, in which no character has a meaning to Markdown."""
    return _MARKDOWN.sub(r"\\\g<0>", line(text, limit))


def spans(text: str) -> list[tuple[str, bool]]:
    """A statement in printable pieces, and for each whether it stood in backticks."""
    return [(piece, bool(index % 2)) for index, piece in enumerate(re.split("`([^`]+)`", whole(text)))]


def prose(text: str) -> str:
    """A statement as Markdown, in which only its backticks have a meaning."""
    return "".join((code if is_code else markdown)(piece, len(piece)) for piece, is_code in spans(text))


def code(text: str, limit: int = 600) -> str:
    """A Markdown code span, for a binary's text: GitHub turns escaped prose into links and mentions, but not code."""
    shown = line(text, limit)
    ticks = _ticks(shown, 1)
    return f"{ticks} {shown} {ticks}" if "`" in shown or not shown.strip() else f"`{shown}`"


def fenced(block: list[str]) -> str:
    """A Markdown code block, of lines that are already printable, which none of them can close."""
    body = "\n".join(block)
    ticks = _ticks(body, 3)
    return f"{ticks}text\n{body}\n{ticks}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table, of cells that are already Markdown. A bar would end a cell even inside a code span."""
    escaped = ((re.sub(r"\\?\|", r"\\|", cell) for cell in row) for row in (header, ["---"] * len(header), *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped)


def _spell_last(match: re.Match[str]) -> str:
    return f"{match[0][:-1]}\\x{ord(match[0][-1]):x}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _spell(match: re.Match[str]) -> str:
    return match[0] if match[0].isprintable() else match[0].encode("unicode_escape").decode("ascii")
