"""`report.html`: one file that needs no network."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from jan_conformance import text
from jan_conformance.report import examples, failure_text
from jan_conformance.report.summary import EXPECTED_TEXT, SIGNATURE, Summary
from jan_conformance.results import CaseResult, TraceLine, frame
from jan_conformance.spec.listing import LEVEL_MEANINGS

_PAGE = Path(__file__).with_name("page")
_FAILURES_SIZE = 1_000_000
"""The characters that all failures share for their transcripts. This keeps the page under 3 MB however many fail."""
_STEP_MARKUP = 260


def render(summary: Summary) -> str:
    filters = {"block": _block, "frame": _frame, "whole": _whole, "count": text.count, "cut": text.line}
    return render_page(
        _PAGE / "report",
        {**filters, "case": summary.cases.__getitem__},
        summary=summary,
        report=summary.report,
        room=_FAILURES_SIZE // max(len(summary.failed), 1),
        fitted=_fitted,
        stopped_by=_stopped_by,
        failure_text=failure_text,
        groups=examples.groups,
        cases_run=sum(case.status not in ("deselected", "interrupted", "platform") for case in summary.report.cases),
        levels=LEVEL_MEANINGS,
        expected_text=EXPECTED_TEXT,
        signature=SIGNATURE,
    )


def render_page(stem: Path, filters: Mapping[str, Any], **values: object) -> str:
    """The template `STEM.html.jinja`, with `STEM.css` and `STEM.js` inside it."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(stem.parent),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        optimized=False,  # for a single rendering, folding constants costs more than it saves
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(filters, prose=prose)
    environment.globals.update(values)
    style, script = (Markup(stem.with_suffix(suffix).read_text(encoding="utf-8")) for suffix in (".css", ".js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template(f"{stem.name}.html.jinja").render(style=style, script=script, script_hash=digest)


def _fitted(trace: list[TraceLine], room: int) -> list[TraceLine]:
    """As much of a transcript as fits: first the offending frame, then the steps nearest to it."""
    centre = next((index for index, step in enumerate(trace) if step.offending), len(trace) - 1)
    kept: dict[int, TraceLine] = {}
    left = room
    for index in sorted(range(len(trace)), key=lambda each: (each - centre) * 4 if each > centre else centre - each):
        step = trace[index]
        limit = room * 2 // 3 if step.offending else room // 25
        cut = len(step.body[limit:].encode("utf-8", "replace"))
        step = replace(step, body=step.body[:limit], cut_bytes=step.cut_bytes + cut)
        left -= len(_frame(step)) + _STEP_MARKUP
        if left < 0 and kept:
            break
        kept[index] = step
    first, *others = sorted(kept)
    skipped = first + sum(step.skipped for step in trace[: first + 1])
    return [replace(kept[first], skipped=skipped), *(kept[index] for index in others)]


def _stopped_by(case: CaseResult, rule: str) -> list[str]:
    """The other rules whose failure explains why this case of `rule` did not pass."""
    broken = [failure.requirement for failure in case.failures]
    if case.status == "pass" or rule in broken:
        return []
    return [case.blocked_by] if case.blocked_by else broken[:3]


def _printable(value: object) -> object:
    """Every value passes here, so a template cannot forget to spell out a binary's control characters."""
    return text.line(value, 2_000) if type(value) is str else value


def _content(printable: str) -> Markup:
    """For between tags, where quotes need no escape. Frames are full of them."""
    return Markup(escape(printable, quote=False))


def _whole(value: str) -> Markup:
    return _content(text.whole(value))


def _frame(step: TraceLine, limit: int = 50_000) -> Markup:
    return _content(frame(step, limit))


def _block(value: str, limit: int = 40, tail: bool = False) -> Markup:
    return _content("\n".join(text.lines(value, limit, tail=tail)))


def prose(value: str) -> Markup:
    """A statement as HTML, in which only its backticks have a meaning."""
    return Markup().join(Markup("<code>{}</code>").format(part) if code else part for part, code in text.spans(value))
