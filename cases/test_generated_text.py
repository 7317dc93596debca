"""Long text of wide characters through everything that carries text, in odd writes and to a slow reader."""

from jan_conformance.api import Explorer, requirement

RPC_BASICS = (
    *("RPC-SESSION-002", "RPC-TOOLS-015", "RPC-TURN-005", "RPC-TURN-007", "RPC-TURN-009"),
    *("RPC-CALL-001", "RPC-CALL-004", "RPC-PERMISSION-007", "RPC-SUBAGENT-001"),
)
RUN_BASICS = ("SJ-RESULT-002", "SJ-CALL-001", "SJ-CALL-002", "SJ-INPUT-001", "SJ-INPUT-003", "SJ-PERM-002")


@requirement("PROV-WIRE-016", "RPC-FRAMING-019", needs=RPC_BASICS, generated=True, heavy=True)
async def test_long_text_arrives_whole_over_rpc(explore: Explorer) -> None:
    await explore.long_text("rpc", count=16)


@requirement("PROV-WIRE-016", needs=RUN_BASICS, generated=True, heavy=True)
async def test_long_text_arrives_whole_over_stream_json(explore: Explorer) -> None:
    await explore.long_text("stream-json", count=16)
