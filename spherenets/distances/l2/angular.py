"""A Stein kernel that turns each weight and leaves its length alone, so that it needs no slope of sigma.

Given the lengths and the signs, the degrees l, m >= 1 have
B_lm = (mu_l + mu_m)^2 / (4 mu_l mu_m (n - 1)) E C_l^2 C_m^2 - delta_lm N_l lam_l^2. Degree 0 is coupled before them.
"""

import math
from functools import lru_cache

import numpy as np

from spherenets._support.threads import serial_blas
from spherenets.distances import needs
from spherenets.distances.l2.stein import STEIN, Moments, SteinTerms, gaussian_moments, safe_terms
from spherenets.distances.method import Method, Problem
from spherenets.networks.network import Network
from spherenets.networks.neuron import Neuron
from spherenets.networks.spectrum import Rule, long_spectrum
from spherenets.sphere.gegenbauer import laplace_eigenvalues


def _upper(problem: Problem[Network]) -> float:
    network = problem.network
    return math.sqrt(_terms(network._neuron, network.dim).square(network.width))


@lru_cache(maxsize=16)
def _terms(neuron: Neuron, dim: int) -> SteinTerms:
    spectrum = long_spectrum(neuron, dim)
    mu = laplace_eigenvalues(dim, np.arange(spectrum.degree + 1).clip(1))
    factors = np.add.outer(mu, mu) ** 2 / (4 * (dim - 1) * np.outer(mu, mu))

    def moments(rule: Rule) -> Moments:
        squares, variances = gaussian_moments(rule)
        centred = rule.weights @ (rule.values[:, 0] - rule.shape.mean) ** 2
        return factors * squares, np.append(centred, variances[1:])

    with serial_blas():
        return safe_terms(spectrum, moments(spectrum.fine), moments(spectrum.coarse), signs=True, first=1)


ANGULAR = Method(
    "angular Stein kernel",
    "upper",
    (needs.SIGN_READOUTS, *needs.STANDARD_NEURON, needs.FOURTH_MOMENT),
    _upper,
    instead_of=STEIN,
)
