"""The tensors of an infinitely wide network, and the rule by which each gets its kernels from those before it.

`field` has what all share. `sources` start from the data or from nothing, `linear` fields weigh and add others, and
the `nonlinear` ones are activations, normalisation and dropout.
"""
