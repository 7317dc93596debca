"""Histories that go on in a fork, or in another process."""
