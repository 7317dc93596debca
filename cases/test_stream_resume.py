"""Saved sessions on the command line. Markers go in tasks and tool results, since a final answer can be recalled."""

from pathlib import Path

from jan_conformance.api import Json, Lab, Model, NotSeen, Run, call, http_error, reader, requirement

from .common import UNKNOWN_SESSION, in_order
from .project import another_project

TASKS = ("first-task", "second-task", "third-task")


async def finish(jan: Lab, task: str, *flags: str, project: Path | None = None) -> tuple[Json, Json]:
    """Run a task until the process has exited, and so has saved its session. Its `init` and its `result`."""
    run = await Run.start(jan, *flags, task=task, project=project, duplex=False)
    init, result = await run.init(), await run.succeeded()
    await run.exit_status()
    return init, result


def tasks_sent(model: Model) -> list[str]:
    """The tasks in the latest request, in its order."""
    return in_order("\n".join(model.last.user_texts), *TASKS)


@requirement("SJ-RESUME-001", needs="SJ-RESULT-002")
async def test_resume_continues_the_session_that_it_names(jan: Lab, model: Model) -> None:
    model.reply("first-answer")
    first, _ = await finish(jan, "first-task")
    await finish(jan, "second-task")

    resumed, _ = await finish(jan, "third-task", f"--resume={first['session_id']}")

    assert resumed["session_id"] == first["session_id"]
    assert tasks_sent(model) == ["first-task", "third-task"]
    assert any("first-answer" in text for text in model.last.assistant_texts), "the model's earlier answer"


@requirement("SJ-RESUME-002", needs="SJ-RESULT-002")
async def test_resume_takes_the_short_id(jan: Lab, model: Model) -> None:
    first, result = await finish(jan, "first-task")

    resumed, _ = await finish(jan, "second-task", f"--resume={result['session_id']}")

    assert resumed["session_id"] == first["session_id"]
    assert tasks_sent(model) == ["first-task", "second-task"]


@requirement("SJ-RESUME-003", needs="SJ-RESULT-002")
async def test_a_resumed_run_that_fails_names_its_session(jan: Lab, model: Model) -> None:
    first, saved = await finish(jan, "first-task")
    model.reply(http_error("refused"), times=None)

    result = await (await Run.start(jan, f"--resume={first['session_id']}", duplex=False)).ended()

    if not (saved.get("session_id") and result.get("is_error")):
        raise NotSeen("the first run reported no session, or the second did not fail")
    assert result.get("session_id") == saved["session_id"]


@requirement("SJ-RESUME-004", needs="SJ-CALL-002")
async def test_a_resumed_session_has_tool_results_without_details(jan: Lab, model: Model) -> None:
    model.reply(made := call("look"))
    first = await Run.start(jan, tools=[reader("look")])
    await first.serve(lambda request: request.respond("the-result", details={"shown": "for-display"}))
    await first.exit_status()

    resume = f"--resume={(await first.init())['session_id']}"
    await (await Run.start(jan, resume, tools=[reader("look")])).succeeded()

    assert "the-result" in str(model.last.tool_result(made))
    assert not model.last.mentions("for-display"), "the details to be kept from the model"


@requirement("SJ-RESUME-005", needs="SJ-RESULT-002")
async def test_continue_resumes_the_latest_session(jan: Lab, model: Model) -> None:
    await finish(jan, "first-task")
    latest, _ = await finish(jan, "second-task")

    resumed, _ = await finish(jan, "third-task", "--continue")

    assert resumed["session_id"] == latest["session_id"]
    assert tasks_sent(model) == ["second-task", "third-task"]


@requirement("SJ-RESUME-006", needs="SJ-RESULT-002")
async def test_a_fork_has_the_history_and_leaves_the_original_alone(jan: Lab, model: Model) -> None:
    original, _ = await finish(jan, "first-task")
    resume = f"--resume={original['session_id']}"

    fork, _ = await finish(jan, "second-task", resume, "--fork-session")

    assert fork["session_id"] != original["session_id"]
    assert tasks_sent(model) == ["first-task", "second-task"], "the tasks that the fork sends"
    await finish(jan, "third-task", resume)
    assert tasks_sent(model) == ["first-task", "third-task"], "the tasks that the original sends afterwards"


@requirement("SJ-RESUME-007", needs="SJ-RESULT-002")
async def test_continue_stays_in_its_own_project(jan: Lab, model: Model) -> None:
    await finish(jan, "first-task")
    foreign, _ = await finish(jan, "second-task", project=another_project(jan))

    own, _ = await finish(jan, "third-task", "--continue")

    assert own["session_id"] != foreign["session_id"]
    assert "second-task" not in tasks_sent(model)


@requirement("SJ-RESUME-007", needs="SJ-RESULT-002")
async def test_continue_in_a_project_with_no_session_takes_no_other(jan: Lab, model: Model) -> None:
    await finish(jan, "first-task", project=another_project(jan))

    # The docs leave open whether a run that finds no session fails or starts one.
    run = await Run.start(jan, "--continue", task="second-task", duplex=False)
    await run.exit_status()

    assert tasks_sent(model) != ["first-task", "second-task"], "the tasks in the latest request"


@requirement("SJ-RESUME-008", needs="SJ-RESULT-002")
async def test_an_unknown_id_starts_a_new_session(jan: Lab, model: Model) -> None:
    first, _ = await finish(jan, "first-task")

    new, _ = await finish(jan, "second-task", f"--resume={UNKNOWN_SESSION}")

    assert new["session_id"] != first["session_id"]
    assert tasks_sent(model) == ["second-task"]
