"""Changes to how the process ends."""

from __future__ import annotations

import os
import time

from ..faults.seams import after, before, record, rpc_event
from ..methods import Methods
from ..rpc import Server
from . import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..jsonio import Object
    from ..methods import RpcTurn

_TIME_TO_REACT_S = 0.3
_WHILE_FOLDER_EXISTS = 'n=0; while [ -d "$0" ] && [ $((n += 1)) -le 600 ]; do sleep 1; done'


def _exit_after_tokens(status: int, last_action: Callable[[], None] = lambda: None) -> None:
    @rpc_event("messages_updated")
    def leave(event: Object, turn: RpcTurn) -> None:
        wire.flush(0.1)
        last_action()
        wire.end(status)


def exit_on_turn_start() -> None:
    before(Methods, "turn_start")(lambda methods, request: wire.end(1))


def exit_in_turn() -> None:
    _exit_after_tokens(0)


def exit_in_line() -> None:
    _exit_after_tokens(0, lambda: wire.write(b'{"jsonrpc":"2.0","method":"turn/completed","params":{"stopReason":"com'))


def exit_with_stderr() -> None:
    def complain() -> None:
        wire.write_stderr(b"jan: cannot continue after a fatal error\n")
        wire.wait_until_read(2)
        time.sleep(_TIME_TO_REACT_S)

    _exit_after_tokens(1, complain)


def exit_leaving_a_child() -> None:
    def start_child() -> None:
        os.posix_spawn("/bin/sh", ["sh", "-c", _WHILE_FOLDER_EXISTS, wire.State.folder], os.environ)

    _exit_after_tokens(1, start_child)


def exit_after_closing_stdin() -> None:
    """The answer to the call is written to a closed pipe, before the client can know of any exit."""
    rpc_event("tool_request")(lambda event, turn: wire.close_stdin())

    @after(Server, "send")
    def leave(_: None, server: Server, frame: Object) -> None:
        if frame.get("method") == "item/tool_request":
            wire.flush(2 * _TIME_TO_REACT_S)
            wire.end(1)


def exit_before_result() -> None:
    @record("result")
    def leave(result: Object, report: object) -> None:
        wire.flush(0.1)
        wire.end(0)


def exit_status_1() -> None:
    after(Server, "serve")(lambda status, server: 1)


def ignore_eof() -> None:
    after(Server, "serve")(lambda status, server: wire.stay())
