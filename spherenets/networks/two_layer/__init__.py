"""The two-layer network on the sphere: its neuron, its values, its kernel and its embeddings.

`harmonics/` has the neuron's expansion in spherical harmonics, on which its bounds rest.
"""
