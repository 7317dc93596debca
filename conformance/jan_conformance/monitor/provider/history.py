"""What has been said in a conversation, and so what a request for it must hold and may hold.

Texts are counted and not matched one to one, since a case may say the same thing many times.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from jan_conformance.monitor.base import brief
from jan_conformance.monitor.provider.conversation import NOTE_TAGS, Conversation, ItemKind, WireItem
from jan_conformance.spec.schemas import dig
from jan_conformance.spec.tool_names import HOST_PREFIX

ONCE_UNCHANGED = "PROV-HISTORY-006"
"""The rule for whatever no promise of Jan's covers."""
NEVER = math.inf
_MOST_SAID, _MOST_CHARACTERS, _MOST_DISCARDED = 1000, 2_000_000, 2000
_WHOSE = {"user": "the user's text", "assistant": "the model's text", "result": "the host's answer"}


class Breach(NamedTuple):
    rule: str
    expected: str
    got: str


@dataclass(frozen=True, slots=True)
class Said:
    """A prompt, a steering message, a host's answer, or the text of one reply."""

    kind: ItemKind
    pieces: tuple[str, ...] = ()
    """Its text parts. With none, it stands for any text."""
    rule: str = ONCE_UNCHANGED
    """What a request breaks by lacking it. In a history, empty for that history's own rule."""
    due: float = NEVER
    """Every main request after the entry with this index must hold it."""
    exact: bool = False
    """It is an answer of one string, which reaches the model with nothing added."""
    call: tuple[str, str] | None = None

    @property
    def text(self) -> str:
        return "".join(self.pieces) if self.kind == "result" else "".join(self.pieces).strip()

    @property
    def key(self) -> int:
        return hash((self.kind, self.text))


def text_parts(content: Any) -> tuple[str, ...]:
    """Those of a string or a list of parts. Jan may escape its own tags, so a text that has one reads as any."""
    texts = [dig(part, "text") for part in content] if isinstance(content, list) else [content]
    pieces = tuple(text for text in texts if isinstance(text, str))
    return () if any(tag in piece for piece in pieces for tag in NOTE_TAGS) else pieces


@dataclass
class History:
    said: list[Said] = field(default_factory=list)
    complete: bool = True
    """The conversation holds nothing of the client's or the model's that is not in `said`."""
    rule: str = "RPC-SESSION-010"
    """What a request breaks by lacking a part of an earlier turn."""
    discarded: dict[int, str] = field(default_factory=dict)
    """By key, the texts that it must not hold, each with the rule that says so."""
    sent: Conversation | None = None
    """The last request of its latest completed turn."""
    compacted: bool = False

    def copy(self, rule: str) -> History:
        return replace(self, said=list(self.said), discarded=dict(self.discarded), rule=rule)

    def add(self, *said: Said) -> None:
        """Add what a turn has left behind."""
        self.said += said
        characters = sum(len(piece) for each in self.said for piece in each.pieces)
        if len(self.said) > _MOST_SAID or characters > _MOST_CHARACTERS:
            self.forget()

    def forget(self) -> None:
        """Ask nothing more about what has been said so far."""
        self.said, self.complete, self.sent = [], False, None

    def discard(self, rule: str, *said: Said) -> None:
        self.discarded |= {each.key: rule for each in said}
        if len(self.discarded) > _MOST_DISCARDED:
            self.discarded.clear()

    def earlier(self) -> list[Said]:
        return [each if each.rule else replace(each, rule=self.rule) for each in self.said]


def _as_sent(said: Sequence[Said], conversation: Conversation) -> Iterator[Said]:
    """Gemini gets an answer that is a JSON object as a value, so its text is gone."""
    for each in said:
        parsed = conversation.api == "gemini" and each.kind == "result" and each.text.lstrip().startswith("{")
        yield replace(each, pieces=(), exact=False) if parsed else each


