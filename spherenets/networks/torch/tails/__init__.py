"""Moments of a graph's tensors, established from its operations and the laws of its parameters.

`sizes` has what is known of one tensor and the inequalities that combine two, and `rules` one rule for each operation.
"""
