"""Brackets over a range of widths."""