def missing(said: Sequence[Said], conversation: Conversation, index: float, *, blame_latest: bool) -> Breach | None:
    """What is due at the entry `index`, and is not in the request. Of equal texts, one is chosen to name the rule."""
    groups: defaultdict[tuple[ItemKind, tuple[str, ...], bool], list[Said]] = defaultdict(list)
    for each in _as_sent(said, conversation):
        if each.due < index:
            groups[each.kind, () if each.kind == "assistant" else each.pieces, each.exact].append(each)
    results, users = conversation.texts("result"), conversation.texts("user")
    exactly, joined = Counter(results), "\0".join(users)
    for (kind, pieces, exact), group in groups.items():
        if kind == "assistant":
            found = len(conversation.texts(kind))
        elif kind == "user":
            found = min((joined.count(piece) for piece in pieces if piece.strip()), default=len(group))
        else:
            found = exactly[pieces[0]] if exact else sum(all(each in text for each in pieces) for text in results)
        if found < len(group):
            blamed = group[-1 if blame_latest else 0]
            what = f"{_WHOSE[kind]} {brief(blamed.text)}" if pieces else _WHOSE[kind]
            got = f"{_times(found)}, among {brief(conversation.texts(kind)[-5:], 400)}"
            return Breach(blamed.rule, f"{what} in the request, {_times(len(group))}", got)
    return None


def surplus(
    said: Sequence[Said], conversation: Conversation, rule_against: Callable[[int], str | None]
) -> Breach | None:
    """A text that is there more often than it was said here. One that has no rule against it is the runtime's own."""
    allowed: Counter[tuple[ItemKind, str]] = Counter()
    unknown: Counter[ItemKind] = Counter()
    for each in _as_sent(said, conversation):
        if not each.pieces or (each.kind == "result" and not each.exact):
            unknown[each.kind] += 1
            continue
        allowed[each.kind, each.text] += 1
        if len(each.pieces) > 1:
            allowed.update((each.kind, piece.strip()) for piece in each.pieces)
    # The model's text is known only from `token` events, so it is judged only if there is too much of it in all.
    too_many_replies = len(conversation.texts("assistant")) > sum(each.kind == "assistant" for each in said)
    found = Counter(
        (item.kind, item.text if item.kind == "result" else item.text.strip())
        for item in conversation.items
        if item.kind == "user"
        or (item.kind == "assistant" and too_many_replies)
        or (item.kind == "result" and item.text and item.call[0].startswith(HOST_PREFIX))
    )
    for (kind, text), count in found.items():
        most = allowed[kind, text]
        if count > most + unknown[kind] and (rule := rule_against(hash((kind, text)))):
            return Breach(rule, f"{_WHOSE[kind]} {brief(text)} {_times(most)} in the request", _times(count))
    return None


def misplaced(said: Sequence[Said], conversation: Conversation, index: int) -> Breach | None:
    """An answer that is the result of another call than its own."""
    answers = [each for each in _as_sent(said, conversation) if each.exact and each.call and each.due < index]
    results = [item for item in conversation.items if item.kind == "result"]
    pairs = {(item.call, item.text) for item in results}
    calls = {item.call for item in results}
    for answer in answers:
        if answer.call in calls and (answer.call, answer.text) not in pairs:
            got = brief([item.text for item in results if item.call == answer.call][-1])
            return Breach(answer.rule, f"{brief(answer.text)} as the result of its own call of {answer.call[0]}", got)
    return None


def dropped(said: Sequence[Said], earlier: Conversation, later: Conversation, rule: str) -> Breach | None:
    """A message of one request that a later one lacks, or has in another place. Each API words them in its own way."""
    if earlier.api != later.api:
        return None
    own = {each.text for each in said if each.kind == "user"}

    def trimmed(item: WireItem) -> WireItem:
        return item._replace(text=item.text.strip()) if item.kind == "user" else item

    rest = map(trimmed, later.items)
    for item in map(trimmed, earlier.items):
        if (item.kind != "user" or item.text in own) and item not in rest:
            what = f"the {item.kind} message {brief(item.text)}" if item.text else f"a {item.kind} of {item.call[0]}"
            return Breach(rule, "the messages of the request before, in order", f"{what} is gone, changed or moved")
    return None


def _times(count: int) -> str:
    return {0: "not at all", 1: "once"}.get(count, f"{count} times")
