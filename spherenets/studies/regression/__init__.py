"""Regressors by name, scored on held-out rows and compared."""
