"""Gaussian processes with the Matern kernel, fully Bayesian or by maximum likelihood."""
