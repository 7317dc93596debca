"""The monitor on the provider's side, on recordings that are made by hand."""

import json

import pytest
import stream_transcripts as stream
from made_recordings import Step, exits, recording_of, sent
from rpc_transcripts import (
    CLOSE,
    HANDSHAKE,
    RPC,
    answer,
    cancelled,
    ending,
    error,
    event,
    interrupt,
    not_pending,
    request,
    result,
)

from jan_conformance.monitor import PARTIAL, WHOLE
from jan_conformance.monitor.check import check
from jan_conformance.transcript.entries import HOLDS, PEER_CLOSED, STORE_OPENED, ModelRequest

LOOK, DISPATCH = "host__look", "dispatch_subagent"


def said(text):
    return ("assistant", text)


def calls(*numbers):
    """Ids start again in each reply."""
    return ("calls", [(f"call_{position}", {"n": number}) for position, number in enumerate(numbers)])


def gives(text, position=0):
    return ("result", (f"call_{position}", text))


def chat(kind, value):
    if kind == "calls":
        made = [{"id": id_, "function": {"name": LOOK, "arguments": json.dumps(args)}} for id_, args in value]
        return [{"role": "assistant", "content": "", "tool_calls": made}]
    if kind == "result":
        return [{"role": "tool", "tool_call_id": value[0], "content": value[1]}]
    return [{"role": kind, "content": value}]


