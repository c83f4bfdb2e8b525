"""Filters for a homogeneous activation that reach every degree, at a cost that does not grow with the width.

If f_l c_l = r^p sum_j w_j exp(-d_j l) on each parity, the filtered neuron is a sum of Poisson kernels.
"""

import math

import numpy as np
from scipy import optimize, special

from spherenets._support.quadrature import panel_rule
from spherenets._support.types import Array
from spherenets.networks.two_layer.harmonics.power_law import Runs, all_runs
from spherenets.networks.two_layer.harmonics.spectrum import Rule, Spectrum

MOST_CORNER = 10**9  # so that every exponential has died out before the last run of degrees
_RATES = np.geomspace(0.15, 8, 16)  # over the degree of the corner, and times the power at which c_l falls
_SAMPLED_DEGREES, _LEAST_SINGULAR_VALUE = 200, 1e-7
_TAYLOR_TERMS, _ROUNDING = 6, 1e-13
_MARGIN = 1 + 1e-6  # for rounding in the smallest variances


def parities(spectrum: Spectrum) -> dict[int, Runs]:
    """The runs of each parity on which every degree has a variance that is known to be positive."""
    runs = all_runs(spectrum)[0]
    found = {parity: runs.at(runs.first % 2 == parity) for parity in (0, 1)}
    return {
        parity: own
        for parity, own in found.items()
        if own.lengths.sum() > spectrum.degree
        and np.array_equal(own.first, np.append(parity, own.last[:-1] + 2))
        and own.least_sizes.min() > 1e-290
    }


def flattened(spectrum: Spectrum, corner: float) -> tuple[list[tuple[Array, Array]], Array]:
    """The law of the filtered neuron by each rule, and at least f_l^2 at each computed degree."""
    decay = spectrum.dim / 2 + (spectrum.fine.facts.homogeneity or 0)
    rates = _RATES * decay / (corner + spectrum.dim / 2)
    weights, squares = np.zeros((2, len(rates))), np.zeros(spectrum.degree + 1)
    for parity, runs in parities(spectrum).items():
        sizes = runs.least_sizes
        level = sizes[np.searchsorted(runs.first, corner)]
        fitted = _fitted(runs, np.minimum(sizes / level, 1), rates, decay) * level
        ratios = largest_on_runs(fitted, rates, runs.first, runs.last) / sizes
        weights[parity] = fitted / (ratios.max() * _MARGIN)
        squares[parity::2] = (ratios[runs.first <= spectrum.degree] / ratios.max()) ** 2
    return [_law(rule, weights, rates) for rule in spectrum.rules], squares


def _fitted(runs: Runs, target: Array, rates: Array, decay: float) -> Array:
    """Weights whose sum of exponentials stays within `target` on a sample of the degrees, and is large."""
    sample = np.append(0, np.geomspace(0.02 / rates[-1], 8 * decay / rates[0], _SAMPLED_DEGREES))
    places = np.unique(np.searchsorted(runs.first, sample))
    basis = np.exp(-np.outer(runs.first[places], rates)) / target[places, None]
    lengths = np.linalg.norm(basis, axis=0)
    left, values, right = np.linalg.svd(basis / lengths, full_matrices=False)
    used = values > _LEAST_SINGULAR_VALUE * values[0]  # or the weights would cancel to more digits
    gains = special.softmax(runs.log_most[places] + np.log(target[places] ** 2 * np.gradient(runs.first[places])))
    within = optimize.LinearConstraint(left[:, used], -1, 1)
    found = optimize.milp(-gains @ left[:, used], bounds=optimize.Bounds(), constraints=within)
    return (found.x / values[used]) @ right[used] / lengths


def largest_on_runs(weights: Array, rates: Array, first: Array, last: Array) -> Array:
    """At least |sum_j w_j exp(-d_j l)| for first <= l <= last, by Taylor's formula at the first."""
    terms, steps = weights * np.exp(-np.outer(first, rates)), np.outer(last - first, rates)
    found = _ROUNDING * np.abs(terms).sum(axis=1)
    for order in range(_TAYLOR_TERMS):
        found += np.abs(terms.sum(axis=1))
        terms = terms * steps / (order + 1)
    return found + np.abs(terms).sum(axis=1)


def _law(rule: Rule, weights: Array, rates: Array) -> tuple[Array, Array]:
    """Values and probabilities, from sum_l N_l q^l P_l(t) = (1 - q^2) / (1 - 2 q t + q^2)^(n/2)."""
    panels = math.ceil(math.sqrt(5 * rule.dim) * math.log(16 / rates[0]))
    angles, masses = panel_rule(np.append(0, np.geomspace(rates[0] / 10, np.pi / 2, panels)), rule.order)
    masses = masses * np.sin(angles) ** (rule.dim - 2)
    near, far = (
        -np.expm1(-2 * rates) / (np.expm1(-rates) ** 2 + 4 * np.exp(-rates) * half[:, None] ** 2) ** (rule.dim / 2)
        for half in (np.sin(angles / 2), np.cos(angles / 2))
    )
    even, odd = (near + far) @ weights[0] / 2, (near - far) @ weights[1] / 2
    lengths = rule.radii ** (rule.facts.homogeneity or 0)
    lengths /= math.sqrt(rule.weights @ lengths**2)
    return np.outer(lengths, [even + odd, even - odd]), np.outer(rule.weights, [masses, masses]) / (2 * masses.sum())
