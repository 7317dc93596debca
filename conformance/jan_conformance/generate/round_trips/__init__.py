"""A model's call of a host tool, and the host's answer."""
