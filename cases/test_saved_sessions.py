"""What goes wrong with one saved session, or with the process that has it, costs no other."""

import shutil
import signal
from collections.abc import Callable
from pathlib import Path

from jan_conformance.api import Lab, Model, NotSeen, Rpc, Run, call, reader, requirement

from .common import in_order

Damage = Callable[[bytes], bytes | None]
"""From a file's content to what is left of it; None if the file is gone."""

NEIGHBOURS_TASK = "größe 世界 " * 20
DAMAGE: list[Damage] = [
    lambda data: data[: len(data) // 2].decode(errors="ignore").encode(),
    lambda data: b"",
    lambda data: b"\0" * len(data),
    lambda data: data + data[:10].decode(errors="ignore").encode(),
    lambda data: b"[]",
    lambda data: b"{}",
    lambda data: None,
]
"""As a crash, a full disk or another version leaves a file. All of it is still UTF-8."""


def cut_inside_a_character(data: bytes) -> bytes:
    return data[: len(data) // 2].decode(errors="ignore").encode() + "世".encode()[:2]


async def save(jan: Lab, task: str, *flags: str) -> str:
    """Run a task to its end, and return its session's id."""
    run = await Run.start(jan, *flags, task=task, duplex=False)
    await run.succeeded()
    await run.exit_status()
    return str((await run.init())["session_id"])


async def tasks_after(jan: Lab, flag: str, task: str = "next-task") -> list[str]:
    """The tasks that a run with this flag sends the model."""
    await save(jan, task, flag)
    return in_order("\n".join(jan.model.last.user_texts), "own-task", "other-task", "next-task", "last-task")


async def assert_resumes(jan: Lab, flag: str, expected: list[str], task: str = "next-task") -> None:
    """Unless the binary cannot resume an untouched session either, which other rules are about."""
    if (sent := await tasks_after(jan, flag, task)) != expected:
        async with jan.elsewhere() as clean:
            first = await save(clean, "own-task")
            if await tasks_after(clean, flag if "=" not in flag else f"--resume={first}") != ["own-task", "next-task"]:
                raise NotSeen(f"{flag.partition('=')[0]} does not bring back a session that nothing has happened to")
    assert sent == expected, f"the tasks that the model is sent with {flag.partition('=')[0]}"


async def damage_neighbours(jan: Lab, *kinds: Damage) -> Path:
    """Save a session, and leave copies of it: for each kind of damage, one for each file and one for all."""
    id_ = await save(jan, NEIGHBOURS_TASK)
    original = await jan.store() / "threads" / id_
    if not (names := sorted(path.name for path in original.glob("*") if path.is_file())):
        raise NotSeen("the session has no files in threads/<id>")
    copies = [(damage, hit) for damage in kinds for hit in (names, *([name] for name in names))]
    for number, (damage, hit) in enumerate(copies):
        # Some sort before any other id and some after, since a listing may stop at the first that it cannot read.
        copy = original.with_name(f"{'0f'[number % 2] * 6}{number:02x}{original.name[8:]}")
        copy.mkdir()
        for name in names:
            data = (original / name).read_bytes().replace(original.name.encode(), copy.name.encode())
            if (left := damage(data) if name in hit else data) is not None:
                (copy / name).write_bytes(left)
    shutil.rmtree(original)
    return original.parent


@requirement("SJ-RESUME-011", needs="SJ-RESULT-002")
async def test_damaged_sessions_hide_no_other(jan: Lab) -> None:
    threads = await damage_neighbours(jan, *DAMAGE)
    (threads / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")

    own = await save(jan, "own-task")

    await assert_resumes(jan, f"--resume={own[:8]}", ["own-task", "next-task"])
    await assert_resumes(jan, "--continue", ["own-task", "next-task", "last-task"], "last-task")


@requirement("SJ-RESUME-012", needs="SJ-RESULT-002")
async def test_a_session_cut_inside_a_character_hides_no_other(jan: Lab) -> None:
    await damage_neighbours(jan, cut_inside_a_character)

    own = await save(jan, "own-task")

    await assert_resumes(jan, f"--resume={own}", ["own-task", "next-task"])


@requirement("SJ-RESUME-013", needs=("SJ-RESULT-002", "SJ-CALL-001", "RPC-TURN-007"))
async def test_a_kill_in_mid_turn_costs_no_saved_turn(jan: Lab, model: Model) -> None:
    own, other = await save(jan, "own-task"), await save(jan, "other-task")
    session = await (rpc := await Rpc.connect(jan)).start_session(ephemeral=False)
    await session.run_turn()
    await session.park_turn()
    fresh, _ = await Run.park(jan)
    model.reply(call("look"))
    await (resumed := await Run.start(jan, f"--resume={own}", tools=[reader("look")])).tool_request()

    for each in (rpc, fresh, resumed):
        each.process.end(signal.SIGKILL)
    await jan.until(lambda: all(each.process.finished for each in (rpc, fresh, resumed)), "killed processes to end")

    await assert_resumes(jan, f"--resume={other}", ["other-task", "next-task"])
    await assert_resumes(jan, f"--resume={own}", ["own-task", "next-task"])
    assert [each.call_id for each in model.last.tool_results] == [each.id for each in model.last.tool_calls]


@requirement("SJ-RESUME-013", needs="SJ-RESULT-002")
async def test_a_kill_in_the_middle_of_a_record_costs_no_other_record(jan: Lab) -> None:
    own = await save(jan, "own-task")
    if not (logs := list((await jan.store() / "threads" / own).glob("*.jsonl"))):
        raise NotSeen("the session has no file of JSON lines in threads/<id>")

    for log in logs:
        log.write_bytes(log.read_bytes() + b'{"type":"message","mess')

    await assert_resumes(jan, f"--resume={own}", ["own-task", "next-task"])
    await assert_resumes(jan, f"--resume={own}", ["own-task", "next-task", "last-task"], "last-task")
