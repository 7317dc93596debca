"""Sequences of requests over several sessions."""
