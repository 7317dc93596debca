"""The `jan` fixture, waiting, deadlines, configuration and the preflight."""
