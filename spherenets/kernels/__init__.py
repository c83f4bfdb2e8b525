"""The kernels of infinitely wide layers, with one rule for each operation."""