def messages(kind, value):
    if kind == "calls":
        blocks = [{"type": "tool_use", "id": id_, "name": LOOK, "input": args} for id_, args in value]
        return [{"role": "assistant", "content": blocks}]
    if kind == "result":
        return [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": value[0], "content": value[1]}]}]
    return [{"role": kind, "content": [{"type": "text", "text": value}]}]


def responses(kind, value):
    if kind == "calls":
        return [{"type": "function_call", "call_id": id_, "name": LOOK, "arguments": json.dumps(a)} for id_, a in value]
    if kind == "result":
        return [{"type": "function_call_output", "call_id": value[0], "output": value[1]}]
    return [{"role": kind, "content": value}]


def gemini(kind, value):
    if kind == "calls":
        return [{"role": "model", "parts": [{"functionCall": {"name": LOOK, "args": args}} for _, args in value]}]
    if kind == "result":
        response = json.loads(value[1]) if value[1].startswith("{") else {"result": value[1]}
        return [{"role": "user", "parts": [{"functionResponse": {"name": "another", "response": response}}]}]
    return [{"role": "model" if kind == "assistant" else kind, "parts": [{"text": value}]}]


APIS = {
    chat: ("/chat/completions", "messages", lambda name: {"function": {"name": name}}),
    messages: ("/messages", "messages", lambda name: {"name": name}),
    responses: ("/responses", "input", lambda name: {"name": name}),
    gemini: ("/models/m:generateContent", "contents", lambda name: {"functionDeclarations": [{"name": name}]}),
}


def asks(*history, session="s", child=False, side=False):
    """A request to the model, once it is given an API. A string in the history is the user's."""

    def on(api):
        path, key, declare = APIS[api]
        pairs = (("user", each) if isinstance(each, str) else each for each in history)
        body = {key: [message for pair in pairs for message in api(*pair)]}
        body["tools"] = [declare(name) for name in ([LOOK] if child else [LOOK, DISPATCH])]
        return posted(body, path, session, side)

    return on


def posted(body, path="/chat/completions", session="s", side=False):
    made = ModelRequest("stub", path, {"x-client-request-id": f"jan-{session}"}, side, body)
    return Step("binary", "request", made, json.dumps(body).encode(), None)


def findings_in(steps, api=chat, args=RPC):
    recording = recording_of(args, [step(api) if callable(step) else step for step in steps])
    latest = None
    for entry in recording.entries:
        latest = entry.index if entry.kind == "request" else latest
        entry.reply_to = latest if entry.kind == "note" and entry.value == HOLDS else None
    held = next((entry.reply_to for entry in recording.entries if entry.reply_to), None)
    for entry in recording.entries:
        entry.reply_to = held if entry.value == PEER_CLOSED else entry.reply_to
    return check(recording)


def opened(session):
    return [request(7, "session/start"), result(7, sessionId=session, model="m", tools=[DISPATCH], toolSpecs=[])]


def begins(prompt, session="s"):
    start = request(2, "turn/start", sessionId=session, input=prompt)
    return [start, result(2, turnId="t"), event("step", session=session, index=1, max=0)]


def ends(text="ok", session="s"):
    return [event("token", session=session, text=text), ending("completed", session=session)]


def host_call(id_, number, **more):
    announced = [] if more else [event("tool_call_started"), event("tool_call", name=LOOK, args={"n": number})]
    return [*announced, event("tool_request", request_id=id_, tool_name="look", args={"n": number}, **more)]


def answered(id_, content):
    return [answer(3, id_, content), result(3)]


def steer(text, accepted=True):
    return [request(4, "turn/steer", sessionId="s", input=text), result(4) if accepted else error(4, -32602)]


def step(index):
    return event("step", index=index, max=0)


HELD, DROPPED = Step("model", "note", HOLDS, process=None), Step("binary", "note", PEER_CLOSED, process=None)
OPEN = [*HANDSHAKE, *opened("s")]
FIRST = [*OPEN, *begins("one"), asks("one"), *ends()]
CALLING = [*OPEN, *begins("one"), asks("one"), *host_call("a", 0)]
ANSWERED = [*CALLING, *answered("a", " A\n"), step(2)]
SO_FAR = ("one", calls(0), gives(" A\n"))
TWICE = [*ANSWERED, asks(*SO_FAR), *host_call("b", 0), *answered("b", "B"), step(3)]
BOTH = [*CALLING, *host_call("b", 1), *answered("b", "B"), *answered("a", "A"), step(2)]
STEERED = [*CALLING, *steer("left"), *answered("a", " A\n"), step(2)]
STOP = [interrupt(5), ending("interrupted"), result(5)]
WITHDRAW = [interrupt(5), cancelled("a"), ending("interrupted"), result(5)]
RETRY = event("retry", attempt=2, delay_ms=60_000)
RESET = [request(6, "session/reset", sessionId="s"), result(6, tools=[], toolSpecs=[])]
FORK = [request(6, "session/fork", sessionId="s"), result(6, sessionId="f")]
DELEGATING = [
    *(*OPEN, *begins("one"), asks("one"), event("tool_call", name=DISPATCH, args={"subagents": [{"task": "errand"}]})),
    event("subagent_start", run_id="r"),
]
CHILD_CALLS = [*DELEGATING, asks("errand", child=True), *host_call("a", 0, run_id="r")]
WOKEN = [*CHILD_CALLS, *WITHDRAW, asks("errand", calls(0), gives("ERROR"), child=True)]
WOKEN_EARLY = [*CHILD_CALLS, WITHDRAW[0], WOKEN[-1], HELD, *WITHDRAW[1:]]
ASKS_ON = asks("one", calls(0), gives("ERROR"))
TOO_LATE = [answer(3, "a", "A"), not_pending(3)]
COMPACTION = [event("compaction", phase="started"), asks("summarise", side=True)]
COMPACTING = [*FIRST, *begins("two"), asks("one", said("ok"), "two"), *COMPACTION]

LEGAL = {
    "ids that repeat": [*TWICE, asks(*SO_FAR, calls(0), gives("B")), *ends()],
    "answers in another order": [*BOTH, asks("one", calls(0, 1), gives("A"), gives("B", 1)), *ends()],
    "a request ahead of the response to turn/start": [
        *OPEN,
        begins("one")[0],
        asks("one"),
        *begins("one")[1:],
        *ends(),
    ],
    "notes that quote the user": [
        *(*FIRST, *begins("two"), asks("one", said("ok"), "two\n\n<SYSTEM>\none\n</SYSTEM>", "<SYSTEM>two</SYSTEM>")),
        *ends(),
    ],
    "one prompt twice": [*FIRST, *begins("one"), asks("one", said("ok"), "one"), *ends()],
    "an answer that is a JSON object": [
        *(*CALLING, *answered("a", '{"b":1,"a":2}'), step(2), asks("one", calls(0), gives('{"b":1,"a":2}')), *ends()),
    ],
    "a steer that misses the end": [*OPEN, *begins("one"), *steer("left"), asks("one"), *ends()],
    "a steer that is delivered": [*STEERED, asks(*SO_FAR, "left"), *ends()],
    "a retry": [*OPEN, *begins("one"), asks("one"), RETRY, asks("one"), *ends()],
    "a compaction": [
        *ANSWERED,
        *COMPACTION,
        asks("<SYSTEM>so far</SYSTEM>"),
        *ends(),
        *begins("two"),
        asks("two"),
        *ends(),
    ],
    "a compaction that keeps a prompt said twice": [
        *(*FIRST, *begins("one"), asks("one", said("ok"), "one"), *COMPACTION, asks("one", "one"), *ends()),
    ],
    "a summary that comes just before an interrupt": [*COMPACTING, *STOP, *begins("three"), asks("three"), *ends()],
    "an interrupted turn that is kept": [
        *ANSWERED,
        asks(*SO_FAR),
        *STOP,
        *begins("two"),
        asks(*SO_FAR, "two"),
        *ends(),
    ],
    "an interrupted turn that is dropped": [*ANSWERED, asks(*SO_FAR), *STOP, *begins("two"), asks("two"), *ends()],
    "one that follows a call which the runtime ended by itself": [*CALLING, event("tool_result"), *WITHDRAW, ASKS_ON],
    "one that follows an answer which came too late": [*CALLING, *TOO_LATE, *STOP, ASKS_ON],
    "a request in flight at an interrupt": [*ANSWERED, *STOP, asks(*SO_FAR)],
    "one that arrives in the next turn": [*ANSWERED, *STOP, *begins("two"), asks("one", "two"), asks(*SO_FAR), *ends()],
    "a step whose events an interrupt drops": [*CALLING, *answered("a", " A\n"), asks(*SO_FAR), *STOP],
    "a subagent's first request in flight": [*DELEGATING, *STOP, asks("errand", child=True)],
    "a subagent": [*CHILD_CALLS, *answered("a", "A"), asks("errand", calls(0), gives("A"), child=True), *ends()],
    "a reply that is dropped": [
        *OPEN,
        *begins("one"),
        asks("one"),
        HELD,
        *STOP,
        DROPPED,
        *begins("two"),
        asks("two"),
        *ends(),
    ],
    "a subagent that is woken, then dropped": [*WOKEN, HELD, DROPPED, *begins("two"), asks("two"), *ends()],
    "the same, its request read before the turn's end": [*WOKEN_EARLY, DROPPED, *begins("two"), asks("two"), *ends()],
    "a fork": [*FIRST, *FORK, *begins("two", "f"), asks("one", said("ok"), "two", session="f"), *ends(session="f")],
    "a request for no known session": [*FIRST, asks("anything", session="z")],
}

FLAWED = {
    "a prompt trimmed": ("PROV-HISTORY-006", [*OPEN, *begins(" one"), asks("one"), *ends()]),
    "a prompt doubled by a retry": (
        "PROV-HISTORY-006",
        [*OPEN, *begins("one"), asks("one"), RETRY, asks("one", "one"), *ends()],
    ),
    "a prompt doubled by a compaction": ("PROV-HISTORY-006", [*COMPACTING, asks("two", "two"), *ends()]),
    "a history lost with no summary": (
        "RPC-SESSION-010",
        [*COMPACTING, HELD, *STOP, DROPPED, *begins("three"), asks("three"), *ends()],
    ),
    "a steer doubled": ("PROV-HISTORY-006", [*STEERED, asks(*SO_FAR, "left", "left"), *ends()]),
    "a reply doubled": (
        "PROV-HISTORY-006",
        [*FIRST, *begins("two"), asks("one", said("ok"), said("ok"), "two"), *ends()],
    ),
    "a call doubled with its result": ("PROV-HISTORY-006", [*ANSWERED, asks(*SO_FAR, *SO_FAR[1:]), *ends()]),
    "a refused steer": (
        "PROV-HISTORY-006",
        [*OPEN, *steer("left", False), *begins("one"), asks("left", "one"), *ends()],
    ),
    "messages that change places": (
        "PROV-HISTORY-006",
        [*TWICE, asks(calls(0), gives(" A\n"), "one", calls(0), gives("B")), *ends()],
    ),
    "an answer trimmed": ("RPC-CALL-004", [*ANSWERED, asks("one", calls(0), gives("A")), *ends()]),
    "a call dropped for its id": ("RPC-CALL-004", [*TWICE, asks(*SO_FAR), *ends()]),
    "a result reused for its id": ("RPC-CALL-004", [*TWICE, asks(*SO_FAR, *SO_FAR[1:]), *ends()]),
    "answers swapped": ("RPC-CALL-004", [*BOTH, asks("one", calls(0, 1), gives("B"), gives("A", 1)), *ends()]),
    "a steer lost": ("RPC-TURN-015", [*STEERED, asks(*SO_FAR), *ends()]),
    "an earlier prompt lost": ("RPC-SESSION-010", [*FIRST, *begins("two"), asks(said("ok"), "two"), *ends()]),
    "an earlier reply lost": ("RPC-SESSION-010", [*FIRST, *begins("two"), asks("one", "two"), *ends()]),
    "another session's prompt": (
        "RPC-SESSION-010",
        [*FIRST, *opened("z"), *begins("two", "z"), asks("one", "two", session="z"), *ends(session="z")],
    ),
    "a reset that keeps a prompt": ("RPC-SESSION-021", [*FIRST, *RESET, *begins("two"), asks("one", "two"), *ends()]),
    "an empty fork": (
        "RPC-SESSION-023",
        [*FIRST, *FORK, *begins("two", "f"), asks("two", session="f"), *ends(session="f")],
    ),
    "a subagent told the prompt": ("PROV-SUB-004", [*DELEGATING, asks("errand", "one", child=True), *ends()]),
    "a subagent's answer changed": (
        "RPC-SUBAGENT-003",
        [*CHILD_CALLS, *answered("a", "A"), asks("errand", calls(0), gives("B"), child=True), *ends()],
    ),
    "a result with no call": ("PROV-HISTORY-005", [asks("one", gives("A"))]),
    "a call with no result": ("PROV-HISTORY-005", [asks("one", calls(0), gives("A"), calls(0), "two")]),
    "two results for a call": ("PROV-HISTORY-005", [asks("one", calls(0), gives("A"), gives("A"))]),
    "no message": ("PROV-HISTORY-004", [asks()]),
    "an unknown role": ("PROV-HISTORY-004", [asks(("robot", "one"))]),
    "half a character": ("PROV-HISTORY-004", [asks("\ud83d")]),
    "a request after a completed turn": ("PROV-STOP-001", [*FIRST, asks("one", said("ok"))]),
    "two requests after an interrupt": ("PROV-STOP-001", [*ANSWERED, *STOP, asks(*SO_FAR), asks(*SO_FAR)]),
    "a request that passes over an open call": ("PROV-STOP-001", [*CALLING, *WITHDRAW, ASKS_ON]),
    "a retry after an interrupt": ("PROV-STOP-001", [*OPEN, *begins("one"), asks("one"), RETRY, *STOP, asks("one")]),
    "a subagent that goes on": (
        "PROV-STOP-001",
        [*WOKEN, HELD, *begins("two"), asks("two"), *ends()],
    ),
    "a subagent that goes on, its request read before the turn's end": (
        "PROV-STOP-001",
        [*WOKEN_EARLY, *begins("two"), asks("two"), *ends()],
    ),
    "a run that goes on beside the next turn": (
        "PROV-STOP-001",
        [*CALLING, *WITHDRAW, *begins("two"), asks("one", calls(0), gives("ERROR")), asks("one", "two"), *ends()],
    ),
    "a reply left open": (
        "PROV-STOP-002",
        [*OPEN, *begins("one"), asks("one"), HELD, *STOP, *begins("two"), asks("two"), *ends()],
    ),
}


@pytest.mark.parametrize("api", APIS)
def test_what_jan_may_send_breaks_no_rule(api):
    broken = {name: findings_in([*steps, *CLOSE], api).violations for name, steps in LEGAL.items()}

    assert {name: each for name, each in broken.items() if each} == {}


@pytest.mark.parametrize("api", APIS)
def test_a_flaw_breaks_its_own_rule_and_no_other(api):
    broken = {name: list(findings_in([*steps, *CLOSE], api).violations) for name, (_, steps) in FLAWED.items()}

    assert broken == {name: [rule] for name, (rule, _) in FLAWED.items()}


def test_only_its_own_rules_pass_from_traffic():
    counted = {rule for steps in LEGAL.values() for rule in findings_in([*steps, *CLOSE]).checks}

    assert counted <= WHOLE
    assert counted >= {rule for rule in WHOLE if rule.startswith("PROV")}
    assert {rule for rule, _ in FLAWED.values()} <= WHOLE | PARTIAL


def test_a_call_without_a_result_also_breaks_the_rule_that_promises_one():
    compacted = [*ANSWERED, *COMPACTION, asks(gives(" A\n")), *ends()]
    interrupted = [*CALLING, *WITHDRAW, *begins("two"), asks("one", calls(0), "two"), *ends()]

    assert [list(findings_in(steps).violations) for steps in (compacted, interrupted)] == [
        ["PROV-HISTORY-005", "PROV-COMPACT-006"],
        ["PROV-HISTORY-005", "PROV-HISTORY-002"],
    ]


def test_responses_may_have_a_replys_text_between_its_call_and_the_result():
    steps = [asks("one", calls(0), said("Looking."), gives("A"))]

    assert findings_in(steps, responses).violations == {}
    assert list(findings_in(steps, chat).violations) == ["PROV-HISTORY-005"]


def odd_versions(value):
    yield from (None, 7, "", [], {}, [None], [[]])
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for odd in odd_versions(value[key]):
            yield {**value, key: odd} if isinstance(value, dict) else [*value[:key], odd, *value[key + 1 :]]


@pytest.mark.parametrize("api", APIS)
def test_no_odd_value_in_a_request_breaks_the_monitor(api):
    made = asks(*SO_FAR)(api).value
    for body in filter(lambda body: isinstance(body, dict), odd_versions(made.body)):
        assert findings_in([*ANSWERED, posted(body, made.path), *ends()], api).violations.keys() <= WHOLE | PARTIAL


def run(process, task, *flags, lines=(), history=()):
    """A run with one host call. Its first request overtakes its `init`."""
    id_, before = stream.INIT["session_id"], history[: history.index(task) + 1]
    args = ["cli", "agent", "run", "--output-format=stream-json", "--input-format=stream-json", *flags, task]
    call = stream.record("tool_request", request_id="a", tool_name="look", args={"n": 0})
    steps = [
        *(Step("client", "launch", args), asks(*before, session=id_)(chat), stream.INIT, stream.STEP, call, *lines),
        *(said_to_run("tool_result", request_id="a", content="A"), {**stream.STEP, "index": 2}),
        *(asks(*history, session=id_)(chat), stream.TOKEN, stream.DONE, stream.RESULT, exits()),
    ]
    made = (step if isinstance(step, Step) else Step("binary", "frame", step) for step in steps)
    return [Step(each.sender, each.kind, each.value, each.raw, each.process and process) for each in made]


def said_to_run(tag, **fields):
    record = sent(stream.record(tag, **fields)).value
    return Step("client", "frame", record, json.dumps(record).encode())


ONE, LEFT = ("one", calls(0), gives("A")), said_to_run("user", text="left")
REFUSAL = stream.record("input_error", line=LEFT.raw.decode())
SAVED = run(2, "one", history=ONE)
OPENS_STORE = Step("suite", "note", STORE_OPENED, process=None)


def resumed(*earlier):
    return run(3, "two", "--continue", history=(*earlier, "two", calls(0), gives("A")))


@pytest.mark.parametrize(
    ("steps", "broken"),
    [
        (run(2, "one", lines=[LEFT], history=(*ONE, "left")), []),
        (run(2, "one", lines=[LEFT], history=ONE), ["SJ-INPUT-001"]),
        (run(2, "one", lines=[LEFT, REFUSAL], history=ONE), []),
        (run(2, "one", lines=[LEFT, REFUSAL], history=(*ONE, "left")), ["PROV-HISTORY-006"]),
        (run(2, "one", history=("one", calls(0), gives("B"))), ["SJ-CALL-002"]),
        ([*SAVED, *resumed(*ONE, said("hi"))], []),
        ([*SAVED, *resumed(*ONE[1:], said("hi"))], ["SJ-RESUME-001"]),
        ([*SAVED, *resumed("one", said("hi"))], ["SJ-RESUME-004"]),
        ([*SAVED, *resumed(*ONE, said("hi"), *ONE, said("hi"))], ["PROV-HISTORY-006"]),
        ([*SAVED, OPENS_STORE, *resumed()], []),
    ],
)
def test_a_run_and_its_sequel(steps, broken):
    assert list(findings_in(steps, args=["--version"]).violations) == broken
