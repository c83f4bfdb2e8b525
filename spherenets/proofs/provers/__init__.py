"""Deciding a relation at one case, at every whole number from a start on, or on a real interval."""
