"""The client's monitors on traffic that no scenario stages: races, long sessions and nonsense."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_recordings import recording_of, sent, signalled, unended
from rpc_transcripts import (
    RPC,
    answer,
    call,
    ending,
    error,
    event,
    interrupt,
    not_pending,
    notify,
    request,
    result,
    start,
)

from jan_conformance.clients import scripted_runtime
from jan_conformance.monitor.check import Checker

RUN = ["cli", "agent", "run", "--output-format", "stream-json", "--input-format", "stream-json", "go"]
IN_A_TURN = [
    request(0, "initialize", protocolVersion=1, clientInfo={"name": "app", "version": "1"}),
    result(0, protocolVersion=1),
    notify("initialized"),
    request(1, "session/start", cwd="/"),
    result(1, sessionId="s"),
    start(2),
    result(2, turnId="t"),
]
CANCELLED = event("tool_request_cancelled", request_id="a", reason="interrupted")


def blamed(args, steps):
    recording = recording_of(args, steps, client="program")
    checker = Checker(recording.header, scripted_runtime.schemas())
    for entry in recording.entries:
        checker.feed(entry)
    return {
        rule.removeprefix("CLIENT-") for rule, each in checker.findings.violations.items() if each.party == "client"
    }


TRAFFIC = {
    "an answer crosses a cancellation": ([call("a"), CANCELLED, answer(3, "a"), not_pending(3)], set()),
    "an answer follows one to a later call": (
        [call("a"), CANCELLED, call("b"), answer(3, "b"), answer(4, "a")],
        {"CALL-009"},
    ),
    "a second answer follows a refusal": ([call("a"), answer(3, "a"), error(3, -32602), answer(4, "a")], set()),
    "a second answer does not wait": ([call("a"), answer(3, "a"), answer(4, "a"), result(3)], {"CALL-003"}),
    "an answer to nothing": ([answer(3, "never")], {"CALL-003"}),
    "a late answer in a long session": ([*(call(f"c{n}") for n in range(2100)), answer(3, "c0")], set()),
    "a call stays open": ([call("a"), interrupt(3), CANCELLED, ending("interrupted"), result(3)], set()),
    "a turn is started right behind an interrupt": (
        [interrupt(3), start(4), ending("interrupted"), result(3), result(4, turnId="u")],
        set(),
    ),
    "a turn is started during another": ([start(3), error(3, -32001, retryable=True)], {"TURN-005"}),
    "a kill cuts a line short": ([signalled("SIGKILL"), unended(b'{"jsonrpc":"2.', "client")], set()),
}


@pytest.mark.parametrize(("steps", "rules"), TRAFFIC.values(), ids=TRAFFIC)
def test_only_what_no_race_explains_is_blamed(steps, rules):
    assert blamed(RPC, [*IN_A_TURN, *steps]) == rules


KEYS = "id method params result error event type request_id requestId sessionId content input decision tools name url"
WORDS = "a s 2.0 tool/respond permission/respond turn/start tool_request subagent tool_result user init image_url"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=6,
)
NOISE = st.builds(
    lambda wrap, frame, changes: wrap({**frame, **changes}),
    st.sampled_from([sent, dict]),
    st.sampled_from([answer(3, "a").value, start(3).value, call("a"), result(3), {"type": "tool_result"}]),
    st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=2),
)


@given(st.lists(NOISE, max_size=4))
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
def test_no_nonsense_hides_an_earlier_fault(noise):
    assert "CALL-003" in blamed(RPC, [*IN_A_TURN, answer(9, "never"), *noise])
    assert "STREAM-003" in blamed(RUN, [sent({"type": "user"}), *noise])
