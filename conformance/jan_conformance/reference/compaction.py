"""Compaction: the older messages of a conversation give way to a summary, and the newest stay whole."""

from __future__ import annotations

from . import Failure, jsonio, parts
from .agent import NOTE_MARK, attach_note, note
from .exchange import estimate_tokens

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .agent import Run
    from .exchange import Exchange
    from .jsonio import Object

# Clients tell a summary request from a step by these words.
REQUEST_MARK = "[Compaction request from the harness]"
_QUOTED = "The earlier conversation was compacted. The user wrote:\n"
_SUMMARY = "\n\nSummary of the rest:\n"


def user_words(message: Object) -> str:
    """What the user wrote in a message, or what an earlier compaction quoted there."""
    text = parts.text_of(message["content"]) if message["role"] == "user" else ""
    if text.startswith(f"{NOTE_MARK}\n{_QUOTED}"):
        return text.partition(_QUOTED)[2].partition(_SUMMARY)[0]
    return "" if text.startswith(NOTE_MARK) else text


class Compaction:
    def __init__(self, run: Run, exchange: Exchange, reason: str, threshold: int) -> None:
        self.owner = run
        self.exchange = exchange
        self.reason = reason
        self.threshold = threshold
        self.usage: Object | None = None

    def run(self) -> bool:
        """False, with no event, if too little is old enough."""
        cut = self.tail_start(self.owner.messages)
        if cut < 2:
            return False
        old = self.owner.messages[:cut]
        self.announce("started")
        summary = self.summarise(old)
        self.owner.messages[:cut] = self.replacement(old, summary)
        report = {"input_tokens": estimate_tokens(old), "usage": self.usage, "summary": summary}
        self.announce("finished", messages=cut, report=report)
        self.owner.publish()
        return True

    def announce(self, phase: str, **fields: object) -> None:
        self.owner.emit({"type": "compaction", "phase": phase, "reason": self.reason, **fields})

    def tail_start(self, messages: list[Object]) -> int:
        """Whole calls with their results stay, up to a tenth of the threshold. The newest may take three tenths."""
        cut, share = len(messages), self.threshold // 10
        starts = [index for index, message in enumerate(messages) if message["role"] != "tool"]
        for start in reversed(starts):
            if estimate_tokens(messages[start:]) > (3 * share if cut == len(messages) else share):
                break
            cut = start
        return cut

    def summarise(self, old: list[Object]) -> str:
        """Empty if no request gave a summary. After an overflow, the request that was due cannot be extended."""
        cached = self.ask(self.cached_request()) if self.reason == "preflight" else ""
        return cached or self.ask(self.plain_request(old))

    def cached_request(self) -> Object:
        body = self.owner.body(self.exchange.model)
        attach_note(body["messages"], f"{REQUEST_MARK} Call no tool, and summarise the conversation so far.")
        return {**body, "max_tokens": max(256, min(8192, self.threshold // 10))}

    def plain_request(self, old: list[Object]) -> Object:
        text = "\n".join(f"{message['role']}: {parts.text_of(message['content'])}" for message in old)
        messages = [
            {"role": "system", "content": "Summarise this conversation."},
            {"role": "user", "content": text[-4 * self.threshold :]},
        ]
        return {"model": self.exchange.model, "messages": messages}

    def ask(self, body: Object) -> str:
        try:
            reply = self.exchange.ask_silently(body)
        except Failure:
            return ""
        self.usage = reply.usage
        return "" if reply.calls else jsonio.trim(reply.text)

    def quote(self, old: list[Object]) -> str:
        """The user's words, up to three tenths of the threshold."""
        return "\n\n".join(filter(None, map(user_words, old)))[: 4 * self.threshold * 3 // 10]

    def replacement(self, old: list[Object], summary: str) -> list[Object]:
        return [{"role": "user", "content": note(f"{_QUOTED}{self.quote(old)}{_SUMMARY}{summary or '(none)'}")}]
