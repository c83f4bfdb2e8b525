"""Bounds on total variation and relative entropy, for a deep network at given inputs."""
