"""A cheap stand-in for a log posterior: the log likelihood interpolated through known values and gradients."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import linalg, spatial

from spherenets._support.types import Array
from spherenets.bayes.mcmc._walk import FALL, Emulator, emulated, metropolis
from spherenets.bayes.mcmc.hamiltonian import Point
from spherenets.bayes.mcmc.marginal import Marginal

_CENTRES_A_PARAMETER = 30
_DEPTH = 110.0  # far from every centre, the log likelihood sinks to this much below the best
_SCALE, _POWER = 0.08, 0.25  # chosen by the error at held-out states
_LENGTHS = np.array([0.1, 0.15, 0.2, 0.3, 0.4, 1.0])  # a whole difference carries one mode onto another


def walk(
    emulator: Emulator, state: Array, guides: Array, sweeps: int, generator: np.random.Generator, power: float = 1.0
) -> tuple[Array, float]:
    """The end of a walk that is reversible for q^power, and the rise of log q along it."""
    end, steps = state.copy(), sweeps * len(state)
    pairs, lengths = generator.integers(len(guides), size=(steps, 2)), generator.choice(_LENGTHS, steps)
    return end, metropolis(emulator, end, guides, pairs, lengths, generator.standard_exponential(steps) / power)


def plausible(points: Sequence[Point]) -> Array:
    """The states at which a chain may well be."""
    states, heights, _ = (np.array(part) for part in zip(*points, strict=True))
    return states[_high(heights, states.shape[1])]


def _high(heights: Array, size: int) -> Array:
    """A typical draw lies size / 2 below the top. Enough are kept to span the space."""
    return heights >= min(heights.max() - size - 5, np.sort(heights)[-4 * size :][0])


def emulate(model: Marginal, points: Sequence[Point], equations: int) -> Emulator:
    """Through some of the points, spread apart. Poor points teach it where it had false peaks."""
    states, heights, gradients = (np.array(part) for part in zip(*points, strict=True))
    priors, slopes = model.log_priors(states)
    values, gradients, good = heights - priors.sum(axis=1), gradients - slopes, _high(heights, model.size)
    top = values[good].max()
    # A cliff would make the interpolant overshoot, so depths past the first `gentle` count by their logarithm.
    gentle = model.size + 10
    over = np.maximum(top - values - gentle, 0) / gentle
    values = values - top + _DEPTH + gentle * (over - np.log1p(over))
    gradients = gradients / (1 + over[:, None])
    # The gradients' second moment estimates the curvature.
    curvatures, axes = np.linalg.eigh(gradients[good].T @ gradients[good] / good.sum())
    stretches = _SCALE * np.maximum(curvatures, 1e-6) ** _POWER
    places = states @ axes * stretches
    count = min(_CENTRES_A_PARAMETER * model.size, equations // (model.size + 1))
    chosen = spread(places, [int(heights.argmax())], count, (1 + (heights.max() - heights) / gentle) ** -3.0)
    weights = _interpolate(places[chosen], values[chosen], gradients[chosen] @ axes / stretches)
    margin = np.ptp(states[good], axis=0) / 2 + 1e-3
    box = np.array([states[good].min(axis=0) - margin, states[good].max(axis=0) + margin])
    table = model.log_priors(np.linspace(box[0], box[1], 1024))[0]
    metric, centres, table = (np.ascontiguousarray(part.T) for part in (axes * stretches, places[chosen], table))
    whitening, radius = _ellipsoid(states[good], heights.max() - heights[good])
    ceilings = _DEPTH + 1, float(heights.max() - top + _DEPTH + 1)
    return Emulator(metric, centres, weights, box, table, whitening, radius, *ceilings)


def _ellipsoid(states: Array, depths: Array) -> tuple[Array, float]:
    """The whitening of the states' outline, and the least radius that leaves each of them under the falling ceiling."""
    outline = states[spread(states, [0], max(len(states) // 3, 4 * states.shape[1]))]
    centred = outline - outline.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(outline))
    whitening = (axes / np.sqrt(np.maximum(variances, 1e-12))).T
    distances = np.linalg.norm((states - outline.mean(axis=0)) @ whitening.T, axis=1)
    return np.column_stack([whitening, -whitening @ outline.mean(axis=0)]), float(np.max(distances - depths / FALL))


def heights_at(emulator: Emulator, states: Iterable[Array]) -> Array:
    """log q, which approximates log p up to a constant."""
    work = np.empty((2, emulator.centres.shape[1]))
    return np.array([emulated(emulator, state, work) for state in states])


def spread(places: Array, first: list[int], count: int, worth: Array | float = 1.0) -> list[int]:
    """After the first, each is the farthest from those before it, by squared distance times its worth."""
    chosen, gaps = list(first), spatial.distance.cdist(places, places[first], "sqeuclidean").min(axis=1)
    while len(chosen) < count and gaps.max() > 1e-8:
        chosen.append(int(np.argmax(gaps * worth)))
        gaps = np.minimum(gaps, np.sum((places - places[chosen[-1]]) ** 2, axis=1))
    return chosen


def _interpolate(centres: Array, values: Array, gradients: Array) -> Array:
    """Hermite interpolation with the kernel (1 + |z - c|^2)^(-1/2): a row of weights for it, and for each slope."""
    (count, size), gaps = centres.shape, centres.T[:, :, None] - centres.T[:, None, :]
    roots = 1 / np.sqrt(1 + np.sum(gaps**2, axis=0))
    cubes, bends = roots**3, -3 * roots**5 * gaps
    system = np.zeros((size + 1, count, size + 1, count))  # only the lower triangle is read
    system[0, :, 0] = roots
    for m in range(size):
        system[m + 1, :, 0] = -cubes * gaps[m]
        for j in range(m + 1):
            np.multiply(bends[m], gaps[j], out=system[m + 1, :, j + 1])
        system[m + 1, :, m + 1] += cubes
    matrix = system.reshape((size + 1) * count, -1)
    matrix.flat[:: len(matrix) + 1] += 1e-9  # far above the rounding of entries that are at most 1
    factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, np.append(values, gradients.T), check_finite=False).reshape(size + 1, count)
