"""How a rule failed, in words that are the same in every run that shows the same defect."""

from __future__ import annotations

import re

from jan_conformance import text
from jan_conformance.results import CaseResult, Failure

SEPARATOR = " | "
_READ = 2000
_KEPT = 300
_VARYING = [
    (re.compile(pattern), mask)
    for pattern, mask in (
        (r"[\w./-]*\.\.\. [(\[][\d,]+ more \w+[)\]]", "..."),
        (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?|\b\d\d:\d\d:\d\d(\.\d+)?", "<time>"),
        (r"\b(localhost|\d+\.\d+\.\d+\.\d+)(:\d+)?", "<address>"),
        (r"(?<![\w/>.])(?<!POST )(?<!GET )(?!/v\d)(/[^\s/'\",:;)\]}]+){2,}/?", "<path>"),
        (r"(?<![\w/>.-])(?:[\w.-]+/){3,}", "<path>/"),
        (r"\b\d+\.\d+\.\d+[\w.+-]*", "<version>"),
        (r"\b\d+(\.\d+)? ?(ms|s|seconds?)\b", "<duration>"),
        (r"\b[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b", "<id>"),
        (r"(?<![\w-])(?:[A-Za-z]+[-_]+)*(?:(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{8,}|[0-9a-f]{8,})\b", "<id>"),
        (r"\b([A-Za-z]+[-_])+\d+([-_]\d+)*\b", "<id>"),
        (r"""((?:\b(?:id|pid|request)|Id|_id)["']?[:=]? ?)(\d+\b|"[^"]*"|'[^']*')""", r"\1<id>"),
        (r"""(_(?:ms|bytes|at)["']?[:=]? ?)\d+(\.\d+)?""", r"\1<number>"),
        (r"""(?<![\w"'])\d+\.\d+\b|(?<![\w-])(?<!status )\d[\d,]+\d\b""", "<number>"),
        # Where a long text was cut depends on the length of every masked value before the cut.
        (r"(<(?:id|path|time|address|version|duration|number)>).*\.\.\..*", r"\1..."),
    )
]
_DATA = re.compile(r"[{\[].*")
_REPEATED = re.compile(r"(<id>)(, <id>)+")
_FRAME_NAME = re.compile(r"""["'](?:method|type)["']: ?["']([\w/]+)""")
_VALUE = re.compile(r"""(?<!\w)("[^"]*("|$)|'[^']*('|$))|<\w+>|(?<![\w-])\d+""")


def signature(case: CaseResult, failure: Failure) -> str:
    """What was expected and what was got, less the ids, times, ports and paths.

    A monitor quotes whichever frame came first, so only the frame's name stays. The values in a failure on generated
    input change with the seed, so only its symptom stays.
    """
    expected, got = _masked(failure.expected), _masked(failure.got)
    if failure.origin == "monitor":
        expected, got = (_REPEATED.sub(r"\1", _DATA.sub(_frame_name, part)) for part in (expected, got))
    whole = f"{expected[:_KEPT]}{SEPARATOR}{got[:_KEPT]}"
    if not is_generated(case, failure):
        return whole
    return symptom(whole) if failure.origin == "monitor" else symptom(whole).partition(SEPARATOR)[0]


def is_generated(case: CaseResult, failure: Failure) -> bool:
    return failure.example is not None or case.examples > 0


def symptom(whole: str) -> str:
    """A signature without its values: the check that failed, and the kind of thing that it found."""
    parts = (_VALUE.sub("_", _DATA.sub("_", part.partition(": ")[0])) for part in whole.split(SEPARATOR, 1))
    return SEPARATOR.join(part.strip() for part in parts)


def matches(known: str, case: CaseResult, failure: Failure) -> bool:
    """Whether the failure is the one with that signature. Generated input can show any value of the same symptom."""
    return signature(case, failure) in ((known, symptom(known)) if is_generated(case, failure) else (known,))


def _masked(words: str) -> str:
    words = " ".join(words[:_READ].split())
    for pattern, mask in _VARYING:
        words = pattern.sub(mask, words)
    return text.line(words.replace(SEPARATOR, " / "), _READ).strip()


def _frame_name(data: re.Match[str]) -> str:
    name = _FRAME_NAME.search(data[0])
    return f"{{{name[1] if name else '...'}}}"
