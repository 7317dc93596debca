"""Which endings of a case are the binary's fault, which are the case's own, and which show nothing."""

import pytest
from support import run_suite

PRELUDE = """
import json

from jan_conformance.api import Run, call, reader, received, requirement, tool

async def finished(rpc, model, step="ok", **script):
    model.reply(step, **script)
    turn = await (await rpc.start_session()).start_turn()
    await turn.ended()
    return turn
"""
TURN = "turn = await finished(rpc, model)"

NO_EVIDENCE = {
    "empty": ["pass"],
    "constant_assertion": ["assert 1 + 1 == 2"],
    "empty_checking_block": ["with jan.checking('RPC-INTERRUPT-003'): pass"],
    "only_a_script": ["model.reply('unheard')"],
    "only_a_launch": ["await Run.start(jan)"],
}
OWN_MISTAKES = {
    "missing_argument": ([TURN, "tool()"], "TypeError"),
    "own_key": ([TURN, "{'a': turn.stop_reason}['b']"], "KeyError"),
    "own_index": ([TURN, "[turn.stop_reason][1]"], "IndexError"),
    "own_none": ([TURN, "turn.events('done')[0].get('absent')", "mine = None", "mine['a']"], "TypeError"),
    "own_attribute": ([TURN, "mine = {}", "mine.append(turn.text)"], "AttributeError"),
    "misspelt_method": ([TURN, "turn.text.uper()"], "AttributeError"),
    "misspelt_attribute": ([TURN, "turn.stop_raeson"], "AttributeError"),
    "own_number": ([TURN, "int('seven')"], "ValueError"),
    "exact_type": (["assert type(rpc.hello) is dict"], "isinstance"),
    "misspelt_in_a_script": (["await finished(rpc, model, when=lambda request: request.modle)"], "AttributeError"),
    "signature_of_a_script": (["await finished(rpc, model, when=lambda: True)"], "TypeError"),
    "key_in_a_script": (["await finished(rpc, model, when=lambda request: {}['a'])"], "KeyError"),
    "arguments_that_are_no_json": (["await finished(rpc, model, call('read', {'a': object()}))"], "TypeError"),
}
FINDINGS = {
    "missing_field": ([TURN, "turn.events('done')[0]['promised']"], '"type"', "item/done"),
    "missing_nested_field": (["rpc.hello['serverInfo']['promised']"], '"version"', "result"),
    "missing_event": ([TURN, "turn.events('retry')[0]"], "0", None),
    "missing_request": ([TURN, "model.requests[1]"], "1", None),
    "missing_in_a_derived_list": ([TURN, "received([each for each in turn.events() if not each])[0]"], "0", None),
    "null": ([TURN, "turn.error['code']"], "null", "turn/completed"),
    "null_used_later": ([TURN, "usage = received({'usage': None})['usage']", "usage['total']"], "null", None),
    "string_for_an_object": ([TURN, "turn.events('done')[0]['type']['name']"], "a string", "item/done"),
    "array_for_an_object": (["(await rpc.start_session()).started['tools'].get('a')"], "an array", "result"),
    "missing_in_a_script": (
        ["await finished(rpc, model, when=lambda got: got.body['promised'])"],
        '"model"',
        "POST",
    ),
    "comparison": ([TURN, "await rpc.fence()", "assert turn.events('step')[0]['type'] == 'x'"], "'step'", "item/step"),
    "condition": ([TURN, "assert model.last.mentions('unsaid'), 'the word'"], "mentions('unsaid')` is False", "POST"),
    "negation": ([TURN, "assert not turn.text"], "`turn.text` is 'ok'", None),
}


def source(name, rule, lines, fixtures="jan, rpc, model"):
    return f"\n@requirement({rule!r})\nasync def test_own_{name}({fixtures}):\n" + "".join(
        f"    {each}\n" for each in lines
    )


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blame")
    cases = [source(name, "RPC-INTERRUPT-003", lines) for name, lines in NO_EVIDENCE.items()]
    cases += [source(name, "RPC-CALL-001", lines) for name, (lines, _) in OWN_MISTAKES.items()]
    cases += [source(name, "RPC-TURN-010", lines) for name, (lines, *_) in FINDINGS.items()]
    cases.append(source("assertion_with_no_process", "RPC-CALL-001", ["assert 1 == 2"], "jan"))
    (folder / "test_mine.py").write_text(PRELUDE + "".join(cases))
    return run_suite(folder / "out", "--reference", "-n", "0", "--", folder / "test_mine.py", "-k", "test_own_")


def case(outcome, name):
    return next(each for each in outcome.report["cases"] if each["id"].endswith(f"::test_own_{name}"))


def test_a_case_that_looks_at_nothing_gives_no_evidence(outcome):
    for name in NO_EVIDENCE:
        assert (name, case(outcome, name)["status"]) == (name, "not-seen")
        assert "gives no evidence" in case(outcome, name)["reason"]
    assert outcome.requirements["RPC-INTERRUPT-003"]["status"] == "untested"


def test_a_cases_own_mistake_gives_no_verdict_and_fails_no_rule(outcome):
    for name, (_, clue) in {**OWN_MISTAKES, "assertion_with_no_process": ([], "AssertionError")}.items():
        result = case(outcome, name)
        assert (name, result["status"], result["failures"]) == (name, "error", [])
        assert "Traceback" in result["reason"]
        assert clue in result["reason"]
    assert (outcome.status, outcome.with_status("fail")) == (2, {"RPC-TURN-010"})


def test_what_the_binary_left_out_or_mistyped_fails_the_rule_and_marks_its_frame(outcome):
    for name, (_, got, marked) in FINDINGS.items():
        result = case(outcome, name)
        assert (name, result["status"]) == (name, "fail"), result["reason"]
        [failure] = result["failures"]
        assert got in failure["got"], name
        labels = [step["label"].split()[0] for step in failure["trace"] if step["offending"]]
        assert (name, labels) == (name, [marked] if marked else [])
        assert result["checks"]["RPC-TURN-010"] == 1


def test_a_turn_that_never_ends_blocks_the_cases_that_interrupt_one(tmp_path):
    only = ["--only", "RPC-BUSY-00[4-6],RPC-INTERRUPT-003", "--timeout", "2", "--", "-k", "subagent"]

    outcome = run_suite(tmp_path, "--reference", "--fault", "no-terminal-after-tool", *only)

    for rule in ("RPC-BUSY-004", "RPC-BUSY-005", "RPC-BUSY-006", "RPC-INTERRUPT-003"):
        assert (outcome.requirements[rule]["cause"], outcome.requirements[rule]["blocked_by"]) == (
            "blocked",
            "RPC-TURN-006",
        )
    assert outcome.status == 1
