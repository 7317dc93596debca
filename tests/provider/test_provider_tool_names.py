"""A scripted call goes by the name that the request offers, and never reaches nothing unnoticed."""

import json

import pytest

from jan_conformance.provider import CHAT, Request
from jan_conformance.provider.tool_names import ToolNames, ToolNotOffered
from jan_conformance.transcript.entries import Transcript


def tools(*each):
    return [{"name": one} if isinstance(one, str) else {"name": one[0], "description": one[1]} for one in each]


@pytest.fixture(params=["rpc", "stream-json"])
def resolve(request, tmp_path):
    def offered_as(name, declared, offered):
        transcript = Transcript()
        if request.param == "rpc":
            frame = {"method": "session/start", "params": {"tools": tools(*declared)}}
            transcript.add("client", "binary", "frame", frame)
        else:
            (file := tmp_path / "tools.json").write_text(json.dumps(tools(*declared)))
            transcript.add("client", "binary", "launch", ["cli", "agent", "run", "--host-tools", str(file), "hi"])
        body = {"tools": [{"function": tool} for tool in tools(("read", "Reads."), *offered)]}
        return ToolNames(transcript).offered_as(name, Request(CHAT, "/", {}, body, b"", 0))

    return offered_as


@pytest.mark.parametrize(
    ("name", "declared", "offered", "expected"),
    [
        ("look", ["look"], ["other_look", "host__look"], "host__look"),
        ("read", ["look"], ["host__look"], "read"),
        ("host__look", ["look"], ["host__look"], "host__look"),
        ("probe", ["probe"], ["probe", "host__probe"], "host__probe"),
        ("a__b", ["a__b", "a_b"], ["host__a_b", "host__a_b_63e5c1c4"], "host__a_b_63e5c1c4"),
        ("arm.move", ["look", "arm.move"], ["host__look", "host__t7"], "host__t7"),
        ("arm.move", ["arm.lift", "arm.move"], ["host__arm-move", "host__arm-lift"], "host__arm-move"),
        ("a.b", [("a b", "One."), ("a.b", "Two.")], [("x1", "Two."), ("x2", "One.")], "x1"),
        ("look", ["look"], ["tool_look"], "tool_look"),
    ],
)
def test_the_offered_name_is_found_whatever_the_mapping(resolve, name, declared, offered, expected):
    assert resolve(name, declared, offered) == expected


@pytest.mark.parametrize(
    ("name", "declared", "offered"),
    [
        ("look", ["look"], []),
        ("host__look", ["look"], []),
        ("move", ["move", "arm_move"], ["host__arm_move"]),
        ("arm.move", ["arm.lift", "arm.move"], ["host__arm-lift"]),
        ("search", ["search"], [("web_search", "Searches.")]),
        ("write", [], []),
    ],
)
def test_a_tool_that_is_due_and_not_offered_is_the_binarys_failure(resolve, name, declared, offered):
    with pytest.raises(ToolNotOffered, match=name):
        resolve(name, declared, offered)


def test_a_name_that_nothing_declares_is_the_cases_error(resolve):
    with pytest.raises(ValueError, match=r"calls 'lok'.*offers read, host__look.*exact=True"):
        resolve("lok", ["look"], ["host__look"])


def test_tools_that_cannot_be_told_apart_are_not_guessed_at(resolve):
    with pytest.raises(ValueError, match="a description of its own"):
        resolve("a.b", ["a.b", "a b"], ["host__1", "host__2"])


CASES = """
from jan_conformance.api import call, requirement, tool

async def denied(rpc, model, name):
    session = await rpc.start_session(tools=[tool("arm.move", capability="actuator")])
    model.reply(call(name))
    turn = await session.start_turn()
    await (await turn.prompt()).decide("deny")
    await turn.serve()
    assert turn.requests == []

@requirement("RPC-PERMISSION-008")
async def test_denied(rpc, model):
    await denied(rpc, model, "arm.move")

@requirement("RPC-PERMISSION-009")
async def test_misspelt(rpc, model):
    await denied(rpc, model, "arm.mvoe")
"""


def test_a_denied_call_of_a_mapped_name_that_runs_fails_and_a_typo_has_no_verdict(place):
    (place.root / "test_arm.py").write_text(CASES)

    outcome = place.pytest("test_arm.py", "--jan-reference", "--jan-fault", "deny-runs-tool", "--jan-out", "out")

    cases = {case["id"].partition("::test_")[2]: case for case in outcome.report["cases"]}
    assert (cases["denied"]["status"], cases["misspelt"]["status"], outcome.status) == ("fail", "error", 2)
    assert "'arm.mvoe', which the case has not declared" in cases["misspelt"]["reason"]
