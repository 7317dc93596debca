"""What a session leaves behind: its saved thread, and answers that later sessions recall."""

import pytest

from jan_conformance.api import CHAT, Json, Lab, NotSeen, Rpc, Session, requirement

from .common import saved


async def tell(rpc: Rpc, topic: str, **options: object) -> None:
    """Have a session answer a question about `topic` with a code that no question holds."""
    rpc.lab.model.reply(f"The {topic} lantern password is code{topic}7741.")
    await (await rpc.start_session(**options)).run_turn(f"What is the {topic} lantern password?")


async def recalls(rpc: Rpc, topic: str, **options: object) -> bool:
    """Whether a new session that asks about `topic` is sent the earlier answer."""
    return await is_sent_the_answer(await rpc.start_session(**options), topic)


async def is_sent_the_answer(session: Session, topic: str) -> bool:
    await session.run_turn(f"Tell me the {topic} lantern password again.")
    return session.rpc.lab.model.last.mentions(f"code{topic}7741")


async def show_recall(rpc: Rpc) -> None:
    await tell(rpc, "heron", ephemeral=False)
    if not await recalls(rpc, "heron", ephemeral=False):
        raise NotSeen("one ordinary session did not recall another's answer")


@requirement("RPC-SESSION-026", needs="RPC-TURN-007")
@pytest.mark.parametrize("ending", ["archive", "stdin-closed-in-a-turn"])
async def test_an_ephemeral_session_saves_no_thread(rpc: Rpc, ending: str) -> None:
    session = await rpc.start_session(ephemeral=True)
    changes: list[tuple[str, Json]] = [("session/model/set", {"model": CHAT.model}), ("session/reset", {})]
    await session.run_turn("keep-this-secret")
    for method, params in changes:
        await session.call(method, **params)
        await session.run_turn("keep-this-secret")

    await (session.call("session/archive") if ending == "archive" else session.park_turn("keep-this-secret"))
    await rpc.close()

    assert saved(session, "keep-this-secret") + saved(session, session.id) == []


@requirement("RPC-SESSION-026", needs="RPC-TURN-007")
async def test_an_ephemeral_session_is_outside_recall(rpc: Rpc) -> None:
    await show_recall(rpc)

    await tell(rpc, "otter", ephemeral=True)

    assert not await recalls(rpc, "heron", ephemeral=True), "an ephemeral session to be sent no recalled answer"
    assert not await recalls(rpc, "otter", ephemeral=False), "an ephemeral session's answer not to be recalled"


@requirement("RPC-SESSION-027", needs="RPC-TURN-007")
async def test_a_system_prompt_session_gives_to_recall_and_takes_nothing(rpc: Rpc) -> None:
    own_prompt = {"ephemeral": False, "systemPrompt": "Be brief."}
    await show_recall(rpc)

    await tell(rpc, "otter", **own_prompt)

    assert await recalls(rpc, "otter", ephemeral=False), "the answer of a session with a systemPrompt to be recalled"
    assert not await recalls(rpc, "heron", **own_prompt), "a session with a systemPrompt to be sent no recalled answer"


@requirement("RPC-SESSION-028", needs="RPC-TURN-007")
async def test_a_completed_turn_saves_the_thread(rpc: Rpc, jan: Lab) -> None:
    by_default = Session(rpc, await rpc.call("session/start", {"cwd": str(jan.project), "model": CHAT.model}))

    for session in (by_default, await rpc.start_session(ephemeral=False), await by_default.fork()):
        await session.run_turn()

        assert session.id in [path.name for path in (await jan.store()).glob("threads/*")]


@requirement("RPC-SESSION-029", needs="RPC-TURN-007")
async def test_a_fork_of_an_ephemeral_session_saves_no_thread(rpc: Rpc) -> None:
    fork = await (await rpc.start_session(ephemeral=True)).fork()

    await fork.run_turn("keep-this-secret")
    await rpc.close()

    assert saved(fork, "keep-this-secret") + saved(fork, fork.id) == []


@requirement("RPC-SESSION-033", needs=["RPC-TURN-007", "RPC-SESSION-022"])
async def test_an_ephemeral_session_stays_outside_recall_when_it_is_rebuilt(rpc: Rpc) -> None:
    await show_recall(rpc)
    session = await rpc.start_session(ephemeral=True)

    await session.call("session/model/set", model=CHAT.model)
    fork = await session.fork()

    assert not await is_sent_the_answer(session, "heron"), "no recalled answer after session/model/set"
    assert not await is_sent_the_answer(fork, "heron"), "no recalled answer in the fork"


@requirement("RPC-SESSION-036", needs="RPC-TURN-007")
async def test_an_ordinary_session_recalls_an_earlier_answer(rpc: Rpc) -> None:
    await tell(rpc, "heron", ephemeral=False)

    assert await recalls(rpc, "heron", ephemeral=False), "the earlier session's answer in the request"
