"""Host tools over stream-json: calls, and the client's answers to them."""

import itertools
import re

from jan_conformance.api import (
    Json,
    Lab,
    Model,
    Run,
    RunCall,
    call,
    hold,
    image,
    reader,
    received,
    requirement,
    text_part,
    tool,
)

from .common import MOVE, function, in_order

LOOK = reader("look")
ARGUMENTS = {
    "text": ' é\u2028"🙂"\n',
    "numbers": [0, -1, 2.5, 2**53 + 1],
    "nested": {"none": None, "no": False, "": []},
}

SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "integer", "minimum": 1, "maximum": 9},
        "ratio": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        "name": {"type": "string", "minLength": 2, "maxLength": 4, "pattern": "^[a-z]+$"},
        "mode": {"enum": ["fast", "slow"]},
        "version": {"const": 2},
        "joints": {"type": "array", "items": {"type": "number"}, "minItems": 1, "maxItems": 2},
        "grip": {"type": "object", "properties": {"force": {"type": "number"}}, "required": ["force"]},
    },
    "required": ["id"],
    "additionalProperties": False,
}
VALID: list[Json] = [
    {"id": 1, "ratio": 0.5, "name": "ab", "mode": "fast", "version": 2, "joints": [1], "grip": {"force": 1}},
    {"id": 9, "name": "abcd", "joints": [1, 2.5]},
]
VIOLATIONS: dict[str, Json] = {
    "type": {"id": "1"},
    "type, by a fraction": {"id": 1.5},
    "required": {"mode": "fast"},
    "additionalProperties": {"id": 1, "colour": "red"},
    "minimum": {"id": 0},
    "maximum": {"id": 10},
    "exclusiveMinimum": {"id": 1, "ratio": 0},
    "exclusiveMaximum": {"id": 1, "ratio": 1},
    "minLength": {"id": 1, "name": "a"},
    "maxLength": {"id": 1, "name": "abcde"},
    "pattern": {"id": 1, "name": "aB"},
    "enum": {"id": 1, "mode": "idle"},
    "const": {"id": 1, "version": 3},
    "items": {"id": 1, "joints": [1, "2"]},
    "minItems": {"id": 1, "joints": []},
    "maxItems": {"id": 1, "joints": [1, 2, 3]},
    "nested properties": {"id": 1, "grip": {"force": "high"}},
    "nested required": {"id": 1, "grip": {}},
}


def printed(run: Run, call_id: str) -> Json:
    """The `tool_result` that the run printed for one of the model's calls."""
    results = [record for record in run.records("tool_result") if record.get("id") == call_id]
    assert len(results) == 1, f"tool_result records for {call_id}"
    return results[0]


@requirement("SJ-CALL-001")
async def test_each_call_comes_with_its_declared_name_and_its_arguments(jan: Lab, model: Model) -> None:
    calls: list[tuple[str, Json]] = [("look", ARGUMENTS), ("move", {}), ("host_Tool-2", {"n": 1}), ("look", {"n": 2})]
    for name, arguments in calls:
        model.reply(call(name, arguments))
    run = await Run.start(jan, tools=[LOOK, MOVE, tool("host_Tool-2")])

    await run.serve()

    assert [(request.tool_name, request.args) for request in run.requests] == calls
    assert [request.record.get("run_id") for request in run.requests] == [None] * len(calls), "each run_id"


@requirement("SJ-CALL-002")
async def test_each_answer_reaches_the_model_as_the_result_of_its_call(jan: Lab, model: Model) -> None:
    picture, wide, long = image(9), 'zwei\nZeilen\u2028"速い" 🙂', "0123456789" * 500 + "end"
    answers = [wide, [text_part("before"), picture.part, text_part("after")], long]
    model.reply(*(calls := [call("look", {"n": n}) for n in range(3)]))
    run = await Run.start(jan, tools=[LOOK])

    await run.serve(lambda request: request.respond(answers[request.args["n"]]))

    told = [str(model.requests[1].tool_result(each)) for each in calls]
    assert wide in told[0]
    assert in_order(told[1], "before", "after") == ["before", "after"]
    assert model.requests[1].mentions(picture.base64), "the answer's image in the next request"
    assert long in told[2]


@requirement("SJ-CALL-002")
async def test_answers_find_their_calls_in_any_order(jan: Lab, model: Model) -> None:
    model.reply(*(calls := [call("look", {"n": n}) for n in range(3)]))
    run = await Run.start(jan, tools=[LOOK])

    for request in reversed(await run.tool_requests(3)):
        request.respond(f"answer-{request.args['n']}")
    await run.succeeded()

    for n, each in enumerate(calls):
        assert f"answer-{n}" in str(model.requests[1].tool_result(each))


@requirement("SJ-CALL-002")
async def test_is_error_makes_an_answer_a_failure(jan: Lab, model: Model) -> None:
    answers = [(content, flag) for content in ("the-reason", [text_part("the-reason")]) for flag in (False, True)]
    model.reply(*(calls := [call("look", {"n": n}) for n in range(4)]))
    run = await Run.start(jan, tools=[LOOK])

    await run.serve(lambda request: request.respond(answers[n := request.args["n"]][0], is_error=answers[n][1]))

    told = [str(model.requests[1].tool_result(each)) for each in calls]
    for plain, flagged in ((0, 1), (2, 3)):
        assert "the-reason" in told[flagged]
        assert printed(run, calls[plain].id).get("is_error") is not True, "is_error of an answer without the flag"
        marked = printed(run, calls[flagged].id).get("is_error") is True or told[flagged] != told[plain]
        assert marked, f"{answers[flagged][0]!r} with is_error to be told apart from the same answer without"


