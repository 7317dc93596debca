"""Text arrives whole however long it is and wherever it is divided, and nothing shows half a character."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import Any

from jan_conformance.generate.cuts.examples import BEHIND, CARRIERS, SIZES, Example, examples, parse
from jan_conformance.generate.cuts.story import RpcStory, RunStory, TextDiffers
from jan_conformance.generate.property import Property, PropertyRun
from jan_conformance.transcript.entries import Entry

WHOLE_CHARACTERS = "PROV-WIRE-016"

_HIGH, _LOW = r"\\u[dD][89abAB]\w\w", r"\\u[dD][c-fC-F]\w\w"
_ESCAPED_HALF = re.compile(rf"\\u[fF]{{3}}[dD]|{_HIGH}(?!\\?{_LOW})|(?<!{_HIGH})(?<!{_HIGH}\\){_LOW}")
"""The escape of U+FFFD, or of a surrogate without its partner, also in JSON that is held in a JSON string."""


def broken_character(data: bytes) -> str | None:
    """The text up to the first trace of a character that was cut. No example has one to begin with."""
    text = data.decode(errors="replace")
    end = text.find("\ufffd") + 1
    if not end and "\\u" in text and (found := _ESCAPED_HALF.search(text)):
        end = found.end()
    return f"...{text[max(end - 30, 0) : end]}" if end else None


class Cuts(Property):
    """An example is the fields of an `Example`."""

    per_process = 20

    def __init__(self, transport: str) -> None:
        self._transport = transport
        self.kinds = [
            *(f"{transport} text: {carrier}" for carrier in CARRIERS[transport]),
            *(f"{transport} client: {how}" for how in ("parts a character", "fills the pipe exactly", BEHIND)),
        ]

    def draw(self, count: int, seed: str) -> Iterator[Any]:
        return itertools.islice(examples(self._transport), count)

    def admits(self, example: Any) -> bool:
        return parse(example) is not None and example["transport"] == self._transport

    def describe(self, example: Any) -> str:
        it = Example(**example)
        facts = {
            f"on {it.transport}, {it.size} bytes of {it.width}-byte characters as: {', '.join(it.carriers)}": True,
            f"{'x' * it.shift!r} before and after them": it.shift,
            f"the answer in {it.deltas} deltas": it.deltas > 1,
            f"the client's lines in two writes, parted after byte {it.parted} of a character": it.parted,
            f"the client's lines padded to {it.line_bytes} bytes": it.line_bytes,
            f"a reader that {it.reader}": it.reader,
        }
        return "\n".join(fact for fact, applies in facts.items() if applies)

    def shortcuts(self, example: Any) -> Iterator[Any]:
        return ({**example, "size": size} for size in SIZES if size < example["size"])

    async def check(self, run: PropertyRun, example: Any) -> None:
        it, entries = Example(**example), run.lab.supervisor.transcript.entries
        ways = {"parts a character": it.parted, "fills the pipe exactly": it.line_bytes, it.reader: it.reader}
        run.kinds.update(f"{it.transport} text: {carrier}" for carrier in it.carriers)
        run.kinds.update(f"{it.transport} client: {how}" for how, used in ways.items() if used)
        start, saved = len(entries), set(_saved_files(run))
        with contextlib.suppress(TextDiffers):
            await (RpcStory if it.transport == "rpc" else RunStory)(run, it).play()
            places: list[tuple[str, bytes, Entry | None]] = [
                ("its output" if each.kind == "frame" else "a request to the model", each.raw, each)
                for each in entries[start:]
                if each.sender == "binary" and each.kind in ("frame", "request")
            ]
            places += [(f"the saved {path.name}", path.read_bytes(), None) for path in _saved_files(run) - saved]
            _check_characters(run, places)


def _saved_files(run: PropertyRun) -> set[Any]:
    stores = run.lab.supervisor.sandbox.stores()
    return {path for store in stores for pattern in ("json", "jsonl") for path in store.glob(f"threads/*/*.{pattern}")}


def _check_characters(run: PropertyRun, places: list[tuple[str, bytes, Entry | None]]) -> None:
    found = ((f"{broken} in {place}", entry) for place, data, entry in places if (broken := broken_character(data)))
    got, entry = next(found, ("", None))
    run.check(WHOLE_CHARACTERS, not got, "whole characters only", got, entry)
