"""A `Sequential` module as a `DeepNetwork`, for `from_torch`. PyTorch is imported only when a module is read.

`reading` finds the layers, and `forward` shows that the module computes their function. `parameters` tests the
module's parameters against a law, and `fitting` says which law would fit them instead.
"""
