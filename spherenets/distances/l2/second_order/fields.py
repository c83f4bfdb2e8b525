"""Vector fields on a neuron's state, in the coordinates r ~ chi_n and b / bias_var^(1/2), where those vary."""

import math
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from spherenets._support.quadrature import normal_density
from spherenets._support.types import Array
from spherenets.networks.two_layer.harmonics.spectrum import Rule


def fields_of(rule: Rule, values: Array) -> Array:
    """V with E V . grad f = E (g - E g) f for all f, for each row g of `values`. Coordinates come first.

    It goes along the bias at each radius, and then along the radius. It vanishes where the rule's range ends.
    """
    neuron, weights, (radial_order, bias_order) = rule.neuron, rule.weights, rule.panel_orders
    fields, radii, counts = [], rule.radii * neuron.deviation, np.ones(len(weights), int)
    if rule.biases is not None:
        starts = np.flatnonzero(np.diff(radii, prepend=-1, append=-1))
        density = normal_density(rule.biases * neuron.deviation / math.sqrt(neuron.bias_var))
        lines = [slice(*ends) for ends in pairwise(starts)]
        fields.append(np.hstack([_along_line(values[:, i], weights[i], density[i], bias_order) for i in lines]))
        radii, counts, masses = radii[starts[:-1]], np.diff(starts), np.add.reduceat(weights, starts[:-1])
        values, weights = np.add.reduceat(values * weights, starts[:-1], axis=1) / masses.clip(min=1e-300), masses
    if neuron.weights.is_gaussian:
        half = rule.dim / 2
        density = np.exp((half - 0.5) * np.log(radii**2 / 2) - radii**2 / 2 - special.gammaln(half)) * math.sqrt(2)
        fields.append(np.repeat(_along_line(values, weights, density, radial_order), counts, axis=1))
    return np.array(fields[::-1]).reshape(len(fields), len(values), len(rule.weights))


def _along_line(values: Array, weights: Array, density: Array, order: int) -> Array:
    """(1 / p) int_x^inf (g - E g) p, summed from the nearer end so that nothing cancels in the tails."""
    weights = weights / max(weights.sum(), 1e-300)
    terms = (values - (values @ weights)[:, None]) * weights
    middle = order * (int(np.searchsorted(np.cumsum(weights), 0.5)) // order)
    below, above = _up_to_nodes(terms[:, :middle], order), _up_to_nodes(terms[:, middle:][:, ::-1], order)
    return np.hstack([-below, above[:, ::-1]]) / np.where(density > 1e-280, density, np.inf)


def _up_to_nodes(terms: Array, order: int) -> Array:
    panels = terms.reshape(len(terms), -1, order)
    before = np.zeros(panels.shape[:2])
    before[:, 1:] = np.cumsum(panels.sum(axis=2), axis=1)[:, :-1]
    # Where the density falls by many decades in a panel, the interpolant's error would swamp the integral.
    most = np.abs(panels) @ np.tri(order, k=1).T
    return (before[..., None] + np.clip(panels @ _partial_sums(order).T, -most, most)).reshape(terms.shape)


@cache
def _partial_sums(order: int) -> Array:
    """It takes the terms of a Gauss-Legendre sum to the interpolant's integrals up to each node."""
    nodes, half_norms = legendre.leggauss(order)[0], np.arange(order) + 0.5
    integrals = legendre.legval(nodes, legendre.legint(np.eye(order), lbnd=-1)).T
    return integrals * half_norms @ legendre.legvander(nodes, order - 1).T
