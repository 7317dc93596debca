"""Generated host tools: sets of declarations, and calls that go from the model to the host and back."""

from jan_conformance.api import Explorer, requirement

DECLARING = ("RPC-TOOLS-015", "RPC-SESSION-002", "RPC-SESSION-011", "RPC-SESSION-030")


@requirement("RPC-TOOLS-005", needs=(*DECLARING, "RPC-TURN-007"), generated=True)
async def test_a_session_starts_with_a_valid_set(explore: Explorer) -> None:
    await explore.valid_tool_sets("session/start", count=250)


@requirement("RPC-SESSION-012", needs=(*DECLARING, "RPC-SESSION-012", "RPC-TURN-007"), generated=True)
async def test_a_valid_set_replaces_the_old_one(explore: Explorer) -> None:
    await explore.valid_tool_sets("session/tools/set", count=130)


@requirement("RPC-TOOLS-013", needs=DECLARING, generated=True)
async def test_one_flaw_keeps_a_session_from_starting(explore: Explorer) -> None:
    await explore.flawed_tool_sets("session/start", count=360)


@requirement("RPC-SESSION-013", needs=(*DECLARING, "RPC-SESSION-012"), generated=True)
async def test_one_flaw_leaves_the_old_set_in_force(explore: Explorer) -> None:
    await explore.flawed_tool_sets("session/tools/set", count=260)


@requirement("SJ-INIT-006", needs=("SJ-INIT-001", "SJ-RESULT-002"), generated=True)
async def test_a_host_tools_file_is_advertised_or_refused(explore: Explorer) -> None:
    await explore.host_tools_files(count=20)


@requirement("RPC-CALL-001", needs=("RPC-SESSION-002", "RPC-CALL-004", "RPC-TURN-007"), generated=True)
async def test_a_call_and_its_answer_arrive_intact(explore: Explorer) -> None:
    await explore.round_trips(count=130)
