"""Bounds on W_2 for a deep network at given inputs."""
