"""The suite's own client follows every turn, whenever it reads the response that starts it."""

from support import run_suite

CASE = """
from jan_conformance.api import hold, requirement

@requirement("RPC-INTERRUPT-001")
async def test_two_starts_are_unanswered_at_once(rpc, model):
    session = await rpc.start_session()
    model.reply(hold(), when=lambda request: not request.mentions("the sequel"))
    (start, first), (start_again, second) = (rpc.turn_frame(session, text) for text in ("the opening", "the sequel"))

    for frame in (start, rpc.frame("turn/interrupt", {"sessionId": session.id}), start_again):
        rpc.process.send(frame)
    await second.ended()

    assert (first.stop_reason, second.stop_reason) == ("interrupted", "completed")
"""


def test_a_turn_is_followed_though_the_next_is_sent_before_its_response_is_read(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "test_mine.py").write_text(CASE, encoding="utf-8")

    options = ["--cases", tmp_path / "mine", "-n", "0", "--", "-k", "two_starts"]
    outcome = run_suite(tmp_path / "report", "--reference", *options)

    statuses = [case["status"] for case in outcome.report["cases"] if "two_starts" in case["id"]]
    assert statuses == ["pass"], outcome.output
