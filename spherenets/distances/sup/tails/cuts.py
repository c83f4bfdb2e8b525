"""What it costs to leave the high degrees uncoupled: the mean suprema of both functions there."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.activations.activation import Activation
from spherenets.distances import needs
from spherenets.distances.l2.lattice import blurred_sign_sum_gap, sign_sum_gap
from spherenets.distances.method import Need, Problem
from spherenets.distances.sup.tails import residuals
from spherenets.distances.sup.tails.nets import NetworkTail, gaussian_supremum
from spherenets.networks.two_layer.harmonics.power_law import all_runs, follows_power_law
from spherenets.networks.two_layer.harmonics.spectrum import MOST_RESIDUAL_DIM, Spectrum, slope_square, spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.sphere.gegenbauer import laplace_eigenvalues

_TINY = 1e-9  # of the variance: a smaller tail is lost in a difference of sums


class Cut(NamedTuple):
    fixed: float
    tails: tuple[NetworkTail, ...] = ()  # by each quadrature rule

    def rest(self, network: Network) -> float:
        """At least E sup of the network and of the limit together, over the degrees that are not kept."""
        found = [tail.expected_supremum(network.width, network.neuron.readout) for tail in self.tails] or [0.0]
        return self.fixed + found[0] + 2 * abs(found[0] - found[-1])


@lru_cache(maxsize=1024)
def cut_keeping(spectrum: Spectrum, kept: tuple[int, ...], mean_apart: bool, last: float = 0) -> Cut:
    """It keeps those computed degrees, and every later one up to `last`. With `mean_apart`, s_0 S is paid elsewhere."""
    dim, chosen = spectrum.dim, np.isin(np.arange(spectrum.degree + 1), kept)
    slopes, (low, high) = laplace_eigenvalues(dim, np.arange(spectrum.degree + 1)) / (dim - 1), spectrum.variance_range
    others = np.where(chosen, 0, np.append(spectrum.centred_range[1], high[1:]) if mean_apart else high)
    if spectrum.complete:
        # A polynomial has no degrees beyond its own, and those of the wrong parity vanish exactly.
        others[~_present(spectrum.neuron.activation) & (not spectrum.neuron.bias_var)] = 0
        return Cut(gaussian_supremum(others.sum(), others @ slopes, dim) + _one_by_one(spectrum, others))
    slope = _slope_square(spectrum.neuron, dim) - low[chosen] @ slopes[chosen]
    if last > spectrum.degree:
        runs, beyond = all_runs(spectrum)
        head, rest = runs.at(runs.last <= last), runs.at(runs.last > last)
        variance, later = rest.lengths @ rest.high + beyond, head.at(head.first > spectrum.degree)
        slope -= later.lengths * later.low @ laplace_eigenvalues(dim, later.first) / (dim - 1)
        tails = tuple(residuals.without_runs(rule, head, rest, variance) for rule in spectrum.rules)
        return Cut(gaussian_supremum(variance, slope, dim) + 2 * _one_by_one(spectrum, others), tails)
    doubt = _TINY * spectrum.total + 10 * (spectrum.beyond[1] - spectrum.beyond[0])
    tiny = others.sum() + spectrum.beyond[0] < doubt and dim <= MOST_RESIDUAL_DIM
    tails_of = []
    for rule in spectrum.rules:
        profiles = np.zeros((len(rule.radii), max(kept, default=0) + 1))
        profiles[:, 0] = spectrum.fine.mean * mean_apart
        profiles[:, kept] = rule.values[:, kept]
        tails_of.append(residuals.without(rule, profiles, tiny))
    variance = others.sum() + (spectrum.small_beyond if tiny else spectrum.beyond[1])
    return Cut(gaussian_supremum(variance, slope, dim), tuple(tails_of))


def cost_of_mean(network: Network, blur: float) -> float:
    """With signs, from s_0 S + N(0, `blur`) to the normal. The blur is v_0 or less, if degree 0 is coupled."""
    spectrum, width = spectrum_of(network.neuron, network.dim), network.width
    if not network.readout_law.is_sign or abs(spectrum.fine.mean) <= 1e-15 * math.sqrt(spectrum.total):
        return 0.0
    square = spectrum.fine.mean**2 * (1 + 1e-12)
    return min(math.sqrt(square * sign_sum_gap(width)), blurred_sign_sum_gap(square, blur, width) if blur else math.inf)


def reaches_every_degree(spectrum: Spectrum) -> bool:
    return follows_power_law(spectrum) and spectrum.fine.facts.homogeneity == 1


def _one_by_one(spectrum: Spectrum, variances: Array) -> float:
    """sup |h_l| <= N_l^(1/2) |h_l|_2."""
    return float(np.sqrt(variances) @ np.exp(spectrum.log_counts / 2))


_slope_square = lru_cache(maxsize=32)(slope_square)


def _present(polynomial: Activation) -> Array:
    """Whether each harmonic degree can occur: t^d has the degrees d, d - 2, .."""
    series = polynomial.hermite(polynomial.degree or 0)
    return np.array([series[ell::2].any() for ell in range(len(series))])


def _not_lipschitz(problem: Problem[Network]) -> str:
    facts = problem.network.activation.facts
    return f"{facts.label} has {facts.roughness or 'no bounded slope'}, so the upper bound does not fall with the width"


SMOOTH = Need(needs.SMOOTH.text, needs.SMOOTH.holds, _not_lipschitz)
CAN_CUT = (needs.SMOOTH, *map(needs.silent, (needs.SLOPE_WITH_SIGNS, needs.FOURTH_MOMENT)))
