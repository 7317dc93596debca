"""The parts of a transcript that a report keeps."""

import json

from jan_conformance.transcript.entries import Transcript
from jan_conformance.transcript.excerpt import evidence, trace


def add(transcript, sender, **frame):
    receiver = "binary" if sender == "client" else "client"
    return transcript.add(sender, receiver, "frame", frame, json.dumps(frame).encode(), process=1)


def test_the_offending_frame_is_kept_whole_and_the_others_are_cut():
    transcript = Transcript()
    add(transcript, "client", id=1, method="turn/start", params="x" * 20_000)
    offending = add(transcript, "binary", id=1, result="y" * 20_000)
    request, response = trace(transcript.entries, offending)
    assert (len(request.body), request.offending) == (2_000, False)
    assert (response.body, response.cut_bytes, response.offending) == (offending.raw.decode(), 0, True)


def test_a_huge_offending_frame_is_kept_around_the_field_at_fault():
    transcript = Transcript()
    offending = add(transcript, "binary", id=1, result={"a": "y" * 900_000, "stopReason": 7, "z": "y" * 900_000})
    (step,) = trace(transcript.entries, offending, about="result.stopReason: 7 is not a string")
    assert step.body.startswith('{"id": 1, "result"')
    assert 'y", "stopReason": 7, "z"' in step.body
    before, gap, after = step.body.replace("] ...", "... [").split("... [")
    assert len(before) + int(gap.split()[0].replace(",", "")) + len(after) + step.cut_bytes == len(offending.raw)
    assert len(step.body) < 10_000


def test_evidence_pairs_a_judged_response_with_its_own_request():
    transcript = Transcript()
    add(transcript, "client", id=1, method="session/reset")
    add(transcript, "client", id=2, method="session/list")
    refusal = add(transcript, "binary", id=1, error={"code": -32001})
    add(transcript, "binary", id=2, result={})
    shown = evidence(transcript.entries, [refusal])
    assert ([step.label for step in shown.steps], shown.judged) == (["session/reset", "error -32001"], [1])


def test_without_a_judged_frame_evidence_is_the_last_steps_and_marks_none():
    transcript = Transcript()
    for number in range(9):
        add(transcript, "binary", method=f"item/{number}")
    shown = evidence(transcript.entries, [], end=8)
    assert ([step.label for step in shown.steps], shown.judged) == (["item/4", "item/5", "item/6", "item/7"], [])
