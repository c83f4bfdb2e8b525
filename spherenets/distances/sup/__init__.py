"""Bounds on WF_inf for a two-layer network."""
