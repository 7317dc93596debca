"""Histories with every kind of message, which go on in a fork or in a run that resumes them."""

from jan_conformance.api import Explorer, requirement

from .test_generated_programs import BASICS
from .test_generated_text import RUN_BASICS


@requirement("SJ-RESUME-009", needs=(*BASICS, *RUN_BASICS), generated=True, heavy=True)
async def test_a_history_made_over_rpc_goes_on_unchanged(explore: Explorer) -> None:
    await explore.restarts("rpc", count=4)


@requirement("SJ-RESUME-010", needs=(*RUN_BASICS, "SJ-STOP-001"), generated=True, heavy=True)
async def test_a_history_made_by_runs_goes_on_unchanged(explore: Explorer) -> None:
    await explore.restarts("stream-json", count=2)
