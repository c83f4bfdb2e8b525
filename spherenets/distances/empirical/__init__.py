"""Estimates and couplings from samples. None is a bound."""
