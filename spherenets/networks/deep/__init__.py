"""Fully connected deep networks: their arguments, their stack of layers, and the tails of their variances."""
