"""The monitor on the provider's side. It takes every entry of a recording, since a request names no process."""

from __future__ import annotations

import re

from jan_conformance.monitor.base import Findings, brief
from jan_conformance.monitor.provider.conversation import Conversation
from jan_conformance.monitor.provider.index import SessionIndex
from jan_conformance.monitor.provider.rpc import RpcFollower
from jan_conformance.monitor.provider.stream import StreamFollower
from jan_conformance.spec.command_line import CommandLine
from jan_conformance.transcript.entries import STORE_OPENED, Entry
from jan_conformance.transcript.framing import beyond_jans_parser

_WELL_FORMED, _PAIRED = "PROV-HISTORY-004", "PROV-HISTORY-005"
_IN_FORM = "a request in the form that its API asks for"
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")


class ProviderMonitor:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._index = SessionIndex(findings)
        self._followers: dict[int | None, RpcFollower | StreamFollower] = {}
        self._store_opened = False

    def feed(self, entry: Entry) -> None:
        if entry.process is not None:
            self._of_process(entry)
        elif entry.kind == "request":
            self._asked(entry)
        elif entry.reply_to is not None:
            self._index.replied(entry)
        elif entry.kind == "note" and entry.value == STORE_OPENED:
            self._store_opened = True
        elif entry.kind == "note" and entry.sender == "binary" and entry.value.startswith("POST "):
            got = f"a body that is not a JSON object: {brief(entry.text(4096), 80)}"
            self._findings.partial(_WELL_FORMED, False, entry, _IN_FORM, got)

    def _of_process(self, entry: Entry) -> None:
        if entry.kind == "launch":
            if self._store_opened:
                self._index.forget_saved()
            if (command := CommandLine(entry.value)).is_rpc:
                self._followers[entry.process] = RpcFollower(self._index)
            elif command.command == "run":
                self._followers[entry.process] = StreamFollower(self._index, entry, command)
        elif follower := self._followers.get(entry.process):
            follower.feed(entry)
            if entry.kind == "exit":
                del self._followers[entry.process]

    def _asked(self, entry: Entry) -> None:
        findings, request = self._findings, entry.value
        if not isinstance(request.body, dict):
            return
        conversation = Conversation(request.path, request.body)
        flaw = conversation.malformed
        if _SURROGATE_ESCAPE.search(entry.raw):
            flaw = flaw or beyond_jans_parser(request.body)
        findings.whole(_WELL_FORMED, not flaw, entry, _IN_FORM, flaw)
        if any(item.kind in ("call", "result") for item in conversation.items):
            expected = "the results of a reply's calls right after it, one for each"
            findings.whole(_PAIRED, not conversation.unpaired, entry, expected, conversation.unpaired)
        bad = conversation.bad_arguments
        findings.partial("PROV-HISTORY-001", not bad, entry, "arguments that parse as JSON in every earlier call", bad)
        self._index.asked(entry, conversation)
