"""The parts of the Stein kernel, each with its cost a at first order and b at second, for one neuron.

The part of degree j of the block (l, m) has the profile g = A + q B, where q = (mu_l + mu_m - mu_j) / 2.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.types import Array
from spherenets.distances.l2.second_order.blocks import Blocks, Layout
from spherenets.distances.l2.second_order.fields import fields_of
from spherenets.networks.two_layer.harmonics.spectrum import Rule
from spherenets.networks.two_layer.neuron import Neuron
from spherenets.sphere.gegenbauer import laplace_eigenvalues, product_weights

_CANCELLED = 1e-12  # of the squares in a quadratic form
_SHELLS = np.unique(np.round(1.15 ** np.arange(220)))  # of degrees j


class Costs(NamedTuple):
    first: Array  # a, for each part
    second: Array  # b, for each part and cut; a cut keeps so many of the first blocks
    block: Array | int  # the last one that the part involves


class _Row(NamedTuple):
    """The parts of the pairs (l, m) with l <= m, for one m."""

    constant: Array  # A, for each l
    factor: Array  # B
    pair: Array  # l, for each part
    weight: Array  # w_lmj
    q: Array
    eigenvalue: Array  # mu_j, or a harmonic mean of them
    mixes: Array  # whether g is a true profile, so that it may flow along the state, and no envelope


def costs(neuron: Neuron, rule: Rule, layout: Layout, blocks: Blocks, cuts: Array) -> Iterator[Costs]:
    singles, law = min(layout.singles, len(blocks.first)), neuron.readout
    yield _diagonal_costs(neuron, rule, layout, blocks, cuts)
    j, weights = product_weights(rule.dim, blocks.first[:singles].astype(int))
    turning, steepness = blocks.turning * rule.weights, np.sum(blocks.gradients**2, axis=0) * rule.weights
    for m, variance in enumerate(blocks.variances):
        row = _single(neuron, rule, blocks, m, j[m], weights[m]) if m < singles else _band(neuron, rule, blocks, m)
        others = blocks.variances[: m + 1]
        shares = _shares(blocks, others * variance / (others + variance), cuts)
        first, second = _row_costs(rule, row, layout.smooth, turning, steepness, shares)
        sizes = row.weight * np.where(row.pair == m, 2, 4) / (others[row.pair] + variance)
        yield Costs(first * sizes * law.kernel_moments[0], second * sizes[:, None] * law.kernel_moments[1], m)


def _shares(blocks: Blocks, harmonic: Array, cuts: Array) -> Array:
    """3 / (lam_p + h) for the blocks p within each cut, indexed by (h, p, cut)."""
    return 3 / np.add.outer(harmonic, blocks.variances)[..., None] * np.less.outer(range(len(blocks.first)), cuts)


def _row_costs(
    rule: Rule, row: _Row, smooth: bool, turning: Array, steepness: Array, shares: Array
) -> tuple[Array, Array]:
    """The mean of g turns with the direction. Of the rest, the best share flows along the state instead."""
    means = np.array([row.constant, row.factor]) @ rule.weights
    u, v = np.array([row.constant, row.factor]) - means[..., None]
    mean, q = (means[0, row.pair] + row.q * means[1, row.pair])[:, None], row.q[:, None]

    def form(uu: Array, uv: Array, vv: Array) -> Array:
        return (uu + q * q * vv) * (1 + _CANCELLED) + 2 * q * uv

    def against(functions: list[Array], profiles: Array) -> Array:
        return np.swapaxes(np.swapaxes(np.array(functions) @ profiles.T, 0, 1) @ shares, 0, 1)[:, row.pair]

    squares = [u * u, u * v, v * v]
    first = form(*(np.array(squares) @ rule.weights)[:, row.pair, None]) + mean**2
    *moments, of_u, of_v, of_one = against([*squares, u, v, np.ones_like(u)], turning)
    rest, cross, mu = form(*moments), mean * (of_u + q * of_v), row.eigenvalue[:, None]
    turned, flowing = np.ones_like(rest), np.zeros_like(rest)
    if smooth and row.mixes.any():
        along_u, along_v = np.split(fields_of(rule, np.vstack([u, v])), 2, axis=1)
        pairs = ((along_u, along_u), (along_u, along_v), (along_v, along_v))
        flowing = form(*against([np.sum(x * y, axis=0) for x, y in pairs], steepness))
        best = (flowing * mu - cross) / (flowing * mu + rest + 1e-300)
        turned = np.where(row.mixes[row.pair, None], best.clip(-10, 10), 1)
    second = ((mean**2 * of_one + turned**2 * rest) * (1 + _CANCELLED) + 2 * turned * cross) / mu
    return first[:, 0], second + (1 - turned) ** 2 * flowing


def _single(neuron: Neuron, rule: Rule, blocks: Blocks, m: int, j: Array, weights: Array) -> _Row:
    values, state, sphere = blocks.values[: m + 1], blocks.along_state[:, : m + 1], blocks.along_sphere[: m + 1]
    constant, factor = values * values[m], np.zeros_like(values)
    if neuron.readout.is_sign:
        slopes = blocks.gradients[:, : m + 1]
        constant = np.sum(state * slopes[:, m:] + state[:, m:] * slopes, axis=0) / 2
        factor = (sphere * values[m] + sphere[m] * values) / 2
    pair, step = np.nonzero(weights[: m + 1] * j[: m + 1])
    mu, eigenvalue = laplace_eigenvalues(rule.dim, blocks.first), laplace_eigenvalues(rule.dim, j[pair, step])
    q = (mu[pair] + mu[m] - eigenvalue) / 2
    return _Row(constant, factor, pair, weights[pair, step], q, eigenvalue, np.full(m + 1, True))


def _band(neuron: Neuron, rule: Rule, blocks: Blocks, m: int) -> _Row:
    """One part for each pair, with the root mean square over j, where E q = 0 and E q^2 = mu_l mu_m / (n - 1)."""
    dim, values, singles = rule.dim, blocks.values[: m + 1], len(blocks.along_sphere)
    sizes, peak = np.abs(values * values[m]), 1
    if neuron.readout.is_sign:
        low, high = (laplace_eigenvalues(dim, ends[: m + 1, None]) for ends in (blocks.first, blocks.last))
        ends = []
        for mu, nu in ((low, high[m]), (high, low[m])):  # it is convex in log(mu / nu)
            sphere = np.vstack([blocks.along_sphere, values[singles:] / mu[singles:]])
            ends.append((sphere + values / nu) ** 2 * mu * nu / (dim - 1) * values[m] ** 2)
        squares = np.maximum(*ends)
        squares[:singles] += np.sum(blocks.along_state**2, axis=0) * np.sum(blocks.gradients[:, m] ** 2, axis=0)
        sizes, peak = np.sqrt(squares) / 2, dim
    pair = np.arange(m + 1)
    gaps, density = blocks.first[m] - blocks.last[pair], peak * np.sqrt(blocks.crowding[pair] * blocks.crowding[m])
    mixes = (pair >= singles) & neuron.has_one_profile
    return _Row(sizes, 0 * sizes, pair, np.ones(m + 1), np.zeros(m + 1), _least_mean(dim, gaps, density), mixes)


def _least_mean(dim: int, gaps: Array, density: Array) -> Array:
    """The least harmonic mean of mu_j, if no j is below the gap or has more than `density` N_j of the weight."""
    top = _SHELLS[1:] - 1  # there are (2J + n - 1) / (J + n - 1) C(J + n - 1, J) harmonics up to degree J
    logs = np.log((2 * top + dim - 1) / (top + dim - 1) / top) - special.betaln(top, dim)
    filled = np.exp(np.minimum(np.log(density)[:, None] + logs, 0))
    masses = np.diff(filled, prepend=0, append=1)
    return 1 / np.sum(masses / laplace_eigenvalues(dim, np.maximum(_SHELLS, gaps[:, None])), axis=1)


def _diagonal_costs(neuron: Neuron, rule: Rule, layout: Layout, blocks: Blocks, cuts: Array) -> Costs:
    """The parts with j = 0 flow along the state, and with uniform readouts along the readout too."""
    law, g, runs = neuron.readout, blocks.diagonal, layout.runs.at(slice(len(blocks.diagonal)))
    means, spread = g @ rule.weights, (0.0, 0.0) if law.is_sign else law.stein
    first = law.kernel_moments[0] * (g - means[:, None]) ** 2 @ rule.weights + spread[0] * means**2
    shares = _shares(blocks, runs.low * np.exp(-runs.log_most) / 2, cuts)
    second = np.full((len(g), len(cuts)), np.inf)
    if layout.smooth:
        steepness = np.sum(blocks.gradients**2, axis=0) * rule.weights
        flowing = law.kernel_moments[1] * np.sum(fields_of(rule, g) ** 2, axis=0) @ steepness.T
        readout = spread[1] * np.outer(means**2, blocks.values**2 @ rule.weights)
        second = np.sum(np.sqrt(np.einsum("xlp,lpc->xlc", [flowing, readout], shares)), axis=0) ** 2
    return Costs(first, second, np.searchsorted(layout.starts, np.arange(len(g)), side="right") - 1)