@requirement("SJ-CALL-003")
async def test_the_printed_result_holds_only_the_text_of_the_parts(jan: Lab, model: Model) -> None:
    picture = image().part
    answers = [
        [text_part("one"), picture, text_part("two")],
        [picture, text_part("three")],
        [text_part("four")],
        [picture],
    ]
    model.reply(*(calls := [call("look", {"n": n}) for n in range(4)]))
    run = await Run.start(jan, tools=[LOOK])

    await run.serve(lambda request: request.respond(answers[request.args["n"]]))

    # What stands between two texts is not promised.
    contents = ["".join(printed(run, each.id)["content"].split()) for each in calls]
    assert contents == ["onetwo", "three", "four", "(image)"]


@requirement("SJ-CALL-004")
async def test_details_follow_their_result_and_never_reach_the_model(jan: Lab, model: Model) -> None:
    answers: list[Json] = [
        {"details": {"for-display": ARGUMENTS}},
        {},
        {"content": [text_part("seen"), image().part], "details": {"for-display": 2}},
        {"is_error": True, "details": {"note": "for-display"}},
    ]
    model.reply(*(calls := [call("look", {"n": n}) for n in range(3)]))
    model.reply(last := call("move", {"n": 3}))
    run = await Run.start(jan, tools=[LOOK, MOVE])

    await run.serve(lambda request: request.respond(**answers[request.args["n"]]))

    expected = {each.id: answer["details"] for each, answer in zip([*calls, last], answers, strict=True) if answer}
    assert {record["id"]: record["details"] for record in run.records("tool_details")} == expected
    events = [record for record in run.records() if record["type"] not in ("input_error", "permission_decision")]
    for before, record in itertools.pairwise(events):
        if record["type"] == "tool_details":
            assert (before["type"], before.get("id")) == ("tool_result", record["id"]), "the event before tool_details"
    assert not any(request.mentions("for-display") for request in model.requests), "details to be kept from the model"


@requirement("SJ-CALL-005")
async def test_an_answer_to_a_call_that_is_not_pending_is_refused(jan: Lab, model: Model) -> None:
    model.reply(call("look"))
    model.reply(call("look"))
    model.reply(held := hold(), "ok")
    run = await Run.start(jan, tools=[LOOK])
    answered: list[RunCall] = []

    for _ in range(2):
        request = await run.tool_request()
        stray = {f"{each.id}, again": each.answer("stray") for each in answered}
        stray |= {id_: {**request.answer("stray"), "request_id": id_} for id_ in ("never-issued", f"{request.id}0", "")}
        assert await run.accepted_among(stray) == [], "answers that get no input_error"
        assert len(await run.refusals_of(request.answer(), request.answer("stray"))) == 1, "refusals of two answers"
        answered.append(request)
    await run.reaches(held)

    assert await run.refusals_of(answered[-1].answer("stray")), "an input_error when no call is pending"
    assert "stray" not in [result.text for result in model.last.tool_results]


@requirement("SJ-CALL-007", needs="SJ-CALL-001")
async def test_arguments_that_break_the_schema_never_reach_the_host(jan: Lab, model: Model) -> None:
    flawed = {keyword: call("look", arguments) for keyword, arguments in VIOLATIONS.items()}
    model.reply(call("look", VALID[0]), *flawed.values(), unchecked := call("plain", {}), call("look", VALID[1]))
    run = await Run.start(jan, tools=[reader("look", parameters=SCHEMA), tool("plain", parameters=SCHEMA)])

    await run.serve()

    got = [request.args for request in run.requests]
    assert [keyword for keyword, arguments in VIOLATIONS.items() if arguments in got] == [], "keywords let through"
    assert sorted(got, key=len, reverse=True) == VALID, "arguments that reach the host"
    for keyword, each in {**flawed, "required, without a capability": unchecked}.items():
        told = model.requests[1].tool_result(each)
        assert told, f"the model to be told of a violation of {keyword}"
        assert printed(run, each.id).get("is_error") or "error" in told.lower(), f"an error for {keyword}"


@requirement("SJ-CALL-011", needs="SJ-CALL-001")
async def test_an_unsafe_name_is_offered_under_another_and_comes_back_as_declared(jan: Lab, model: Model) -> None:
    unsafe = ["arm.move", "arm move", "arm__move", "größe", "!!!", "n" * 59, "n" * 60]
    declared = [*unsafe, "arm_move", "n" * 58]
    tools = [reader(name, description=f"Number {n}.") for n, name in enumerate(declared)]
    run, held = await Run.park(jan, then=[call("arm_move")], tools=tools)
    specs = [function(spec) for spec in (await run.init())["tool_specs"]]
    by_description = received({spec["description"]: spec["name"] for spec in specs})
    offered = [by_description[each["description"]] for each in tools]

    assert len(set(offered)) == len(declared), "distinct names in tool_specs"
    assert [name for name in offered if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)] == [], "unsafe names offered"
    assert [name for name in declared if f"host__{name}" not in offered] == unsafe, "the names that are mapped"
    assert set(model.last.tool_names) >= set(offered)

    model.reply(*(call(name, {"n": n}) for n, name in enumerate(offered)))
    held.release()
    await run.serve()
    assert {request.args["n"]: request.tool_name for request in run.requests[1:]} == dict(enumerate(declared))
