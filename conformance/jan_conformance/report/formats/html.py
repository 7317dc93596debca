"""`report.html`: one file that needs no network."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter
from pathlib import Path

import jinja2
from markupsafe import Markup

from jan_conformance import text
from jan_conformance.report import examples
from jan_conformance.report.summary import SIGNATURE, Summary
from jan_conformance.results import frame

_PAGE = Path(__file__).with_name("page")


def render(summary: Summary) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        optimized=False,  # for a single rendering, folding constants costs more than it saves
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(prose=prose, block=_block, frame=frame, count=text.count, cut=text.line)
    script = (_PAGE / "report.js").read_text(encoding="utf-8")
    report = summary.report
    return environment.get_template("report.html.jinja").render(
        summary=summary,
        report=report,
        disputed=[rule for rule in report.requirements if rule.dispute],
        groups=examples.groups,
        case_counts=Counter(case.status for case in report.cases),
        signature=SIGNATURE,
        style=Markup((_PAGE / "report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _printable(value: object) -> object:
    """Every value passes here, so a template cannot forget to spell out a binary's control characters."""
    return text.line(value, 2_000) if type(value) is str else value


def _block(value: str, limit: int = 40, tail: bool = False) -> Markup:
    return Markup("\n").join(text.lines(value, limit, tail=tail))


def prose(value: str) -> Markup:
    """A statement as HTML, in which only its backticks have a meaning."""
    return Markup().join(Markup("<code>{}</code>").format(part) if code else part for part, code in text.spans(value))
