"""A Stein kernel that turns each weight and leaves its length alone, so that it needs no slope of sigma.

Given the lengths, biases and readouts, the degrees l, m >= 1 have
B_lm = (mu_l + mu_m)^2 / (4 mu_l mu_m (n - 1)) E a^4 C_l^2 C_m^2 - delta_lm N_l lam_l^2. Degree 0 is coupled first.
"""

import math
from functools import lru_cache

import numpy as np

from spherenets._support.threads import serial_blas
from spherenets.distances import needs
from spherenets.distances.l2.stein import Moments, SteinTerms, readout_moments, safe_terms
from spherenets.distances.method import Method, Need, Problem
from spherenets.networks.two_layer.harmonics.spectrum import Rule, Spectrum, long_spectrum
from spherenets.networks.two_layer.network import Network
from spherenets.networks.two_layer.neuron import Neuron
from spherenets.sphere.gegenbauer import laplace_eigenvalues


def _upper(problem: Problem[Network]) -> float:
    neuron, dim = problem.network.neuron, problem.network.dim
    return math.sqrt(angular_terms(neuron, long_spectrum(neuron, dim)).square(problem.network.width))


@lru_cache(maxsize=16)
def angular_terms(neuron: Neuron, spectrum: Spectrum) -> SteinTerms:
    dim, readout = spectrum.dim, neuron.readout
    mu = laplace_eigenvalues(dim, np.arange(spectrum.degree + 1).clip(1))
    factors = np.add.outer(mu, mu) ** 2 / (4 * (dim - 1) * np.outer(mu, mu)) * readout.fourth_moment
    factors[0], factors[:, 0], factors[0, 0] = 0, 0, 0 if readout.is_sign else 1 + readout.stein.first
    slopes = [_fourth_power_of_slope(rule) if readout.is_sign else 0.0 for rule in spectrum.rules]
    couples_mean = math.isfinite(sum(slopes))

    def moments(rule: Rule, slope: float) -> Moments:
        squares, variances = readout_moments(rule, 1.0)
        squares = factors * squares
        squares[0, 0] += slope if couples_mean else 0.0
        centred = rule.weights @ (rule.values[:, 0] - rule.mean) ** 2
        return squares, np.append(centred, variances[1:]) if readout.is_sign else variances

    with serial_blas():
        fine, coarse = map(moments, spectrum.rules, slopes)
        return safe_terms(spectrum, fine, coarse, readout.is_sign, first=int(not couples_mean))


def _fourth_power_of_slope(rule: Rule) -> float:
    """E |grad c_0|^4 in the normals that make r and b. It bounds the mean square of the Stein kernel of c_0."""
    neuron = rule.neuron
    if rule.biases is None or rule.facts.roughness:
        return math.inf
    spread = math.sqrt(neuron.bias_var) / neuron.deviation
    along_bias, along_length = rule.profiles([rule.facts.slope], [rule.facts.slope], degree=0)[..., 0]
    by_parts = rule.weights @ (rule.biases / spread * rule.values[:, 0] - spread * along_bias)
    if abs(by_parts) > rule.slope_tolerance:  # quadrature misses some of the slope
        return math.inf
    squares = (spread * along_bias) ** 2 + neuron.weights.is_gaussian * (along_length / neuron.deviation) ** 2
    return float(rule.weights @ squares**2)


def _can_win(problem: Problem[Network]) -> bool:
    neuron = problem.network.neuron
    if neuron.readout.is_sign:
        return not neuron.weights.is_gaussian and bool(neuron.unit.facts.roughness)
    return not neuron.readout.is_gaussian


_CAN_WIN = Need("uniform readouts, or signs with weights on the sphere and a jump or a cusp", _can_win)
ANGULAR = Method("angular Stein kernel", "upper", (_CAN_WIN, needs.FOURTH_MOMENT), _upper)
FOR_SIGNS = Method(ANGULAR.name, "upper", (needs.SIGN_READOUTS, needs.FOURTH_MOMENT), _upper)
