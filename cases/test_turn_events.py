"""The events that report a turn's progress: its steps, its usage, and a call as it is streamed."""

import json
from typing import Any

import pytest

from jan_conformance.api import Lab, Model, Rpc, Run, Turn, call, fragmented, reader, requirement, usage

from .common import APIS
from .transports import complete, each_transport, events, start

LOOK = reader("look")
COUNTS = [(100, 1), (230, 40), (5000, 600)]


def parsed(text: str) -> Any:
    """The JSON value in `text`, or else the text itself."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def steps(started: Turn | Run) -> list[tuple[int, int]]:
    return [(event["index"], event["max"]) for event in events(started, "step")]


def script_three_steps(model: Model) -> None:
    for n, counts in enumerate(COUNTS):
        model.reply(call("look", {"n": n}) if n < 2 else "done", usage(*counts))


def assert_usage_reported(started: Turn | Run) -> None:
    keys = ("prompt_tokens", "completion_tokens", "total_tokens")
    reported = [tuple(event["usage"][key] for key in keys) for event in events(started, "turn_usage")]
    assert reported == [(*counts, sum(counts)) for counts in COUNTS], "the counts in each turn_usage"


@requirement("RPC-TURN-021", needs=["RPC-CALL-004", "SJ-CALL-002"])
@each_transport
async def test_argument_deltas_join_to_the_calls_arguments(jan: Lab, model: Model, transport: str) -> None:
    calls = [call("look", {"at": "the near shore", "zoom": 2}), call("look", {"at": ["the far", "shore"]})]
    model.reply(*map(fragmented, calls))
    started = await start(jan, transport, LOOK)

    await complete(started)

    for made in calls:
        seen = events(started, "tool_call_started", "tool_call_args_delta", "tool_call")
        own = [event for event in seen if event["id"] == made.id]
        ends = [event["type"] for event in own[:1] + own[-1:]]
        assert ends == ["tool_call_started", "tool_call"], "the first and last events of a call"
        joined = "".join(str(event["delta"]) for event in own if event["type"] == "tool_call_args_delta")
        assert parsed(joined) == own[-1]["args"], "the joined deltas"


@requirement("RPC-TURN-022", needs="RPC-CALL-004")
async def test_each_request_reports_its_own_usage(jan: Lab, model: Model) -> None:
    rpc = await Rpc.connect(jan, *APIS.values())

    for provider in APIS.values():
        script_three_steps(model)
        turn = await (await rpc.start_session(model=provider.model, tools=[LOOK])).serve_turn()

        assert_usage_reported(turn)


@requirement("RPC-TURN-022", needs="SJ-CALL-002")
async def test_each_request_of_a_run_reports_its_own_usage(jan: Lab, model: Model) -> None:
    script_three_steps(model)
    run = await Run.start(jan, tools=[LOOK])

    await complete(run)

    assert_usage_reported(run)


@requirement("RPC-TURN-023", needs="RPC-CALL-004")
async def test_steps_count_from_one_in_each_turn(rpc: Rpc, model: Model) -> None:
    session = await rpc.start_session(tools=[LOOK])

    for _ in range(2):
        script_three_steps(model)

        assert steps(await session.serve_turn()) == [(1, 0), (2, 0), (3, 0)], "index and max"


@requirement("RPC-TURN-023", needs="SJ-CALL-002")
@pytest.mark.parametrize(("flags", "limit"), [([], 0), (["--max-turns", "5"], 5)], ids=["no-limit", "five"])
async def test_a_runs_steps_name_its_limit(jan: Lab, model: Model, flags: list[str], limit: int) -> None:
    script_three_steps(model)
    run = await Run.start(jan, *flags, tools=[LOOK])

    await complete(run)

    assert steps(run) == [(1, limit), (2, limit), (3, limit)], "index and max"
