"""Programs over several sessions, in which a model of the runtime predicts every reply."""

import pytest

from jan_conformance.api import Explorer, requirement

BASICS = (
    *("RPC-SESSION-002", "RPC-SESSION-007", "RPC-SESSION-009", "RPC-SESSION-011", "RPC-SESSION-012"),
    *("RPC-SESSION-015", "RPC-SESSION-021", "RPC-SESSION-022", "RPC-SESSION-030", "RPC-TOOLS-015"),
    *("RPC-TURN-007", "RPC-TURN-009", "RPC-CALL-004", "RPC-INTERRUPT-001", "RPC-PERMISSION-001", "RPC-PERMISSION-007"),
)


@requirement("RPC-ERROR-006", needs=BASICS, generated=True)
@pytest.mark.parametrize("batch", range(5))  # Each has a seed of its own, and can go to any worker.
async def test_every_reply_is_the_predicted_one(explore: Explorer, batch: int) -> None:
    await explore.programs(count=16)
