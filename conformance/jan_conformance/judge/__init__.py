"""From how a case ended to its result."""
