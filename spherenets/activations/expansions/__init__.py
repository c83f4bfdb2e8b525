"""Integrals of a function against the Gaussian: Hermite coefficients, and quadrature at any variance."""
