"""Bounds on WF_2 for a two-layer network."""
