"""One turn, with the model's replies written in each way that a real provider may write them and Jan handles."""

import pytest

from jan_conformance.api import Explorer, requirement

from .common import APIS

BASICS = ("RPC-SESSION-002", "RPC-TOOLS-015", "RPC-TURN-005", "RPC-TURN-007", "RPC-CALL-001", "RPC-CALL-004")


@requirement("PROV-WIRE-007", needs=BASICS, generated=True, heavy=True)
@pytest.mark.parametrize("api", APIS)
async def test_every_spelling_gives_the_same_turn(explore: Explorer, api: str) -> None:
    await explore.spellings(api)
