"""Every disturbance, at every moment of a turn."""
