"""The upper bound from a Stein kernel: WF_2^2 <= A_L / k + s_0^2 b_k + 2 (variance left out)."""

import math
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.polynomial import HermiteE
from scipy import special

from spherenets._support.threads import serial_blas
from spherenets._support.types import Array, Function
from spherenets.activations.activation import Activation
from spherenets.distances import needs
from spherenets.distances.l2.lattice import sign_sum_gap
from spherenets.distances.method import Method, StepAside
from spherenets.networks.two_layer.harmonics.spectrum import Rule, Spectrum, bracketed, spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.networks.two_layer.neuron import Neuron
from spherenets.sphere.gegenbauer import laplace_eigenvalues

# E |S_lm|^2 for the block of the Stein kernel between the degrees l and m, and N_l v_l
Moments = tuple[Array, Array]


class SteinTerms(NamedTuple):
    """One neuron's Stein discrepancy, by pairs of degrees, each entry moved to the safe side."""

    degrees: Array
    spread: Array  # B_lm
    log_variances: Array  # log v_l, of one harmonic
    left_out: Array  # the variance outside the first 0, 1, .. of `degrees`, the mean's apart
    mean_square: float  # s_0^2 where the mean travels separately, otherwise 0

    def pairs(self, log_weights: Array | None = None) -> Array:
        """2 o_l o_m B_lm / (o_l v_l + o_m v_m), with o = 1 by default."""
        o = np.zeros(len(self.degrees)) if log_weights is None else log_weights
        with np.errstate(over="ignore", divide="ignore"):
            scaled = o + self.log_variances
            return 2 * np.exp(np.log(self.spread) + np.add.outer(o, o) - np.logaddexp.outer(scaled, scaled))

    def constants(self) -> Array:
        """A_L for the first 0, 1, .. of `degrees`."""
        with np.errstate(over="ignore"):
            return np.append(0.0, np.diag(self.pairs().cumsum(axis=0).cumsum(axis=1)))

    def square(self, width: int) -> float:
        lattice = self.mean_square * sign_sum_gap(width) if self.mean_square else 0.0
        return float(np.min(self.constants() / width + 2 * self.left_out)) + lattice


def stein_square(network: Network) -> float:
    return stein_terms(network.neuron, network.dim).square(network.width)


@lru_cache(maxsize=64)
def stein_terms(neuron: Neuron, dim: int) -> SteinTerms:
    signs, spectrum = neuron.readout.is_sign, spectrum_of(neuron, dim)
    with serial_blas():
        fine, coarse = (
            _sign_moments(neuron.unit, rule) if signs else readout_moments(rule, neuron.readout.kernel_moments[0])
            for rule in spectrum.rules
        )
    return safe_terms(spectrum, fine, coarse, signs)


def safe_terms(spectrum: Spectrum, fine: Moments, coarse: Moments, signs: bool, first: int = 0) -> SteinTerms:
    """The terms for the degrees from `first` on, from the moments by both rules."""
    mean, (low, high) = spectrum.fine.mean, bracketed(fine[1], coarse[1])
    live = first + np.flatnonzero(low[first:] > 1e-20 * spectrum.total)
    log_variances = np.log(low[live]) - spectrum.log_counts[live]
    squares = bracketed(fine[0], coarse[0])[1][np.ix_(live, live)] * (1 + 1e-12)
    spread = np.maximum(squares - np.diag(low[live] * np.exp(log_variances)), 0)
    left_out = spectrum.beyond[1] + math.fsum(np.delete(high, live)) + np.append(np.cumsum(high[live][::-1])[::-1], 0)
    mean = mean if signs and abs(mean) > 1e-15 * math.sqrt(spectrum.total) else 0.0
    return SteinTerms(live, spread, log_variances, left_out, mean**2 * (1 + 1e-12))


def readout_moments(rule: Rule, factor: float) -> Moments:
    """For the kernel tau(a) F F^T, where `factor` is E tau^2."""
    squares = np.sqrt(rule.weights)[:, None] * rule.values**2
    return (factor * squares.T @ squares, rule.variances)


@lru_cache(maxsize=4)
def gradients(rule: Rule) -> Array:
    """Of each C_l in the normals behind the length and the bias, where those vary. Coordinates come first."""
    return _gradients(rule, stein_slope(rule.neuron.unit))


@lru_cache(maxsize=4)
def potential_fields(rule: Rule) -> tuple[Array, Array]:
    """The gradient of E_l, and E_l / r^2, for the profiles E_l of Psi."""
    potential, slope = stein_potential(rule.neuron.unit)
    return _gradients(rule, slope), rule.profiles([potential])[0] / (rule.radii[:, None] * rule.neuron.deviation) ** 2


def _gradients(rule: Rule, slope: Function) -> Array:
    neuron, biased = rule.neuron, rule.biases is not None
    if not (biased or neuron.weights.is_gaussian):
        return np.empty((0, *rule.values.shape))
    found = rule.profiles([slope] * biased, [slope] * neuron.weights.is_gaussian)[::-1] / neuron.deviation
    found[-1] *= math.sqrt(neuron.bias_var) if biased else 1
    return found


def _sign_moments(activation: Activation, rule: Rule) -> Moments:
    along_state, along_sphere = potential_fields(rule)
    roots = np.sqrt(laplace_eigenvalues(rule.dim, np.arange(rule.degree + 1)))
    slopes, c_turn, e_turn = (
        list(zip(gradients(rule), along_state, strict=True)),
        rule.values * roots,
        along_sphere * roots,
    )
    variances = np.append(rule.weights @ (rule.values[:, 0] - rule.facts.mean) ** 2, rule.variances[1:])
    trace = rule.weights @ (sum(u * v for u, v in slopes) + c_turn * e_turn)
    if np.abs(trace - variances).max() > rule.slope_tolerance * (rule.deviation + rule.slope_tolerance):
        raise StepAside(f"quadrature does not resolve the slope of {activation.name}")

    def mean_square(pairs: list[tuple[Array, Array]]) -> Array:
        """E (sum over the pairs of (u_l v_m + v_l u_m) / 2)^2."""
        total, scaled = np.zeros(()), np.array(pairs) * rule.weights[:, None] ** 0.25
        for (u, v), (other_u, other_v) in product(scaled, repeat=2):
            half = (u * other_u).T @ (v * other_v) + (u * other_v).T @ (v * other_u)
            total = total + (half + half.T) / 4
        return total

    return (mean_square(slopes) + mean_square([(c_turn, e_turn)]) / (rule.dim - 1), variances)


def stein_slope(activation: Activation) -> Function:
    return activation.facts.slope if activation.degree is None else _series(activation).deriv()


def stein_potential(activation: Activation) -> tuple[Function, Function]:
    """Psi = sum_m s_m h_m / m, and Psi'."""
    if activation.degree is None:
        return activation.facts.stein_potential, activation.facts.stein_solution
    coefficients: Array = _series(activation).coef
    potential = HermiteE(np.append(0, coefficients[1:] / np.arange(1, len(coefficients))))
    return potential, potential.deriv()


def _series(polynomial: Activation) -> HermiteE:
    coefficients = polynomial.hermite(polynomial.degree or 0)
    return HermiteE(coefficients / np.sqrt(special.factorial(np.arange(len(coefficients)))))


STEIN = Method(
    "Stein kernel",
    "upper",
    (needs.GAUSSIAN_WITH_SIGNS, needs.SLOPE_WITH_SIGNS, needs.FOURTH_MOMENT),
    lambda problem: math.sqrt(stein_square(problem.network)),
)
