"""Quadrature over a neuron's state: the length r of its weights and its bias b, both in units of `Neuron.deviation`."""

import math
from typing import NamedTuple

import numpy as np

from spherenets._support.quadrature import merged_edges, normal_density, panel_rule
from spherenets._support.types import Array
from spherenets.activations.facts.summary import Facts
from spherenets.networks.two_layer.harmonics.profiles import chi_rule, elevation_edges, radial_range, radial_rule
from spherenets.networks.two_layer.neuron import Neuron

_MOST_STATES = 200_000  # each holds a profile for every degree
_BULK = 7.5  # deviations; further out, long panels will do
_GRADED_KINKS = 3
_LEAST_EDGE = 1e-8  # of a panel of radii: the kernels divide by r^2, and the chance of a shorter weight is rounding
_SHORT_PANEL = 0.75  # the activation's longer panels need no edge here


class States(NamedTuple):
    radii: Array
    biases: Array | None
    weights: Array
    panel_orders: tuple[int, int]  # nodes to a panel, along the radius and along the bias


def bias_range(facts: Facts) -> float:
    """(81 + reach^2)^(1/2) of its own deviations: given w.x + b within reach, b lies beyond with a chance of 2e-19."""
    return math.hypot(9, facts.reach)


def state_rule(neuron: Neuron, dim: int, degree: int, order: int) -> States:
    facts, unit, orders = neuron.unit.facts, neuron.deviation, (order, order)
    if not neuron.weights.is_gaussian:
        radii, weights = np.array([math.sqrt(dim)]), np.ones(1)
    elif not neuron.bias_var:
        radii, weights = radial_rule(facts, dim, degree, order)
    else:  # the mean over b smooths what depends on r, and the nodes multiply
        orders = order // 2, order * 3 // 4
        radii, weights = _smoothed_radii(neuron, dim, orders[0])
    if not neuron.bias_var:
        return States(radii, None, weights, orders)
    rules = [_bias_rule(neuron, dim, degree, radius / unit, orders[1]) for radius in radii]
    counts = [len(nodes) for nodes, _ in rules]
    if sum(counts) > _MOST_STATES:
        raise ValueError(f"{neuron.activation.name} has too many kinks or waves for this bias_var")
    biases, shares = map(np.concatenate, zip(*rules, strict=True))
    return States(np.repeat(radii / unit, counts), biases, np.repeat(weights, counts) * shares, orders)


def _smoothed_radii(neuron: Neuron, dim: int, order: int) -> tuple[Array, Array]:
    facts, blur = neuron.unit.facts, math.sqrt(neuron.bias_var)
    (low, high), bulk = radial_range(facts, dim), math.sqrt(dim) + _BULK
    offsets = blur * np.array([-4, -1, 0, 1, 4])  # a small bias smooths little
    kinks = np.abs(facts.sharp_places[:, None]) * neuron.deviation + offsets[np.abs(offsets) < 1]
    edges = merged_edges(low, bulk, 2.0, kinks[kinks > _LEAST_EDGE])
    return chi_rule(dim, np.union1d(edges, np.linspace(bulk, high, 3)), np.empty(0), order)


def _bias_rule(neuron: Neuron, dim: int, degree: int, radius: float, order: int) -> tuple[Array, Array]:
    """C_l has edges where a kink lies at a pole, and oscillates between them as p_l does."""
    facts, spread = neuron.unit.facts, math.sqrt(neuron.bias_var) / neuron.deviation
    kinks = facts.sharp_places[np.argsort(np.abs(facts.sharp_places))]
    cosines = np.sin(elevation_edges(dim, degree, _BULK))
    graded = kinks[:_GRADED_KINKS, None] + radius * np.append(-cosines, cosines)
    smooth = np.round(facts.edges[1:][np.diff(facts.edges) < _SHORT_PANEL] * 16) / 16
    breaks = np.concatenate([graded.ravel(), kinks - radius, kinks + radius, smooth]) / spread
    far = np.linspace(_BULK, bias_range(facts), 3)
    # Far out only the size of a profile matters, and not its waves.
    if radius * neuron.deviation > math.sqrt(dim) + _BULK:
        breaks = np.append(kinks - radius, kinks + radius) / spread
    edges = np.union1d(merged_edges(-_BULK, _BULK, 1.5, np.empty(0)), [*far, *-far, *breaks[np.abs(breaks) < far[-1]]])
    z, weights = panel_rule(edges, order)
    weights = weights * normal_density(z)
    return spread * z, weights / weights.sum()
