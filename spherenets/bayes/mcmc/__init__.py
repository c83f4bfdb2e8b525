"""A sampler for the parameters of any Gaussian process: Hamiltonian moves, and leaps between modes."""
