"""The tools of `--tools FILE`: reading them, and arguments to call them with."""
