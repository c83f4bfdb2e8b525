"""A neuron's expansion in spherical harmonics: its radial profiles, their spectrum, and tables of them."""
