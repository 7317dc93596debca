"""Runs a program with a recorder in front of the real binary."""
