"""What the bounds must know of a function.

`summary` holds the facts. It draws them from `evidence`, which `from_formula` establishes by interval arithmetic.
"""
