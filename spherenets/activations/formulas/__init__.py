"""Formulas in t: reading them, splitting them at kinks, and evaluating them in arrays, scalars or balls."""
