"""What the distance keeps as all widths grow.

The number of inputs stays finite, so a first layer that is not Gaussian leaves the limit another kernel. An output bias
of fixed variance keeps its own law.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spherenets._support.threads import blocks, seeded_map, serial_blas
from spherenets._support.types import Array
from spherenets.distances.bracket import outward
from spherenets.distances.confidence import lower_limit, upper_limit
from spherenets.distances.method import Draws, Finding, Problem
from spherenets.distances.mixture.budget import BUDGET
from spherenets.distances.points import limit
from spherenets.distances.points.blurred import blurred_gap
from spherenets.distances.points.mixtures import SAMPLEABLE
from spherenets.networks.deep import DeepNetwork
from spherenets.networks.gaussian import eigen
from spherenets.networks.hidden import BLOCK, neurons
from spherenets.networks.interface import MAX_WIDTH
from spherenets.networks.laws import Law

_NAME = "floor"
_MOST_ROWS = 100  # the others are left out, which can only lower a distance
_PILOT_GROUPS, _GROUPS = 8, 24
_LEAST_NEURONS, _MOST_NEURONS = 5000, 200_000  # in a group; its kernel's bias is about one over their number
_RESOLVED = 1e-6  # of the largest eigenvalue


def _widest(problem: Problem[DeepNetwork]) -> Problem[DeepNetwork]:
    widths = problem.network.widths
    if not problem.network.init:  # no variance depends on the widths
        return problem
    return Problem(
        replace(problem.network, widths=tuple(w * (MAX_WIDTH // max(widths)) for w in widths)), problem.domain
    )


def _causes(problem: Problem[DeepNetwork]) -> tuple[bool, bool]:
    """The first layer, and the output bias."""
    (first, *_, last), widest = limit.layers(problem), limit.layers(problem.shared(_widest))[-1]
    linear = problem.network.activation.degree in (0, 1)  # then only the first layer's variances matter
    return not first.is_gaussian and not linear, not last.biases.is_gaussian and widest.bias_var == last.bias_var


def remark(problem: Problem[DeepNetwork], draws: Callable[[], Draws] | None = None) -> Finding | None:
    """For the metrics in which no floor is measured."""
    named = [
        name for name, found in zip(("the first layer", "the output bias"), _causes(problem), strict=True) if found
    ]
    if not named:
        return None
    cause = f"{' and '.join(named).capitalize()} {'are' if len(named) > 1 else 'is'} not Gaussian"
    return Finding(0.0, _NAME, f"{cause}, so the network need not tend to its NNGP, and the distance may have a floor.")


def floor(problem: Problem[DeepNetwork], make_draws: Callable[[], Draws]) -> Finding | None:
    if not (words := remark(problem)):
        return None
    widest, (other_kernel, other_bias), draws = problem.shared(_widest), _causes(problem), make_draws()
    if other_kernel and not (draws.effort and all(need.holds(problem) for need in SAMPLEABLE)):
        return words
    kernel, last = limit.kernels(widest)[-1][:_MOST_ROWS, :_MOST_ROWS], limit.layers(widest)[-1]
    if not kernel.any():
        return words
    with serial_blas():
        true = _true_kernels(widest, draws) if other_kernel else None
        value = 0.0 if true is None else _between_kernels(true, kernel, draws.risk / 2)
    if other_bias:
        value = max(value, _along_bias(last.biases, len(kernel) * last.bias_var, kernel, true, draws.risk / 2))
    relative = value * math.sqrt(problem.network.outputs) / limit.scale(widest)
    if not relative:
        return words._replace(note=f"{words.note} If so, it is too small to be shown at this effort.")
    trust = "computed" if true is None else f"statistical at {100 * (1 - draws.risk):.4g}%, if rare neurons add nothing"
    note = (
        f"{words.note.partition(', so')[0]}, so the network does not tend to its NNGP. The distance has a floor: as "
        f"the widths grow, the relative error tends to {outward(relative, 'lower', 2)} or more ({trust})."
    )
    return Finding(relative * limit.scale(problem), _NAME, note)


def _true_kernels(problem: Problem[DeepNetwork], draws: Draws) -> Array:
    """Independent estimates of the covariance that the network does tend to."""
    network, first, (layer, above, *_) = problem.network, limit.inputs(problem)[:, :_MOST_ROWS], limit.layers(problem)
    cost = len(first) * layer.weights.cost + first.shape[1] * (5 + sum(first.shape) / 12)
    count = int(np.clip(BUDGET * draws.effort / cost / _GROUPS, _LEAST_NEURONS, _MOST_NEURONS))

    def estimate(_: int, rng: np.random.Generator) -> Array:
        parts = blocks(count, BLOCK // max(first.shape))
        values = (network.activation(neurons(layer, first[None], 1, part.stop - part.start, rng)[0]) for part in parts)
        moments = sum((part.T @ part for part in values), np.zeros(())) / count
        return network._kernels_from(above.gain * moments + above.bias_var, 1, len(first) - 1)[-1]

    return np.array(seeded_map(estimate, range(_PILOT_GROUPS + _GROUPS), draws.rng))


def _between_kernels(true: Array, kernel: Array, risk: float) -> float:
    """W_2^2 >= tr (I - A) K' + tr (I - A^-1) K, for any positive A. A pilot fits the best."""
    values, vectors = eigen(kernel)
    kept = values > _RESOLVED * values[0]
    unit, values, true = values[0], values[kept] / values[0], vectors[:, kept].T @ true @ vectors[:, kept] / values[0]
    roots = np.sqrt(values)
    middle, turn = np.linalg.eigh(true[:_PILOT_GROUPS].mean(axis=0) * np.outer(roots, roots))
    sizes, turn = np.linalg.eigh((turn / np.sqrt(middle.clip(min=1e-18))) @ turn.T * np.outer(roots, roots))
    sizes = sizes.clip(1e-2, 1e2)
    squares = np.einsum("ij,gij->g", (turn * (1 - sizes)) @ turn.T, true[_PILOT_GROUPS:])
    square = lower_limit(squares, risk) + values @ turn**2 @ (1 - 1 / sizes) - 1e-10 * values.sum()
    return math.sqrt(unit * max(square, 0))


def _along_bias(law: Law, variance: float, kernel: Array, true: Array | None, risk: float) -> float:
    """In the direction (1, .., 1), where the bias has that variance and the rest is normal."""
    rest = max(kernel.sum() / len(kernel) - variance, 0.0)
    own = np.full(2, rest) if true is None else true.sum(axis=(1, 2)) / len(kernel) - variance
    ends = np.sqrt(np.maximum([lower_limit(own, risk / 2), upper_limit(own, risk / 2)], 0))
    return max(math.sqrt(variance) * blurred_gap(law, rest / variance)[0] - np.abs(ends - math.sqrt(rest)).max(), 0.0)
