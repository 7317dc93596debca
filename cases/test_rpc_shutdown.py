"""Closing stdin, while idle and wherever a turn is waiting."""

import pytest

from jan_conformance.api import Lab, Model, NotSeen, Rpc, hold, http_error, reader, requirement

from .common import calling, waiting_turn


@requirement("RPC-SHUTDOWN-001", "RPC-SHUTDOWN-002")
@pytest.mark.parametrize(
    "state", ["call", "model", "prompt", "subagent", "before-the-handshake", "after-a-turn", "after-an-error"]
)
async def test_closing_stdin_ends_the_process_with_status_0(jan: Lab, state: str) -> None:
    rpc = await (Rpc.launch(jan) if state == "before-the-handshake" else Rpc.connect(jan))
    if state.startswith("after"):
        jan.model.reply(http_error("refused") if state == "after-an-error" else "ok")
        await (await (await rpc.start_session()).start_turn()).ended()
    elif state != "before-the-handshake":
        await waiting_turn(rpc, state)

    with jan.checking("RPC-SHUTDOWN-001"):
        status = await rpc.close()
    with jan.checking("RPC-SHUTDOWN-002"):
        assert status == 0, "the exit status"


@requirement("RPC-SHUTDOWN-003", needs="RPC-SHUTDOWN-001")
@pytest.mark.parametrize("wait", ["mid-stream", "model", "call", "prompt", "subagent"])
async def test_a_running_turn_is_ended_first(rpc: Rpc, wait: str) -> None:
    _, turn = await waiting_turn(rpc, wait, ephemeral=wait in ("model", "prompt"))

    await rpc.close()

    assert turn.stop_reason == "interrupted", "the stopReason of turn/completed"


@requirement("RPC-SHUTDOWN-004", needs="RPC-SHUTDOWN-001")
async def test_pending_calls_are_withdrawn_as_client_gone(rpc: Rpc) -> None:
    turn = await calling(await rpc.start_session(tools=[reader("look")]), "look", "look", "look")
    await turn.tool_request()
    await rpc.fence()

    await rpc.close()

    if not turn.cancellations:
        raise NotSeen("no request was cancelled")
    assert set(turn.cancellations.values()) == {"client_gone"}


@requirement("RPC-SHUTDOWN-005", needs=["RPC-SHUTDOWN-001", "RPC-PERMISSION-001"])
async def test_an_open_prompt_is_not_granted(rpc: Rpc) -> None:
    _, turn = await waiting_turn(rpc, "prompt")

    await rpc.close()

    assert turn.requests == []


@requirement("RPC-SHUTDOWN-006", needs=["RPC-SHUTDOWN-001", "RPC-TURN-005"])
async def test_closing_stdin_interrupts_a_long_reply(rpc: Rpc, model: Model) -> None:
    model.reply("It begins. ", more := hold(), *(f"{n:04d} " for n in range(1000)), hold())
    turn = await (await rpc.start_session()).start_turn()
    await turn.event("token")

    more.release()
    await rpc.fence()
    status = await rpc.close()

    assert status == 0, "the exit status"
    if "overloaded" not in str(turn.error):
        assert turn.stop_reason == "interrupted", "the stopReason of turn/completed"
