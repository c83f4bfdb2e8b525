"""The compiled moves of the shallow regressor. Each changes one or two patterns' variances, and C^-1 with them."""

import math
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled

LOG_MOST = 11.0  # of a variance; it keeps rank-one updates accurate
_GROWTH = 1e7  # and so does this limit on the factor by which one changes det C
_STEP = 2.0  # of a log variance


class Splits(NamedTuple):
    """Pattern j has the chance q_j, and the log variance log_weights[j] + log S_j."""

    patterns: Array
    chances: Array
    log_weights: Array
    neighbours: Array  # those of j are neighbours[starts[j] : starts[j + 1]], and j is among theirs
    starts: Array


class Prior(NamedTuple):
    """The spline of `LogPrior`, and the rate alpha / 2 at which the density of log S falls."""

    knots: Array
    coefficients: Array
    centre: float
    k: float
    rate: float


@compiled
def log_density(prior: Prior, t: float) -> float:
    offset = t - prior.centre
    inside = min(max(offset, prior.knots[0]), prior.knots[-1])
    piece = max(np.searchsorted(prior.knots, inside) - 1, 0)
    h, c = inside - prior.knots[piece], prior.coefficients[:, piece]
    value, slope = ((c[0] * h + c[1]) * h + c[2]) * h + c[3], (3 * c[0] * h + 2 * c[1]) * h + c[2]
    return value + slope * (offset - inside) - math.exp(min(-prior.k * offset, 100))


@compiled
def _solve(inverse: Array, pattern: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = _dot(inverse[i], pattern)


@compiled
def _dot(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@compiled
def _gain(change: float, pattern: Array, solved: Array, y: Array) -> tuple[float, float]:
    """The rise of the log likelihood as C gains change tau tau^T, and w such that C^-1 loses w solved solved^T."""
    growth = 1 + change * _dot(pattern, solved)
    if not 1 / _GROWTH < growth < _GROWTH:
        return -math.inf, 0.0
    return (change * _dot(solved, y) ** 2 / growth - math.log(growth)) / 2, change / growth


@compiled
def _update(inverse: Array, weight: float, solved: Array) -> None:
    for i in range(len(solved)):
        row, share = inverse[i], weight * solved[i]
        for j in range(len(solved)):
            row[j] -= share * solved[j]


@compiled
def _offer(patterns: Array, y: Array, inverse: Array, logs: Array, j: int, new: float, needed: float) -> bool:
    """Give j the log variance `new` if the log likelihood rises by more than `needed`."""
    if new > LOG_MOST:
        return False
    solved = np.empty(len(y))
    _solve(inverse, patterns[j], solved)
    gain, weight = _gain(math.exp(new) - math.exp(logs[j]), patterns[j], solved, y)
    if gain > needed:
        _update(inverse, weight, solved)
        logs[j] = new
    return gain > needed


@compiled
def _offer_two(
    patterns: Array, y: Array, inverse: Array, logs: Array, rising: int, high: float, falling: int, low: float,
    needed: float,
) -> bool:  # fmt: skip
    first, second = np.empty(len(y)), np.empty(len(y))
    _solve(inverse, patterns[rising], first)
    _solve(inverse, patterns[falling], second)
    gain, weight = _gain(math.exp(high) - math.exp(logs[rising]), patterns[rising], first, y)
    second -= weight * _dot(first, patterns[falling]) * first
    further, other = _gain(math.exp(low) - math.exp(logs[falling]), patterns[falling], second, y)
    if gain + further > needed:
        _update(inverse, weight, first)
        _update(inverse, other, second)
        logs[rising], logs[falling] = high, low
    return gain + further > needed


@compiled
def sweep(splits: Splits, y: Array, inverse: Array, logs: Array, chosen: Array, fresh: Array, slack: Array) -> int:
    """Offer each chosen pattern a fresh log S from the prior. `slack` is unit exponential. Returns how many took it."""
    accepted = 0
    for step, j in enumerate(chosen):
        accepted += _offer(splits.patterns, y, inverse, logs, j, splits.log_weights[j] + fresh[step], -slack[step])
    return accepted


@compiled
def move_jumps(
    splits: Splits, prior: Prior, y: Array, inverse: Array, logs: Array, least: float, uniforms: Array, fresh: Array
) -> int:
    """Metropolis-Hastings moves of the jumps, which are the K patterns whose log variance exceeds `least`.

    A birth picks j with chance q_j, and gives it `least` plus an exponential. Its reverse, a death, picks a jump with
    chance 1 / K, and draws from the prior. Or a jump changes its size, or trades places with a neighbour.
    Each move takes a row of four uniforms in (0, 1), and a fresh log S. Returns how many were accepted.
    """
    patterns, weights, starts, accepted = splits.patterns, splits.log_weights, splits.starts, 0
    ends, jumps = np.cumsum(splits.chances), list(np.flatnonzero(logs > least))
    for step in range(len(fresh)):
        kind, pick, size, needed = uniforms[step, 0], uniforms[step, 1], uniforms[step, 2], math.log(uniforms[step, 3])
        if kind < 0.2:
            j, new = np.searchsorted(ends, pick), least - math.log(size) / prior.rate
            odds = log_density(prior, new - weights[j]) - math.log(
                (len(jumps) + 1) * splits.chances[j] * prior.rate * size
            )
            if logs[j] <= least and _offer(patterns, y, inverse, logs, j, new, needed - odds):
                jumps.append(j)
                accepted += 1
            continue
        if not jumps:
            continue
        slot = int(pick * len(jumps))
        j = jumps[slot]
        old = logs[j]
        needed += log_density(prior, old - weights[j])
        if kind < 0.4:
            new = weights[j] + fresh[step]
            odds = math.log(len(jumps) * splits.chances[j] * prior.rate) - prior.rate * (old - least)
            if new <= least and _offer(patterns, y, inverse, logs, j, new, needed - odds):
                jumps.pop(slot)
                accepted += 1
        elif kind < 0.6:
            new = old + _STEP * math.log(size / (1 - size)) / 2
            if new > least:
                accepted += _offer(patterns, y, inverse, logs, j, new, needed - log_density(prior, new - weights[j]))
        elif len(logs) > 1:
            degree = starts[j + 1] - starts[j]
            k = splits.neighbours[starts[j] + int(size * degree)]
            odds = log_density(prior, old - weights[k]) + math.log(degree / (starts[k + 1] - starts[k]))
            both = logs[k] > least
            if both:
                new = logs[k]
                odds += log_density(prior, new - weights[j]) - log_density(prior, new - weights[k])
            else:
                new = logs[k] - weights[k] + weights[j]  # it keeps its S, whose prior cancels
            if (both or new <= least) and _offer_two(patterns, y, inverse, logs, k, old, j, new, needed - odds):
                jumps[slot] = j if both else k
                accepted += 1
    return accepted
