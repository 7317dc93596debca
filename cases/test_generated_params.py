"""Params made from the binary's own `rpc-schema`, so that a method which a later release adds is covered too."""

from jan_conformance.api import Explorer, requirement


@requirement("RPC-ERROR-002", "RPC-ERROR-003", needs=("RPC-SCHEMA-001", "RPC-SESSION-001"), generated=True)
async def test_params_that_break_the_schema_are_refused(explore: Explorer) -> None:
    await explore.broken_params(count=300)
