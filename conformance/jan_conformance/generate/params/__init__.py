"""Params that break the binary's own schema."""
