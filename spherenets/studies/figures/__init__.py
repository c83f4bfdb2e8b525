"""Figures. They use no global state of Matplotlib's, and draw users' text as it is."""
