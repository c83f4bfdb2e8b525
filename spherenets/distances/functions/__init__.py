"""Bounds on WF_2 for a deep network as a function on the unit sphere."""
