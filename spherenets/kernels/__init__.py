"""The kernels of infinitely wide layers, with one rule for each operation.

A network's limit is a graph of `fields`, which `blockwise` evaluates at any number of rows. `expectations` gives what
an activation makes of two normals, from the closed forms of `activation` and `ramps`, or from Mehler's `series`.
"""
